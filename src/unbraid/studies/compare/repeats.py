"""Figures over repeated splits, and whether a difference between two rows is beyond the noise.

Splits of one set share most of their persons, so their variance understates the uncertainty. The
variance of a mean difference is therefore corrected as by Nadeau and Bengio (2003).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from unbraid.studies.compare.rows import Row

FIGURES: dict[str, Callable[[Row], float | None]] = {
    "nec": lambda row: row.grouped.nec,
    "eer": lambda row: row.recognition.eer,
    "key_bits": lambda row: row.key_bits,
    "guessing_bits": lambda row: row.guessing_bits,
}
_LEVEL = 0.05


@dataclass(frozen=True)
class OverSplits:
    """One figure on each split, with its mean and standard deviation. A missing key counts 0."""

    values: tuple[float, ...]
    mean: float
    deviation: float


@dataclass(frozen=True)
class Difference:
    """`first` less `second` in `figure`, split by split: the mean, and its 95% interval."""

    first: str
    second: str
    figure: str
    mean: float
    interval: tuple[float, float]
    beyond_noise: bool


def over_splits(splits: Sequence[Mapping[str, Row]]) -> dict[str, dict[str, OverSplits]]:
    """By row and figure, for the rows that every split has."""
    found: dict[str, dict[str, OverSplits]] = {}
    for name in splits[0]:
        if len(splits) > 1 and all(name in rows for rows in splits):
            for figure, read in FIGURES.items():
                values = tuple(read(rows[name]) or 0 for rows in splits)
                mean, deviation = float(np.mean(values)), float(np.std(values, ddof=1))
                found.setdefault(name, {})[figure] = OverSplits(values, mean, deviation)
    return found


def differences_of(
    spreads: Mapping[str, Mapping[str, OverSplits]], measuring_over_fitting: float
) -> tuple[Difference, ...]:
    """Of each row from each earlier one, given the ratio of the two sides' persons."""
    found, names = [], list(spreads)
    for place, first in enumerate(names):
        for second in names[:place]:
            for figure in FIGURES:
                gaps = np.subtract(spreads[first][figure].values, spreads[second][figure].values)
                variance = gaps.var(ddof=1) * (1 / len(gaps) + measuring_over_fitting)
                margin = float(stdtrit(len(gaps) - 1, 1 - _LEVEL / 2) * variance**0.5)
                mean = float(gaps.mean())
                interval = mean - margin, mean + margin
                found.append(Difference(first, second, figure, mean, interval, abs(mean) > margin))
    return tuple(found)
