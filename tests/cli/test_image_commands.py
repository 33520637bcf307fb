import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from unbraid.imaging.fingers.synthetic import write_veins
from unbraid.recognition.evaluation import cosine_eer
from unbraid.studies.train import train
from unbraid.support import errors

QUICK = ("--preset", "tiny", "--epochs", 2, "--device", "cpu")


def left_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture(scope="module")
def veins(tmp_path_factory):
    return write_veins(tmp_path_factory.mktemp("set") / "veins", persons=4, size=(36, 48))


@pytest.fixture(scope="module")
def trained(veins):
    model = veins.with_name("model.safetensors")
    with pytest.warns(errors.UnbraidWarning, match="random weights"):
        return model, train(veins, model, preset="tiny", epochs=2)


def test_train_reports_and_is_repeatable(cli, veins, trained, tmp_path):
    page = tmp_path / "report.html"
    done = cli("train", veins, "-o", tmp_path / "m", *QUICK, "--json", "-", "--html", page)
    report = json.loads(done.out)
    assert (
        report["trained_on"] == report["held_out"] == {"images": 72, "identities": 12, "persons": 2}
    )
    assert report["history"] == trained[1].to_frame().to_dict("records")
    assert f"{report['eer']:.2%}" in page.read_text()
    assert (tmp_path / "m").read_bytes() == trained[0].read_bytes()
    assert left_in(tmp_path) == ["m", "report.html"]


def test_unseen_embeds_exactly_the_held_out_persons(cli, screen, veins, trained, tmp_path):
    model, result = trained
    everyone = screen("embed", veins, "--extractor", model, "-o", tmp_path / "all.npz")
    assert "--unseen leaves them out" in everyone
    assert (
        cli("embed", veins, "--extractor", model, "-o", tmp_path / "new.npz", "--unseen").status
        == 0
    )
    with np.load(tmp_path / "all.npz") as whole, np.load(tmp_path / "new.npz") as new:
        rows = np.isin(whole["groups"], new["groups"])
        assert whole["files"][rows].tolist() == new["files"].tolist()
        np.testing.assert_allclose(whole["embeddings"][rows], new["embeddings"], atol=1e-5)
        assert new["embeddings"].shape == (72, 64)
        assert cosine_eer(new["embeddings"], new["labels"]) == result.recognition.eer


def test_one_image_and_a_manifest_give_the_same_row(cli, veins, trained, tmp_path):
    image = veins / "001/left/ring_2.bmp"
    (tmp_path / "list.csv").write_text(f"path,identity\n{image},x\n")
    for name, source in (("a.npz", image), ("b.npz", tmp_path / "list.csv")):
        assert cli("embed", source, "--extractor", trained[0], "-o", tmp_path / name).status == 0
    with np.load(tmp_path / "a.npz") as alone, np.load(tmp_path / "b.npz") as listed:
        assert np.array_equal(alone["embeddings"], listed["embeddings"])
        assert ("labels" in alone, listed["labels"].tolist()) == (False, ["x"])


def test_training_on_everyone_leaves_nobody_unseen(cli, screen, veins, tmp_path):
    model = tmp_path / "m"
    text = screen("train", veins, "-o", model, *QUICK, "--train-share", 1, "--hsic", 10)
    assert "HSIC penalty" in text
    assert "Too few persons were held out" in text
    done = cli("embed", veins, "--extractor", model, "-o", tmp_path / "e.npz", "--unseen")
    assert (done.status, "none is unseen" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--preset", "quick"), "--preset must be one of"),
        (("--size", "big"), "HEIGHTxWIDTH"),
        (("--size", "5000x64"), "32 to 1024"),
        (("--epochs", 0), "--epochs must be"),
        (("--hsic", "nan"), "--hsic must be"),
        (("--train-share", 0), "--train-share"),
        (("--device", "tpu"), "--device must be"),
        (("--backbone", "resnet9000"), "no backbone named"),
        (("--weights", "gone.safetensors"), "does not exist"),
    ],
)
def test_bad_options_are_refused(cli, veins, tmp_path, options, message):
    done = cli("train", veins, "-o", tmp_path / "m", *QUICK, *options)
    assert (done.status, left_in(tmp_path)) == (2, [])
    assert message in done.err


@pytest.mark.parametrize("person", ["001", "002", "003", "004"])
def test_a_truncated_image_on_either_side_is_named_before_training(cli, veins, tmp_path, person):
    damaged = shutil.copytree(veins, tmp_path / "veins") / person / "left/index_1.bmp"
    damaged.write_bytes(damaged.read_bytes()[:500])
    done = cli("train", tmp_path / "veins", "-o", tmp_path / "m", *QUICK)
    assert (done.status, left_in(tmp_path)) == (2, ["veins"])
    assert str(damaged) in done.err


def test_nothing_is_overwritten_unasked(cli, veins, trained, tmp_path):
    taken = tmp_path / "taken.npz"
    taken.write_text("precious")
    embed = ("embed", veins, "--extractor", trained[0], "-o", taken)
    assert cli("train", veins, "-o", taken, *QUICK).status == cli(*embed).status == 2
    assert taken.read_text() == "precious"
    assert "named twice" in cli("train", veins, "-o", tmp_path / "m", "--json", tmp_path / "m").err
    assert cli(*embed, "--force").status == 0


def test_a_full_disk_leaves_no_file(cli, veins, trained, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for command in (("train", *QUICK), ("embed", "--extractor", trained[0])):
        done = cli(*command, veins, "-o", tmp_path / "out.npz")
        assert (done.status, left_in(tmp_path)) == (2, [])
        assert "No space left" in done.err


@pytest.mark.parametrize("command", [("train",), ("reproduce",), ("embed", "--extractor", "m")])
def test_without_pytorch_the_commands_say_how_to_install_it(cli, veins, monkeypatch, command):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    monkeypatch.chdir(veins.parent)
    veins.with_name("m").touch()
    done = cli(*command, veins, "-o", veins.with_name("out.npz"))
    assert (done.status, "[deep]" in done.err) == (2, True)


def test_ctrl_c_leaves_only_a_checkpoint_from_which_training_goes_on(cli, veins, tmp_path):
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from unbraid.networks.extractor import training as t; t.CHECKPOINT_SECONDS = 0;"
        "from unbraid.cli.app import main; main()"
    )
    command = ["train", str(veins), "-o", str(tmp_path / "m"), "--preset", "tiny", "--epochs", "12"]
    with subprocess.Popen([sys.executable, "-c", program, *command], stderr=subprocess.PIPE) as run:
        while not (tmp_path / "m.checkpoint").exists() and run.poll() is None:
            time.sleep(0.01)
        run.send_signal(signal.SIGINT)
        assert b"goes on from" in run.stderr.read()
    assert (run.returncode, left_in(tmp_path)) == (130, ["m.checkpoint"])
    report = json.loads(cli(*command, "--json", "-").out)
    assert (report["resumed_after_epoch"] > 0, len(report["history"])) == (True, 12)
    assert left_in(tmp_path) == ["m"]
