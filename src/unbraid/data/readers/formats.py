"""Which reader a file name calls for, and what a failure inside a library means."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from unbraid.data.limits import check_file_size
from unbraid.data.readers.arrays import Stored
from unbraid.data.readers.hdf5 import open_hdf5, open_matlab
from unbraid.data.readers.numpy_files import open_numpy, open_safetensors, pickled
from unbraid.support.errors import InputError, require_file

TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".gz")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
KALDI = (".ark", ".scp")
ARRAYS: dict[str, Callable[[Path], AbstractContextManager[dict[str, Stored]]]] = {
    ".npy": open_numpy,
    ".npz": open_numpy,
    ".safetensors": open_safetensors,
    ".mat": open_matlab,
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), open_hdf5),
}

_PICKLES = (".pkl", ".pickle", ".p", ".pt", ".pth", ".joblib")


@contextmanager
def reading(path: Path) -> Iterator[str]:
    """Check a file or folder, yield its suffix, and word any failure to read it."""
    suffix = path.suffix.lower()
    if not path.is_dir():
        require_file(path)
        check_file_size(path)
        if suffix in _PICKLES or (suffix not in ARRAYS and _starts_as_pickle(path)):
            raise pickled(str(path))
    try:
        yield suffix
    except (InputError, MemoryError):
        raise
    # Each library has its own errors for a damaged file, and their text may quote its values.
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        raise InputError(
            f"{path} cannot be read as {suffix or 'a folder of embeddings'}: it is damaged, cut "
            "short or in another format. Check its extension, or save it again."
        ) from error


def _starts_as_pickle(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(2) in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
    return False
