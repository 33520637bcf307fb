import pickle
import time

import pytest
from store_tools import OLD_KEY, Token, answer, sql

from unbraid import InputError, Locked, NoMatch, Store
from unbraid.store import attempts, turn
from unbraid.store.tables import strangers

LOCKING = ["NoMatch", "NoMatch", "NoMatch", "Locked"]


def guesses(store, user, people, times=4):
    return [answer(store, user, people[9, 4]) for _ in range(times)]


def wait_of(store, user, people):
    with pytest.raises(Locked) as locked:
        store.unlock(user, people[0, 4])
    return locked.value.retry_after


@pytest.mark.parametrize("user", ["alice", "nobody"])
def test_three_failures_are_free_and_then_the_delay_doubles_up_to_an_hour(
    store, alice, people, move_clock, user
):
    assert guesses(store, user, people) == LOCKING
    for delay in (30, 60, 120, 240, 480, 960, 1920, 3600, 3600):
        assert delay - 20 < wait_of(store, user, people) <= delay
        move_clock(delay)
        assert guesses(store, user, people, 2) == ["NoMatch", "Locked"]


def test_locked_is_no_kind_of_no_match_and_crosses_processes():
    copy = pickle.loads(pickle.dumps(Locked(29.5)))
    assert (copy.retry_after, isinstance(copy, NoMatch | InputError)) == (29.5, False)
    assert "30 seconds" in str(copy)


def test_success_and_the_recovery_code_reset_the_count(store, location, alice, people):
    guesses(store, "alice", people, 2)
    assert store.unlock("alice", people[0, 4]) == alice[0]
    assert guesses(store, "alice", people) == LOCKING
    with Store.open(location, device_key=(token := Token())) as restarted:
        assert 0 < restarted.users()["alice"].retry_after <= 30
        assert wait_of(restarted, "alice", people)
        assert token.calls == 1
    with pytest.raises(NoMatch):
        store.recover("alice", "0" * 26)
    assert wait_of(store, "alice", people)
    assert store.recover("alice", alice[1]) == alice[0]
    assert guesses(store, "alice", people) == LOCKING


def test_a_sample_that_cannot_be_read_costs_no_attempt(store, alice, people):
    for user in 3 * ["alice", "nobody"]:
        with pytest.raises(InputError, match="48"):
            store.unlock(user, people[0, 4, :20])
    assert guesses(store, "alice", people) == guesses(store, "nobody", people) == LOCKING


def test_an_unknown_name_does_the_work_of_a_wrong_finger_and_never_opens(location, alice, people):
    seen = []
    with Store.open(location, device_key=(token := Token())) as door:
        # Alice is the only user, so it is her record that the unknown name is tried on.
        for user, finger in (("alice", 9), ("nobody", 9), ("nobody", 0)):
            token.calls = 0
            with pytest.raises(NoMatch) as refusal:
                door.unlock(user, people[finger, 4])
            seen.append((repr(refusal.value), token.calls))
        assert door.users()["alice"].failures == 1
    assert len(set(seen)) == 1


def test_a_flood_of_names_fills_nothing_and_moves_no_users_count(
    store, location, alice, people, monkeypatch
):
    monkeypatch.setattr(attempts, "_GROUPS", 1)
    monkeypatch.setattr(turn, "_PASSING_ENTRIES", 10)
    store.enroll("bob", people[1, :3])
    assert guesses(store, "alice", people) == guesses(store, "nobody", people) == LOCKING
    assert {answer(store, f"name {number}", people[9, 4]) for number in range(30)} == {"NoMatch"}
    assert len(sql(location, strangers.select().where(strangers.c.failures > 0))) == 8
    # The creation, two enrolments and alice's three failures stay.
    assert len(store.log()) == 6 + 10
    assert wait_of(store, "alice", people)
    assert wait_of(store, "nobody", people)
    assert guesses(store, "bob", people) == LOCKING


def test_a_door_ignores_its_own_clock(store, alice, people, monkeypatch):
    guesses(store, "alice", people)
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    assert wait_of(store, "alice", people)


@pytest.mark.parametrize("user", ["alice", "nobody"])
def test_a_clock_that_is_set_back_a_year_costs_one_delay(store, alice, people, move_clock, user):
    guesses(store, user, people)
    move_clock(-365 * 86400)
    assert wait_of(store, user, people) <= 30
    move_clock(30)
    assert guesses(store, user, people, 2) == ["NoMatch", "Locked"]


def test_a_late_success_opens_nothing_of_a_user_who_was_replaced(store, location, alice, people):
    def replace_and_lock():
        store.enroll("alice", people[1, :3], replace=True)
        guesses(store, "alice", people)

    with Store.open(location, device_key=(token := Token(OLD_KEY))) as door:
        token.before = replace_and_lock
        assert answer(door, "alice", people[0, 4]) == "NoMatch"
    assert wait_of(store, "alice", people)
