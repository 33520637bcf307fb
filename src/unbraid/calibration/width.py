"""What every rule for the width, the number of white directions that carry a key, has in common.

Every rule looks at identities that the axes were not fitted on, and none at false rejections:
the widest scheme rejects least and may open with no sample at all.
"""

from dataclasses import dataclass, field

import numpy as np

from unbraid.data.templates import encode
from unbraid.security.plans import Owners
from unbraid.security.scatter import evenness_of, stranger_squares
from unbraid.support.arrays import Indices, Mask, Reals

# With fewer, one split of the persons decides too much, and a thief rehearsed on them is too weak.
FEW_PERSONS = 50

_PAIRED_ROWS = 400


@dataclass(frozen=True, eq=False)
class Split(Owners):
    """With each row's fold, numbered from 0."""

    folds: Indices = field(kw_only=True)

    def take(self, rows: Mask) -> "Split":
        later = None if self.later is None else self.later[rows]
        identities, persons = encode(self.identities[rows]), encode(self.persons[rows])
        return Split(identities, persons, later, folds=self.folds[rows])

    @property
    def fold_rows(self) -> list[Indices]:
        return [np.flatnonzero(self.folds == fold) for fold in np.unique(self.folds)]


@dataclass(frozen=True)
class Width:
    """The `safe` width, what `limit`s it, and the `evenness` at the width that is used."""

    safe: int
    limit: str
    evenness: float


def evenness(vectors: Reals, split: Split) -> float:
    """The effective dimension over the width, within folds, since each has axes of its own."""
    squares = [
        stranger_squares(vectors[rows], split.persons[rows], _PAIRED_ROWS)
        for rows in split.fold_rows
    ]
    return evenness_of(np.concatenate(squares), vectors.shape[1])


def dependence_bits(width: int, even: float) -> float:
    """About how much entropy a Gaussian vector of this evenness lacks, beside a white one."""
    return width * float(np.log2(1 / even)) / 4
