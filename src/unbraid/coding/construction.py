"""Choosing a polar code's free positions for the channel that it will meet."""

import numpy as np

from unbraid.coding.modulation import Modem
from unbraid.coding.polar import PolarCode, allowed_symbols, level_members
from unbraid.support.arrays import Bytes, Reals

_TRIALS = 768


def position_entropies(ratios: Reals) -> Reals:
    """Each position's entropy, in bits, once the earlier ones are known.

    `ratios` are P(1)/P(0) for the all-zero word, one row a coefficient and one column a trial.
    """
    leaves = np.concatenate(_leaves(np.clip(ratios, 1e-30, 1e30)))
    entropies: Reals = (np.log1p(leaves) - leaves / (1 + leaves) * np.log(leaves)).mean(axis=1)
    return entropies / float(np.log(2))


def _leaves(ratios: Reals) -> list[Reals]:
    half = len(ratios) // 2
    if half == 0:
        return [ratios]
    first, second = ratios[:half], ratios[half : 2 * half]
    product = first * second
    better = np.concatenate([product.clip(1e-30, 1e30), ratios[2 * half :]])
    return _leaves((first + second) / (1 + product)) + _leaves(better)


def design_code(
    bits: Bytes,
    correlations: Reals,
    modem: Modem,
    secret_bits: int,
    *,
    finest_bits: int = 0,
    exactly: bool = False,
) -> PolarCode:
    """The code for coefficients that a probe predicts with these correlations.

    At least `finest_bits` of the secret go to the finest level, however weak it is; or
    `exactly` that many, however strong.
    """
    rng = np.random.default_rng(0)
    shape, order = (len(bits), _TRIALS), 1 << int(bits.max())
    mean = correlations[:, None] * rng.standard_normal(shape)
    variance = np.repeat(1 - correlations**2, _TRIALS)
    enrolled = mean.ravel() + np.sqrt(variance) * rng.standard_normal(mean.size)
    # The helper data makes the channel symmetric, so the zero word stands for all.
    helper = modem.hide(enrolled, np.zeros(mean.size, np.uint8), order)
    likelihoods = modem.likelihoods(helper, mean.ravel(), variance, order)
    likelihoods = likelihoods.reshape(*shape, order) * allowed_symbols(bits, order)[:, None]
    levels = []
    for level, members in enumerate(level_members(bits)):
        zero, one = (likelihoods[members, :, bit << level :: 2 << level] for bit in (0, 1))
        levels.append(position_entropies(one.sum(axis=2) / zero.sum(axis=2)))
    best = np.argsort(levels[0])[:finest_bits]
    if exactly:
        levels[0][:] = np.inf
    levels[0][best] = -1
    free = np.zeros(int(bits.sum()), bool)
    free[np.argsort(np.concatenate(levels), kind="stable")[:secret_bits]] = True
    return PolarCode(bits, free)
