"""The frozen store goes on opening, and docs/formats.md is enough to read it."""

import hmac
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from store_tools import NEW_KEY, OLD_KEY, answer, sql

from unbraid import DeviceKey, InputError, Record, Scheme, Store
from unbraid.binding.formats import schemes

FROZEN = Path(__file__).parents[1] / "frozen"


@pytest.fixture
def frozen(tmp_path):
    vectors = json.loads((FROZEN / "store-v1" / "vectors.json").read_text())
    return shutil.copy(FROZEN / "store-v1" / "users.db", tmp_path), vectors


def test_the_frozen_store_opens_whole(frozen):
    path, vectors = frozen
    name, key, probe = vectors["user"], bytes.fromhex(vectors["key"]), np.array(vectors["probe"])
    store = Store.open(path, device_key=DeviceKey.from_bytes(bytes.fromhex(vectors["device_key"])))
    user = store.users()[name]
    assert (user.records, user.outdated, user.failures) == (["old", "new"], ["old"], 1)
    assert [entry.outcome for entry in store.log()] == vectors["outcomes"]
    store.rotate(NEW_KEY)
    fused = {"left": probe[:12], "right": probe[12:]}
    assert store.unlock(name, fused) == store.unlock(name, probe) == key
    assert [entry.detail for entry in store.log()[-2:]] == ["old", "new"]
    assert store.recover(name, vectors["code"]) == key
    store.add(name, np.array(vectors["enrolment"]), key=key)
    assert store.users()[name].records == ["old", "new", "1"]


def test_the_specification_is_enough_to_open_the_frozen_store(frozen):
    path, vectors = frozen
    name, key = vectors["user"].encode(), bytes.fromhex(vectors["key"])

    def derive(secret, label, name):
        return hmac.digest(secret, b"unbraid/store/1/" + label + b"/" + name, "sha256")

    def device(message):
        return hmac.digest(bytes.fromhex(vectors["device_key"]), message, "sha256")

    with closing(sqlite3.connect(path)) as file:
        version, salt, check, current = file.execute("SELECT * FROM unbraid_store").fetchone()
        schemes = dict(file.execute("SELECT * FROM unbraid_schemes"))
        user = file.execute("SELECT tag, name, key_check, recovery FROM unbraid_users").fetchone()
        query = "SELECT data, secret FROM unbraid_records WHERE scheme = ?"
        data, wrapped = file.execute(query, [current]).fetchone()
    assert (version, check) == (1, device(derive(salt, b"check", b"")))
    assert user[:3] == (derive(salt, b"name", name)[:16], name, derive(key, b"key", name))
    code = vectors["code"].replace("-", "").encode()
    assert ChaCha20Poly1305(derive(code, b"recovery", name)).decrypt(bytes(12), user[3], b"") == key
    cipher = ChaCha20Poly1305(device(derive(wrapped[:32], b"wrap", name)))
    secret = DeviceKey.from_bytes(cipher.decrypt(bytes(12), wrapped[32:], data))
    scheme, record = Scheme.from_bytes(schemes[current]), Record.from_bytes(data)
    assert scheme.verify(record, np.array(vectors["probe"]), device_key=secret, context=name) == key


def test_a_newer_version_is_refused_even_by_a_door_that_is_open(store, location, people):
    sql(location, "UPDATE unbraid_store SET version = 2")
    for work in (lambda: Store.open(location), lambda: answer(store, "alice", people[0, 4])):
        with pytest.raises(InputError, match="needs a newer unbraid"):
            work()


def test_what_is_no_store_is_named_and_left_alone(tmp_path, scheme):
    whole = (FROZEN / "store-v1" / "users.db").read_bytes()
    with pytest.raises(InputError, match="does not exist"):
        Store.open(path := tmp_path / "a ?#%.db")
    assert not path.exists()
    for data, words in (
        (b"", "never created"),
        (b"text" * 99, "not a database"),
        (whole[:5000], ""),
    ):
        path.write_bytes(data)
        with pytest.raises(InputError, match=words or "malformed"):
            Store.open(f"sqlite:///{path}")
        with pytest.raises(InputError, match="already exists"):
            Store.create(path, scheme, device_key=OLD_KEY)
        assert path.read_bytes() == data


def test_a_store_needs_a_device_key_and_a_rotated_scheme_that_can_enrol(tmp_path, scheme):
    path = tmp_path / "users.db"
    parts = replace(scheme._parts, codec=replace(scheme._parts.codec, rotate=False))
    plain = Scheme.from_bytes(schemes.pack(parts))
    unfit = {"no longer enrols": Scheme.load(FROZEN / "keys-v1" / "default.scheme"), "rotat": plain}
    for device_key in (None, False):
        with pytest.raises(InputError, match="needs a device key"):
            Store.create(path, scheme, device_key=device_key)
    for words, other in unfit.items():
        with pytest.raises(InputError, match=words):
            Store.create(path, other, device_key=OLD_KEY)
    assert not any(tmp_path.iterdir())
    store = Store.create(path, scheme, device_key=OLD_KEY)
    for words, other in unfit.items():
        with pytest.raises(InputError, match=words):
            store.adopt(other)
