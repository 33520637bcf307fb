"""Checks on identity labels and on the persons that they belong to."""

import re
import unicodedata
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.values import as_array
from unbraid.support.errors import InputError
from unbraid.support.text import counted, restored

# The last two are a spreadsheet's errors, such as #N/A and #DIV/0!.
MISSING_WORDS = r"nan|na|n/a|null|none|#n/a|#[\w/]+[!?]"
# 007 and +4477 keep their spelling, so that they can be asked for by it.
_WHOLE = re.compile(r"(-?(0|[1-9]\d*)|\+1)(\.\d*([eE][-+]?\d+)?)?")
FILE_ENDING = re.compile(
    r"\.(np[yz]|jpe?g|png|bmp|pgm|tiff?|webp|wav|flac|m4a|mp[34]|ogg|sph)$", re.I
)


def encode(labels: NDArray[Any]) -> NDArray[np.intp]:
    """Number the distinct labels from 0, in sorted order."""
    return np.unique(labels, return_inverse=True)[1]


def as_labels(given: Any, shape: tuple[int, ...], source: str) -> NDArray[Any]:
    """One number or string for each row of a matrix of this shape. Whole floats become integers."""
    if isinstance(given, list | tuple) and given and isinstance(given[0], str | tuple):
        # NumPy would turn a NaN among strings into the label "nan", and pairs into two columns.
        given = np.fromiter(given, object)
    labels = as_array(given, source)
    if not labels.ndim and shape[0] > 1:
        raise InputError(f"{source} must be a list or an array with one entry a row.")
    if sum(length > 1 for length in labels.shape) > 1:
        raise InputError(
            f"{source} has shape {labels.shape}, but must have one entry a row. "
            "For one-hot labels, take argmax(axis=1)."
        )
    if labels.size != shape[0]:
        cure = "Rows must be samples: transpose the matrix." if labels.size == shape[1] else ""
        raise InputError(
            f"{source} has {counted(labels.size, 'entry', 'entries')}, but the embeddings have "
            f"{counted(shape[0], 'row')}. {cure or 'Give exactly one for each row, in order.'}"
        )
    labels = np.asarray(labels).reshape(-1)
    missing = np.flatnonzero(is_missing(labels))
    if len(missing):
        raise InputError(
            f"{source} has no value for row {missing[0]} (counting from 0). Fill it in, or leave "
            "out that row."
        )
    return _simplest(labels)


def is_missing(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a label is NaN, None or blank."""
    if labels.dtype.kind == "f":
        return np.asarray(~np.isfinite(labels))
    if labels.dtype.kind in "SU":
        return np.asarray(np.strings.str_len(np.strings.strip(labels)) == 0)
    if labels.dtype.kind in "OT":
        return np.fromiter(map(_is_nothing, labels), bool, len(labels))
    return np.zeros(len(labels), bool)


def _is_nothing(label: object) -> bool:
    if isinstance(label, str):
        return not label.strip()
    return label is None or str(label) in ("nan", "<NA>", "NaT")


def _simplest(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.dtype.kind in "OT":
        items = labels.tolist()
        if all(isinstance(item, Real) for item in items):
            numbers = np.array(items)
            # Integers past 64 bits would be rounded, and two identities might merge.
            if numbers.dtype != object and numbers.tolist() == items:
                return _simplest(numbers)
        return np.array([as_text(item) for item in items])
    if labels.dtype.kind == "S":
        return np.array([as_text(item) for item in labels.tolist()])
    if labels.dtype.kind == "f" and (labels % 1 == 0).all() and float(abs(labels).max()) < 2**63:
        return labels.astype(np.int64)
    return labels


def as_text(label: object) -> str:
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)


def from_text(texts: NDArray[Any]) -> NDArray[Any]:
    """Labels from cells of text: integers if all spell whole numbers, else tidy text."""
    spellings, codes = np.unique(texts, return_inverse=True)
    tidy = [one_spelling(text) for text in spellings.tolist()]
    try:
        numbers = np.array([_whole(spelling) for spelling in tidy], np.int64)
        if len(np.unique(numbers)) == len(numbers):
            return numbers[codes]
    except (ValueError, OverflowError):
        pass
    return np.array(list(map(restored, tidy)))[codes]


def one_spelling(text: str) -> str:
    """Without the differences that cannot be seen: kinds of blank, and ways to encode an accent."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _whole(spelling: str) -> int:
    if not _WHOLE.fullmatch(spelling) or not float(spelling).is_integer():
        raise ValueError
    return int(float(spelling) if "." in spelling else spelling)


def first_straddler(labels: NDArray[Any], groups: NDArray[Any]) -> tuple[int, int] | None:
    """Two rows of one identity that are in different groups, if there are any."""
    _, first_rows, identities = np.unique(labels, return_index=True, return_inverse=True)
    strays = np.flatnonzero(groups != groups[first_rows[identities]])
    return (int(first_rows[identities[strays[0]]]), int(strays[0])) if len(strays) else None


def same_division(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """Whether two columns gather the rows alike, whatever they call the groups."""
    return not (first_straddler(one, other) or first_straddler(other, one))


def check_groups(labels: NDArray[Any] | None, groups: NDArray[Any]) -> None:
    """Refuse groups unless each identity lies within one."""
    if labels is None:
        raise InputError(
            "Groups need labels: labels name each row's identity, and groups the person whom "
            "that identity belongs to. With one identity a person, give only labels."
        )
    if rows := first_straddler(labels, groups):
        raise InputError(
            f"Identity '{labels[rows[0]]}' is in two groups, '{groups[rows[0]]}' and "
            f"'{groups[rows[1]]}' (rows {rows[0]} and {rows[1]}, counting from 0). Each identity "
            "must belong to one person. Check that labels and groups are not swapped; where labels "
            "count from 1 again for each person, join the two, as in 007_left."
        )


def are_file_names(labels: NDArray[Any]) -> bool:
    return labels.dtype.kind == "U" and all(map(FILE_ENDING.search, labels[:1000].tolist()))


def folders_of(labels: NDArray[Any]) -> NDArray[Any] | None:
    """For labels that are paths, their folders, if there are several and they repeat."""
    if not are_file_names(labels):
        return None
    folders = np.array([path.replace("\\", "/").rpartition("/")[0] for path in labels.tolist()])
    return folders if 1 < len(np.unique(folders)) < len(np.unique(labels)) else None


def notes_on(labels: NDArray[Any]) -> list[str]:
    """Notes on labels that may not mean what they say."""
    if labels.dtype.kind == "i" and labels.min() == -1 and labels.max() > 1:
        return ["The label -1 is taken as one identity, not as a missing label."]
    if labels.dtype.kind != "U":
        return []
    notes, seen = [], dict[str, str]()
    unique_paths = (
        len(np.unique(labels)) == len(labels) > 1 and (np.strings.find(labels, "/") > 0).all()
    )
    if are_file_names(labels) or unique_paths:
        notes.append(
            f"The labels look like file names, such as '{labels[0]}', so each file is an identity."
        )
    for label in np.unique(labels).tolist():
        if re.fullmatch(MISSING_WORDS, label, re.IGNORECASE):
            notes.append(f"The label '{label}' is taken as one identity, not as a missing label.")
        if (alike := seen.setdefault(label.strip().casefold(), label)) != label:
            notes.append(f"The labels '{alike}' and '{label}' are taken as two identities.")
    return notes[:3]
