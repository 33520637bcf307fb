"""A few of calibration's pictures, so that a person can see whether it went right."""

from dataclasses import dataclass

import numpy as np

from unbraid.calibration.lengths import KeyLengths
from unbraid.calibration.samples import CaptureSet
from unbraid.imaging.pictures import Picture

_TYPICAL, _WORST, _REFUSED = 3, 4, 3


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    remark: str
    picture: Picture


@dataclass(frozen=True, eq=False)
class Examples:
    typical: list[Example]
    worst: list[Example]


def examples_of(data: CaptureSet, lengths: KeyLengths | None) -> Examples:
    """Refused pictures, and once `lengths` are measured, typical probes and the worst."""

    def example(place: int, remark: str) -> Example:
        # Pooled splits repeat the rows.
        place %= len(data.captures)
        (picture,) = data.samples.take(data.selection.rows[[place]])
        return Example(data.name(place), remark, picture)

    refused = [example(place, fault.reason) for place, fault in data.faults.items()][:_REFUSED]
    if lengths is None:
        return Examples([], refused)
    rows, records, correlations = lengths.rows, lengths.records, lengths.correlations

    def probe(pair: int) -> Example:
        return example(rows[pair], f"correlation {correlations[pair]:.2f} with its enrolment")

    # A pair that lacks its record or its probe has a correlation of exactly 0.
    worst_first = np.argsort(correlations)
    worst_first = worst_first[correlations[worst_first] != 0]
    step = max(len(worst_first) // (2 * _TYPICAL), 1)
    typical = worst_first[len(worst_first) // 3 :: step][:_TYPICAL]
    # One probe of each record, since a poor enrolment spoils them all.
    firsts = np.sort(np.unique(records[worst_first], return_index=True)[1])
    worst = worst_first[firsts[:_WORST]]
    return Examples(list(map(probe, typical)), [*refused, *map(probe, worst)])
