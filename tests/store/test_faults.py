"""Load and faults, in real processes. They are forked, since a fresh interpreter starts slowly."""

import itertools
import logging
import multiprocessing
import os
import resource
import signal
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from store_tools import NEW_KEY, OLD_KEY, Token, answer, contents, sql

from unbraid import DeviceKey, InputError, Store
from unbraid.store.database import Database

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
FORK = multiprocessing.get_context("fork")


def in_processes(work, number=1):
    """What `work(index)` returned or raised in each process, or None where that was killed."""

    def run(index, pipe):
        barrier.wait()
        try:
            pipe.send(work(index))
        except Exception as error:
            # Once Dask is imported, an error is pickled with its context, which cannot be.
            error.__context__ = error.__traceback__ = None
            pipe.send(error)

    barrier, pipes = FORK.Barrier(number), [FORK.Pipe() for _ in range(number)]
    children = [FORK.Process(target=run, args=(n, pipe[1])) for n, pipe in enumerate(pipes)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert {child.exitcode for child in children} <= {0, -signal.SIGKILL}
    return [own.recv() if own.poll() else None for own, _ in pipes]


def killed_at_each_step(location, work):
    """Kill `work(door)` at its first step, then at its second, and so on until it ends.

    A step is a statement, a commit, the end of a transaction or a question to the device key.
    After each kill this yields whether the device key had been asked.
    """
    for fatal in itertools.count(1):
        asked = FORK.Value("b", False, lock=False)

        def run(_, fatal=fatal, asked=asked):
            def step(*_):
                asked.value = token.calls > 1
                if next(steps) == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)

            door, steps = Store.open(location, device_key=(token := Token())), itertools.count(1)
            token.before = step
            for event in ("after_execute", "commit", "checkin"):
                sa.event.listen(door._database._engine, event, step)
            work(door)
            return "ended"

        if (outcome := in_processes(run)) != [None]:
            assert outcome == ["ended"]
            assert fatal > 10
            return
        yield asked.value


@pytest.mark.parametrize("user", ["alice", "nobody"])
def test_sixteen_processes_get_the_three_attempts_that_one_would(store, alice, people, user):
    # They inherit the open store, as the workers of a forking server do.
    found = in_processes(lambda n: [answer(store, user, people[n + 1, 4]) for _ in range(2)], 16)
    assert sorted(itertools.chain(*found)) == 29 * ["Locked"] + 3 * ["NoMatch"]


def test_of_processes_that_enrol_one_name_or_one_finger_only_one_succeeds(store, people):
    for work in (
        lambda n: store.enroll("alice", people[n, :3]),
        lambda n: store.enroll(f"user {n}", people[9, :3]),
    ):
        assert sum(not isinstance(x, InputError) for x in in_processes(work, 4)) == 1
    assert len(store.users()) == 2


def test_threads_share_a_store(store, people):
    def visit(number):
        key, _ = store.enroll(f"user {number}", people[number, :3])
        return store.unlock(f"user {number}", people[number, 4]) == key

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(visit, range(4)))


def test_a_kill_during_an_unlock_grants_no_attempt(store, location, alice, people):
    for asked in killed_at_each_step(location, lambda door: answer(door, "alice", people[9, 4])):
        assert store.users()["alice"].failures >= asked
        assert store.unlock("alice", people[0, 4]) == alice[0]


def test_a_kill_during_an_enrolment_leaves_the_old_user_or_the_new(store, location, alice, people):
    def replace(door):
        door.enroll("alice", people[1, :3], key=bytes(32), replace=True)

    outcomes = {(alice[0], "NoMatch"), ("NoMatch", bytes(32))}
    seen = {
        (answer(store, "alice", people[0, 4]), answer(store, "alice", people[1, 4]))
        for _ in killed_at_each_step(location, replace)
    }
    assert seen == outcomes


def open_with_either(location):
    try:
        return Store.open(location, device_key=OLD_KEY), NEW_KEY
    except InputError:
        return Store.open(location, device_key=NEW_KEY), OLD_KEY


def test_a_kill_during_a_rotation_moves_everybody_or_nobody(store, location, people, monkeypatch):
    monkeypatch.setattr("unbraid.store.store._ROTATION_BATCH", 1)
    keys = [store.enroll(f"user {n}", people[n, :3])[0] for n in range(2)]
    for _ in killed_at_each_step(location, lambda door: door.rotate(NEW_KEY)):
        door, other = open_with_either(location)
        with door:
            assert [door.unlock(f"user {n}", people[n, 4]) for n in range(2)] == keys
            if other is OLD_KEY:
                door.rotate(OLD_KEY)


def test_kills_at_any_instant_lose_nobody(location, alice, people):
    """These also fall within a commit or a vacuum, where no step can be counted."""

    def churn():
        door, other = open_with_either(location)
        for key in itertools.cycle([other, OLD_KEY if other is NEW_KEY else NEW_KEY]):
            door.rotate(key)

    for milliseconds in range(20, 100, 8):
        (child := FORK.Process(target=churn)).start()
        time.sleep(milliseconds / 1000)
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        # A server may still be at the dead door's commit. Opening takes a turn, and so outwaits it.
        with open_with_either(location)[0] as door:
            assert door.unlock("alice", people[0, 4]) == alice[0]


def everything(store, alice, people):
    return [
        lambda: store.unlock("alice", people[0, 4]),
        lambda: store.unlock("alice", people[9, 4]),
        lambda: store.unlock("nobody", people[9, 4]),
        lambda: store.enroll("bob", people[1, :3]),
        lambda: store.add("alice", people[1, :3], key=alice[0]),
        lambda: store.rotate(NEW_KEY),
    ]


def test_a_full_disk_is_an_error_and_allows_no_uncounted_attempt(store, location, alice, people):
    def without_room(number):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        return everything(store, alice, people)[number]()

    if isinstance(location, str):
        # The server's disk cannot be filled from here, so a trigger reports what it would.
        sql(
            location,
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; "
            "END'; CREATE TRIGGER no_room BEFORE INSERT ON unbraid_log EXECUTE FUNCTION no_room()",
        )
    before = contents(location)
    for error in in_processes(without_room, 6):
        assert isinstance(error, InputError)
        assert "cannot be read or written: " in str(error)
        assert "disk" in str(error)
    assert contents(location) == before


def test_a_database_that_goes_away_is_an_error_until_it_is_back(
    store, location, alice, people, request
):
    if isinstance(location, str):
        server = request.getfixturevalue("server")
        server.stop()
        restore = server.start
    else:
        moved = location.rename(location.with_name("elsewhere"))
        restore = lambda: moved.rename(location)  # noqa: E731
    try:
        for work in everything(store, alice, people):
            with pytest.raises(InputError, match=r"cannot be read or written|does not exist"):
                work()
    finally:
        restore()
    assert store.unlock("alice", people[0, 4]) == alice[0]


@pytest.mark.parametrize("fault", ["is pulled", "answers as another key"])
def test_a_token_that_fails_is_an_error_and_costs_no_record(location, alice, people, fault):
    def pulled():
        raise InputError("No token is present.")

    with Store.open(location, device_key=(token := Token())) as door:
        before = contents(location)["unbraid_records"]
        if fault == "is pulled":
            token.before = pulled
        token.key = NEW_KEY
        for work in everything(door, alice, people):
            with pytest.raises(InputError, match="token"):
                work()
        assert contents(location)["unbraid_records"] == before
        token.key, token.before = OLD_KEY, lambda: None
        assert door.unlock("alice", people[0, 4]) == alice[0]
        door.remove("alice")
        token.before = pulled
        with pytest.raises(InputError, match="token"):
            door.unlock("alice", people[0, 4])


@pytest.mark.parametrize("lasting", [False, True])
def test_a_new_key_that_answers_wrongly_at_any_time_rotates_nobody(store, alice, people, lasting):
    def choose():
        wrong = token.calls >= faulty if lasting else token.calls == faulty
        token.key = DeviceKey.from_bytes(32 * b"?") if wrong else NEW_KEY

    token = Token()
    token.before = choose
    for faulty in range(1 + lasting, 5):  # noqa: B007  choose reads it.
        token.calls = 0
        with pytest.raises(InputError, match="changed its answers"):
            store.rotate(token)
    assert store.unlock("alice", people[0, 4]) == alice[0]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://door:hunter2@/postgres?host={socket}",
        "postgres://door:hunter2@/absent?host={socket}/absent",
        "postgresql://door@/postgres?host={socket}&password=hunter2",
        "postgresql://door:a@hunter2@/postgres?host={socket}",
        "postgresql://door:hunter2/postgres?host={socket}",
        "postgresql:/door:hunter2@/postgres",
        "mysql://door:hunter2@/users",
        "door:hunter2@/users",
        "host={socket} password=hunter2",
    ],
)
def test_a_password_reaches_no_error_and_no_log(server, scheme, url, caplog):
    caplog.set_level(logging.DEBUG)
    url = url.format(socket=server.folder)
    for work in (Store.open, lambda place: Store.create(place, scheme, device_key=OLD_KEY)):
        with pytest.raises(InputError) as error:
            work(url)
        assert "hunter2" not in "".join(traceback.format_exception(error.value)) + caplog.text


def test_a_bare_at_sign_in_a_password_parameter_is_refused():
    with pytest.raises(InputError, match="%40"):
        Database("postgresql://server:5432/keys?password=a@hunter2")
