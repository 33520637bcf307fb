"""The mean of each identity's rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


def identity_centres(values: NDArray[Any], codes: NDArray[np.intp]) -> NDArray[np.float64]:
    """One row an identity, for `codes` that count from 0 with no gap."""
    summing = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    centres: NDArray[np.float64] = summing @ values / np.bincount(codes)[:, None]
    return centres
