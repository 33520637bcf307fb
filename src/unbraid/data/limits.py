"""The largest input that is accepted. Readers check these before they read the values."""

from pathlib import Path

from unbraid.support.errors import InputError

MAX_ROWS = 50_000_000
MAX_FEATURES = 16_384
MAX_FILE_BYTES = 2**40
# Workbooks and MATLAB's older format can only be read whole.
MAX_WHOLE_BYTES = 2**31
MAX_LINE_CHARACTERS = 2**22


def check_shape(rows: int, features: int, source: str) -> None:
    """Refuse a matrix with too many rows or features."""
    if features > MAX_FEATURES:
        raise InputError(
            f"{source} has {features:,} features, and the limit is {MAX_FEATURES:,}. Rows must be "
            "samples and columns features: transpose the matrix if it is the other way round."
        )
    if rows > MAX_ROWS:
        raise InputError(
            f"{source} has more than {MAX_ROWS:,} rows, which is the limit. "
            "Use a sample of the identities."
        )


def check_file_size(path: Path) -> None:
    """Refuse a file that is empty or too large."""
    size = path.stat().st_size
    if not size:
        raise InputError(f"{path} is empty.")
    check_size(size, str(path))


def check_size(size: int, source: str) -> None:
    """Refuse more bytes than the limit, whether on disk or unpacked."""
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{source} is larger than {MAX_FILE_BYTES // 2**40} TiB, which is the limit. "
            "Use a sample of the identities."
        )


def check_fits_whole(size: int, source: str) -> None:
    """Refuse what would have to be held in memory at once, and is too large for that."""
    if size > MAX_WHOLE_BYTES:
        raise InputError(
            f"{source} unpacks to more than {MAX_WHOLE_BYTES // 2**30} GiB, the limit for a format "
            "that must be read whole. Save it as .npy, HDF5, Parquet or MATLAB v7.3."
        )
