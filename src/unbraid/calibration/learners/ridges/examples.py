"""A few of calibration's images, step by step, so that a person can see whether it went right."""

from dataclasses import dataclass

import numpy as np

from unbraid.binding.front_ends.ridges import Ridges
from unbraid.calibration.pictures import LabelledPictures
from unbraid.imaging.fingers.unwrapping import Surface, unwrapped
from unbraid.imaging.pictures import grey
from unbraid.security.finger_trials import FingerTrials
from unbraid.support.arrays import Indices, Singles, with_length

_TYPICAL, _WORST, _REFUSED = 3, 4, 3


@dataclass(frozen=True, eq=False)
class Example:
    """`overlay` is the enrolment's features and this capture's, posed on them, if it is a probe."""

    name: str
    remark: str
    frame: Singles
    surface: Surface
    overlay: tuple[Singles, Singles] | None


@dataclass(frozen=True, eq=False)
class Examples:
    typical: list[Example]
    worst: list[Example]


def examples_of(
    given: LabelledPictures,
    rows: Indices,
    faults: dict[int, str],
    front: Ridges,
    trials: FingerTrials,
) -> Examples:
    """`rows` are the pictures of the trials' rows."""

    def example(row: int, remark: str, overlay: tuple[Singles, Singles] | None) -> Example:
        frame = front.sensor.frame(grey(given.pictures[row]))
        surface = unwrapped(frame, front.sensor, front.pattern)
        return Example(given.name(row), remark, frame, surface, overlay)

    records, probes = trials.genuine_pairs(len(rows), np.random.default_rng(0))
    shared = trials.information(records, probes)
    ranked = [
        place
        for place in np.argsort(shared).tolist()
        if trials.records[records[place]] in trials.features
        and trials.captures.views[probes[place]]
    ]

    def probe(place: int) -> Example:
        (view,) = trials.captures.centred(probes[place : place + 1])
        enrolled = trials.features[trials.records[records[place]]]
        posed = view.features(front.aligner.fit(view, enrolled).pose[None])[0]
        units = with_length(
            np.array(
                [trials.enrolled[trials.records[records[place]]], trials.predicted[probes[place]]]
            ),
            1.0,
        )
        remark = f"correlation {units[0] @ units[1]:.2f} with its enrolment"
        return example(rows[probes[place]], remark, (enrolled, posed))

    middle = ranked[len(ranked) // 3 :: max(len(ranked) // (2 * _TYPICAL), 1)][:_TYPICAL]
    refused = [example(row, reason, None) for row, reason in list(faults.items())[:_REFUSED]]
    firsts = np.sort(np.unique(records[ranked], return_index=True)[1])
    worst = [ranked[place] for place in firsts[:_WORST]]
    return Examples(list(map(probe, middle)), [*refused, *map(probe, worst)])
