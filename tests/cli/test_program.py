"""What only a real process shows: imports, compilation, signals and a disk that fills."""

import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from screens import one_screen

import unbraid
from unbraid.cli.app import COMMANDS
from unbraid.data.synthetic import entangled_embeddings

HEAVY = {"numpy", "scipy", "numba", "pandas", "sklearn", "matplotlib", "torch", "distributed"}


def command(*arguments):
    return [sys.executable, "-m", "unbraid", *map(str, arguments)]


@pytest.fixture
def embeddings(tmp_path):
    data = entangled_embeddings(100, 3, 40, sources=30)
    np.savez(tmp_path / "set.npz", embeddings=data.values, labels=data.labels)
    return tmp_path / "set.npz"


def imported_by(*arguments):
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(command(*arguments), env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    shown, modules = imported_by("--help")
    assert "typer" in modules
    assert not modules & HEAVY
    assert all(name.replace("_", "-") in shown for name in COMMANDS)


def test_demo_needs_no_pytorch_and_leaves_its_reports(tmp_path):
    shown, modules = imported_by("demo", "--output", tmp_path / "demo")
    assert "torch" not in modules
    # Three lines go to standard error, and a fourth if the folder's name is long.
    assert "synthetic" in one_screen(shown, "\n" * 4)
    assert (shown.count("got the same key"), shown.count("no match")) == (3, 2)
    assert "had to wait" in shown
    assert "128-bit key" in shown
    assert {"audit.html", "assessment.html", "fingers.html"} <= {
        path.name for path in tmp_path.glob("demo/*")
    }


def test_numba_compiles_once(embeddings):
    environment = {**os.environ, "NUMBA_DEBUG_CACHE": "1"}
    for _ in range(2):
        log = subprocess.check_output(command("audit", embeddings), env=environment, text=True)
    assert "data loaded from" in log
    assert "data saved to" not in log


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_leaves_no_file_and_no_traceback(embeddings, stop):
    options = "--null", "permutation", "--permutations", 100_000, "--json", "report.json"
    with subprocess.Popen(
        command("audit", embeddings, *options),
        cwd=embeddings.parent,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "%" in process.stderr.readline()
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert list(embeddings.parent.iterdir()) == [embeddings]


@pytest.mark.parametrize(
    "work",
    [
        # Numba returns a tuple of arrays through Python code, and hides an interrupt there.
        "def work(): \n try: os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)"
        "\n except KeyboardInterrupt: raise SystemError from None",
        # A piece that never reaches a checkpoint.
        "def piece(*_): os.kill(os.getpid(), signal.SIGTERM); threading.Event().wait()"
        "\ndef work(): list(in_parallel(piece, None, [0], 'Waiting', threads=1))",
        "class Doomed:\n def __del__(self): os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)"
        "\ndef work():\n Doomed()\n while True: time.sleep(0.01)",
    ],
    ids=["disguised", "busy thread", "dropped"],
)
def test_an_interrupt_ends_the_program_wherever_it_lands(work):
    program = f"""
import os, signal, threading, time
from unbraid.__main__ import run
from unbraid.cli.app import app
from unbraid.support.workers import in_parallel
{work}
app.command("work")(work)
run()
"""
    done = subprocess.run([sys.executable, "-c", program, "work"], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, b"")


@pytest.mark.parametrize("stop", ["SIGHUP", "SIGQUIT", "SIGTERM", "SIGKILL"])
def test_a_signal_during_a_write_leaves_no_hidden_file(tmp_path, stop):
    if stop == "SIGKILL" and not hasattr(os, "O_TMPFILE"):
        pytest.skip("this system has no unnamed files")
    program = f"""
import os, signal, time
from unbraid.__main__ import run
from unbraid.cli.app import app
from unbraid.support.files import atomic_file
if "{stop}" != "SIGKILL":
    signal.signal(signal.{stop}, signal.SIG_DFL)
    vars(os).pop("O_TMPFILE", None)
@app.command()
def work():
    with atomic_file("embeddings.npz") as stream:
        stream.write(bytes(100_000))
        os.kill(os.getpid(), signal.{stop})
        time.sleep(60)
run()
"""
    done = subprocess.run([sys.executable, "-c", program, "work"], cwd=tmp_path, timeout=60)
    assert done.returncode == (-signal.SIGKILL if stop == "SIGKILL" else 130)
    assert list(tmp_path.iterdir()) == []


def test_a_write_that_fails_keeps_the_old_report(cli, embeddings):
    report = embeddings.with_name("report.html")
    assert cli("audit", embeddings, "--html", report).status == 0
    before = report.read_bytes()
    done = subprocess.run(
        command("audit", embeddings, "--html", report, "--null", "gamma"),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000)),
    )
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1] == f"Error: {report}: File too large"
    assert report.read_bytes() == before
    assert set(embeddings.parent.iterdir()) == {embeddings, report}


def test_every_public_name_exists():
    assert all(getattr(unbraid, name) for name in unbraid.__all__)
    assert set(unbraid.__all__) <= set(dir(unbraid))
