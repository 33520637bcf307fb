"""Telling whether a sample comes from the source that a scheme was calibrated for.

Whitening takes the population's mean off each sample. Of samples with another scale, offset or
network it takes off the wrong one, and what is left is alike for everybody.
"""

from dataclasses import dataclass

import numpy as np

from unbraid.binding.features import FeatureModel
from unbraid.support.arrays import Indices, Reals

_NARROWEST_BAND, _MOST_BANDS = 12, 4
# Where calibration left no margins: a factor on the energy, and deviations of chance.
_ASSUMED_FACTOR, _ASSUMED_DEVIATIONS = 2.2, 4.5
_SMALL = 0.12


@dataclass(frozen=True, eq=False)
class Ranges:
    """Where each feature lies, and the largest share of a sample's features that may lie outside.

    Bounded features, such as a ReLU's or a histogram's, show an offset here long before their
    energy does.
    """

    low: Reals
    high: Reals
    most_outside: float = 1.0

    def outside(self, rows: Reals) -> Reals:
        shares: Reals = ((rows < self.low) | (rows > self.high)).mean(axis=1)
        return shares


@dataclass(frozen=True, eq=False)
class Profile:
    """How a population's energy falls on bands of its principal `axes`, and on the rest.

    The logarithm of each energy should lie within its margin of its centre.
    """

    mean: Reals
    axes: Reals
    centres: Reals
    margins: Reals
    ranges: Ranges | None = None
    # Below it, the last logarithm is not known well enough to be judged.
    floor: float = -np.inf

    def strangeness(self, rows: Reals) -> float:
        """Of the median row, in the worst band: 1 is at the margin."""
        energies = np.median(log_energies(rows, self.mean, self.axes), axis=0)
        energies[-1] = max(energies[-1], self.floor)
        worst = float((np.abs(energies - self.centres) / self.margins).max())
        if self.ranges is None:
            return worst
        return max(worst, float(np.median(self.ranges.outside(rows))) / self.ranges.most_outside)

    @classmethod
    def implied_by(cls, model: FeatureModel, length: float) -> "Profile":
        """What whitening alone says. `length` is that of every sample, or 0 if not known."""
        axes, gains, _ = np.linalg.svd(model.projection, full_matrices=False)
        axes, variances = axes[:, ::-1], 1 / np.maximum(gains[::-1], 1e-100) ** 2
        starts = band_starts(len(variances))
        energies = np.add.reduceat(variances, starts)
        shares = variances / np.repeat(energies, np.diff([*starts, len(variances)]))
        chance = np.sqrt(2 * np.add.reduceat(shares**2, starts))
        margins = np.hypot(np.log(_ASSUMED_FACTOR), _ASSUMED_DEVIATIONS * chance)
        # The rest is known only as a difference, so a small one only bounds it from above.
        rest, small = length**2 - model.mean @ model.mean - energies.sum(), _SMALL * energies.sum()
        centres = np.log([*energies, max(rest, small)])
        margins = np.append(margins, margins.max() if length else np.inf)
        floor = centres[-1] if rest < 2 * small else -np.inf
        return cls(model.mean, axes, centres, margins, floor=floor)


def band_starts(count: int) -> Indices:
    """Where each band of `count` axes starts. Bands double in size."""
    starts = [
        start for step in range(1, _MOST_BANDS) if (start := count >> step) >= _NARROWEST_BAND
    ]
    return np.array([0, *reversed(starts)])


def log_energies(rows: Reals, mean: Reals, axes: Reals) -> Reals:
    """Of each row, in each band and last outside all of them."""
    centred = rows - mean
    total = (centred**2).sum(axis=1, keepdims=True)
    bands = np.add.reduceat((centred @ axes) ** 2, band_starts(axes.shape[1]), axis=1)
    energies = np.hstack([bands, total - bands.sum(axis=1, keepdims=True)])
    # Below a millionth of the total, the rest is rounding.
    logs: Reals = np.log(np.maximum(energies, 1e-6 * total + 1e-300))
    return logs
