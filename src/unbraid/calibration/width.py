"""How many whitened directions can safely carry a key.

Every rule looks at identities that the axes were not fitted on, and none at false rejections:
the widest scheme rejects least and may open with no sample at all.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

from unbraid.binding.limits import MAX_WIDTH, MIN_WIDTH
from unbraid.data.identities import run_means
from unbraid.data.templates import encode
from unbraid.security.scatter import evenness_of, stranger_squares
from unbraid.security.trials import Owners
from unbraid.support.arrays import Indices, Reals

# With fewer, one split of the persons decides too much, and a thief rehearsed on them is too weak.
FEW_PERSONS = 50

# Shares of the mean variance of the stronger directions.
_FAINT, _WEAK = 0.03, 0.2
_MOST_EXPLAINED = 0.1
_LEAST_EVENNESS = 0.6
_ROWS_A_DIRECTION = 3
_PAIRED_ROWS, _REGRESSION_ROWS = 400, 1500


@dataclass(frozen=True, eq=False)
class Split(Owners):
    """With each row's fold, numbered from 0."""

    folds: Indices = field(kw_only=True)

    def take(self, rows: NDArray[np.bool_]) -> "Split":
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


def safe_width(
    whitened: Reals, variances: Reals, leading: Reals, split: Split, samples: int
) -> tuple[int, str]:
    """The width, and what limits it.

    `whitened` holds each row on axes fitted without its fold, `variances` their descending
    variances before whitening, and `leading` all rows on the final axes.
    """
    shares = variances / (np.cumsum(variances) / np.arange(1, len(variances) + 1))
    width, limit = len(variances), "there are no more features"
    if width == MAX_WIDTH:
        limit = "no scheme is wider"
    if (shares < _FAINT).any():
        width, limit = int((shares < _FAINT).argmax()), "the other directions are too faint"
    if (most := len(whitened) // _ROWS_A_DIRECTION) < width:
        width, limit = most, "more would need more calibration samples"
    strong = int((shares[:width] >= _WEAK).sum())
    if strong < width and _explained(leading[:, :width], strong, split) > _MOST_EXPLAINED:
        width, limit = strong, "the weaker directions follow from the stronger ones"
    enrolments = run_means(whitened, split.identities, samples)
    while width > MIN_WIDTH and evenness(enrolments[:, :width], split) < _LEAST_EVENNESS:
        width, limit = int(0.92 * width), "more directions stay dependent after whitening"
    return width, limit


def evenness(vectors: Reals, split: Split) -> float:
    """The effective dimension over the width, within folds, since each has axes of its own."""
    squares = [
        stranger_squares(vectors[rows], split.persons[rows], _PAIRED_ROWS)
        for rows in split.fold_rows
    ]
    return evenness_of(np.concatenate(squares), vectors.shape[1])


def _explained(values: Reals, strong: int, split: Split) -> float:
    """The share of the weak directions that a cubic in the strong ones predicts for strangers.

    A network's output lies on a curved surface, whose bends look like further dimensions.
    """
    rows = np.arange(len(values))[:: -(-len(values) // _REGRESSION_ROWS)]
    standard = values[rows] / (values[rows].std(axis=0) + 1e-300)
    inputs, targets = standard[:, :strong], standard[:, strong:]
    kernel = (1 + inputs @ inputs.T / strong) ** 3
    unseen = split.folds[rows] % 4 == 0
    known = kernel[np.ix_(~unseen, ~unseen)]
    weights = solve(known + 0.5 * np.eye(len(known)), targets[~unseen], assume_a="pos")
    guesses = kernel[np.ix_(unseen, ~unseen)] @ weights
    agreement = max(float(np.vdot(guesses, targets[unseen])), 0.0)
    return agreement**2 / float((guesses**2).sum() * (targets[unseen] ** 2).sum() + 1e-300)
