"""What a sensor puts into every capture. Left in, it would make all fingers alike."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from unbraid.imaging.fingers.outline import find_outline
from unbraid.imaging.ridges.sensor import Sensor, logarithm
from unbraid.imaging.ridges.views import View
from unbraid.support.arrays import Indices, Reals, Singles

_PATTERN_SCALE, _INSET = 6.0, 5
_NEIGHBOURHOOD = 5.0


def frame_detail(frame: Singles, sensor: Sensor) -> tuple[Singles, Singles]:
    """The fine detail of a raw `frame` within the finger, and where that is."""
    logs = logarithm(frame)
    outline, rows = find_outline(logs, sensor.dark), np.arange(len(frame))[:, None]
    inside = ((rows > outline.top + _INSET) & (rows < outline.bottom - _INSET)).astype(np.float32)
    total, weight = (
        gaussian_filter(x, _PATTERN_SCALE, truncate=2.5) for x in (logs * inside, inside)
    )
    # Near the edge, the finger's own shading would pass for detail.
    inside *= weight > 0.9
    return (logs - total / (weight + 1e-6)) * inside, inside


def fixed_pattern(details: Iterable[tuple[Singles, Singles]], halves: Indices) -> Singles:
    """From each frame's detail. `halves` part the frames into two sets of persons, 0 and 1."""
    sums: dict[int, Reals] = {}
    for half, detail in zip(halves.tolist(), details, strict=True):
        sums[half] = sums.get(half, 0) + np.array(detail)
    totals, counts = np.array([sums[0], sums[1]]).swapaxes(0, 1)
    # Where few fingers reach, the mean is theirs and not the sensor's.
    means = totals / (counts + 0.05 * counts.max() + 1e-6)
    return _agreed(means[..., None])[..., 0].astype(np.float32)


def mean_map(views: Sequence[View], halves: Indices) -> Singles:
    """The ridge map that the fingers share, with `halves` as in `fixed_pattern`."""
    totals, counts = (
        np.zeros((2, *views[0].ridges.shape)),
        np.zeros((2, *views[0].weights.shape, 1)),
    )
    for half, view in zip(halves.tolist(), views, strict=True):
        totals[half] += view.ridges * view.weights[:, :, None]
        counts[half] += view.weights[:, :, None]
    level = totals.sum(axis=(0, 1, 2)) / counts.sum()
    rest = (totals - level * counts) / (counts + 1)
    # From the coarsest part to the finest, each is kept as far as it is the sensor's.
    mean = np.broadcast_to(level, rest.shape[1:])
    parts: tuple[Callable[[Reals], Reals], ...] = (
        lambda maps: gaussian_filter1d(maps, maps.shape[2] / 5, axis=2),
        lambda maps: gaussian_filter1d(maps, maps.shape[1] / 5, axis=1),
        lambda maps: gaussian_filter(maps, (4, 3), axes=(1, 2)),
        lambda maps: maps,
    )
    for part_of in parts:
        part = part_of(rest)
        mean, rest = mean + _agreed(part), rest - part
    return np.asarray(mean, np.float32)


def _agreed(halves: Reals) -> Reals:
    """The mean of two independent estimates, shrunk where they do not agree (a Wiener filter)."""
    mean = halves.mean(axis=0)
    noise = np.mean((halves[0] - mean) ** 2, axis=(0, 1))
    local_noise, power = (
        gaussian_filter(x**2, _NEIGHBOURHOOD, axes=(0, 1)) for x in (halves[0] - mean, mean)
    )
    shrunk: Reals = mean * np.maximum(1 - (noise + local_noise) / 2 / (power + 1e-20), 0)
    return shrunk
