"""How strong a line, and how odd a texture, a sensor's people have. What passes that is a mark."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import stdtrit

from unbraid.imaging.fingers.presence import shows_finger
from unbraid.imaging.fingers.unwrapping import Surface, unwrapped
from unbraid.imaging.pictures import Picture, grey
from unbraid.imaging.ridges.marks import (
    SCALES,
    Lines,
    MarkLimits,
    line_masses,
    texture_of,
    unmarked,
)
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.workers import in_parallel

# The figures below were set on the marks of benchmarks/marks.py, for fingers and palms at once.
# Lines are the strongest 7% of a usual capture.
_LINE_LEVEL = 0.93
# Every band may vary by this much more than calibration saw, in the logarithm.
_LEAST_DEVIATION = 0.04
# How often a clean capture may seem to carry one given film, were textures Gaussian. They are not
# always, so the limit also lies above all but this share of the captures.
_CHANCE, _RARE = 1e-4, 0.005
_FOLDS = 5
# Films of dirt: their blur across and along, in pixels of the surface, and at how many angles.
_FILMS = ((1, 1, 1), (2, 2, 1), (4, 4, 1), (1.2, 2.6, 4), (2.5, 5.5, 4), (1.2, 12, 8), (3, 30, 8))
# A film is this many times as strong as the usual capture, in the band where it stands out most.
_FILM_SIDE, _FILM_STRENGTH = 96, 3
# A noisier or a softer picture is not dirty, so this share of the effect of white noise is usual.
_USUAL_NOISE = 0.15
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
    return _limits_of(surfaces, persons[chosen], sensor.preset.mark_margins)


def _limits_of(
    surfaces: Sequence[Surface], persons: Indices, margins: Sequence[float]
) -> MarkLimits:
    scales = zip(SCALES, margins, strict=True)
    levels, masses = np.array([_line_limits(surfaces, *each) for each in scales], np.float32).T
    limits = MarkLimits(levels, masses, levels[:0], levels[:0])
    textures = np.array([unmarked(each.logs, each.weights, limits)[2] for each in surfaces])
    usual = np.median(textures, axis=0)
    films = _film_weights(textures - usual, usual, persons)
    return replace(limits, usual=usual.astype(np.float32), films=films.astype(np.float32))


def _line_limits(surfaces: Sequence[Surface], scale: float, margin: float) -> tuple[float, float]:
    strengths = [Lines(each.logs, each.weights, scale).strengths() for each in surfaces]
    level = max(float(np.median([np.quantile(each, _LINE_LEVEL) for each in strengths])), 1e-6)
    masses = np.log1p([line_masses(each, level).max() for each in strengths])
    middle, high = np.quantile(masses, [0.5, 0.84])
    return level, float(np.expm1(middle + margin * (high - middle)))


def _film_weights(offsets: Reals, usual: Reals, persons: Indices) -> Reals:
    """Fisher's discriminant for each film, scaled on persons that it was not fitted to."""
    noise, *effects = (_effect(film, usual) for film in _films())
    allowed = _USUAL_NOISE**2 * np.outer(noise, noise) + _LEAST_DEVIATION**2 * np.eye(len(usual))

    def discriminants(rows: Reals) -> Reals:
        weights = np.linalg.solve(
            rows.T @ rows / max(len(rows), 1) + allowed, np.transpose(effects)
        )
        unit: Reals = weights / np.linalg.norm(weights, axis=0)
        return unit

    distinct, codes = np.unique(persons, return_inverse=True)
    folds = [codes % _FOLDS == fold for fold in range(_FOLDS)]
    scores = np.concatenate([offsets[fold] @ discriminants(offsets[~fold]) for fold in folds])
    deviations = np.sqrt(np.mean(scores**2, axis=0) + (_LEAST_DEVIATION / 2) ** 2)
    seen = np.quantile((scores / deviations).max(axis=1), 1 - _RARE)
    limit = max(stdtrit(max(len(distinct) - 1, 1), 1 - _CHANCE), seen)
    weights: Reals = (discriminants(offsets) / (limit * deviations)).T
    return weights


def _effect(film: Singles, usual: Reals) -> Reals:
    """How a `film` moves the `usual` texture. Their powers add."""
    ratios = texture_of(Lines(film, np.ones_like(film), scale) for scale in SCALES) - usual
    effect: Reals = np.log1p(_FILM_STRENGTH**2 * np.exp(2 * (ratios - ratios.max()))) / 2
    return effect


def _films() -> Iterator[Singles]:
    """White noise; then dust, dirt, and wipe streaks at each angle."""
    noise = np.random.default_rng(0).standard_normal((_FILM_SIDE, _FILM_SIDE), np.float32)
    yield noise
    yield gaussian_filter(-np.float32(noise > 2.7), 1.2)
    down, across = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(_FILM_SIDE)] * 2, indexing="ij")
    for width, length, angles in _FILMS:
        for angle in np.pi * np.arange(angles) / angles:
            turned = (down + 1j * across) * np.exp(1j * angle)
            gains = np.exp(-((width * turned.real) ** 2 + (length * turned.imag) ** 2) / 2)
            yield np.fft.ifft2(np.fft.fft2(noise) * gains).real.astype(np.float32)
