"""The frozen vectors, and an enrolment written from docs/formats.md alone."""

import hashlib
import io
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from scipy.integrate import cumulative_trapezoid
from scipy.stats import norm

from unbraid import NoMatch, Record, Scheme

FROZEN = Path(__file__).parents[1] / "frozen" / "keys-v1"
VECTORS = json.loads((FROZEN / "vectors.json").read_text())
CASES = VECTORS["cases"]


def samples(case, name):
    rows = np.array(VECTORS[name])
    return {"left": rows[..., :12], "right": rows[..., 12:]} if case["scheme"] == "fused" else rows


def parts(case):
    scheme = Scheme.load(FROZEN / f"{case['scheme']}.scheme")
    return scheme, bytes.fromhex(case["key"]), bytes.fromhex(case["record"])


@pytest.mark.parametrize("case", CASES)
def test_frozen_records_open_for_their_owner_alone(case):
    scheme, key, stored = parts(case)
    record, passphrase = Record.from_bytes(stored), case["passphrase"]
    assert scheme.verify(record, samples(case, "genuine"), passphrase=passphrase) == key
    with pytest.raises(NoMatch):
        scheme.verify(record, samples(case, "impostor"), passphrase=passphrase)


@pytest.mark.parametrize("case", CASES)
def test_enrolment_still_writes_the_frozen_bytes(case):
    scheme, key, stored = parts(case)
    random = io.BytesIO(bytes.fromhex(case["random"])).read
    own = key if case["own_key"] else None
    made, record = scheme._enroll(samples(case, "enrolment"), own, case["passphrase"], random)
    assert (made, record.to_bytes()) == (key, stored)


def test_a_record_opens_under_other_arithmetic(tmp_path):
    """Another BLAS kernel, no compiled code, and a probe in half precision."""
    (tmp_path / "record").write_bytes(bytes.fromhex(CASES[0]["record"]))
    np.save(tmp_path / "probe.npy", np.array(VECTORS["genuine"], np.float16))
    arguments = FROZEN / "default.scheme", "record", "probe.npy", "--key-out", "-"
    key = subprocess.check_output(
        [sys.executable, "-m", "unbraid", "verify", *arguments],
        cwd=tmp_path,
        env={**os.environ, "OPENBLAS_CORETYPE": "Nehalem", "NUMBA_DISABLE_JIT": "1"},
    )
    assert key.hex() == CASES[0]["key"]


def read_scheme(data):
    stream = io.BytesIO(data)
    magic, version, size = struct.unpack("<8sHI", stream.read(14))
    assert (magic, version) == (b"UNBRAIDS", 1)
    found = json.loads(stream.read(size))
    d, w = found["traits"][0]["features"], found["width"]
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


def features(scheme, rows, noise):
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


@pytest.mark.parametrize("case", CASES[:3])
def test_the_specification_gives_the_frozen_bytes(case):
    data = (FROZEN / f"{case['scheme']}.scheme").read_bytes()
    scheme, rows, key = read_scheme(data), samples(case, "enrolment"), bytes.fromhex(case["key"])
    random, w = bytes.fromhex(case["random"]), scheme["width"]
    salt, stretched = random[32:64], b""
    bits = np.unpackbits(np.frombuffer(random[64:], np.uint8))[: scheme["free"].sum()]
    if case["passphrase"]:
        argon = Argon2id(salt=salt, length=32, iterations=3, lanes=4, memory_cost=65536)
        stretched = argon.derive(case["passphrase"].encode())

    def derive(label):
        material = np.packbits(bits).tobytes() + stretched
        return HKDF(SHA256(), 32, salt, b"unbraid/1/" + label).derive(material)

    f = features(scheme, rows, normals(random[:32], 4 * w).reshape(4, w))
    if scheme["rotate"]:
        f = rotated(f, b"unbraid/1/rotation" + salt + stretched)
    cells = np.floor(256 * raised_cosine(f, scheme["gamma"]) / (2 * np.pi)).astype(int)
    z = (cells - 256 * symbols(scheme, bits) // 2 ** scheme["bits"].max()) % 256
    wrapped = b""
    if case["own_key"]:
        wrapped = ChaCha20Poly1305(derive(b"wrap")).encrypt(bytes(12), key, None)
    else:
        assert derive(b"key") == key
    body = b"UNBRAIDR" + struct.pack("<HBB", 1, bool(stretched), 3) + data[-32:] + salt
    body += struct.pack("<HH", w, len(wrapped)) + bytes(z.tolist()) + wrapped
    assert (body + derive(b"mac" + hashlib.sha256(body).digest())).hex() == case["record"]
