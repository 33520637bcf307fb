"""Whether embeddings are fit to enrol: from the right source, distinct, and of one identity."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv, chdtri

from unbraid.binding.features import FeatureModel
from unbraid.binding.front_ends.base import DIFFERENT, STRANGER
from unbraid.binding.front_ends.traits import Trait, as_doubles
from unbraid.support.arrays import Indices, Reals, with_length
from unbraid.support.errors import BadCapture

SAME_SOURCE = "Use the same sensor, network and scaling as for calibration."

# In units of a calibration sample's whitened length.
_FARTHEST = 30.0
# A scheme's directions are at least this even, and a right sample fails a test this rarely.
_EVENNESS, _RARELY = 0.6, 1e-5
_LEAST_SHARED = 0.45
_SAME_LENGTH = 0.03
# Shares of the distance, and of the cosine, that two captures of one identity typically have.
_REPEAT, _STRANGER = 0.1, 0.4
# Two people seldom agree by more than this many standard deviations.
_CHANCE_DEVIATIONS = 2.5


def check_each(matrices: Sequence[Reals], whitened: Reals) -> None:
    """Refuse what a failed extractor returns, since anybody could present it."""
    for rows in matrices:
        if rows.shape[1] > 1 and (flat := (rows == rows[:, :1]).all(axis=1)).any():
            raise BadCapture(
                "Its features are all equal, so its extraction has failed. Take it again.",
                int(flat.argmax()),
                code="failed_extraction",
            )
    if (distances := np.sqrt((whitened**2).mean(axis=1))).max() > _FARTHEST:
        raise BadCapture(
            f"It lies far outside the calibration data. {SAME_SOURCE}",
            int(distances.argmax()),
            code="foreign",
        )


def resembles_a_constant(
    traits: Sequence[Trait], model: FeatureModel, matrices: Sequence[Reals]
) -> bool:
    """Whether whitening leaves little but what it makes of zeros or of equal features.

    That is the mark of a wrong scale or an offset.
    """
    start = 0
    for trait, rows in zip(traits, matrices, strict=True):
        own = slice(start, start := start + trait.n_outputs)
        constants = np.outer([0, 1e3, -1e3], np.full(trait.n_features, np.abs(rows).mean()))
        given, guessed = (
            with_length((trait.features(x) - model.mean[own]) @ model.projection[own], 1.0)
            for x in (rows, constants.clip(-1e30, 1e30))
        )
        freedom = _EVENNESS * min(model.width, trait.n_outputs)
        by_chance = np.sqrt(betaincinv(0.5, freedom / 2, 1 - _RARELY))
        # Against zeros, the sign says whether too much of the mean was taken off, or too little.
        if np.abs(np.median(given @ guessed.T, axis=0)).max() > max(by_chance, _LEAST_SHARED):
            return True
    return False


def has_another_length(trait: Trait, rows: Reals) -> bool:
    """Than all calibration samples had. Scaling to theirs mends a factor, and hides an offset."""
    lengths = np.linalg.norm(as_doubles(rows), axis=1)
    return bool(trait.length and np.abs(lengths / trait.length - 1).max() > _SAME_LENGTH)


def first_copies(model: FeatureModel, coordinates: Reals) -> Indices:
    """For each capture, the first one that it all but equals: itself, unless it is a repeat."""
    units = with_length(coordinates, 1.0)
    # In few directions, distinct captures too can come close.
    share = min(_REPEAT, chdtri(model.width - 1, 1 - _RARELY) / model.width)
    alike = 1 - units @ units.T <= share * (1 - model.correlations(1).mean()) + 1e-12
    firsts: Indices = (alike | np.eye(len(units), dtype=bool)).argmax(axis=1)
    return firsts


def check_one_identity(model: FeatureModel, coordinates: Reals, numbers: Indices) -> None:
    """Refuse captures that fall into two unlike groups. `numbers` are their places as given."""
    units = with_length(model.predicted(coordinates, 1, 1), 1.0)
    limit = min(
        _CHANCE_DEVIATIONS / model.width**0.5, _STRANGER * float(model.correlations(1).mean())
    )
    if (larger := _larger_group(units, limit)) is None:
        return
    others = np.delete(numbers, larger)
    if len(larger) > len(others) and _larger_group(units[larger], limit) is None:
        raise BadCapture(STRANGER.format("identity"), int(others[0]), code="odd_one_out")
    raise BadCapture(DIFFERENT.format("identity"), code="inconsistent")


def _larger_group(units: Reals, limit: float) -> Indices | None:
    """Of the two that the rows' main axis parts them into, if their cosine is below `limit`."""
    if len(units) < 2:
        return None
    centred = units - units.mean(axis=0)
    order = np.argsort(np.linalg.eigh(centred @ centred.T)[1][:, -1])
    sums = np.cumsum(units[order], axis=0)
    cosines = (with_length(sums[:-1], 1.0) * with_length(sums[-1] - sums[:-1], 1.0)).sum(axis=1)
    if cosines.min() >= limit:
        return None
    return max(np.split(order, [cosines.argmin() + 1]), key=len)
