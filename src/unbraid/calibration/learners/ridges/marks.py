"""How strong a line a sensor's people have, and what their skin looks like. The rest is a mark."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from unbraid.calibration.learners.ridges.films import film_gauge
from unbraid.imaging.fingers.presence import shows_finger
from unbraid.imaging.fingers.unwrapping import Surface, unwrapped
from unbraid.imaging.pictures import Picture, grey
from unbraid.imaging.ridges.marks import SCALES, LineLimits, line_masses, line_strengths, unmarked
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.imaging.ridges.views import MarkLimits
from unbraid.support.arrays import Indices, Singles
from unbraid.support.workers import in_parallel

# Lines are the strongest 7% of a usual capture. This was set on the marks of benchmarks/marks.py.
_LINE_LEVEL = 0.93
_PICTURES = 300


def mark_limits(
    pictures: Sequence[Picture], persons: Indices, sensor: Sensor, pattern: Singles | None
) -> MarkLimits:
    """From a sample of the `pictures`, which are taken to be clean."""

    def surface(_: None, index: int) -> Surface:
        return unwrapped(sensor.frame(grey(pictures[index], sensor.depth)), sensor, pattern)

    chosen = np.random.default_rng(0).permutation(len(pictures))[:_PICTURES]
    surfaces = list(in_parallel(surface, None, chosen.tolist(), "Learning what a mark is"))
    shown = [shows_finger(each, sensor) for each in surfaces]
    # If none does, reading them will say so.
    if any(shown):
        surfaces, chosen = list(compress(surfaces, shown)), chosen[shown]

    scales = zip(SCALES, sensor.preset.mark_margins, strict=True)
    lines = LineLimits(*np.array([_line_limits(surfaces, *each) for each in scales], np.float32).T)
    masked = [Surface(*unmarked(each.logs, each.weights, lines), None) for each in surfaces]
    return MarkLimits(lines, film_gauge(masked, persons[chosen], sensor.preset.film_limit))


def _line_limits(surfaces: Sequence[Surface], scale: float, margin: float) -> tuple[float, float]:
    strengths = [line_strengths(each.logs, each.weights, scale) for each in surfaces]
    level = max(float(np.median([np.quantile(each, _LINE_LEVEL) for each in strengths])), 1e-6)
    masses = np.log1p([line_masses(each, level).max() for each in strengths])
    middle, high = np.quantile(masses, [0.5, 0.84])
    return level, float(np.expm1(middle + margin * (high - middle)))
