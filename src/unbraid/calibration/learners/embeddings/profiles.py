"""Learning where a trait's samples have their energy, with margins that strangers keep."""

from dataclasses import replace

import numpy as np

from unbraid.binding.front_ends.profile import Profile, Ranges, log_energies
from unbraid.calibration.width import Split
from unbraid.support.arrays import Indices, Reals, at_most

_MOST_ROWS, _MOST_AXES, _ROWS_AN_AXIS = 2000, 160, 5
_FOLDS = 5
# A margin is the widest of: so many deviations, a little past nearly every sample, and a factor.
# The logarithm of an energy has its longer tail below.
_DEVIATIONS_BELOW, _DEVIATIONS_ABOVE = 6.5, 4.0
# Any foreign offset adds to the energy outside the axes, so that gets less room.
_ABOVE_OUTSIDE = 4.2, 0.98
_BEYOND, _NEARLY_ALL, _LEAST_FACTOR = 1.15, 0.999, 1.8
# A range is widened by this share of the features' usual deviation, for rounding's sake.
_TOLERANCE = 0.1
# A sample may leave the ranges in twice the share that any stranger did, and in this much more.
_SPARE_SHARE, _SPARE_FEATURES = 0.06, 4


def fit_profile(rows: Reals, split: Split) -> Profile:
    """Energies are read from persons that the axes were not fitted on."""
    rows, persons = at_most(_MOST_ROWS, rows), at_most(_MOST_ROWS, split.persons)
    count = int(np.clip(min(rows.shape[1] // 2, len(rows) // _ROWS_AN_AXIS), 1, _MOST_AXES))
    folds = np.unique(persons, return_inverse=True)[1] % _FOLDS
    energies = np.concatenate(
        [log_energies(rows[folds == k], *_axes(rows[folds != k], count)) for k in np.unique(folds)]
    )
    centres = np.median(energies, axis=0)
    deviation = np.quantile(np.abs(energies - centres), 0.683, axis=0)
    mean, axes = _axes(rows, count)
    # Axes from all persons leave strangers less outside them than those from most.
    slack = np.abs(np.median(log_energies(rows, mean, axes), axis=0) - centres) / _FOLDS

    def reach(sign: int, deviations: float, share: float = _NEARLY_ALL) -> Reals:
        nearly_all = np.quantile(sign * (energies - centres), share, axis=0)
        widest = np.maximum(deviations * deviation, _BEYOND * nearly_all)
        return np.asarray(widest.clip(np.log(_LEAST_FACTOR)) + slack)

    below, above = reach(-1, _DEVIATIONS_BELOW), reach(1, _DEVIATIONS_ABOVE)
    above[-1] = reach(1, *_ABOVE_OUTSIDE)[-1]
    centres += (above - below) / 2
    return Profile(mean, axes, centres, (above + below) / 2, _fit_ranges(rows, folds))


def without_fold(profile: Profile, rows: Reals) -> Profile:
    """`profile` with the axes and ranges of these `rows`. Its margins came from strangers."""
    assert profile.ranges is not None
    rows = at_most(_MOST_ROWS, rows)
    mean, axes = _axes(rows, profile.axes.shape[1])
    ranges = replace(_ranges_of(rows), most_outside=profile.ranges.most_outside)
    return replace(profile, mean=mean, axes=axes, ranges=ranges)


def _ranges_of(rows: Reals) -> Ranges:
    tolerance = _TOLERANCE * rows.var(axis=0).mean() ** 0.5
    return Ranges(rows.min(axis=0) - tolerance, rows.max(axis=0) + tolerance)


def _fit_ranges(rows: Reals, folds: Indices) -> Ranges:
    seen = max(_ranges_of(rows[folds != k]).outside(rows[folds == k]).max() for k in set(folds))
    spare = max(_SPARE_SHARE, _SPARE_FEATURES / rows.shape[1])
    return replace(_ranges_of(rows), most_outside=float(2 * seen + spare))


def _axes(rows: Reals, count: int) -> tuple[Reals, Reals]:
    centred = rows - (mean := rows.mean(axis=0))
    if rows.shape[1] <= len(rows):
        return mean, np.linalg.eigh(centred.T @ centred)[1][:, : -count - 1 : -1]
    mixes = np.linalg.eigh(centred @ centred.T)[1][:, : -count - 1 : -1]
    return mean, np.linalg.qr(centred.T @ mixes)[0]
