"""Work on threads, and on loopback clusters that fail in several ways."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from operator import mul, truediv

import pytest

from unbraid.support import cluster
from unbraid.support.errors import InputError
from unbraid.support.workers import cores, in_parallel

WITHOUT_UNBRAID = "import sys; sys.modules['unbraid'] = None"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Start a scheduler or a worker as a process of its own."""
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 2)
    contact = tmp_path / "scheduler.json"

    def launch(role, prelude=""):
        options = ["--port", "0"] if role == "scheduler" else ["--no-nanny", "--nthreads", "1"]
        options += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        program = f"{prelude}\nfrom distributed.cli.dask_{role} import main; main()"
        command = [sys.executable, "-c", program, *options, "--scheduler-file", contact]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(process.kill)
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert process.poll() is None
            time.sleep(0.05)
        process.address = json.loads(contact.read_text())["address"]
        return process

    with ExitStack() as stack:
        yield launch


def lose_after_one_piece(address, accident):
    def pause(_, seconds):
        import time

        time.sleep(seconds)

    pause.__module__ = "time"
    outcomes = in_parallel(pause, None, [0] + [0.5] * 200, "Waiting", scheduler=address)
    next(outcomes)
    accident()
    list(outcomes)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize(("role", "message"), [("worker", "no workers"), ("scheduler", "was lost")])
def test_a_cluster_that_dies_or_freezes_is_an_error(start, monkeypatch, role, message, stop):
    def accident():
        monkeypatch.setattr(cluster, "_WORKER_WAIT_SECONDS", 1 if role == "worker" else 60)
        monkeypatch.setattr(cluster, "_ANSWER_SECONDS", 2)
        os.kill(processes[role].pid, stop)

    processes = {name: start(name) for name in ("scheduler", "worker")}
    with pytest.raises(InputError, match=message):
        lose_after_one_piece(processes["scheduler"].address, accident)


@pytest.mark.parametrize(
    ("role", "prelude", "cause"),
    [
        ("worker", WITHOUT_UNBRAID, "import of unbraid"),
        ("scheduler", "import unbraid; unbraid.__version__ = '0.0.1'", "it has 0.0.1"),
    ],
)
def test_a_machine_without_this_unbraid_is_named(start, role, prelude, cause):
    address = start("scheduler", prelude * (role == "scheduler")).address
    start("worker", prelude * (role == "worker"))
    with pytest.raises(InputError, match=f"{role} at .* cannot import unbraid .*: {cause}"):
        list(in_parallel(mul, 2, [1], "Doubling", scheduler=address))


def test_a_cluster_needs_a_worker_and_passes_errors_on(start, monkeypatch):
    address = start("scheduler").address
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "_WORKER_WAIT_SECONDS", 0)
        with pytest.raises(InputError, match="no workers"):
            list(in_parallel(mul, 2, [1], "Doubling", scheduler=address))
    start("worker")
    assert list(in_parallel(mul, 2, [1, 2, 3], "Doubling", scheduler=address)) == [2, 4, 6]
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(truediv, 1, [0], "Dividing", scheduler=address))


def test_one_piece_needs_no_further_library(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for name in ("joblib", "threadpoolctl", "rich"):
        monkeypatch.setitem(sys.modules, name, None)
    assert list(in_parallel(mul, 2, [21], "Doubling")) == [42]


def test_a_thread_count_that_is_no_number_is_ignored(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    usual = cores()
    for setting, expected in (("3,2", 3), ("auto", usual), ("-1", usual), ("0", usual)):
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert cores() == expected
