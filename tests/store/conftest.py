"""Every test that asks for a `location` runs on SQLite and on a PostgreSQL server of its own."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from store_tools import OLD_KEY

from unbraid import Store
from unbraid.store.database import Database

PROGRAMS = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]


class Server:
    """It listens on a socket in its folder, and nowhere else."""

    password = "only-for-these-tests"

    def __init__(self, programs, folder):
        self.programs, self.folder, self.numbers = programs, folder, itertools.count()
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        (folder / "password").write_text(self.password)
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "-NU", "door", "-A", "password", "--pwfile", folder / "password")

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        options = f"-k {self.folder} -c listen_addresses='' -c fsync=off"
        self.run("pg_ctl", "start", "-w", "-o", options, "-l", self.folder / "log")

    def stop(self):
        self.run("pg_ctl", "stop", "-w", "-m", "immediate")

    def new_location(self):
        """A schema stands in for a database, which takes far longer to make."""
        import psycopg

        url = f"postgresql://door:{self.password}@/postgres?host={self.folder}"
        schema = f"test_{next(self.numbers)}"
        with psycopg.connect(url) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{url}&options=-csearch_path%3D{schema}"


@pytest.fixture(scope="session")
def server():
    pytest.importorskip("psycopg")
    if not PROGRAMS[0]:
        pytest.skip("PostgreSQL is not installed; on Debian it is the package postgresql")
    # Not under pytest's folder: another user cannot enter it, and a socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        started = Server(Path(PROGRAMS[0]).resolve().parent, Path(folder))
        started.start()
        yield started
        started.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "users.db"
    return request.getfixturevalue("server").new_location()


@pytest.fixture
def store(location, scheme):
    with Store.create(location, scheme, device_key=OLD_KEY) as created:
        yield created


@pytest.fixture
def alice(store, people):
    """Her key and her recovery code. Her finger is people[0]."""
    return store.enroll("alice", people[0, :3])


@pytest.fixture
def move_clock(monkeypatch):
    """Moves the time that the databases report, by so many seconds."""

    def move(seconds):
        before = Database.now
        monkeypatch.setattr(Database, "now", lambda *given: before(*given) + seconds)

    return move
