"""The paper's three methods: a DCCAE's code, trained with the KLD, SRIP or DeCov penalty."""

import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from unbraid.data.templates import Templates, encode
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError, option, require_torch, warn
from unbraid.support.progress import track
from unbraid.transforms.base import Matrix, Method
from unbraid.transforms.principal import WIDEST_DEFAULT, require_variation
from unbraid.transforms.validation import MIN_VALIDATION_IDENTITIES, hold_out, quality

_BETA_FACTORS = (0.1, 1.0, 10.0)
_NEUTRAL_RHO = 0.5
_ROWS_AT_ONCE = 1024
_SMALLEST_DEVIATION = 1e-4
_SMALLEST_DIMENSION_SHARE = 0.1


@dataclass(frozen=True)
class Preset:
    optimizer: str
    learning_rate: float
    steps: int
    search: bool


PRESETS = {
    "fast": Preset("adam", 3e-3, 400, search=False),
    # 120 epochs of the paper's 1,908 rows.
    "paper": Preset("sgd", 0.3, 1800, search=True),
}


@dataclass(eq=False, repr=False, kw_only=True)
class Autoencoder(Method):
    """The centred code of a DCCAE trained on equation 8, L = L_R + β·L_S.

    `n_components=None` is half the input's width, 256 at most. The preset "fast" fixes β (and
    ρ); "paper" trains for longer with SGD, and searches. `search` and `steps` override the preset.
    A search trains on part of the identities, takes the best grouped NEC on the others whose EER
    is within `max_eer_ratio` times the input's, and trains again on all. A given `beta` is kept.
    """

    _stored = (
        *("mean_", "scale_", "weights_", "code_mean_"),
        *("beta_", "rho_", "reconstruction_loss_", "search_"),
    )

    preset: str = "fast"
    beta: float | None = None
    search: bool | None = None
    max_eer_ratio: float = 2.0
    steps: int | None = None

    def _fixed_beta(self, features: int, width: int) -> float:
        """The penalties are sums, so a β that suits every size divides by their terms."""
        raise NotImplementedError

    def _rhos(self) -> tuple[float, ...]:
        """The fixed ρ, then the others that a search tries."""
        return (_NEUTRAL_RHO,)

    def _fit(self, templates: Templates) -> None:
        width = self._checked_width(templates.values)
        require_torch(f"The method {self.method}")
        features = templates.values.shape[1]
        fixed = self._fixed_beta(features, width)
        betas = [fixed * factor for factor in _BETA_FACTORS] if self.beta is None else [self.beta]
        settings = list(itertools.product(betas, self._rhos()))
        beta, rho = fixed if self.beta is None else self.beta, self._rhos()[0]
        self.search_: list[dict[str, Any]] = []
        search = PRESETS[self.preset].search if self.search is None else self.search
        if search and len(settings) > 1:
            beta, rho = self._search(templates, width, settings)
        self._train(templates.values, width, beta, rho)
        self._warn_if_collapsed(templates.values)

    def train_again(self, templates: Templates) -> Self:
        """Train on other rows of the same features, with the β and ρ already chosen."""
        check_is_fitted(self)
        values = np.asarray(templates.values, dtype=np.float64)
        self._train(values, self.n_components_, self.beta_, self.rho_)
        self._warn_if_collapsed(values)
        return self

    def _checked_width(self, values: Matrix) -> int:
        check_preset(self.preset)
        real_number("max_eer_ratio", self.max_eer_ratio, 0)
        if self.beta is not None:
            real_number("beta", self.beta, 0)
        if self.steps is not None:
            whole_number("steps", self.steps, 1)
        require_variation(values)
        features = int(values.shape[1])
        width = int(self.n_components or min(max(features // 2, 1), WIDEST_DEFAULT))
        if width > features:
            raise InputError(
                f"A code of {width:,} is wider than the input, which has {features:,} features. "
                f"Lower {option('n_components')}."
            )
        return width

    def _search(
        self, templates: Templates, width: int, settings: list[tuple[float, float]]
    ) -> tuple[float, float]:
        templates.require_labels("The search over beta")
        sides = hold_out(templates, self.random_state)
        if sides is None:
            raise InputError(
                f"The search over beta needs about {4 * MIN_VALIDATION_IDENTITIES} identities with "
                f"two or more rows each. Use {option('search=False')}."
            )
        training, validation = sides
        # An input that makes no error would otherwise allow the code none either.
        sizes = np.bincount(encode(validation.require_labels("Validation")))
        one_error = 2 / float(sizes @ (sizes - 1))
        cap = self.max_eer_ratio * max(quality(validation.values, validation).eer, one_error)
        for beta, rho in track(settings, f"Searching the settings of {self.method}"):
            self._train(training.values, width, beta, rho)
            found = quality(self._apply(validation.values), validation)
            self.search_.append(
                {"beta": beta, "rho": rho, "nec": found.nec, "eer": found.eer, "eer_cap": cap}
            )
        best = best_under_cap(self.search_)
        if best["eer"] > cap:
            warn(
                f"No setting of {self.method} kept the validation EER under {cap:.2%}; the one "
                f"with the lowest EER, {best['eer']:.2%}, was taken.",
                stacklevel=4,
            )
        return best["beta"], best["rho"]

    def _train(self, values: Matrix, width: int, beta: float, rho: float) -> None:
        from unbraid.networks.autoencoder.training import Recipe, train_encoder

        preset = PRESETS[self.preset]
        recipe = Recipe(
            penalty=self.method,
            beta=beta,
            rho=rho,
            standardize=bool(getattr(self, "standardize", False)),
            optimizer=preset.optimizer,
            learning_rate=preset.learning_rate,
            steps=int(self.steps or preset.steps),
            seed=int(np.random.default_rng(self.random_state).integers(2**32)),
        )
        self.beta_, self.rho_ = float(beta), float(rho)
        # One scale for all features leaves every cosine as it was.
        self.mean_, self.scale_ = values.mean(axis=0), float(np.sqrt(values.var(axis=0).mean()))
        self.weights_, self.reconstruction_loss_ = train_encoder(
            (values - self.mean_) / self.scale_, self.mean_ / self.scale_, width, recipe
        )
        self.code_mean_ = np.zeros(width)
        self.code_mean_ = self._apply(values).mean(axis=0)

    def _apply(self, values: Matrix) -> Matrix:
        require_torch(f"A {self.method} transform")
        from unbraid.networks.autoencoder.training import run_encoder

        pieces = np.split(values, range(_ROWS_AT_ONCE, len(values), _ROWS_AT_ONCE))
        codes = [run_encoder(self.weights_, (piece - self.mean_) / self.scale_) for piece in pieces]
        return np.concatenate(codes) - self.code_mean_

    def _warn_if_collapsed(self, values: Matrix) -> None:
        from unbraid.independence.dimension import effective_dimension

        values = values[:: len(values) // (4 * _ROWS_AT_ONCE) + 1]
        code = self._apply(values)
        possible = min(effective_dimension(values).participation_ratio, code.shape[1])
        if (
            np.median(code.std(axis=0)) < _SMALLEST_DEVIATION
            or effective_dimension(code).participation_ratio < _SMALLEST_DIMENSION_SHARE * possible
        ):
            warn(
                f"The {self.method} code has collapsed: it barely varies, or in few directions. "
                f"Try a beta below {self.beta_:g}.",
                stacklevel=4,
            )


@dataclass(eq=False, repr=False, kw_only=True)
class KLDAutoencoder(Autoencoder):
    """Equation 10: the units of layers 26-29 are held near the mean activation `rho`."""

    method = "kld"

    rho: float | None = None

    def _fixed_beta(self, features: int, width: int) -> float:
        return 1 / (3 * features + width)

    def _rhos(self) -> tuple[float, ...]:
        if self.rho is None:
            return (0.1, 0.03, 0.3)
        real_number("rho", self.rho, 0.001, 0.999)
        return (self.rho,)


class SRIPAutoencoder(Autoencoder):
    """Equation 11: every layer's weights are held near orthogonal."""

    method = "srip"

    def _fixed_beta(self, features: int, width: int) -> float:
        return 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class DeCovAutoencoder(Autoencoder):
    """Equations 12-14: the code's units are held near uncorrelated.

    `standardize=False` is equation 14 as printed, which a network can meet by shrinking its code.
    """

    method = "decov"

    standardize: bool = True

    def _fixed_beta(self, features: int, width: int) -> float:
        # The code starts with a variance of 1/64, and the penalty goes with its square.
        return (1 if self.standardize else 64**2) * 0.3 / width


def best_under_cap(trials: list[dict[str, Any]]) -> dict[str, Any]:
    """The trial with the best NEC among those under their cap on EER, or else the lowest EER."""
    allowed = [trial for trial in trials if trial["eer"] <= trial["eer_cap"]]
    if not allowed:
        return min(trials, key=lambda trial: trial["eer"])
    return max(allowed, key=lambda trial: (trial["nec"], -trial["eer"]))


def check_preset(preset: str) -> None:
    if not isinstance(preset, str) or preset not in PRESETS:
        raise InputError(f"preset must be {' or '.join(PRESETS)}, not {preset!r}.")
