import json
import stat
import sys
from pathlib import Path

import numpy as np
import pytest

from unbraid import DeviceKey

FROZEN = Path(__file__).parents[1] / "frozen"


@pytest.fixture
def store(cli, tmp_path, monkeypatch, scheme, people):
    """Runs `unbraid store COMMAND users.db ...`. Alice is enrolled."""

    def run(command, *arguments):
        return cli("store", command, "users.db", *arguments)

    monkeypatch.chdir(tmp_path)
    scheme.save("scheme")
    for name, own in zip(("left", "right", "other"), people, strict=False):
        np.save(name, own[:3])
        np.save(f"{name}-probe", own[4])
    DeviceKey.create("device.key")
    monkeypatch.setenv("UNBRAID_DEVICE_KEY", "device.key")
    assert run("create", "scheme").status == 0
    enrolled = run("enroll", "alice", "left.npy", "--key-out", "alice.key")
    Path("alice.code").write_text(enrolled.out)
    return run


def is_alices(path):
    return Path(path).read_bytes() == Path("alice.key").read_bytes()


def test_every_command_in_turn(store, monkeypatch):
    assert stat.S_IMODE(Path("alice.key").stat().st_mode) == 0o600
    assert (
        store("add", "alice", "right.npy", "--key-in", "alice.key", "--name", "right").status == 0
    )
    assert store("adopt", FROZEN / "keys-v2" / "default.scheme").status == 0
    assert store("users").out == "alice\t1, right\t0 failed\tenrol again\n"

    DeviceKey.create("next.key")
    assert store("rotate", "next.key").status == 0
    stale = store("unlock", "alice", "right-probe.npy")
    assert (stale.status, "another device key" in stale.err) == (2, True)
    monkeypatch.setenv("UNBRAID_DEVICE_KEY", "next.key")
    assert store("unlock", "alice", "right-probe.npy", "--key-out", "again").status == 0
    assert is_alices("again")

    assert store("remove", "alice", "--name", "right").status == 0
    assert json.loads(store("users", "--json", "-").out)["users"]["alice"]["records"] == ["1"]
    assert store("remove", "alice").status == 0
    assert store("users").out == ""
    entries = json.loads(store("log", "--json", "-").out)["entries"]
    assert [x["action"] for x in entries if x["user"]] == [
        "enroll",
        "add",
        "unlock",
        *2 * ["remove"],
    ]


def test_the_key_and_the_code_come_through_standard_input(store, monkeypatch):
    for file, arguments in (
        ("alice.key", ["add", "alice", "right.npy", "--key-in"]),
        ("alice.code", ["recover", "alice", "--code-file"]),
    ):
        with Path(file).open() as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            assert store(*arguments, "-", "--json", "-").status == 0


def test_a_lock_has_its_own_status_and_the_code_ends_it_without_a_device_key(store):
    for user in ("nobody", "alice"):
        assert [store("unlock", user, "other-probe.npy").status for _ in range(4)] == [3, 3, 3, 4]
    locked = store("unlock", "alice", "left-probe.npy", "--json", "-")
    assert (locked.status, "seconds" in locked.err) == (4, True)
    assert "retry_after" in locked.out
    Path("device.key").unlink()
    code = Path("alice.code").read_text()
    Path("alice.code").write_text(f"{code[:15]}\r\n{code[15:]}  \r\n", "utf-8-sig")
    assert store("recover", "nobody", "--code-file", "alice.code").status == 3
    assert store("recover", "alice", "--code-file", "alice.code", "--key-out", "again").status == 0
    assert is_alices("again")
    assert store("users").out == "alice\t1\t0 failed\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["create", "scheme"], "already exists"),
        (["enroll", "alice", "other.npy", "--force"], "--replace"),
        (["enroll", "bob", "left.npy"], "--allow-duplicate"),
        (["enroll", "bob", "other.npy", "--key-out", "alice.key"], "already exists"),
        (["enroll", "bob", "other.npy", "--key-out", "-"], "--code-out"),
        (["enroll", "bob", "other.npy", "--code-out", "device.key", "--force"], "named twice"),
        (["unlock", "alice", "left-probe.npy", "--key-out", "users.db", "--force"], "named twice"),
        (["add", "alice", "other.npy", "--key-in", "device.key"], "with that key"),
        (["recover", "alice"], "--code-file"),
        (["remove", "alice", "--name", ""], "A name must"),
    ],
)
def test_a_mistake_is_explained_and_changes_nobody(store, arguments, words):
    before = store("users").out
    outcome = store(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err
    assert store("users").out == before


def test_nobody_is_enrolled_or_replaced_if_the_code_cannot_be_written(store, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout.buffer, "write", full)
        outcome = store("enroll", "alice", "other.npy", "--replace", "--key-out", "new.key")
    assert (outcome.status, "No space" in outcome.err) == (2, True)
    assert store("recover", "alice", "--code-file", "alice.code").status == 0
    assert not Path("new.key").exists()


def test_names_cannot_steer_the_terminal_or_forge_a_line(store):
    assert "\x1b" not in store("enroll", "\x1b[2J\nroot\t[red]", "other.npy").err
    assert store("users").out.splitlines()[0] == "\\x1b[2J\\nroot\\t[red]\t1\t0 failed"
    assert "\x1b" not in (log := store("log").out)
    assert len(log.splitlines()) == 3


@pytest.mark.parametrize(
    "url", ["postgresql://door:hunter2@/keys", "postgresql:///?password=hunter2"]
)
@pytest.mark.parametrize("before", [[], ["users", "users.db"], ["create", "users.db"]])
def test_a_misplaced_url_does_not_show_its_password(cli, before, url):
    outcome = cli("store", *before, url, "--json", "-")
    assert (outcome.status, "***" in outcome.err) == (2, True)
    assert "hunter2" not in outcome.out + outcome.err


def test_a_misplaced_recovery_code_is_not_shown(cli):
    code = "ABCD-2345-EFGH-6789-JKMN-PQRSTV"
    outcome = cli("store", "recover", "users.db", "alice", code, "--json", "-")
    assert (outcome.status, "***" in outcome.err) == (2, True)
    assert "PQRSTV" not in outcome.out + outcome.err
