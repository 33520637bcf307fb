"""Capacity and privacy against γ: the paper's Figure 5, and what it leaves out."""

from dataclasses import dataclass

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.coding.modulation import CELLS, modem
from unbraid.coding.polar import allowed_symbols
from unbraid.data.templates import Templates
from unbraid.security.capacity import capacity_curve, privacy
from unbraid.support.arrays import Bytes, Reals


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """Curves over `gammas`. Capacity is the paper's, in bits a coefficient.

    `capacity` is of the features as given, and `capacity_whitened` of the scheme's directions.
    At the scheme's γ, `summed_bits` adds up the first as if features were independent, and
    `joint_bits` the second, which counts what features share once.

    Privacy is the share of a coefficient's variance that z leaves unexplained. `privacy` is the
    paper's, of t(f) under uniform symbols; `feature_privacy` is of f under the actual code; and
    `guessed_privacy` is that once the code's finest level is guessed.
    """

    gammas: Reals
    capacity: Reals
    capacity_whitened: Reals
    summed_bits: float
    joint_bits: float
    privacy: Reals
    feature_privacy: Reals
    guessed_privacy: Reals


def tradeoff(codec: Codec, features: Templates, whitened: Templates) -> Tradeoff:
    gammas = sorted({*(np.arange(11) / 10).tolist(), codec.gamma})
    given, white = (capacity_curve(each, each, gammas) for each in (features, whitened))
    own, used = gammas.index(codec.gamma), codec.code.used_bits
    return Tradeoff(
        gammas=np.array(gammas),
        capacity=given,
        capacity_whitened=white,
        summed_bits=float(given[own] * features.values.shape[1]),
        joint_bits=float(white[own] * whitened.values.shape[1]),
        privacy=np.array([privacy(gamma, codec.code.order) for gamma in gammas]),
        feature_privacy=np.array([feature_privacy(gamma, used) for gamma in gammas]),
        guessed_privacy=np.array(
            [feature_privacy(gamma, np.minimum(used, used.max() - 1)) for gamma in gammas]
        ),
    )


def feature_privacy(gamma: float, bits: Bytes) -> float:
    """1 − E[E[f|z]²] for unit Gaussian coefficients whose symbols vary in this many bits each."""
    helper = np.arange(CELLS).astype(np.uint8)
    explained = 0.0
    for count, coefficients in zip(*np.unique(bits, return_counts=True), strict=True):
        possible = allowed_symbols(np.full(CELLS, count), 1 << int(count))
        explained += coefficients * np.mean(modem(gamma).expected(helper, possible) ** 2)
    return float(1 - explained / len(bits))
