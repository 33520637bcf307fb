import errno
import fcntl
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from unbraid.support import files
from unbraid.support.errors import InputError
from unbraid.support.files import atomic_file, check_target, write_bytes, write_together


@pytest.fixture(autouse=True, params=["this system", "named drafts", "no hard links"])
def file_system(request, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param != "this system":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", refuse)


@contextmanager
def unprivileged():
    """Root may write anywhere."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_nothing_is_replaced_unasked(tmp_path):
    write_bytes(tmp_path / "key", b"first", private=True)
    with pytest.raises(ValueError, match="already exists"):
        write_bytes(tmp_path / "key", b"second")
    assert (tmp_path / "key").read_bytes() == b"first"
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_the_folder_is_synced_once_the_names_are_in_it(tmp_path, monkeypatch, names):
    seen = []

    def sync(descriptor):
        if os.path.samestat(os.fstat(descriptor), tmp_path.stat()):
            seen.append({name: data for name, data in held(tmp_path).items() if name in names})

    monkeypatch.setattr(os, "fsync", sync)
    for data in (b"old", b"new"):
        write_together({tmp_path / name: data for name in names}, overwrite=True)
        assert seen[-1] == dict.fromkeys(names, data)


def write_half_then(path, accident):
    with atomic_file(path, overwrite=path.exists()) as stream:
        stream.write(b"half")
        accident()


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_broken_write_leaves_the_old_file_alone(tmp_path, error):
    def fail():
        raise error

    (tmp_path / "model").write_bytes(b"old")
    with pytest.raises(type(error)):
        write_half_then(tmp_path / "model", fail)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model", b"old")]


def test_a_file_that_appears_during_the_write_is_kept(tmp_path):
    record = tmp_path / "record"
    with pytest.raises(ValueError, match="already exists"):
        write_half_then(record, lambda: record.write_bytes(b"theirs"))
    assert record.read_bytes() == b"theirs"


def test_a_file_that_appears_at_the_last_moment_is_kept(tmp_path, monkeypatch):
    link = os.link

    def rival_first(source, target, **options):
        (tmp_path / "record").write_bytes(b"theirs")
        link(source, target, **options)

    monkeypatch.setattr(os, "link", rival_first)
    with pytest.raises(InputError, match="already exists"):
        write_bytes(tmp_path / "record", b"ours")
    assert held(tmp_path) == {"record": b"theirs"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_racing_writers_never_mix_their_files(tmp_path, overwrite):
    start = threading.Barrier(4)

    def enrol(writer, folder):
        names = ["record", "key"][:: 1 if writer % 2 else -1]
        start.wait()
        with suppress(InputError):
            write_together({folder / name: bytes([writer]) for name in names}, overwrite=overwrite)
            return writer
        return None

    with ThreadPoolExecutor(4) as pool:
        for race in range(15):
            folder = tmp_path / str(race)
            folder.mkdir()
            winners = set(pool.map(enrol, range(4), [folder] * 4)) - {None}
            assert len(winners) == (4 if overwrite else 1)
            assert held(folder) in [{"record": bytes([w]), "key": bytes([w])} for w in winners]


@pytest.mark.parametrize("before", [{}, {"key": b"old"}, {"key": b"old", "record": b"old"}])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.EIO, "I/O error")])
def test_a_failure_at_the_second_file_puts_the_first_back(tmp_path, monkeypatch, before, error):
    publish = files._Draft.publish

    def fail_after_the_record(draft, overwrite):
        publish(draft, overwrite)
        if draft.target.name == "record":
            raise error

    for name, data in before.items():
        (tmp_path / name).write_bytes(data)
    monkeypatch.setattr(files._Draft, "publish", fail_after_the_record)
    with pytest.raises(type(error)):
        write_together({tmp_path / "key": b"new", tmp_path / "record": b"new"}, overwrite=True)
    assert held(tmp_path) == before


def test_files_written_together_are_private_and_distinct(tmp_path):
    (tmp_path / "keys").mkdir()
    contents = {tmp_path / "record": b"r", str(tmp_path / "keys" / "key"): b"k"}
    write_together(contents, private=True)
    for path, data in contents.items():
        assert (Path(path).read_bytes(), Path(path).stat().st_mode & 0o777) == (data, 0o600)
    with pytest.raises(InputError, match="named twice"):
        write_together({tmp_path / "a": b"", tmp_path / "keys" / ".." / "a": b""})


def test_a_folder_that_another_program_keeps_locked_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_LOCK_SECONDS", 0.02)
    descriptor = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    with pytest.raises(InputError, match="cannot be locked"):
        write_together({tmp_path / "a": b"", tmp_path / "b": b""}, overwrite=True)
    os.close(descriptor)
    assert held(tmp_path) == {}


def test_an_unwritable_output_is_found_before_the_work(tmp_path, monkeypatch):
    (tmp_path / "closed").mkdir(0o555)
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    with unprivileged(), pytest.raises(InputError, match="cannot be written: Permission denied"):
        check_target("closed/report.json", overwrite=True)
    with pytest.raises(InputError, match="cannot be written: File name too long"):
        check_target("x" * 300, overwrite=True)
    check_target("report.json", overwrite=False)
    assert [path.name for path in tmp_path.iterdir()] == ["closed"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_another_users_file_in_a_shared_folder_is_found_before_the_work(tmp_path, monkeypatch):
    tmp_path.chmod(0o1777)
    monkeypatch.chdir(tmp_path)
    Path("report.json").touch()
    with unprivileged(), pytest.raises(InputError, match="another user"):
        check_target("report.json", overwrite=True)
