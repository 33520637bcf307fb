"""A list of image files, with whose each one is."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.support.errors import InputError, option
from unbraid.support.text import counted, natural_key

MAX_IMAGES = 2_000_000


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Image files, with each one's identity (`labels`), person (`groups`) and session where known.

    `names` are relative to `root`. `notes` say what needs care.
    """

    root: Path
    names: NDArray[np.str_]
    labels: NDArray[np.str_] | None
    groups: NDArray[np.str_] | None
    layout: str
    notes: tuple[str, ...] = ()
    sessions: NDArray[np.str_] | None = None
    pattern: str | None = None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def files(self) -> NDArray[np.object_]:
        """The images' paths, in an array that a mask on the labels can index."""
        return np.array(self.paths, object)

    @property
    def paths(self) -> list[Path]:
        return [self.root / name for name in self.names.tolist()]

    @property
    def grouping(self) -> str:
        """How the images were grouped, in a sentence."""
        columns = self.labels, self.groups, self.sessions
        nouns = ("identity", "identities"), ("person", "persons"), ("session", "sessions")
        known = [(x, noun) for x, noun in zip(columns, nouns, strict=True) if x is not None]
        counts = [counted(len(self), "image"), *(counted(len(set(x)), *noun) for x, noun in known)]
        how = self.layout if self.pattern is None else f"{self.layout}, {self.pattern}"
        first = ", ".join(f"{noun[0]} {column[0]}" for column, noun in known)
        return f"{', '.join(counts)} ({how}){f'; {self.names[0]} is {first}' * bool(known)}."

    def identities(self, purpose: str) -> NDArray[np.str_]:
        """The labels, or an error that says that `purpose` needs them, and how to give them."""
        if self.labels is None:
            raise InputError(
                f"{purpose} needs to know whose images these are. Put each identity's images in "
                f"a folder of its own, say with {option('pattern')} where the names tell, or list "
                "them in a manifest with path and identity columns."
            )
        return self.labels

    def persons(self, purpose: str) -> NDArray[np.str_]:
        """What a split for `purpose` keeps together: the groups where known, else the labels."""
        return self.identities(purpose) if self.groups is None else self.groups

    def take(self, rows: NDArray[Any]) -> "ImageSet":
        """The images picked by `rows`, an index array or a mask."""
        return replace(
            self,
            names=self.names[rows],
            labels=None if self.labels is None else self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            sessions=None if self.sessions is None else self.sessions[rows],
        )


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key for `name` that puts s2 before s10, the same on every file system."""
    return natural_key(name.casefold()), name


def check_count(count: int, source: Path) -> None:
    """Refuse a `count` of images in `source` that is past the stated limit."""
    if count > MAX_IMAGES:
        raise InputError(f"{source} has more than {MAX_IMAGES:,} images; work on it in parts.")
