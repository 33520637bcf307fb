"""Files that are read from start to end, with progress."""

import gzip
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from unbraid.data.limits import MAX_LINE_CHARACTERS, MAX_ROWS, check_shape
from unbraid.support.errors import InputError
from unbraid.support.progress import progress

_MEGABYTE = 10**6


@contextmanager
def opened(path: Path) -> Iterator[tuple[io.BufferedReader, Callable[[], None]]]:
    """A binary stream, and a function that reports how far it has come."""
    total = path.stat().st_size // _MEGABYTE
    with path.open("rb") as stream, progress(f"Reading {path.name} (MB)", total) as advance:
        reported = 0

        def report() -> None:
            nonlocal reported
            position = stream.tell() // _MEGABYTE
            advance(position - reported)
            reported = position

        yield stream, report


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, which may be gzipped."""
    with opened(path) as (stream, report):
        unpacked = gzip.GzipFile(fileobj=stream) if path.suffix.lower() == ".gz" else stream
        try:
            with io.TextIOWrapper(unpacked, encoding="utf-8-sig") as text:
                for count, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS), "")):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise InputError(
                            f"{path} has a line of over {MAX_LINE_CHARACTERS:,} characters, which "
                            "is the limit. Each line must be one sample."
                        )
                    if "\0" in line:
                        raise UnicodeError
                    if not count % 128:
                        report()
                    yield line
        except UnicodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None


def check_line_count(path: Path, usual_length: float) -> None:
    """Count the lines of a file that may have too many, which is far quicker than parsing them."""
    if path.suffix.lower() == ".gz" or path.stat().st_size < usual_length * MAX_ROWS / 2:
        return
    lines = -1  # The header.
    with opened(path) as (stream, report):
        while block := stream.read(_MEGABYTE):
            lines += block.count(b"\n")
            check_shape(lines, 0, str(path))
            report()
