"""Learning the feature model, cross-fitted over persons.

Axes fitted on a few hundred identities flatter them: on strangers the first have far less
variance, and the last far more. So every step is also fitted without each fold of persons, and
all scales and noise levels are read from the folds left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr

from unbraid.binding.features import DITHER, KNOT_TARGETS, FeatureModel, gaussianise, product
from unbraid.binding.limits import MIN_WIDTH
from unbraid.calibration.learners.embeddings.width import safe_width
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import Split, Width, dependence_bits, evenness
from unbraid.coding.information import gaussian_information
from unbraid.data.identities import run_means
from unbraid.security.scatter import Scatter, leading_axes
from unbraid.support.arrays import Indices, Reals, at_most, with_length
from unbraid.support.errors import InputError
from unbraid.support.progress import track

# There are many more samples than identities, so the noise shows the axes better than they do.
_NOISE_WEIGHT = 3.0
_LEAST_FEATURE_BITS = 0.02
_QUANTILE_ROWS = 5000

Map = tuple[Reals, Reals]


@dataclass(frozen=True, eq=False)
class FittedFeatures:
    """Each of `without_fold` is the model as fitted without one fold of persons."""

    model: FeatureModel
    without_fold: list[FeatureModel]
    width: Width


def fit_features(
    values: Reals,
    split: Split,
    settings: Settings,
    rng: np.random.Generator,
    safe_directions: tuple[int, str] | None = None,
) -> FittedFeatures:
    """The feature model for these settings.

    `safe_directions` overrides the safe width and its reason.
    """
    fits, samples = _CrossFit(values, split), settings.enroll_samples
    maps, safe, limit = fits.whitening(samples)
    if safe_directions is not None:
        safe, limit = safe_directions
    if not settings.whiten:
        options = [fits.standardising()]
    else:
        kept = settings.width or safe
        if kept < MIN_WIDTH:
            raise InputError(
                f"Only {kept} directions of this data are safe to use, because {limit}. A key "
                f"needs at least {MIN_WIDTH}. If the features differ in units, standardise them."
            )
        maps = [(mean, axes[:, :kept]) for mean, axes in maps]
        # Axes of the noise isolate nuisances such as pose, but only enough data shows them.
        options = [maps, fits.along_noise(maps)]
    scaled = (fits.scaled(option, samples) for option in options)
    maps, correlations, _ = max(scaled, key=lambda option: option[2])
    useful = _useful_directions(correlations, settings.rotate)
    if settings.width is None and len(useful) < len(correlations):
        maps = [(mean, axes[:, useful]) for mean, axes in maps]
        limit = "the other directions are mostly noise"
    (*without_fold, model), held_out = fits.gaussianised(maps, rng)
    enrolments = run_means(held_out, split.identities, samples)
    even = evenness(model.enrolled(enrolments, samples, np.ones(model.width)), split)
    return FittedFeatures(model, without_fold, Width(safe, limit, even))


def safe_directions_of(values: Reals, split: Split, samples: int) -> tuple[int, str]:
    """The safe width, and what limits it."""
    return _CrossFit(values, split).whitening(samples)[1:]


def _fit_knots(values: Reals, identities: int) -> Reals:
    """Each column's quantiles when standardised, shrunk to the Gaussian's (James and Stein)."""
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    levels = ndtr(KNOT_TARGETS)
    departures = np.quantile(standard, levels, axis=0).T - KNOT_TARGETS
    chance = levels * (1 - levels) * 2 * np.pi * np.exp(KNOT_TARGETS**2) / identities
    trust = 1 - 1 / np.maximum((departures**2 / chance).mean(axis=1, keepdims=True), 1)
    knots: Reals = KNOT_TARGETS + np.minimum(trust, 0.999) * departures
    return knots


def _useful_directions(correlations: Reals, rotate: bool) -> Indices:
    best_first = np.argsort(-correlations, kind="stable")
    squares = correlations[best_first] ** 2
    if rotate:
        # A rotation gives every coefficient the mean reliability.
        counts = np.arange(1, len(squares) + 1)
        totals = counts * gaussian_information(np.sqrt(np.cumsum(squares) / counts))
        count = int(totals.argmax()) + 1
    else:
        count = int((gaussian_information(correlations) >= _LEAST_FEATURE_BITS).sum())
    return np.sort(best_first[: max(count, MIN_WIDTH)])


class _CrossFit:
    """Steps on lists of maps (mean, axes): one without each fold, and last the final one."""

    def __init__(self, values: Reals, split: Split) -> None:
        self.values, self.split = values, split
        everyone = np.arange(len(values))
        self.training = [np.delete(everyone, rows) for rows in split.fold_rows] + [everyone]

    def whitening(self, samples: int) -> tuple[list[Map], int, str]:
        """Maps to all whitened principal axes, how many of those are safe, and why no more."""
        maps = []
        for rows in track(self.training, "Whitening"):
            scatter = Scatter(self.values[rows], self.split.identities[rows])
            maps.append((scatter.mean, leading_axes(scatter.factor(_NOISE_WEIGHT))))
        held_out = self.held_out(maps)
        between, within = Scatter(held_out, self.split.identities).variances()
        variances = isotonic_regression(between + _NOISE_WEIGHT * within, increasing=False).x
        scales = 1 / np.sqrt(np.maximum(variances, 1e-10 * variances[0]))
        leading = product(self.values - maps[-1][0], maps[-1][1])
        safe, limit = safe_width(held_out * scales, variances, leading, self.split, samples)
        return [(mean, axes * scales) for mean, axes in maps], safe, limit

    def standardising(self) -> list[Map]:
        """Maps that only centre and scale the features that vary."""
        varying = np.flatnonzero(np.ptp(self.values, axis=0) > 0)
        axes = np.eye(self.values.shape[1])[:, varying] / self.values[:, varying].std(axis=0)
        identities = self.split.identities
        return [(Scatter(self.values[rows], identities[rows]).mean, axes) for rows in self.training]

    def held_out(self, maps: Sequence[Map]) -> Reals:
        mapped = np.empty((len(self.values), maps[0][1].shape[1]))
        for rows, (mean, axes) in zip(self.split.fold_rows, maps, strict=False):
            mapped[rows] = product(self.values[rows] - mean, axes)
        return mapped

    def along_noise(self, maps: Sequence[Map]) -> list[Map]:
        ordered: list[Map] = []
        for rows, (mean, axes) in zip(track(self.training, "Learning noise"), maps, strict=True):
            noise = Scatter(product(self.values[rows], axes), self.split.identities[rows]).noise
            ordered.append((mean, axes @ leading_axes(noise)[:, ::-1]))
        return ordered

    def scaled(self, maps: Sequence[Map], samples: int) -> tuple[list[Map], Reals, float]:
        """Maps to unit variance, each direction's correlation, and the bits net of dependence."""
        held_out = self.held_out(maps)
        between, within = Scatter(held_out, self.split.identities).steady_variances()
        total, enrolled = between + within, between + within / samples
        correlations = between / np.sqrt(total * enrolled)
        enrolments = run_means(held_out, self.split.identities, samples) / np.sqrt(enrolled)
        merit = float(gaussian_information(correlations).sum())
        merit -= dependence_bits(len(total), evenness(enrolments, self.split))
        scales = 1 / np.sqrt(np.maximum(total, 1e-6 * total.max()))
        return [(mean, axes * scales) for mean, axes in maps], correlations, merit

    def gaussianised(
        self, maps: Sequence[Map], rng: np.random.Generator
    ) -> tuple[list[FeatureModel], Reals]:
        """A model for each of `maps`, and each row's coordinates under the one that left it out."""

        def dithered(whitened: Reals) -> Reals:
            normals = rng.standard_normal(whitened.shape)
            return with_length(whitened, whitened.shape[1] ** 0.5) + DITHER * normals

        knots = []
        for rows, (mean, axes) in zip(self.training, maps, strict=True):
            rows = at_most(_QUANTILE_ROWS, rows)
            identities = len(np.unique(self.split.identities[rows]))
            knots.append(_fit_knots(dithered(product(self.values[rows] - mean, axes)), identities))
        held_out = dithered(self.held_out(maps))
        for rows, fold_knots in zip(self.split.fold_rows, knots, strict=False):
            held_out[rows] = gaussianise(held_out[rows], fold_knots)
        variances = Scatter(held_out, self.split.identities).steady_variances()
        models = zip(maps, knots, strict=True)
        return [FeatureModel(*variances, *each, its) for each, its in models], held_out
