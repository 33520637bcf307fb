"""Transforms by name."""

import inspect
from importlib import import_module
from typing import Any

from unbraid.support.errors import InputError
from unbraid.transforms.base import Transform

_CLASSES = {
    "pca": ("classical", "PCAWhitening"),
    "ica": ("classical", "ICA"),
    "kld": ("autoencoder", "KLDAutoencoder"),
    "srip": ("autoencoder", "SRIPAutoencoder"),
    "decov": ("autoencoder", "DeCovAutoencoder"),
    "select": ("selection", "FeatureSelector"),
    "linear": ("linear", "LinearTransform"),
    "hsic": ("hsic", "HSICTransform"),
}

METHODS = tuple(_CLASSES)
AUTOENCODERS = ("kld", "srip", "decov")
DEEP_METHODS = (*AUTOENCODERS, "hsic")


def make_transform(
    method: str, n_components: int | None = None, random_state: int | None = 0, **options: Any
) -> Transform:
    """An unfitted scikit-learn transformer, with `.fit(X, labels)`, `.transform(X)` and `.save`.

    `method` is "pca", "ica", "kld", "srip", "decov", "select", "linear" or "hsic".
    `n_components` is the width of the output; None lets the method choose. `random_state` seeds
    it, and `options` are its own, as docs/transforms.md lists them.
    """
    kind = transform_class(method)
    parameters = inspect.signature(kind).parameters
    known = [name for name in parameters if name not in ("n_components", "random_state")]
    if unknown := sorted(set(options) - set(known)):
        raise InputError(
            f"The method {method} has no option {unknown[0]}. "
            + (f"It has: {', '.join(known)}." if known else "It has none.")
        )
    return kind(n_components=n_components, random_state=random_state, **options)


def transform_class(method: str) -> type[Transform]:
    if not isinstance(method, str) or method not in _CLASSES:
        raise InputError(f"There is no method {method!r}. Choose from: {', '.join(METHODS)}.")
    module, name = _CLASSES[method]
    kind: type[Transform] = getattr(import_module(f"unbraid.transforms.{module}"), name)
    return kind
