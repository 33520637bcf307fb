"""Whatever a user gave as a transform, as a fitted one that a scheme can store."""

from typing import Any

from sklearn.base import clone

from unbraid.data.templates import Templates
from unbraid.support.errors import InputError
from unbraid.transforms.base import Transform
from unbraid.transforms.factory import make_transform


def fitted_transform(transform: Any, templates: Templates, seed: int) -> Transform:
    """`transform` is a method's name or a transform. A fitted one is returned as it is."""
    if isinstance(transform, str):
        transform = make_transform(transform, random_state=seed)
    if not isinstance(transform, Transform):
        raise InputError(
            "transform must come from make_transform or load_transform, so that the scheme file "
            f"can hold it; a {type(transform).__name__} does not."
        )
    fitted: Transform = transform
    if not transform.__sklearn_is_fitted__():
        fitted = clone(transform).fit(templates.values, templates.labels, templates.groups)
    if fitted.n_features_in_ != templates.values.shape[1]:
        raise InputError(
            f"The transform takes {fitted.n_features_in_:,} features, but the data has "
            f"{templates.values.shape[1]:,}. Give the embeddings as they were before it."
        )
    return fitted
