"""One fit of the embeddings front end: transforms, a common scale, whitening and profiles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unbraid.binding.features import KNOT_TARGETS, FeatureModel
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.traits import Trait, as_doubles
from unbraid.calibration.learners.embeddings.profiles import fit_profile, without_fold
from unbraid.calibration.learners.embeddings.scaling import Scaling, common_scale
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import Split
from unbraid.data.templates import Templates
from unbraid.support.arrays import Reals
from unbraid.transforms.stored import StoredTransform

_LENGTH_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Prepared:
    """Fitted `traits`, the `inputs` of each, and all their features scaled and side by side."""

    traits: tuple[Trait, ...]
    inputs: list[Reals]
    values: Reals
    scaling: Scaling

    @classmethod
    def of(
        cls,
        given: Mapping[str, Templates],
        transforms: Mapping[str, Any],
        split: Split,
        settings: Settings,
    ) -> "Prepared":
        traits = tuple(
            _fit_trait(name, templates, transforms.get(name), split, settings.random_state)
            for name, templates in given.items()
        )
        inputs = [templates.values for templates in given.values()]
        return cls(traits, inputs, *common_scale(traits, inputs, settings))

    def front(self, model: FeatureModel) -> Embeddings:
        """With this `model` of the `values`."""
        return Embeddings(self.traits, self.scaling.before(model))

    def fronts_without(self, split: Split, models: list[FeatureModel]) -> list[Embeddings]:
        """For each fold, with the model and the profiles of the other folds."""
        # A transform may have been fitted on these very rows. Their features then look foreign to
        # a fold's model, as no real stranger's do.
        plain = not any(trait.transform for trait in self.traits)
        fronts = []
        for rows, model in zip(split.fold_rows, models, strict=True):
            traits = []
            for trait, values in zip(self.traits, self.inputs, strict=True):
                assert trait.profile is not None
                others = trait.normalised(np.delete(values, rows, axis=0))
                traits.append(replace(trait, profile=without_fold(trait.profile, others)))
            scaled = self.scaling.before(model)
            fronts.append(Embeddings(tuple(traits), scaled, model_judges_source=plain))
        return fronts


def with_width(model: FeatureModel, width: int) -> FeatureModel:
    """Its first directions. Any that it lacks are there as noise, which carries nothing."""
    lacking = max(width - model.width, 0)
    return FeatureModel(
        between=np.append(model.between[:width], np.full(lacking, 1e-6)),
        within=np.append(model.within[:width], np.ones(lacking)),
        mean=model.mean,
        projection=np.pad(model.projection[:, :width], [(0, 0), (0, lacking)]),
        knots=np.vstack([model.knots[:width], np.tile(KNOT_TARGETS, (lacking, 1))]),
    )


def _fit_trait(name: str, templates: Templates, transform: Any, split: Split, seed: int) -> Trait:
    """`transform` is None, a method's name, or a transform; it is fitted here if need be."""
    lengths = np.linalg.norm(as_doubles(templates.values), axis=1)
    length = float(np.median(lengths))
    normalised = np.abs(lengths - length).max() <= _LENGTH_TOLERANCE * length
    if transform is not None:
        from unbraid.transforms.base import transform_to_bytes
        from unbraid.transforms.fitting import fitted_transform

        transform = StoredTransform(
            transform_to_bytes(fitted_transform(transform, templates, seed))
        )
    features = templates.values.shape[1]
    trait = Trait(name, features, length if normalised else 0.0, transform, templates.column_names)
    return replace(trait, profile=fit_profile(trait.normalised(templates.values), split))
