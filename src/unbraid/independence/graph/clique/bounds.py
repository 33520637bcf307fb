"""Upper bounds on a clique's size that need no search."""

import numpy as np
from scipy.linalg import LinAlgError, cholesky
from scipy.sparse.linalg import ArpackError, eigsh

from unbraid.independence.graph.clique.graph import Graph, conflict_sets, each

_MOST_SPECTRAL_NODES = 4096
_UPDATES = 100


def colouring_bound(graph: Graph) -> int:
    """The colours of a greedy colouring; a clique has at most one node of each."""
    conflicts = conflict_sets(graph)
    uncoloured, colours = (1 << len(graph)) - 1, 0
    for node in np.argsort(-graph.sum(axis=1, dtype=np.int16), kind="stable").tolist():
        if uncoloured >> node & 1:
            colours += 1
            uncoloured ^= 1 << node
            open_nodes = conflicts[node] & uncoloured
            while open_nodes:
                mate = next(each(open_nodes))
                uncoloured ^= 1 << mate
                open_nodes &= conflicts[mate]
    return colours


def spectral_work(nodes: int) -> float:
    """The cost of `spectral_bound`. Past a size, its one factorisation would hold up Ctrl-C."""
    return np.inf if nodes > _MOST_SPECTRAL_NODES else 100 * nodes**2 + nodes**3 / 50


def spectral_bound(graph: Graph) -> int:
    """A bound of the Lovász kind, for a graph in which every node has a conflict.

    Let P be positive definite, with ones on its diagonal and zeros at the edges. A clique's
    indicator x has xᵀPx = |x|, so for any y with Py ≥ 1, Cauchy-Schwarz gives |x| ≤ yᵀPy.
    """
    matrix = (~graph).astype(np.float64)
    np.fill_diagonal(matrix, 0)
    scale = matrix.sum(axis=1) ** -0.5
    matrix *= scale
    matrix *= scale[:, None]
    try:
        start = np.random.default_rng(0).standard_normal(len(graph))
        lowest = eigsh(matrix, 1, which="SA", v0=start, tol=1e-3, maxiter=20)[0][0]
        matrix /= -1.003 * lowest
        np.fill_diagonal(matrix, 1)
        # The eigenvalue is only an estimate; this is the proof that P is positive definite.
        cholesky(matrix.T, check_finite=False)
    except (ArpackError, LinAlgError):
        return len(graph)
    weights = np.ones(len(graph))
    for _ in range(_UPDATES):
        weights = np.maximum(weights / (matrix @ weights), 1e-12)
    # No entry of P is negative, so adding the shortfall makes Py ≥ 1 hold.
    weights += np.maximum(1 - matrix @ weights, 0)
    return int(weights @ matrix @ weights + 1e-6)
