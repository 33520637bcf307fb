"""What a file or a data frame holds, and which parts of it are features, labels and groups."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import row_chunks
from unbraid.data.labels import as_labels, is_missing, same_division
from unbraid.data.names import Role, find, role_of, role_of_array, stem_of
from unbraid.data.values import take_columns
from unbraid.support.arrays import Mask, at_most
from unbraid.support.errors import InputError, option
from unbraid.support.text import listed

# In fewer rows, a real feature could be whole or sorted by chance.
_FEWEST_ROWS_TO_JUDGE = 8
_ROWS_TO_JUDGE = 2048
WITHOUT_SESSIONS = "Until then no sessions are used, so the error rates may be too low."


@dataclass
class Extras:
    """Columns or arrays that are not features, one entry a row, by name."""

    source: str
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    are_arrays: bool = False

    @property
    def noun(self) -> str:
        return "array" if self.are_arrays else "column"

    def option(self, argument: str) -> str:
        """A data frame's columns are named by the argument that would take the values."""
        return argument.replace("_column", "s") if self.source == "X" else option(argument)

    def with_role(self, *roles: Role) -> list[str]:
        recognise = role_of_array if self.are_arrays else role_of
        return [name for name in self.columns if recognise(name) in roles]

    def labels(self, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        return as_labels(self.columns[name], shape, f"The {self.noun} '{name}' of {self.source}")

    def repeats(self, name: str) -> bool:
        column = self.columns[name].reshape(-1)
        return len(set(column.tolist())) < len(column)

    def choose_labels(self, shape: tuple[int, ...], *taken: str | None) -> str | None:
        """The name that holds the identities, going by the names that are not `taken`."""
        ids = self.with_role(Role.ID)
        repeating = [name for name in ids if self.repeats(name)]
        for found in (self.with_role(Role.IDENTITY) + repeating, self.with_role(Role.PERSON), ids):
            if names := [name for name in found if name not in taken]:
                return self._the_one(names, shape, "identities", "label_column")
        return None

    def choose_groups(self, shape: tuple[int, ...], *taken: str | None) -> str | None:
        """The name that holds the persons, of those that are not `taken`."""
        names = [name for name in self.with_role(Role.GROUP, Role.PERSON) if name not in taken]
        return self._the_one(names, shape, "persons", "group_column") if names else None

    def choose_sessions(self, contents: "Contents", *taken: str | None) -> str | None:
        """The name that holds the sessions. Work can go on without, so a fault is only noted."""
        if names := [name for name in self.with_role(Role.SESSION) if name not in taken]:
            try:
                return self._the_one(names, contents.values.shape, "sessions", "session_column")
            except InputError as fault:
                contents.notes.insert(0, f"{fault} {WITHOUT_SESSIONS}")
        return None

    def _the_one(self, names: list[str], shape: tuple[int, ...], what: str, argument: str) -> str:
        first, *others = (self.labels(name, shape) for name in names)
        if not all(same_division(first, other) for other in others):
            raise InputError(
                f"In {self.source}, the {self.noun}s {quoted(names)} could each hold the {what}, "
                f"and they differ. Choose one with {self.option(argument)}."
            )
        return names[0]


@dataclass
class Contents:
    """A matrix and what lies beside it. `keys` name the rows, where the format does so.

    `joined` holds the columns of second files, in the order of the rows.
    """

    values: NDArray[Any]
    extras: Extras
    names: list[str] = field(default_factory=list)
    is_table: bool = False
    keys: NDArray[Any] | None = None
    notes: list[str] = field(default_factory=list)
    has_header: bool = False
    joined: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.names = self.names or [str(index) for index in range(self.values.shape[1])]

    @classmethod
    def of_table(cls, values: NDArray[Any], extras: Extras, names: list[str]) -> "Contents":
        return cls(values, extras, names, is_table=True, has_header=True)

    def claim(self, wanted: str) -> str:
        """The extra that a user asked for, taken out of the matrix if it is there."""
        if name := find(wanted, self.extras.columns):
            return name
        if name := find(wanted, self.names):
            self._set_aside([self.names.index(name)])
            return name
        raise InputError(
            f"{self.extras.source} has no column or array named '{wanted}'. It has "
            f"{quoted([*self.extras.columns, *self.names])}."
        )

    def row_columns(self) -> dict[str, NDArray[Any]]:
        """All that has one entry a row and is not a feature."""
        keys = {} if self.keys is None else {"key": self.keys}
        columns = self.joined | keys | self.extras.columns
        return {name: c.reshape(-1) for name, c in columns.items() if c.size == len(self.values)}

    def set_aside_strays(self) -> None:
        """Find columns of whole numbers that look like labels or an index, whatever their name.

        A table loses those that stand apart by name or place. The rest stay, with a note.
        """
        if len(self.values) < _FEWEST_ROWS_TO_JUDGE or len(self.names) < 2:
            return
        sample = np.asarray(at_most(_ROWS_TO_JUDGE, self.values))
        whole = _whole_columns(sample)
        varied = (sample != sample[0]).any(axis=0)
        ascending = (sample[1:] >= sample[:-1]).all(axis=0) & varied
        odd_name = _odd_names(self.names)
        # Whole or ascending values set a column apart only where most columns are otherwise.
        rarely_whole, rarely_ascending = whole.mean() <= 0.5, ascending.mean() < 0.5
        stray = whole & (odd_name | (varied & rarely_whole) | (ascending & rarely_ascending))
        at_edge = np.logical_and.accumulate(stray) | np.logical_and.accumulate(stray[::-1])[::-1]
        numbered = np.array([name.isdigit() for name in self.names])
        leaving = stray & (odd_name | (at_edge & numbered)) & self.is_table & ~stray.all()
        unusual = stray | odd_name | (whole & varied & _out_of_range(sample))
        if staying := [self.names[i] for i in np.flatnonzero(unusual & ~leaving)]:
            self.notes.append(
                f"Used as features, though unlike the other columns of {self.extras.source} in "
                f"name, range or in holding whole numbers: {quoted(staying)}. Remove any that is "
                "an index or a score, and name one that holds identities with "
                f"{self.extras.option('label_column')}."
            )
        self._set_aside(np.flatnonzero(leaving).tolist())

    def note_unused(self, used: set[str | None], *, labelled: bool) -> None:
        """Say which columns went unused, and how to name the labels if none were found."""
        extras = self.extras
        unused = [
            name
            for name, column in extras.columns.items()
            if name not in used and not (name.startswith("Unnamed") and is_missing(column).all())
        ]
        if unused and not (extras.are_arrays and labelled):
            names = f"{extras.noun}{'s' if len(unused) > 1 else ''} {quoted(unused)}"
            note = f"Not used as features or labels: the {names} of {extras.source}."
            hint = f" If one holds the identities, name it with {extras.option('label_column')}."
            self.notes.append(note if labelled else note + hint)

    def _set_aside(self, places: list[int]) -> None:
        if not places:
            return
        for place in places:
            self.extras.columns[self.names[place]] = np.array(self.values[:, place])
        kept = np.delete(np.arange(len(self.names)), places).tolist()
        self.values = take_columns(self.values, kept, self.extras.source)
        self.names = [self.names[place] for place in kept]


def quoted(names: list[str]) -> str:
    return listed([f"'{name[:60]}'" for name in names])


def _whole_columns(sample: NDArray[Any]) -> Mask:
    whole = np.ones(sample.shape[1], bool)
    if sample.dtype.kind == "f":
        for _, chunk in row_chunks(sample):
            whole &= (chunk == np.rint(chunk)).all(axis=0)
    return whole


def _out_of_range(sample: NDArray[Any]) -> Mask:
    """The first or last column, if it reaches far past the rest or alone is never negative."""
    low, high = sample.min(axis=0).astype(float), sample.max(axis=0).astype(float)
    apart = np.zeros(len(low), bool)
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        # In quarters, since the values are not yet checked and could overflow.
        beyond = high[end] / 4 > high[rest].max() / 2 - low[rest].min() / 4
        apart[end] = beyond or low[end] >= 0 > low[rest].max()
    return apart


def _odd_names(names: list[str]) -> Mask:
    """Where most names are one word and a number, the names that are not."""
    stems = [stem_of(name) for name in names]
    counts = Counter(stems)
    family = max(counts.values()) > 0.6 * len(names)
    return np.array([family and counts[stem] == 1 for stem in stems])
