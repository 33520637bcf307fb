"""The method `linear`, on which `hsic` builds. It needs no PyTorch."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from unbraid.data.identities import identity_centres, rows_by_code
from unbraid.data.splits import person_folds
from unbraid.data.templates import Templates, encode
from unbraid.support.checks import real_number
from unbraid.support.progress import track
from unbraid.transforms.base import Matrix, Method
from unbraid.transforms.principal import PrincipalAxes, principal_axes
from unbraid.transforms.validation import MIN_VALIDATION_IDENTITIES, repeated_identities

USUAL_SHRINKAGE = 2.0
USUAL_WHITENING = 0.1
_SHRINKAGES = (USUAL_SHRINKAGE, 0.3, 0.03, 0.001, 30.0)
_WHITENINGS = (USUAL_WHITENING, 0.5, 0.0)
_FOLDS = 3
# Fainter axes would not be chosen. Each setting that is tried costs the cube of the second.
_MOST_AXES, _MOST_TUNING_AXES = 1024, 512
_MOST_FOLD_ROWS, _MOST_ROWS_AN_IDENTITY = 1500, 50
# With a few hundred identities, a smaller gain in validation EER is mostly luck.
_CLEAR_GAIN = 0.85


class Scatter:
    """How rows vary within identities and overall, in the basis of the principal axes.

    Each identity has the same weight overall: ten photographs of one person are one draw of a
    face, and the number of draws is what limits the estimate.
    """

    def __init__(self, values: Matrix, identities: Any) -> None:
        sizes = np.bincount(identities)
        weights = 1 / (sizes[identities] * len(sizes))
        self.centre = weights @ values
        self.total = ((values - self.centre).T * weights) @ (values - self.centre)
        residuals = values - identity_centres(values, identities)[identities]
        within = residuals.T @ residuals / max(len(values) - len(sizes), 1)
        # Far more rows than identities show the noise, and its axes hint at the identities' own.
        self.total += within
        noise, self.noise_axes = np.linalg.eigh(within)
        noise = np.maximum(noise, 0)
        repeats_differ = noise.sum() > 1e-12 * np.trace(self.total)
        # Σλ²/Σλ is a typical variance that empty directions, however many, do not drag down.
        self.noise = noise * noise.sum() / (noise @ noise) if repeats_differ else noise * 0 + 1

    def directions(self, shrinkage: float) -> tuple[Matrix, Matrix]:
        """Uncorrelated directions once the noise is evened out, and their variances, descending."""
        evened = self.noise_axes / np.sqrt(self.noise + shrinkage)
        variances, axes = np.linalg.eigh(evened.T @ self.total @ evened)
        return (evened @ axes)[:, ::-1], np.maximum(variances[::-1], 1e-14 * variances[-1])


@dataclass(frozen=True)
class LinearMap:
    """`(x − mean) @ projection` has these `variances`. Its first `width` columns are the output."""

    mean: Matrix
    projection: Matrix
    variances: Matrix
    width: int


def fit_linear_map(
    templates: Templates,
    width: int,
    shrinkage: float,
    whitening: float,
    principal: PrincipalAxes,
) -> LinearMap:
    principal = principal.leading(max(width, _MOST_AXES))
    reduced = (templates.values - principal.mean) @ principal.axes
    scatter = Scatter(reduced, encode(templates.require_labels("The linear map")))
    directions, variances = scatter.directions(shrinkage)
    scaled = variances ** (1 - 2 * whitening)
    level = scaled[:width].mean()
    projection = principal.axes @ directions / (variances**whitening * np.sqrt(level))
    signs = np.sign(projection[np.abs(projection).argmax(axis=0), np.arange(len(variances))])
    mean = principal.mean + principal.axes @ scatter.centre
    return LinearMap(mean, projection * signs, scaled / level, width)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearTransform(Method):
    """Within-identity normalisation, then principal axes, then a little whitening.

    The covariance within identities, with `shrinkage` times its typical variance added to the
    diagonal, is whitened. The leading principal axes of the result are uncorrelated whatever their
    scales, so these are left to serve recognition: each is divided by its variance to the power
    `whitening`, where 0.5 would be full whitening. An option left at None takes its usual value
    (2 and 0.1), unless another is clearly better across folds of identities.
    """

    method = "linear"
    needs_labels = True
    _stored: ClassVar[tuple[str, ...]] = ("mean_", "projection_", "shrinkage_", "whitening_")

    shrinkage: float | None = None
    whitening: float | None = None

    def _fit(self, templates: Templates) -> None:
        self._fit_map(templates)

    def _fit_map(self, templates: Templates) -> LinearMap:
        if self.shrinkage is not None:
            real_number("shrinkage", self.shrinkage, 1e-6)
        if self.whitening is not None:
            real_number("whitening", self.whitening, 0, 0.5)
        principal = principal_axes(templates.values)
        width = principal.width(self.n_components)
        self.shrinkage_, self.whitening_ = self._settings(templates, principal, width)
        linear = fit_linear_map(templates, width, self.shrinkage_, self.whitening_, principal)
        self.mean_, self.projection_ = linear.mean, linear.projection[:, :width].copy()
        return linear

    def _apply(self, values: Matrix) -> Matrix:
        return (values - self.mean_) @ self.projection_

    def _settings(
        self, templates: Templates, principal: PrincipalAxes, width: int
    ) -> tuple[float, float]:
        shrinkages = _SHRINKAGES if self.shrinkage is None else (float(self.shrinkage),)
        whitenings = _WHITENINGS if self.whitening is None else (float(self.whitening),)
        errors = np.zeros((len(shrinkages), len(whitenings)))
        labels = templates.require_labels("The linear map")
        folds = person_folds(labels, templates.groups, folds=_FOLDS, random_state=self.random_state)
        principal = principal.leading(_MOST_TUNING_AXES)
        for fold in track(range(_FOLDS if errors.size > 1 else 0), "Tuning the linear map"):
            training, validation = templates.take(folds != fold), templates.take(folds == fold)
            if min(map(repeated_identities, (training, validation))) >= MIN_VALIDATION_IDENTITIES:
                errors += _errors(training, validation, principal, width, shrinkages, whitenings)
        best = np.unravel_index(errors.argmin(), errors.shape)
        row, column = best if errors[best] < _CLEAR_GAIN * errors[0, 0] else (0, 0)
        return shrinkages[row], whitenings[column]


def _errors(
    training: Templates,
    validation: Templates,
    principal: PrincipalAxes,
    width: int,
    shrinkages: tuple[float, ...],
    whitenings: tuple[float, ...],
) -> Matrix:
    """The validation EER of each setting, plus the weight of a few errors to temper rare ones."""
    from unbraid.recognition.evaluation import cosine_eer

    seen, unseen = (
        (side.values - principal.mean) @ principal.axes for side in (training, validation)
    )
    scatter = Scatter(seen, encode(training.require_labels("The linear map")))
    identities = encode(validation.require_labels("The linear map"))
    # Identities that repeat come first, so that a cut leaves genuine pairs.
    alone = np.bincount(identities)[identities] == 1
    rows = np.concatenate([own[:_MOST_ROWS_AN_IDENTITY] for own in rows_by_code(identities)])
    rows = rows[np.argsort(alone[rows], kind="stable")][:_MOST_FOLD_ROWS]
    errors = np.empty((len(shrinkages), len(whitenings)))
    for row, shrinkage in enumerate(shrinkages):
        directions, variances = scatter.directions(shrinkage)
        features = (unseen[rows] - scatter.centre) @ directions[:, :width]
        errors[row] = [
            cosine_eer(features / variances[:width] ** power, identities[rows])
            for power in whitenings
        ]
    return errors + 1 / len(rows)
