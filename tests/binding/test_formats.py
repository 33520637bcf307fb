"""The frozen vectors, and an enrolment written from docs/formats.md alone."""

import hashlib
import hmac
import io
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from scipy.integrate import cumulative_trapezoid
from scipy.stats import norm

from unbraid import DeviceKey, NoMatch, Record, Scheme

FROZEN = Path(__file__).parents[1] / "frozen"


def vectors(folder):
    return json.loads((FROZEN / folder / "vectors.json").read_text())


# Records of version 3 were frozen on the schemes and samples of version 2.
CASES = [
    {
        "version": version,
        "schemes": schemes,
        "device_key": None,
        "context": None,
        **vectors(schemes),
        **case,
    }
    for version, schemes, records in [
        (1, "keys-v1", "keys-v1"),
        (2, "keys-v2", "keys-v2"),
        (3, "keys-v2", "records-v3"),
    ]
    for case in vectors(records)["cases"]
]


def path_of(case):
    return FROZEN / case["schemes"] / f"{case['scheme']}.scheme"


def samples(case, name):
    rows = np.array(case[name])
    return {"left": rows[..., :12], "right": rows[..., 12:]} if case["scheme"] == "fused" else rows


def factors(case):
    device = case["device_key"] and DeviceKey.from_bytes(bytes.fromhex(case["device_key"]))
    return {
        "passphrase": case["passphrase"],
        "device_key": device or False,
        "context": case["context"],
    }


@pytest.mark.parametrize("case", CASES)
def test_frozen_records_open_for_their_owner_alone(case):
    scheme, record = Scheme.load(path_of(case)), Record.from_bytes(bytes.fromhex(case["record"]))
    assert (record.version, record.to_bytes().hex()) == (case["version"], case["record"])
    assert scheme.verify(record, samples(case, "genuine"), **factors(case)).hex() == case["key"]
    with pytest.raises(NoMatch):
        scheme.verify(record, samples(case, "impostor"), **factors(case))


@pytest.mark.parametrize("case", [case for case in CASES if case["version"] == 3])
def test_enrolment_still_writes_the_frozen_bytes(case):
    random = io.BytesIO(bytes.fromhex(case["random"])).read
    own = bytes.fromhex(case["key"]) if case["own_key"] else None
    key, record = Scheme.load(path_of(case))._enroll(
        samples(case, "enrolment"), own, random_bytes=random, **factors(case)
    )
    assert (key.hex(), record.to_bytes().hex()) == (case["key"], case["record"])


def test_a_record_opens_under_other_arithmetic(tmp_path):
    """Another BLAS kernel, no compiled code, and a probe in half precision."""
    (tmp_path / "record").write_bytes(bytes.fromhex(CASES[0]["record"]))
    np.save(tmp_path / "probe.npy", np.array(CASES[0]["genuine"], np.float16))
    arguments = path_of(CASES[0]), "record", "probe.npy", "--key-out", "-"
    key = subprocess.check_output(
        [sys.executable, "-m", "unbraid", "verify", *arguments],
        cwd=tmp_path,
        env={**os.environ, "OPENBLAS_CORETYPE": "Nehalem", "NUMBA_DISABLE_JIT": "1"},
    )
    assert key.hex() == CASES[0]["key"]


def read_scheme(data):
    stream = io.BytesIO(data)
    magic, version, size = struct.unpack("<8sHI", stream.read(14))
    assert magic == b"UNBRAIDS"
    found, d = json.loads(stream.read(size)), 0
    for trait in found["traits"]:
        stored = stream.read(trait["transform"])
        trait["arrays"] = safetensors.numpy.load(stored) if stored else None
        d += trait["arrays"]["projection_"].shape[1] if stored else trait["features"]
        if version == 2:
            bands = 2 + sum(trait["axes"] >> step >= 12 for step in (1, 2, 3))
            stream.read(8 * (trait["features"] * (3 + trait["axes"]) + 2 * bands + 1))
    w = found["width"]
    shapes = {"mean": d, "projection": (d, w), "knots": (w, 25)}
    for name, shape in (shapes | dict.fromkeys(["between", "within", "strengths"], w)).items():
        found[name] = np.frombuffer(stream.read(8 * np.prod(shape)), "<f8").reshape(shape)
    found["bits"] = np.array(list(stream.read(w)))
    found["free"] = np.array(list(stream.read(found["bits"].sum())), bool)
    stream.read(8 * found["marks"])
    assert stream.read() == hashlib.sha256(data[:-32]).digest()
    return found


def normals(seed, count):
    words = struct.unpack(f"<{count}H", hashlib.shake_256(seed).digest(2 * count))
    return norm.ppf((np.array(words) + 0.5) / 65536)


def transformed(trait, rows):
    if trait["length"]:
        rows = rows * trait["length"] / np.linalg.norm(rows, axis=1, keepdims=True)
    if (arrays := trait["arrays"]) is None:
        return rows
    return (rows - arrays["mean_"]) @ arrays["projection_"] + arrays.get("offset_", 0)


def features(scheme, given, noise):
    given = given if isinstance(given, dict) else {"": given}
    rows = np.hstack([transformed(trait, given[trait["name"]]) for trait in scheme["traits"]])
    n, w = len(rows), scheme["width"]
    x = (rows - scheme["mean"]) @ scheme["projection"]
    x = x * w**0.5 / np.linalg.norm(x, axis=1, keepdims=True) + 0.05 * noise[1:]
    for j, knots in enumerate(scheme["knots"]):
        outside = x[:, j] - x[:, j].clip(knots[0], knots[-1])
        x[:, j] = np.interp(x[:, j], knots, np.linspace(-2.4, 2.4, 25)) + outside
    x = x.mean(axis=0) / np.sqrt(scheme["between"] + scheme["within"] / n)
    return x * np.linalg.norm(noise[0]) / np.linalg.norm(x)


def rotated(x, seed):
    stream = iter(normals(seed, len(x) ** 2))
    for m in range(1, len(x) + 1):
        v = np.array([next(stream) for _ in range(m)])
        sign = np.sign(v[-1])
        x[m - 1] *= -sign
        v[-1] += sign * np.linalg.norm(v)
        x[:m] -= 2 * v * (v @ x[:m]) / (v @ v)
    return x


def polar(u):
    if len(u) == 1:
        return u
    a, b = polar(u[: len(u) // 2]), polar(u[len(u) // 2 :])
    return [x ^ y for x, y in zip(a, b, strict=False)] + b


def symbols(scheme, secret_bits):
    u, bits = np.zeros(len(scheme["free"]), int), scheme["bits"]
    u[scheme["free"]] = secret_bits
    q = np.zeros(len(bits), int)
    for level in range(bits.max()):
        members = bits >= bits.max() - level
        own, u = np.split(u, [members.sum()])
        q[members] += np.array(polar(list(own))) << level
    return q


def raised_cosine(f, gamma):
    t = np.linspace(-np.pi, np.pi, 400_001) * (1 + gamma)
    slope = (1 - np.sin((abs(t) - np.pi) / (2 * gamma))) / (4 * np.pi)
    density = np.where(abs(t) <= np.pi * (1 - gamma), 1 / (2 * np.pi), slope)
    return np.interp(norm.cdf(f), cumulative_trapezoid(density, t, initial=0), t)


@pytest.mark.parametrize("case", CASES)
def test_the_specification_gives_the_frozen_bytes(case):
    data = path_of(case).read_bytes()
    scheme, rows, key = read_scheme(data), samples(case, "enrolment"), bytes.fromhex(case["key"])
    random, w = bytes.fromhex(case["random"]), scheme["width"]
    salt, stretched = random[32:64], b""
    bits = np.unpackbits(np.frombuffer(random[64:], np.uint8))[: scheme["free"].sum()]
    if case["passphrase"]:
        argon = Argon2id(salt=salt, length=32, iterations=3, lanes=4, memory_cost=65536)
        stretched = argon.derive(case["passphrase"].encode())
    prefix, context = b"unbraid/%d/" % case["version"], (case["context"] or "").encode()
    check = b""
    if case["version"] >= 2:
        message = (
            prefix + b"stretch" + data[-32:] + salt + struct.pack("<H", len(context)) + context
        )
        message += struct.pack("<H", len(stretched)) + stretched
        stretched = hashlib.sha256(message).digest()
        if case["device_key"]:
            mac_key = bytes.fromhex(case["device_key"])
            if case["version"] == 3:
                question = hashlib.sha256(prefix + b"device" + data[-32:] + salt).digest()
                mac_key = hmac.digest(mac_key, question, "sha256")
                check = hmac.digest(mac_key, prefix + b"check", "sha256")[:16]
            stretched = hmac.digest(mac_key, message, "sha256")
    flags = bool(case["passphrase"]) + 2 * bool(case["device_key"]) + 4 * bool(context)

    def derive(label):
        material = np.packbits(bits).tobytes() + stretched
        return HKDF(SHA256(), 32, salt, prefix + label).derive(material)

    f = features(scheme, rows, normals(random[:32], 4 * w).reshape(4, w))
    if scheme["rotate"]:
        f = rotated(f, prefix + b"rotation" + salt + stretched)
    cells = np.floor(256 * raised_cosine(f, scheme["gamma"]) / (2 * np.pi)).astype(int)
    z = (cells - 256 * symbols(scheme, bits) // 2 ** scheme["bits"].max()) % 256
    wrapped = b""
    if case["own_key"]:
        wrapped = ChaCha20Poly1305(derive(b"wrap")).encrypt(bytes(12), key, None)
    else:
        assert derive(b"key") == key
    body = b"UNBRAIDR" + struct.pack("<HBB", case["version"], flags, 3) + data[-32:] + salt
    body += struct.pack("<HH", w, len(wrapped)) + bytes(z.tolist()) + wrapped + check
    assert (body + derive(b"mac" + hashlib.sha256(body).digest())).hex() == case["record"]
