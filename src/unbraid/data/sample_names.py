"""Finding a row by the name that another file gives its sample."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from unbraid.data.labels import FILE_ENDING, as_text, one_spelling

AMBIGUOUS = -1


class SampleNames:
    """The rows of a column of names.

    Two names match if one is the end of the other's path, apart from the file's suffix. A slash
    equals a hyphen, which is how Kaldi's recipes turn VoxCeleb's paths into keys.
    """

    def __init__(self, names: NDArray[Any]) -> None:
        self._whole: dict[str, int] = {}
        self._ends: dict[str, int] = {}
        for row, name in enumerate(names.tolist()):
            for depth, ending in enumerate(_endings(name)):
                rows = self._ends if depth else self._whole
                rows[ending] = AMBIGUOUS if ending in rows else row

    def row(self, name: object) -> int | None:
        """The row with this `name`: None if there is none, and AMBIGUOUS if there are several."""
        whole, *shorter = _endings(name)
        found = (self._whole.get(whole), self._ends.get(whole), *map(self._whole.get, shorter))
        return next((row for row in found if row is not None), None)


def whole_name(name: object) -> str:
    """One spelling for all the ways to write a sample's name in full."""
    return next(_endings(name))


def _endings(name: object) -> Iterator[str]:
    path = FILE_ENDING.sub("", one_spelling(as_text(name))).replace("\\", "/")
    parts = path.removeprefix("./").split("/")
    for start in range(len(parts)):
        ending = "-".join(parts[start:])
        # A column of whole numbers has lost any leading zeros that file names keep.
        yield ending.lstrip("0") if ending.isdecimal() else ending
