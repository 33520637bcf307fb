import getpass
import json
import os
import re
import resource
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from screens import BITS, RATE

import unbraid
from unbraid.data.synthetic import independent_embeddings

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")

DATA = independent_embeddings(120, 5, 32, correlation=0.98)
ENROLL = "enroll", "scheme", "alice.npy", "-o", "record", "--no-device-key"
VERIFY = "verify", "scheme", "record"


@pytest.fixture(scope="module")
def scheme():
    return unbraid.Scheme.fit(DATA, key_bits=32, hold_out=0.4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, scheme):
    monkeypatch.chdir(tmp_path)
    scheme.save("scheme")
    np.savez("set.npz", embeddings=DATA.values, labels=DATA.labels)
    for name, rows in {"alice": slice(3), "probe": 3, "bob": 5}.items():
        np.save(name, DATA.values[rows])


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def process(*arguments, **options):
    command = [sys.executable, "-m", "unbraid", *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def test_calibrate_writes_the_librarys_scheme(screen, scheme):
    options = "--key-bits", 32, "--hold-out", 0.4, "--json", "c.json", "--html", "c.html"
    text = screen("calibrate", "set.npz", "-o", "new", *options)
    assert re.search(f"32-bit key protects an estimated {BITS}, .* reject {RATE}", text)
    assert "below 64 bits" in text
    assert Path("new").read_bytes() == scheme.to_bytes()
    report = json.loads(Path("c.json").read_text())
    assert (report["key_bits"], report["n_reserved_samples"]) == (32, 240)
    assert "Expected FRR" in Path("c.html").read_text()


def test_the_key_comes_back_to_its_owner_alone(cli):
    enrolled = cli(*ENROLL, "--key-out", "key", "--json", "-")
    assert json.loads(enrolled.out)["n_samples"] == 3
    matched = cli(*VERIFY, "probe.npy", "--key-out", "again", "--json", "-")
    assert (matched.status, json.loads(matched.out)["match"]) == (0, True)
    key = Path("key").read_bytes()
    assert Path("again").read_bytes() == key
    assert key.hex() not in "".join([*enrolled[1:], *matched[1:]])
    assert {Path(name).stat().st_mode & 0o777 for name in ("key", "again", "record")} == {0o600}
    refused = cli(*VERIFY, "bob.npy", "--key-out", "stolen", "--json", "-")
    assert (refused.status, json.loads(refused.out)["match"]) == (3, False)
    assert not Path("stolen").exists()


def test_enrolling_from_too_few_samples_warns_in_the_report_too(cli):
    done = cli("enroll", "scheme", "probe.npy", "-o", "record", "--no-device-key", "--json", "-")
    (warning,) = json.loads(done.out)["warnings"]
    assert "calibrated for 3" in warning
    assert done.err.count(warning) == 1


def test_samples_come_from_several_files_or_a_labelled_one(cli):
    np.savetxt("probe.csv", DATA.values[3:4], delimiter=",")
    assert (
        cli("enroll", "scheme", "alice.npy", "probe.csv", "-o", "record", "--no-device-key").status
        == 0
    )
    assert unbraid.Record.load("record").enrolled_samples == 4
    assert cli(*VERIFY, "set.npz", "--identity", 0, "--rows", "5").status == 0
    assert cli(*VERIFY, "set.npz", "--rows", "6-7,9").status == 3


def test_own_key_and_passphrase_file(cli):
    Path("own").write_bytes(b"my key")
    Path("unix").write_bytes("pässe partout\n".encode())
    Path("windows").write_bytes("\ufeffpässe partout\r\n".encode())
    Path("wrong").write_text("passe partout")
    assert cli(*ENROLL, "--key-in", "own", "--passphrase-file", "unix").status == 0
    done = cli(*VERIFY, "probe.npy", "--passphrase-file", "windows", "--key-out", "-")
    assert done.out == "my key"
    assert cli(*VERIFY, "probe.npy", "--passphrase-file", "wrong").status == 3
    assert "--passphrase-file" in cli(*VERIFY, "probe.npy").err


def test_a_prompted_passphrase_is_confirmed(cli, monkeypatch):
    typed = iter(["one", "two", "one", "one", "one"])
    monkeypatch.setattr(getpass, "getpass", lambda _: next(typed))
    monkeypatch.setattr(type(sys.stdin), "isatty", lambda _: True)
    assert "differ" in cli(*ENROLL, "--ask-passphrase").err
    assert cli(*ENROLL, "--ask-passphrase").status == 0
    assert cli(*VERIFY, "probe.npy").status == 0
    assert next(typed, None) is None


def test_traits_are_fused_by_name_with_a_saved_transform(cli):
    for name, values in zip("ab", np.hsplit(DATA.values, 2), strict=True):
        np.savez(name, embeddings=values, labels=DATA.labels)
    unbraid.make_transform("pca", 14).fit(DATA.values[:, 16:]).save("pca")
    traits = "<i>face=a.npz", "voice=b.npz"
    options = "--key-bits", 24, "--transform", "voice=pca", "--hold-out", 0.3, "--html", "c.html"
    assert cli("calibrate", *traits, "-o", "both", *options).status == 0
    assert unbraid.Scheme.load("both").width == 30
    assert "<i>" not in Path("c.html").read_text()
    assert (
        cli("enroll", "both", *traits, "--rows", "1-3", "-o", "record", "--no-device-key").status
        == 0
    )
    assert cli("verify", "both", "record", *traits[::-1], "--rows", 4).status == 0
    assert "NAME=FILE" in cli("verify", "both", "record", traits[0], "--rows", 4).err
    report = cli("assess", "both", *traits[::-1], "--effort", "quick", "--json", "-")
    assert json.loads(report.out)["n_identities"] == 36


def test_auto_chooses_a_transform_without_the_persons_kept_back(cli, monkeypatch):
    from unbraid.studies.decorrelate import study

    seen, real = [], study.decorrelate

    def linear_only(templates, **options):
        seen.append(len(templates.values))
        found = real(templates, among=["linear"], n_components=24, **options)
        baseline, *others = found.candidates
        candidates = (replace(baseline, key_bits=0), *others)
        return replace(found, candidates=candidates, warnings=("A remark of auto's.",))

    monkeypatch.setattr(study, "decorrelate", linear_only)
    done = cli("calibrate", "set.npz", "-o", "new", "-t", "auto", "--hold-out", 0.2, "--json", "-")
    assert (json.loads(done.out)["transforms"], seen) == (["linear"], [480])
    assert "optimistic" not in done.err
    assert "A remark of auto's." in done.err


def test_auto_uses_no_transform_where_that_gives_the_longest_key(cli, monkeypatch):
    from unbraid.studies.decorrelate import study

    narrow = partial(study.decorrelate, among=["pca"], n_components=8)
    monkeypatch.setattr(study, "decorrelate", narrow)
    done = cli("calibrate", "set.npz", "-o", "new", "-t", "auto", "--json", "-")
    report = json.loads(done.out)
    assert (report["transforms"], report["width"]) == ([None], 32)
    assert report["warnings"][0].startswith("No transform is used")


def test_the_gate_sets_the_exit_status(cli, screen):
    assess = "assess", "scheme", "set.npz", "--effort", "quick", "--key-lengths", "24"
    passed = cli(*assess, "--min-bits", 20, "--json", "-")
    assert passed.status == 0
    assert [row["key_bits"] for row in json.loads(passed.out)["error_rates"]] == [24, 32]
    failed = screen(*assess, "--min-bits", 33, "--html", "a.html", status=3)
    assert re.search(f"at most {BITS}, an upper bound.* rejects {RATE}.* Gate failed", failed)
    assert "upper bound" in Path("a.html").read_text()


@pytest.mark.parametrize("identities", [2, 12])
def test_too_few_identities_fail_the_gate(cli, identities):
    few = independent_embeddings(identities, 5, 32, correlation=0.98, random_state=1)
    np.savez("few.npz", embeddings=few.values, labels=few.labels)
    assert cli("assess", "scheme", "few.npz", "--effort", "quick", "--min-bits", 1).status == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("calibrate set.npz -o scheme", "already exists"),
        ("calibrate set.npz -o set.npz --force", "named twice"),
        ("calibrate set.npz -o new --key-bits 128", "feasible length"),
        ("calibrate set.npz -o new --gamma 2", "gamma"),
        ("calibrate set.npz -o new --transform absent", "neither a file"),
        ("calibrate set.npz set.npz -o new", "name each trait"),
        ("calibrate alice.npy -o new", "labels"),
        ("enroll scheme alice.npy -o record", "already exists"),
        ("enroll scheme alice.npy -o new --key-out record", "already exists"),
        ("enroll scheme alice.npy -o new --key-out new", "named twice"),
        ("enroll scheme alice.npy -o scheme --force", "named twice"),
        ("enroll scheme alice.npy -o new --key-in set.npz --no-device-key", "4,096"),
        ("enroll scheme alice.npy -o new --passphrase-file set.npz", "UTF-8"),
        ("enroll scheme set.npz -o new", "--identity"),
        ("enroll scheme set.npz -o new --identity nobody", "No row"),
        ("enroll scheme alice.npy -o new --rows 0-2", "--rows"),
        ("verify record scheme probe.npy", "but a record"),
        ("verify scheme record absent.npy", "absent.npy"),
        ("verify scheme record probe.npy --key-out - --json -", "named twice"),
        ("assess scheme set.npz --min-bits nan", "--min-bits"),
        ("assess scheme set.npz --key-lengths many", "--key-lengths"),
        ("assess set.npz scheme", "not an unbraid scheme"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(cli, line, message):
    cli(*ENROLL)
    before = files()
    done = cli(*line.split())
    assert (done.status, message in done.err) == (2, True), done.err
    assert files() == before


def test_a_disk_that_fills_keeps_the_old_record_with_its_key(cli):
    cli(*ENROLL, "--key-out", "key")
    before = files()
    # The key's 32 bytes would fit, and the record would not.
    with process(
        *ENROLL,
        *("--key-out", "key", "--force"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    ) as enrolling:
        assert enrolling.communicate()[1] == "Error: record: File too large\n"
    assert enrolling.returncode == 2
    assert files() == before


@pytest.mark.parametrize("fault", ["full", "no reader", "closed"])
def test_a_key_that_cannot_be_delivered_keeps_the_old_record(cli, fault):
    if not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    cli(*ENROLL)
    before = files()
    reader, writer = os.pipe()
    os.close(reader)
    with (
        Path("/dev/full").open("wb") if fault == "full" else os.fdopen(writer, "wb") as output,
        process(
            *(*ENROLL, "--force", "--key-out", "-"),
            stdout=output,
            preexec_fn=lambda: fault == "closed" and os.close(1),
        ) as enrolling,
    ):
        [message] = enrolling.communicate()[1].splitlines()
    assert (enrolling.returncode, message.startswith("Error: Standard output")) == (2, True)
    assert files() == before


def test_an_interrupted_assessment_leaves_nothing():
    many = independent_embeddings(600, 5, 32, correlation=0.98, random_state=1)
    np.savez("many.npz", embeddings=many.values, labels=many.labels)
    before = files()
    with process(
        *("assess", "scheme", "many.npz", "--effort", "full", "--json", "a.json"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as assessing:
        assert "%" in assessing.stderr.readline()
        assessing.send_signal(signal.SIGINT)
        assert "Traceback" not in assessing.communicate(timeout=60)[1]
    assert assessing.returncode == 130
    assert files() == before


def test_two_labels_are_refused_across_files(cli):
    for name, rows in {"a": slice(2), "b": slice(2, 3)}.items():
        np.savez(name, embeddings=DATA.values[rows], labels=[name] * len(DATA.values[rows]))
    done = cli("enroll", "scheme", "a.npz", "b.npz", "-o", "record", "--no-device-key")
    assert (done.status, "different labels (a, b)" in done.err) == (2, True)


def test_a_report_that_cannot_be_written_stops_enrolment_first(cli):
    before = files()
    assert cli(*ENROLL, "--key-out", "key", "--json", "/proc/report.json").status == 2
    assert files() == before
