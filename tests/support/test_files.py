import errno

import pytest

from unbraid.support.files import atomic_file, write_bytes


def test_nothing_is_replaced_unasked(tmp_path):
    write_bytes(tmp_path / "key", b"first", private=True)
    with pytest.raises(ValueError, match="already exists"):
        write_bytes(tmp_path / "key", b"second")
    assert (tmp_path / "key").read_bytes() == b"first"
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600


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
