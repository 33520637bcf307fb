"""Kaldi archives of vectors, and the script files that point into them.

Kaldi lets a script file name a command to run. This reader never runs one.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.contents import Contents
from unbraid.data.limits import MAX_LINE_CHARACTERS, check_shape
from unbraid.data.readers.samples import keyed_contents
from unbraid.data.readers.streams import opened, text_lines
from unbraid.support.errors import InputError

_TYPES = {b"FV ": "<f4", b"DV ": "<f8", b"FM ": "<f4", b"DM ": "<f8"}
_LENGTH = struct.Struct("<xI")
_KEY = re.compile(rb"\s*(\S+)[ \t]")
_LONGEST_KEY = 1024


def kaldi_contents(path: Path) -> Contents:
    """One row for each utterance of an .ark or .scp file, keyed by its name."""
    entries = _script(path) if path.suffix.lower() == ".scp" else _archive(path)
    return keyed_contents(entries, str(path))


def _archive(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    with opened(path) as (stream, report):
        while (ahead := stream.read(_LONGEST_KEY)).strip():
            if not (found := _KEY.match(ahead)):
                raise InputError(f"{path} is not a Kaldi archive, or is cut short.")
            stream.seek(found.end() - len(ahead), 1)
            key = found[1].decode(errors="backslashreplace")
            yield key, _vector(stream, f"The entry '{key[:60]}' of {path}")
            report()


def _script(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    current = None
    with ExitStack() as stack:
        for number, line in enumerate(text_lines(path), 1):
            if not line.strip():
                continue
            entry = re.fullmatch(r"(\S+)\s+([^|]+?)(?::(\d+))?", line.strip())
            if not entry:
                raise InputError(
                    f"Line {number:,} of {path} is not 'key file' or 'key archive:offset'. "
                    "Commands are never run: write their output to an archive with copy-vector."
                )
            if entry[2] != current:
                stack.close()
                stream = stack.enter_context(_located(Path(entry[2]), path).open("rb"))
                current = entry[2]
            stream.seek(int(entry[3] or 0))
            yield entry[1], _vector(stream, f"The entry '{entry[1][:60]}' of {path}")


def _located(archive: Path, script: Path) -> Path:
    """Kaldi's paths start from the working folder; a copied set has its archives beside it."""
    for place in (archive, script.parent / archive, script.parent / archive.name):
        if place.is_file():
            return place
    raise InputError(f"{script} points to {archive}, which is not a file here.")


def _vector(stream: BufferedReader, source: str) -> NDArray[Any]:
    start = stream.read(2)
    if start != b"\0B":
        return _text_vector(start + stream.readline(MAX_LINE_CHARACTERS), stream, source)
    kind = stream.read(3)
    if kind not in _TYPES:
        raise InputError(
            f"{source} is not a plain vector of floats. Write it again with Kaldi's copy-vector, "
            "or copy-feats --compress=false."
        )
    if kind[1:2] == b"M" and _LENGTH.unpack(_exactly(stream, _LENGTH.size, source))[0] != 1:
        raise _frames(source)
    (width,) = _LENGTH.unpack(_exactly(stream, _LENGTH.size, source))
    check_shape(1, width, source)
    dtype = np.dtype(_TYPES[kind])
    return np.frombuffer(_exactly(stream, width * dtype.itemsize, source), dtype)


def _text_vector(line: bytes, stream: BufferedReader, source: str) -> NDArray[Any]:
    if line.strip() == b"[":
        line += stream.readline(MAX_LINE_CHARACTERS)
        if not line.rstrip().endswith(b"]"):
            raise _frames(source)
    if found := re.fullmatch(rb"\s*\[([^]]*)\]\s*", line):
        try:
            return np.array(found[1].split(), np.float64)
        except ValueError:
            pass
    raise InputError(f"{source} is not a vector in Kaldi's binary or text form.")


def _exactly(stream: BufferedReader, size: int, source: str) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise InputError(f"{source} is cut short. Copy or write the archive again.")
    return data


def _frames(source: str) -> InputError:
    return InputError(f"{source} is a matrix of frames. Give one embedding for each utterance.")
