"""How much a noisy channel can carry."""

import numpy as np

from unbraid.support.arrays import Reals


def gaussian_information(correlations: Reals) -> Reals:
    """The bits that two Gaussian variables of this correlation share."""
    bits: Reals = -0.5 * np.log2(1 - np.minimum(correlations**2, 1 - 1e-9))
    return bits
