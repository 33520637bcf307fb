import json
import re
import shutil
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from screens import BITS, RATE

from unbraid import load_extractor
from unbraid.data.synthetic import independent_embeddings
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.fingers.synthetic import write_veins
from unbraid.recognition.evaluation import cosine_eer
from unbraid.studies.reproduce import stages as reproduce_stages
from unbraid.studies.reproduce import study
from unbraid.studies.reproduce.fingers import eer_with_interval
from unbraid.studies.reproduce.paper import METHODS, authors_pairs

QUICK = ("--preset", "tiny", "--epochs", 4, "--width", 16, "--ica-width", 6)


def test_the_authors_pair_counts_on_sdumlas_shape():
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(318), 6))
    pairs = authors_pairs(labels, 0)
    for rows, count, same in ((pairs.genuine, 4770, True), (pairs.impostor, 23850, False)):
        assert len(rows) == len({frozenset(pair) for pair in rows.tolist()}) == count
        assert ((labels[rows[:, 0]] == labels[rows[:, 1]]) == same).all()
    assert np.bincount(labels[pairs.impostor.ravel()]).min() > 100


def test_with_few_identities_the_authors_pairs_are_all_pairs():
    data = independent_embeddings(4, 9, 6, correlation=0.5)
    pairs = authors_pairs(data.labels, 0)
    drawn = sorted(map(tuple, np.vstack([pairs.genuine, pairs.impostor]).tolist()))
    assert drawn == list(combinations(range(36), 2))
    assert pairs.eer(data.values) == pytest.approx(cosine_eer(data.values, data.labels), abs=1e-6)


def test_the_finger_rows_interval_covers_the_true_eer():
    rng, identities = np.random.default_rng(0), np.arange(160) // 4
    mated, covered = identities[:, None] == identities, 0
    for _ in range(60):
        # Unit normals two apart cross at 15.87%.
        scores = rng.normal(size=mated.shape) + 2 * mated
        _, low, high = eer_with_interval(scores, identities, identities)
        covered += low < 0.1587 < high < low + 0.15
    assert covered >= 52


@pytest.fixture
def veins(tmp_path):
    return write_veins(tmp_path / "veins", persons=6, samples=4, size=(36, 48))


def test_the_protocol_runs_and_a_rerun_continues(cli, screen, veins, tmp_path, monkeypatch):
    shutil.copy(veins / "001/left/ring_1.bmp", veins / "001/left/ring_2.bmp")
    command = ("reproduce", veins, "-o", tmp_path / "out", *QUICK)
    report = json.loads(cli(*command, "--json", "-").out)
    assert report["test_persons"] == ["001", "002", "003"]
    assert report["training_persons"] == ["004", "005", "006"]
    assert report["authors_pairs"] == {"genuine": 108, "impostor": 540}
    assert report["published"]["densenet161"]["decov"]["nec"] == 0.690
    assert report["networks"]["tiny"]["ica_width"] == 6
    assert any("ring_2.bmp = 001/left/ring_1.bmp" in warning for warning in report["warnings"])

    folder = tmp_path / "out/tiny"
    table = pd.read_csv(folder / "tables.csv", index_col="method")
    assert table.index.tolist() == [*METHODS, "noise"]
    assert table.loc["ica", "published_resnext101_eer"] == 0.0023
    with np.load(folder / "embeddings.npz") as stored:
        test = stored["groups"] <= "003"
        eer = cosine_eer(stored["embeddings"][test], stored["labels"][test])
    assert table.loc["baseline", "eer"] == pytest.approx(eer, abs=1e-5)
    assert "0.152 & 0.410 & 0.254 & 0.250 & 0.690" in (folder / "tables.tex").read_text()
    assert "Figure 5" in (folder / "report.html").read_text()

    monkeypatch.setattr(reproduce_stages, "fit_model", None)
    monkeypatch.setattr("unbraid.studies.compare.study.measure_row", None)
    (folder / "embeddings.npz").unlink()
    shown = screen(*command, "--json", tmp_path / "again.json")
    # Three persons are too few to resample.
    assert re.search(r"at EER [0-9.]+% \(no interval\).* DeCov │", shown)
    assert json.loads((tmp_path / "again.json").read_text()) == report


def test_stages_of_other_images_or_settings_are_not_used(cli, veins, tmp_path, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(study, "compare", stop)
    command = ("reproduce", veins, "-o", tmp_path / "out", *QUICK, "--epochs", 1)
    assert cli(*command).status == 130
    model = (tmp_path / "out/tiny/model.safetensors").read_bytes()
    assert "--force" in cli(*command, "--seed", 1).err
    shutil.copy(veins / "005/left/ring_1.bmp", veins / "006/left/ring_1.bmp")
    assert "--force" in cli(*command).err
    assert (tmp_path / "out/tiny/model.safetensors").read_bytes() == model
    assert cli(*command, "--force").status == 130
    assert (tmp_path / "out/tiny/model.safetensors").read_bytes() != model
    assert "--force" in cli(*command, "--unwrap").err
    assert cli(*command, "--sensor", "cropped", "--force").status == 130
    assert load_extractor(tmp_path / "out/tiny/model.safetensors").sensor.cropped


def test_an_ica_wider_than_the_embeddings_rank_names_its_own_option(cli, veins, tmp_path):
    wide = ("--epochs", 1, "--width", 100, "--ica-width", 100)
    done = cli("reproduce", veins, "-o", tmp_path / "out", *QUICK, *wide)
    assert (done.status, "only 71 directions" in done.err) == (2, True)
    assert "--ica-width" in done.err


@pytest.mark.parametrize(
    ("inside", "options", "message"),
    [
        ("001/left", (), "whose images"),
        ("001", (), "at least 4 identities"),
        ("", ("--preset", "paper", "--backbone", "resnet18"), "two networks"),
        ("", ("--ica-width", 99), "--ica-width"),
    ],
)
def test_what_cannot_work_is_refused_before_any_stage(cli, veins, inside, options, message):
    done = cli("reproduce", veins / inside, "-o", veins.with_name("out"), *QUICK, *options)
    assert (done.status, veins.with_name("out").exists()) == (2, False)
    assert message in done.err


def test_exchanged_halves_and_the_finger_vein_row(screen, tmp_path):
    sensor = SimulatedSensor((120, 160), roll=20)
    for finger in range(24):
        (place := tmp_path / "veins" / f"{finger:02}").mkdir(parents=True)
        for number, frame in enumerate(sensor.captures(finger, 5)):
            Image.fromarray(frame).save(place / f"{number}.png")
    options = *QUICK, "--exchange", "--json", tmp_path / "r.json"
    shown = screen("reproduce", tmp_path / "veins", "-o", tmp_path, *options)
    assert re.search(
        f"finger-vein EER {RATE}; a [0-9]+-bit key, which protects at most {BITS}", shown
    )
    report = json.loads((tmp_path / "r.json").read_text())
    row = report["finger_vein"]
    assert report["test_persons"][0] == "12"
    assert row["eer"] < 0.03 < 0.1 < row["eer_without_search"]
    assert pd.read_csv(tmp_path / "tiny/tables.csv").iloc[-1].key_bits == row["key_bits"] >= 96
