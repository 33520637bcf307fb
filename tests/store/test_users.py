import logging
import re
import shutil
import sqlite3
import stat
import time
import warnings
from contextlib import closing

import numpy as np
import pytest
from store_tools import NEW_KEY, OLD_KEY, Token, answer, contents, sql

from unbraid import BadCapture, InputError, NoMatch, Scheme, Store, UnbraidWarning
from unbraid.data.synthetic import independent_embeddings
from unbraid.store.tables import header, records

only_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def narrow():
    """A scheme for another sensor, whose samples have 40 features, and people for it."""
    with warnings.catch_warnings(action="ignore", category=UnbraidWarning):
        scheme = Scheme.fit(independent_embeddings(100, 4, 40, correlation=0.98), key_bits=32)
    data = independent_embeddings(4, 5, 40, correlation=0.98, random_state=2)
    return scheme, data.values.reshape(4, 5, 40)


def test_a_user_from_enrolment_to_removal(store, location, alice, people):
    key, code = alice
    store.add("alice", iter(people[1, :3].tolist()), key=key, name="left")
    store.add("alice", people[0, 1:4], key=key)
    with Store.open(location, device_key=OLD_KEY) as door:
        assert [answer(door, "alice", people[n, 4]) for n in range(3)] == [key, key, "NoMatch"]
        assert door.users()["alice"].records == ["1", "left", "2"]
        door.remove("alice", "left")
    assert answer(store, "alice", people[1, 4]) == "NoMatch"
    assert store.unlock("alice", people[0, 4]) == store.recover("alice", code) == key
    with pytest.raises(InputError, match="no record 'left'"):
        store.remove("alice", "left")
    store.remove("alice")
    assert store.users() == {}
    assert answer(store, "alice", people[0, 4]) == "NoMatch"
    with pytest.raises(NoMatch):
        store.recover("alice", code)


def test_nothing_is_replaced_unasked(store, location, scheme, alice, people):
    before = contents(location)
    with pytest.raises(InputError, match="already exists"):
        Store.create(location, scheme, device_key=NEW_KEY)
    with pytest.raises(InputError, match="'alice' exists"):
        store.enroll("alice", people[1, :3])
    with pytest.raises(InputError, match="has a record '1'"):
        store.add("alice", people[1, :3], key=alice[0], name="1")
    assert contents(location) == before

    key, _ = store.enroll("alice", people[2, :3], replace=True)
    assert [answer(store, "alice", people[n, 4]) for n in (0, 2)] == ["NoMatch", key]
    with pytest.raises(NoMatch):
        store.recover("alice", alice[1])


def test_a_finger_is_added_under_the_users_key_and_no_other(store, alice, people):
    bobs, _ = store.enroll("bob", people[1, :3])
    for user, key in (("alice", bobs), ("alice", alice[0][:-1]), ("nobody", alice[0])):
        # The answer must not tell whether the finger is somebody's, as the second is.
        for finger in (people[2, :3], people[1, :3]):
            with pytest.raises(InputError, match="with that key"):
                store.add(user, finger, key=key)
    assert store.users()["alice"].records == ["1"]


def test_a_recovery_code_is_read_as_people_copy_it(store, alice, people):
    key, code = alice
    assert re.fullmatch(r"([0-9A-HJKMNP-TV-Z]{4}-){5}[0-9A-HJKMNP-TV-Z]{6}", code)
    misread = code.replace("0", "O").replace("1", "l").replace("-", " ").lower()
    for typed in (misread, f" {code}\n", code.replace("-", "–")):
        assert store.recover("alice", typed) == key
    bobs = store.enroll("bob", people[1, :3])[1]
    for user, wrong in (("alice", bobs), ("alice", code[:-1]), ("nobody", code), (code, "alice")):
        with pytest.raises(NoMatch):
            store.recover(user, wrong)
    assert code not in str(store.log())


def test_after_the_device_key_is_lost_keys_are_recovered_and_move_to_a_new_store(
    location, scheme, alice, people, tmp_path
):
    with pytest.raises(InputError, match="another device key"):
        Store.open(location, device_key=NEW_KEY)
    before = contents(location)
    with Store.open(location) as keyless:
        for refused in (
            lambda: keyless.unlock("alice", people[0, 4]),
            lambda: keyless.enroll("bob", people[1, :3]),
            lambda: keyless.add("alice", people[1, :3], key=alice[0]),
            lambda: keyless.remove("alice"),
            lambda: keyless.rotate(NEW_KEY),
            lambda: keyless.adopt(scheme),
        ):
            with pytest.raises(InputError, match="only recovers"):
                refused()
        assert contents(location) == before
        key = keyless.recover("alice", alice[1])
    new = Store.create(tmp_path / "new.db", scheme, device_key=NEW_KEY)
    new.enroll("alice", people[0, :3], key=key)
    assert new.unlock("alice", people[0, 4]) == alice[0]


def test_another_users_finger_is_refused_and_only_the_log_says_whose(store, alice, people):
    key, _ = store.enroll("bob", people[1, :3])
    for enrol in (
        lambda **options: store.add("bob", people[0, 2:], key=key, **options),
        lambda **options: store.enroll("carol", people[0, 2:], **options),
    ):
        before = store.users()
        with pytest.raises(BadCapture) as refusal:
            enrol()
        assert refusal.value.code == "duplicate"
        assert "alice" not in repr(refusal.value)
        assert store.users() == before
        assert store.log()[-1].outcome == "duplicate"
        assert store.log()[-1].detail in ("alice", "bob")
        enrol(allow_duplicate=True)


@only_sqlite
def test_a_call_that_is_refused_anyway_tells_nothing_of_others_fingers(store, alice, people):
    key, _ = store.enroll("bob", people[1, :3], name="left")
    for alices in (True, False):
        captures = people[0 if alices else 2, 2:]
        with pytest.raises(InputError, match="'bob' exists"):
            store.enroll("bob", captures)
        with pytest.raises(InputError, match="has a record 'left'"):
            store.add("bob", captures, key=key, name="left")


@only_sqlite
def test_the_latest_twenty_records_of_others_are_compared(store, alice, people):
    for number in range(1, 20):
        key, _ = store.enroll(f"user {number}", people[number, :3], allow_duplicate=True)
    with pytest.raises(BadCapture):
        store.enroll("again", people[0, 2:])
    # A user's own records take none of the twenty places.
    store.add("user 19", people[20, :3], key=key)
    with pytest.raises(BadCapture):
        store.add("user 19", people[0, 2:], key=key)
    store.enroll("again", people[0, 2:])


def test_a_duplicate_that_another_door_enrols_meanwhile_is_found(store, location, alice, people):
    def enrol_elsewhere():
        # Three questions wrap the new record; the fourth begins the comparison.
        if token.calls == 4:
            store.enroll("bob", people[1, :3])

    with Store.open(location, device_key=(token := Token())) as door:
        token.calls, token.before = 0, enrol_elsewhere
        with pytest.raises(BadCapture):
            door.enroll("carol", people[1, 2:])


def test_rotation_moves_everybody_and_shuts_out_the_old_key(store, location, scheme, alice, people):
    with Store.open(location, device_key=OLD_KEY) as stale:
        with pytest.raises(InputError, match="already"):
            store.rotate(OLD_KEY)
        store.rotate(NEW_KEY)
        before = contents(location)
        for refused in (
            lambda: stale.unlock("alice", people[0, 4]),
            lambda: stale.unlock("nobody", people[0, 4]),
            lambda: stale.enroll("bob", people[1, :3]),
            lambda: stale.add("alice", people[1, :3], key=alice[0]),
            lambda: stale.recover("alice", alice[1]),
            lambda: stale.remove("alice"),
            lambda: stale.rotate(Token()),
            lambda: stale.adopt(scheme),
            lambda: Store.open(location, device_key=OLD_KEY),
        ):
            with pytest.raises(InputError, match="another device key"):
                refused()
    assert contents(location) == before
    with Store.open(location, device_key=NEW_KEY) as door:
        assert door.unlock("alice", people[0, 4]) == door.recover("alice", alice[1]) == alice[0]
    assert store.unlock("alice", people[0, 4]) == alice[0]


@only_sqlite
def test_neither_key_opens_the_other_file_even_with_its_check_forged(
    store, location, alice, people, tmp_path
):
    copy = shutil.copy(location, tmp_path / "copy.db")
    store.rotate(NEW_KEY)
    old, new = (sql(place, header.select())[0].device_check for place in (copy, location))
    for place, check, key in ((copy, new, NEW_KEY), (location, old, OLD_KEY)):
        sql(place, header.update().values(device_check=check))
        assert answer(Store.open(place, device_key=key), "alice", people[0, 4]) == "NoMatch"


@pytest.mark.parametrize("work", ["enroll", "unlock"])
def test_a_door_that_a_rotation_overtakes_writes_no_more(store, location, alice, people, work):
    def overtake():
        token.before = lambda: None
        store.rotate(NEW_KEY)
        after.append(contents(location))

    with Store.open(location, device_key=(token := Token())) as door:
        token.before, after = overtake, []
        with pytest.raises(InputError, match="another device key"):
            getattr(door, work)("bob", people[1, :3])
    assert [contents(location)] == after


def test_old_records_open_after_a_scheme_for_other_samples_is_adopted(
    store, location, alice, people, narrow
):
    (newer, fingers), key = narrow, alice[0]
    with Store.open(location, device_key=OLD_KEY) as door:
        store.adopt(newer)
        bobs, _ = door.enroll("bob", fingers[1, :3])
        assert door.scheme.fingerprint == newer.fingerprint
        assert [user.must_enroll_again for user in door.users().values()] == [True, False]
        assert (door.unlock("alice", people[0, 4]), door.unlock("bob", fingers[1, 4])) == (
            key,
            bobs,
        )
        # Nothing tells a name's scheme, or that it has none.
        for name in ("alice", "bob", "nobody", "no one"):
            assert (
                answer(door, name, people[2, 4]) == answer(door, name, fingers[2, 4]) == "NoMatch"
            )
        door.add("alice", fingers[0, :3], key=key, name="new")
    assert store.unlock("alice", fingers[0, 4]) == store.unlock("alice", people[0, 4]) == key
    listed = store.users()["alice"]
    assert (listed.outdated, listed.must_enroll_again) == (["1"], False)


@pytest.mark.parametrize("columns", [["data"], ["secret"], ["data", "secret"]], ids="+".join)
def test_one_users_record_over_anothers_opens_nothing(store, location, alice, people, columns):
    key, _ = store.enroll("mallory", people[1, :3])
    (own,) = sql(location, records.select().filter_by(owner="mallory"))
    copied = {column: getattr(own, column) for column in columns}
    sql(location, records.update().filter_by(owner="alice").values(copied))
    assert [answer(store, "alice", people[n, 4]) for n in (0, 1)] == 2 * ["NoMatch"]
    with pytest.raises(InputError, match="of 'alice' is damaged"):
        store.rotate(NEW_KEY)
    assert store.unlock("mallory", people[1, 4]) == key


def test_names_stay_text(store, people):
    names = ["x'; DROP TABLE unbraid_users; --", '"%s" :a ?', "../a\\b", "a\0b", "a", "A", "a "]
    names += ["\x1b[2J\n", "Zoë 王", "\udcff", "é" * 512]
    keys = {
        name: store.enroll(name, people[0, :3], name=name, allow_duplicate=True)[0]
        for name in names
    }
    assert {name: user.records for name, user in store.users().items()} == {x: [x] for x in names}
    assert {name: store.unlock(name, people[0, 4]) for name in names} == keys
    assert store.unlock("Zoe\u0308 王", people[0, 4]) == keys["Zoë 王"]
    assert [entry.user for entry in store.log()[1 : len(names) + 1]] == names
    for bad in ("", "é" * 513, None, b"a"):
        with pytest.raises(InputError, match="A name must"):
            store.unlock(bad, people[0, 4])


def test_the_log_says_who_when_and_with_what_outcome(store, alice, people, caplog):
    caplog.set_level(logging.INFO, "unbraid.store")
    for name, finger in (("alice", 0), ("alice", 1), ("nobody", 1)):
        answer(store, name, people[finger, 4])
    store.recover("alice", alice[1])
    assert [(x.user, x.action, x.outcome) for x in store.log()] == [
        ("", "create", "done"),
        ("alice", "enroll", "done"),
        ("alice", "unlock", "opened"),
        ("alice", "unlock", "no match"),
        ("nobody", "unlock", "unknown user"),
        ("alice", "recover", "opened"),
    ]
    assert all(abs(x.time.timestamp() - time.time()) < 600 for x in store.log())
    assert "'alice' unlock: no match" in caplog.text


@only_sqlite
def test_the_files_hold_no_secret_and_nothing_that_was_removed(store, location, alice, people):
    def on_disk():
        return b"".join(path.read_bytes() for path in location.parent.iterdir())

    key, code = alice
    store.unlock("alice", people[0, 4])
    assert {stat.S_IMODE(path.stat().st_mode) for path in location.parent.iterdir()} == {0o600}
    hidden = [key, key.hex().encode(), code.encode(), code.replace("-", "").encode()]
    hidden += [people[0, 0, :2].astype(kind).tobytes() for kind in (np.float32, np.float64)]
    assert not any(secret in on_disk() for secret in hidden)

    for change in (
        lambda: store.enroll("alice", people[0, :3], replace=True),
        lambda: store.rotate(NEW_KEY),
        lambda: store.remove("alice"),
    ):
        (row,) = sql(location, records.select())
        assert row.secret in on_disk()
        change()
        assert row.secret[-48:] not in on_disk()
    assert row.data[-64:] not in on_disk()


@only_sqlite
def test_a_removal_clears_the_free_space_that_secure_delete_misses(store, location, alice):
    # SQLite leaves such a copy for about one row in a thousand, so this one is planted.
    trace = 20 * b"left behind"
    with closing(sqlite3.connect(location, isolation_level=None)) as file:
        file.execute("PRAGMA secure_delete = OFF")
        file.execute("INSERT INTO unbraid_schemes VALUES (0, ?)", [trace])
        file.execute("DELETE FROM unbraid_schemes WHERE fingerprint = 0")
    assert trace in location.read_bytes()
    store.remove("alice")
    assert trace not in location.read_bytes()
