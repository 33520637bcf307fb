"""Whatever a user gave as a transform, as one of ours."""

from typing import Any

from sklearn.base import clone

from unbraid.data.templates import Templates
from unbraid.support.errors import InputError
from unbraid.transforms.base import Transform
from unbraid.transforms.factory import make_transform
from unbraid.transforms.own import OwnTransform, is_fitted, is_transformer


def as_transform(
    given: Any, name: str | None, width: int | None, seed: int, /, **options: Any
) -> Transform:
    """An unfitted transform, from a method's name or from any transformer, called `name`."""
    if isinstance(given, str):
        return make_transform(given, width, seed, **options)
    if not is_transformer(given):
        raise InputError(
            "A method is a name, or a scikit-learn transformer such as PCA(32), not "
            f"{getattr(given, '__name__', type(given).__name__)}."
        )
    if isinstance(given, Transform):
        widths = {} if width is None else {"n_components": width}
        ours: Transform = clone(given).set_params(**widths, **options)
        return ours
    if options or width is not None:
        raise InputError(f"Set {min(options, default='n_components')} on the transformer itself.")
    return OwnTransform(given, name)


def fitted_transform(transform: Any, templates: Templates, seed: int) -> Transform:
    """`transform` is a method's name or any transformer. A fitted one is not fitted again."""
    if not (is_transformer(transform) and is_fitted(transform, templates.values[:2])):
        return as_transform(transform, None, None, seed).fit(templates)
    fitted: Transform = transform
    if not isinstance(transform, Transform):
        ordered = templates.in_order(getattr(transform, "feature_names_in_", ()))
        fitted = OwnTransform(transform, frozen=True).fit(ordered)
    if fitted.n_features_in_ != templates.values.shape[1]:
        raise InputError(
            f"The transform takes {fitted.n_features_in_:,} features, but the data has "
            f"{templates.values.shape[1]:,}. Give the embeddings as they were before it."
        )
    return fitted
