"""Seeded fuzzing of both parsers. UNBRAID_FUZZ_RUNS makes it longer."""

import hashlib
import json
import os
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from finger_schemes import CURRENT

from unbraid import DeviceKey, InputError, NoMatch, Record, Scheme

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning", "error::RuntimeWarning")

RUNS = int(os.environ.get("UNBRAID_FUZZ_RUNS", 600))
FROZEN = Path(__file__).parents[1] / "frozen"
ODD_VALUES = [None, True, -1, 0, 1, 2**31, 10**400, 0.5, 1e308, float("nan"), "", "x", [], [[]], {}]
ODD_REALS = [0, -1, 1e-300, 1e-29, 1e29, 1e99, 1e308, np.inf, np.nan]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at, span = rng.integers(len(data) + 1), rng.integers(1, 9)
        removed, added = [(span, span), (span, span), (span, 0), (0, span)][rng.integers(4)]
        data[at : at + removed] = rng.bytes(added)
    return bytes(data)


def with_odd_value(node, rng):
    if not isinstance(node, dict | list) or not node or rng.random() < 0.1:
        return ODD_VALUES[rng.integers(len(ODD_VALUES))]
    key = list(node if isinstance(node, dict) else range(len(node)))[rng.integers(len(node))]
    node[key] = with_odd_value(node[key], rng)
    return node


def forged(data, rng):
    """A scheme with a changed header or arrays, and a digest that matches."""
    end = 14 + int.from_bytes(data[10:14], "little")
    header, rest = data[14:end], data[end:-32]
    if (kind := rng.integers(3)) == 0:
        header = json.dumps(with_odd_value(json.loads(header), rng)).encode()
    elif kind == 1:
        at = 8 * rng.integers(len(rest) // 8)
        rest = rest[:at] + struct.pack("<d", rng.choice(ODD_REALS)) + rest[at + 8 :]
    else:
        rest = mutated(rest, rng)
    return sealed(data, header, rest)


def sealed(data, header, rest):
    body = data[:10] + struct.pack("<I", len(header)) + header + rest
    return body + hashlib.sha256(body).digest()


def test_no_bit_of_a_record_can_change_unnoticed(scheme, people):
    factors = {"device_key": DeviceKey.from_bytes(bytes(32)), "context": "alice"}
    stored = scheme.enroll(people[0, :3], key=b"own", **factors)[1].to_bytes()
    for at in range(len(stored)):
        altered = bytearray(stored)
        altered[at] ^= 1 << at % 8
        with pytest.raises((InputError, NoMatch)):
            scheme.verify(Record.from_bytes(altered), people[0, 3], **factors)
        with pytest.raises(InputError):
            Record.from_bytes(stored[:at])


@pytest.mark.parametrize("version", [1, 2])
def test_mutated_records_never_give_a_key(version):
    folder, rng = FROZEN / f"keys-v{version}", np.random.default_rng(0)
    vectors = json.loads((folder / "vectors.json").read_text())
    scheme, stored = (
        Scheme.load(folder / "default.scheme"),
        bytes.fromhex(vectors["cases"][0]["record"]),
    )
    assert scheme.verify(Record.from_bytes(stored), vectors["genuine"])
    for _ in range(RUNS):
        if (altered := mutated(stored, rng)) != stored:
            with pytest.raises((InputError, NoMatch)):
                scheme.verify(Record.from_bytes(altered), vectors["genuine"])


def test_mutated_schemes_are_refused(scheme):
    rng, stored = np.random.default_rng(0), scheme.to_bytes()
    for _ in range(RUNS):
        if (altered := mutated(stored, rng)) != stored:
            with pytest.raises(InputError):
                Scheme.from_bytes(altered)


@pytest.mark.parametrize(
    "path",
    sorted(FROZEN.glob("keys-*/*.scheme")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_forged_schemes_are_refused_or_work(path):
    rng, stored = np.random.default_rng(0), path.read_bytes()
    rows = np.array(json.loads(path.with_name("vectors.json").read_text())["enrolment"])
    rows = {"left": rows[:, :12], "right": rows[:, 12:]} if path.stem == "fused" else rows
    enrolled = 0
    for _ in range(RUNS):
        try:
            scheme = Scheme.from_bytes(forged(stored, rng))
            # Version 1 no longer enrols, but what was read of it must still work.
            scheme._parts = replace(scheme._parts, retired=None)
            key, record = scheme.enroll(rows, device_key=False)
        except InputError:
            continue
        enrolled += 1
        assert scheme.verify(record, rows) == key
    assert RUNS / 20 < enrolled < RUNS * 0.8


def test_forged_finger_schemes_are_refused_or_run():
    rng, folder = np.random.default_rng(0), FROZEN / "fingers-v2"
    stored, enrolled = CURRENT.to_bytes(), 0
    for _ in range(RUNS // 6):
        try:
            scheme = Scheme.from_bytes(forged(stored, rng))
            key, record = scheme.enroll(folder / "1.png", device_key=False)
        except InputError:
            continue
        enrolled += 1
        assert scheme.verify(record, folder / "1.png") == key
    assert 0 < enrolled < RUNS / 6


@pytest.mark.parametrize("sensor", [None, [], "x", 1])
def test_a_sensor_that_is_no_object_is_damage(sensor):
    data = CURRENT.to_bytes()
    end = 14 + int.from_bytes(data[10:14], "little")
    header = json.loads(data[14:end])
    header["extractor"]["sensor"] = sensor
    with pytest.raises(InputError, match="damaged scheme"):
        Scheme.from_bytes(sealed(data, json.dumps(header).encode(), data[end:-32]))


def test_files_of_the_wrong_kind_are_named(scheme, people, tmp_path):
    stored = scheme.enroll(people[0, :3], device_key=False)[1].to_bytes()
    with (tmp_path / "huge").open("wb") as stream:
        stream.write(stored)
        stream.truncate(2**33)
    for read, given, message in [
        (Record.load, tmp_path / "huge", "too large"),
        (Scheme.load, tmp_path / "huge", "but a record"),
        (Record.from_bytes, scheme.to_bytes(), "but a scheme"),
        (Record.from_bytes, stored[:8] + b"\4\0" + stored[10:], "version 4"),
        (Record.from_bytes, stored.hex(), "from bytes"),
        (Scheme.load, tmp_path / "absent", "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            read(given)
