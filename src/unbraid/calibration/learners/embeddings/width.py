"""How many whitened directions of embeddings can safely carry a key."""

import numpy as np
from scipy.linalg import solve

from unbraid.binding.limits import MAX_WIDTH, MIN_WIDTH
from unbraid.calibration.width import Split, evenness
from unbraid.data.identities import run_means
from unbraid.support.arrays import Reals, at_most

# Shares of the mean variance of the stronger directions.
_FAINT, _WEAK = 0.03, 0.2
_MOST_EXPLAINED = 0.1
_LEAST_EVENNESS = 0.6
_ROWS_A_DIRECTION = 3
_REGRESSION_ROWS = 1500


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


def _explained(values: Reals, strong: int, split: Split) -> float:
    """The share of the weak directions that a cubic in the strong ones predicts for strangers.

    A network's output lies on a curved surface, whose bends look like further dimensions.
    """
    rows = at_most(_REGRESSION_ROWS, np.arange(len(values)))
    standard = values[rows] / (values[rows].std(axis=0) + 1e-300)
    inputs, targets = standard[:, :strong], standard[:, strong:]
    kernel = (1 + inputs @ inputs.T / strong) ** 3
    unseen = split.folds[rows] % 4 == 0
    known = kernel[np.ix_(~unseen, ~unseen)]
    weights = solve(known + 0.5 * np.eye(len(known)), targets[~unseen], assume_a="pos")
    guesses = kernel[np.ix_(unseen, ~unseen)] @ weights
    agreement = max(float(np.vdot(guesses, targets[unseen])), 0.0)
    return agreement**2 / float((guesses**2).sum() * (targets[unseen] ** 2).sum() + 1e-300)
