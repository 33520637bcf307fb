"""How many dimensions the features really fill."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigvalsh
from scipy.linalg.blas import get_blas_funcs

from unbraid.data.checks import row_chunks


@dataclass(frozen=True)
class Dimension:
    """From the covariance's eigenvalues: (Σλ)²/Σλ², and how many of them hold 99% of the sum."""

    participation_ratio: float
    components_99: int


def effective_dimension(values: NDArray[Any]) -> Dimension:
    """Both are at most the number of rows less one, however many features there are."""
    rows, columns = values.shape
    mean = sum(chunk.sum(axis=0, dtype=np.float64) for _, chunk in row_chunks(values)) / rows
    reach = max(np.abs(chunk - mean).max() for _, chunk in row_chunks(values))
    if reach == 0:
        return Dimension(0.0, 0)
    chunks = (((chunk - mean) / reach).astype(np.float32) for _, chunk in row_chunks(values))
    # A wide matrix's transpose has the same spectrum and a smaller product.
    pieces = [np.vstack(list(chunks)).T] if rows < columns else chunks
    size = min(rows, columns)
    scatter = np.zeros((size, size), np.float32, order="F")
    add_square = get_blas_funcs("syrk", (scatter,))
    for piece in pieces:
        scatter = add_square(1.0, piece.T, beta=1.0, c=scatter, lower=True, overwrite_c=True)
    ascending = eigvalsh(scatter, overwrite_a=True, check_finite=False, driver="evd")
    spectrum = np.maximum(ascending[::-1], 0).astype(np.float64)
    running = np.cumsum(spectrum)
    return Dimension(
        float(running[-1] ** 2 / (spectrum @ spectrum)),
        int(np.searchsorted(running, 0.99 * running[-1])) + 1,
    )
