"""A user's own scikit-learn transformer, as a transform."""

import inspect
import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from unbraid.data.templates import Templates, encode
from unbraid.support.arrays import at_most
from unbraid.support.errors import InputError
from unbraid.transforms.base import Matrix, Transform
from unbraid.transforms.classical import PCAWhitening

_SHAPE = ("n_features_in_", "n_components_", "feature_names_in_")
_CHECKED_ROWS = 500
# Of the output's range. A transformer that computes in single precision stays within it.
_ROUNDING = 1e-4


def is_transformer(given: object) -> bool:
    methods = (getattr(given, name, None) for name in ("fit", "transform"))
    return all(map(callable, methods)) and not isinstance(given, type)


def is_fitted(transformer: Any, rows: Matrix) -> bool:
    """Only trying tells, of a pipeline or of a class that is not scikit-learn's."""
    try:
        with warnings.catch_warnings(action="ignore"):
            transformer.transform(np.array(rows, float))
    except (NotFittedError, AttributeError, TypeError):
        return False
    except ValueError:
        pass  # It knows enough to refuse these rows, which is reported when it is used.
    return True


def _takes_labels(parameters: list[inspect.Parameter]) -> bool:
    """Whether the second parameter of a `fit` is named like labels, or must be given."""
    return any(
        second.name in ("y", "Y", "labels")
        or (second.default is second.empty and second.kind is second.POSITIONAL_OR_KEYWORD)
        for second in parameters[1:2]
    )


class OwnTransform(Transform):
    """Fits a copy of `transformer`, or with `frozen` uses it as it is. `name` is for reports."""

    n_components = random_state = None

    def __init__(self, transformer: Any, name: str | None = None, frozen: bool = False) -> None:
        self.transformer, self.name, self.frozen = transformer, name, frozen

    @property
    def method(self) -> str:  # type: ignore[override]
        return self.name or type(self.transformer).__name__

    def storable(self) -> Transform:
        """The same map as a matrix, since nothing is pickled."""
        if isinstance(self.transformer_, Transform):
            return self.transformer_
        if self._affine is None:
            raise InputError(
                f"{self.method} is not an affine map, so a file cannot hold it: nothing is "
                "pickled. Apply it yourself, both to the calibration data and to every sample, and "
                "give its output with no transform."
            )
        stored = Affine(self.n_components_)
        stored.mean_, stored.projection_, stored.offset_ = self._affine
        for name in filter(vars(self).__contains__, _SHAPE):
            setattr(stored, name, getattr(self, name))
        return stored

    def _fit(self, templates: Templates) -> None:
        values, self.transformer_ = templates.values, self.transformer
        if not self.frozen:
            self.transformer_ = clone(self.transformer, safe=False)
            takes = inspect.signature(self.transformer_.fit).parameters
            labels = None if templates.labels is None else encode(templates.labels)
            targets = [labels] if _takes_labels(list(takes.values())) else []
            persons = {"groups": templates.groups} if "groups" in takes else {}
            self._run("fit", values, *targets, **persons)
        self._affine = self._as_affine(at_most(_CHECKED_ROWS, values))

    def _apply(self, values: Matrix) -> Matrix:
        output = self._run("transform", values)
        features = np.asarray(output.toarray() if hasattr(output, "toarray") else output, float)
        if features.ndim != 2 or len(features) != len(values) or not np.isfinite(features).all():
            raise InputError(f"{self.method} must give one row of finite numbers for each sample.")
        return features

    def _run(self, step: str, values: Matrix, *arguments: Any, **options: Any) -> Any:
        import pandas as pd

        fitted = self.transformer_ if self.frozen else self
        names = getattr(fitted, "feature_names_in_", None)
        try:
            # A copy, since a transformer may work in place.
            given = values.copy() if names is None else pd.DataFrame(values.copy(), columns=names)
            return getattr(self.transformer_, step)(given, *arguments, **options)
        except ValueError as error:
            # scikit-learn's messages go on to print the values, which are biometric.
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"{self.method} failed to {step}: {reason}") from error

    def _as_affine(self, rows: Matrix) -> tuple[Matrix, Matrix, Matrix] | None:
        """The mean, matrix and offset that a step along each axis shows, if they fit all `rows`."""
        mean, steps = rows.mean(axis=0), np.where(np.ptp(rows, axis=0), rows.std(axis=0), 1.0)
        # Beyond the data too, where a clipping map bends.
        rows = np.vstack([rows, mean + 3 * (rows[:50] - mean)])
        try:
            offset, outputs = self._apply(mean[None])[0], self._apply(rows)
            projection = (self._apply(mean + np.diag(steps)) - offset) / steps[:, None]
        except InputError:
            return None
        errors = np.abs((rows - mean) @ projection + offset - outputs).max(axis=0)
        fits = errors <= _ROUNDING * (np.ptp(outputs, axis=0) + 1e-3 * np.abs(offset))
        return (mean, projection, offset) if fits.all() else None


class Affine(PCAWhitening):
    """What is kept of a user's affine transformer."""

    method = "affine"
    _stored: ClassVar[tuple[str, ...]] = ("mean_", "projection_", "offset_")
    offset_: Matrix

    def _fit(self, templates: Templates) -> None:
        raise InputError("An affine transform cannot be fitted again; fit its original.")

    def _apply(self, values: Matrix) -> Matrix:
        return super()._apply(values) + self.offset_
