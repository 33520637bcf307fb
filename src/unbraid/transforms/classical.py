"""PCA whitening and FastICA: the two methods that need no labels and no network."""

import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from unbraid.data.templates import Templates
from unbraid.support.checks import whole_number
from unbraid.support.progress import progress
from unbraid.transforms.base import Matrix, Method
from unbraid.transforms.principal import principal_axes

_ICA_ROUND = 20


class PCAWhitening(Method):
    """The leading principal components, each scaled to unit variance.

    `n_components=None` keeps those that hold 99% of the variance, 256 at most.
    """

    method = "pca"
    _stored: ClassVar[tuple[str, ...]] = ("mean_", "projection_")

    def _fit(self, templates: Templates) -> None:
        principal = principal_axes(templates.values)
        width = principal.width(self.n_components)
        self.mean_ = principal.mean
        projection = principal.axes[:, :width] / np.sqrt(principal.variances[:width])
        # A reloaded array is row-major, and BLAS rounds the two layouts differently.
        self.projection_ = np.ascontiguousarray(projection)

    def _apply(self, values: Matrix) -> Matrix:
        return (values - self.mean_) @ self.projection_


@dataclass(eq=False, repr=False, kw_only=True)
class ICA(PCAWhitening):
    """PCA whitening, then FastICA's rotation (Hyvärinen and Oja, 2000) with the log-cosh contrast.

    Embeddings are nearly Gaussian, so the rotation often never settles. `converged_` tells; the
    features are white either way.
    """

    method = "ica"
    _stored = ("mean_", "projection_", "converged_", "n_iter_")

    max_iter: int = 200

    def _fit(self, templates: Templates) -> None:
        from sklearn.decomposition import FastICA

        whole_number("max_iter", self.max_iter, 1)
        super()._fit(templates)
        white = self._apply(templates.values)
        width = white.shape[1]
        rotation = np.random.default_rng(self.random_state).standard_normal((width, width))
        self.n_iter_, self.converged_ = 0, False
        # Short rounds, each from the last one's rotation, let progress be shown.
        with progress("Fitting ICA", self.max_iter) as advance, warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            while self.n_iter_ < self.max_iter and not self.converged_:
                steps = min(_ICA_ROUND, self.max_iter - self.n_iter_)
                found = FastICA(whiten=False, max_iter=steps, w_init=rotation).fit(white)
                rotation = found.components_
                self.n_iter_ += found.n_iter_
                self.converged_ = found.n_iter_ < steps
                advance(steps)
        self.projection_ = self.projection_ @ rotation.T
