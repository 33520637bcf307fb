"""What a program at the sensor relies on: one frame judged, codes, piped pictures, JSON errors."""

import ast
import copy
import io
import json
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from finger_schemes import CURRENT, OLD
from PIL import Image

from unbraid import BadCapture, DeviceKey, InputError, Record
from unbraid.cli.app import COMMANDS
from unbraid.cli.failures import FAILURES

ROOT = Path(__file__).parents[2]
FROZEN = ROOT / "tests" / "frozen" / "fingers-v2"
OWN = [FROZEN / f"{number}.png" for number in (1, 2, 3, 4)]
KEY = bytes.fromhex(json.loads((FROZEN / "vectors.json").read_text())["key"])
VERIFY = "verify", FROZEN / "sensor.scheme", FROZEN / "owner.record"
BLACK = np.zeros((120, 160), np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CURRENT.save("scheme")
    Image.fromarray(BLACK).save("black.png")


@pytest.fixture
def pipe(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_check_passes_one_good_frame_under_any_scheme():
    assert CURRENT.check(OWN[0]) is OLD.check(np.array(Image.open(OWN[0]))) is None
    with pytest.raises(InputError, match="one capture at a time"):
        CURRENT.check(OWN[:2])


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (BLACK, "black"),
        (BLACK + 128, "blank"),
        (BLACK + 255, "saturated"),
        (np.random.default_rng(0).integers(0, 256, BLACK.shape, np.uint8), "noise"),
        (BLACK[:8], "too_small"),
        (np.array(Image.open(OWN[0])).T, "wrong_shape"),
    ],
)
def test_check_refuses_what_enrolment_refuses(frame, code):
    with pytest.raises(BadCapture) as checked:
        CURRENT.check(frame)
    with pytest.raises(BadCapture) as enrolled:
        CURRENT.enroll([*OWN[:2], frame], device_key=False)
    assert (checked.value.code, checked.value.index) == (code, 0)
    assert (enrolled.value.code, enrolled.value.index) == (code, 2)


def test_every_refusal_has_a_code_and_the_manual_lists_just_those():
    codes = {BadCapture("From a user's own extractor.").code}
    for path in (ROOT / "src").rglob("*.py"):
        if "BadCapture(" not in (source := path.read_text()):
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "BadCapture":
                given = [each.value for each in node.keywords if each.arg == "code"]
                assert given, f"{path}:{node.lineno} gives no code"
                # One that is passed on from another refusal is found where that is made.
                codes |= {each.value for each in given if isinstance(each, ast.Constant)}
    errors, _, rest = (ROOT / "docs" / "reference.md").read_text().partition("## Codes of bad")
    table = rest.partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", table, re.M)) - {"code"} == codes
    assert all(f"`{code}`" in errors for _, code in FAILURES.values())


def test_check_judges_an_embedding_too(scheme, people):
    assert scheme.check(people[0, 0]) is None
    with pytest.raises(BadCapture):
        scheme.check(people[0, 0] + 5)


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_refusal_travels_between_processes_whole(again):
    fault = again(BadCapture("Why.", 2, code="blank"))
    assert (fault.reason, fault.index, fault.code, str(fault)) == (
        "Why.",
        2,
        "blank",
        "Capture 3: Why.",
    )


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_a_picture_may_be_a_files_bytes(kind):
    record, data = Record.load(FROZEN / "owner.record"), kind(OWN[3].read_bytes())
    assert OLD.verify(record, data) == OLD.verify(record, [data, OWN[2]]) == KEY
    with pytest.raises(InputError, match="the 500 bytes given") as caught:
        OLD.check(data[:500])
    assert "PNG" not in str(caught.value)


def test_a_picture_may_come_down_a_pipe(cli, pipe):
    pipe(OWN[3].read_bytes())
    assert cli(*VERIFY, "-", "--key-out", "key", "--json", "-").status == 0
    assert Path("key").read_bytes() == KEY
    pipe(OWN[0].read_bytes())
    assert cli("enroll", "scheme", "-", *OWN[1:3], "-o", "record", "--no-device-key").status == 0
    assert Record.load("record").enrolled_samples == 3
    for data, pictures, message in [(b"", ["-"], "0 bytes"), (b"x", ["-", "-"], "give - once")]:
        pipe(data)
        done = cli(*VERIFY, *pictures)
        assert (done.status, message in done.err) == (2, True)


def test_a_bad_frame_is_reported_with_its_code_and_its_file(cli):
    assert json.loads(cli("check", "scheme", OWN[0], "--json", "-").out)["usable"]
    enrol = "enroll", "scheme", OWN[0], "black.png", "-o", "r", "--no-device-key"
    for command, index in [(("check", "scheme", "black.png"), 0), (enrol, 1)]:
        done = cli(*command, "--json", "-")
        report = json.loads(done.out)
        assert (done.status, report["kind"], report["index"]) == (2, "error", index)
        assert (report["code"], report["file"]) == ("black", "black.png")
        assert done.err == f"Error: Capture {index + 1}, black.png: {report['reason']}\n"


def test_each_way_not_to_match_has_its_code(cli):
    for name in "ab":
        DeviceKey.create(name)
    cli("enroll", "scheme", *OWN[:3], "-o", "record", "--device-key", "a")
    verify = "verify", "scheme", "record", FROZEN / "stranger.png", "--json", "-"
    for options, code in [
        (["--device-key", "a"], "no_match"),
        (["--device-key", "b"], "wrong_device_key"),
        ([], "wrong_factors"),
    ]:
        report = json.loads((done := cli(*verify, *options)).out)
        assert (done.status, report["match"], report["code"]) == (3, False, code)


@pytest.mark.parametrize("command", COMMANDS)
def test_even_a_mistyped_command_line_is_answered_in_json(cli, command):
    done = cli(command.replace("_", "-"), "--json=-", "--no-such-option")
    assert (done.status, json.loads(done.out)["code"]) == (2, "usage")


def test_an_error_replaces_an_earlier_report_and_nothing_else(cli):
    assert cli(*VERIFY, OWN[3], "--json", "report.json").status == 0
    assert cli(*VERIFY, "absent.png", "--json", "report.json").status == 2
    report = json.loads(Path("report.json").read_text())
    assert (report["code"], "match" in report) == ("bad_input", False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for options in [
        ("--json", "scheme"),
        ("--json", "new", "--key-out", "new"),
        ("--json", "-", "--key-out", "-"),
    ]:
        assert cli(*VERIFY, OWN[3], *options)[:2] == (2, "")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
