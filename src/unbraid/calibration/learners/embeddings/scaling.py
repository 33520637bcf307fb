"""Putting the traits' features on one scale, so that they can be whitened together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unbraid.binding.features import FeatureModel
from unbraid.binding.front_ends.traits import Trait, as_doubles
from unbraid.binding.limits import MAX_WIDTH, MIN_WIDTH
from unbraid.calibration.settings import Settings
from unbraid.data.checks import constant_columns
from unbraid.support.arrays import Reals, at_most
from unbraid.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Scaling:
    """For each trait, the mean that is taken off, and the metric that is then applied."""

    means: list[Reals]
    metrics: list[Reals]

    def before(self, model: FeatureModel) -> FeatureModel:
        """The model that scales, and then does what this one does."""
        bounds = np.cumsum([len(metric) for metric in self.metrics])[:-1]
        parts = np.split(model.mean, bounds), np.split(model.projection, bounds)
        offsets, blocks = [], []
        for metric, offset, block in zip(self.metrics, *parts, strict=True):
            diagonal = metric.ndim == 1
            offsets.append(offset / metric if diagonal else np.linalg.solve(metric.T, offset))
            blocks.append(metric[:, None] * block if diagonal else metric @ block)
        mean = np.concatenate(self.means) + np.concatenate(offsets)
        return replace(model, mean=mean, projection=np.vstack(blocks))


def common_scale(
    traits: Sequence[Trait], inputs: Sequence[Reals], settings: Settings
) -> tuple[Reals, Scaling]:
    """The traits' scaled features side by side, and how they were scaled."""
    outputs = [trait.features(rows) for trait, rows in zip(traits, inputs, strict=True)]
    _check_widths(outputs, settings)
    metrics = [
        _metric(*each, settings.whiten) for each in zip(traits, inputs, outputs, strict=True)
    ]
    means = [output.mean(axis=0) for output in outputs]
    values = np.hstack([_apply(o - c, m) for o, c, m in zip(outputs, means, metrics, strict=True)])
    return values, Scaling(means, metrics)


def _check_widths(outputs: list[Reals], settings: Settings) -> None:
    varying = [output.shape[1] - len(constant_columns(output)) for output in outputs]
    if sum(varying) < MIN_WIDTH or not all(varying):
        raise InputError(
            f"A key needs at least {MIN_WIDTH} features that vary, and some in every trait; "
            f"the data has {' + '.join(map(str, varying))}."
        )
    if settings.width and settings.width > sum(varying):
        raise InputError(
            f"The width {settings.width} is more than the data's {sum(varying)} features that vary."
        )
    if not settings.whiten and sum(varying) > MAX_WIDTH:
        raise InputError(f"Without whitening, a scheme takes up to {MAX_WIDTH:,} features.")


def _metric(trait: Trait, inputs: Reals, outputs: Reals, whiten: bool) -> Reals:
    """A matrix, or the diagonal of one, that puts a trait's features on a scale common to all.

    A transform's output looks white on the identities that it was fitted on, which would hide
    from cross-fitting which of its directions are faint. So it gets its input's geometry back.
    """
    centred = outputs - outputs.mean(axis=0)
    metric: Reals = np.ones(outputs.shape[1])
    if trait.transform is not None and whiten:
        loadings = np.linalg.lstsq(centred, as_doubles(inputs), rcond=1e-8)[0]
        squares, axes = np.linalg.eigh(loadings @ loadings.T)
        metric = axes * np.sqrt(np.maximum(squares, 1e-12 * squares[-1]))
    sample = _apply(at_most(1000, centred), metric)
    gram = sample @ sample.T
    # The eigenvalue that is typical by variance, so that a low-rank trait does not drown another.
    return metric / float(np.sqrt((gram**2).sum() / np.trace(gram) / len(sample)) or 1)


def _apply(rows: Reals, metric: Reals) -> Reals:
    return rows * metric if metric.ndim == 1 else rows @ metric
