"""The paper's capacity (Figure 5) and privacy of one coefficient, as functions of γ.

Both are reconstructed from the paper's account of Hine et al. (2017). This capacity is no limit
on key length, since the decoder's likelihoods carry more than the wrapped difference does.
"""

from collections.abc import Sequence

import numpy as np

from unbraid.coding import raised_cosine
from unbraid.data.identities import rows_by_code
from unbraid.data.templates import Templates, encode
from unbraid.support.arrays import Indices, Reals, at_most
from unbraid.support.errors import InputError

_MOST_ROWS, _MOST_PAIRS = 20_000, 20_000
_FEATURES_AT_ONCE = 64


def privacy(gamma: float, order: int) -> float:
    """E[(x − E[x|z])²] / E[x²] for one raised-cosine coefficient x and uniform PSK symbols."""
    steps = 1024 * order
    edges = np.linspace(-2 * np.pi, 2 * np.pi, 2 * steps + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    masses = np.diff(raised_cosine.cdf(edges, gamma))
    # z tells x modulo 2π / order, and no more.
    given_z = masses.reshape(2 * order, -1)
    means = (given_z * middles.reshape(given_z.shape)).sum(axis=0) / given_z.sum(axis=0)
    return float(1 - given_z.sum(axis=0) @ means**2 / (masses @ middles**2))


def capacity_curve(fitting: Templates, measuring: Templates, gammas: Sequence[float]) -> Reals:
    """For each γ, the mean over features of log₂2π − h(t(probe) − t(enrolled) mod 2π).

    Each feature's distribution comes from `fitting`, and the pairs from `measuring`.
    """
    rng = np.random.default_rng(0)
    pairs = _genuine_pairs(encode(measuring.require_labels("Capacity")), rng)
    rows, pairs = np.unique(pairs, return_inverse=True)
    reference = at_most(_MOST_ROWS, fitting.values)
    measured = measuring.values[rows]
    totals = np.zeros(len(gammas))
    for start in range(0, measured.shape[1], _FEATURES_AT_ONCE):
        columns = slice(start, start + _FEATURES_AT_ONCE)
        ranks = _ranks(reference[:, columns], measured[:, columns], rng)
        levels = (np.arange(len(reference) + 1) + 0.5) / (len(reference) + 1)
        for index, gamma in enumerate(gammas):
            angles = raised_cosine.quantile(levels, gamma)[ranks]
            totals[index] += _capacities(angles[pairs[:, 0]] - angles[pairs[:, 1]]).sum()
    capacities: Reals = np.maximum(totals / measured.shape[1], 0)
    return capacities


def _genuine_pairs(identities: Indices, rng: np.random.Generator) -> Indices:
    members = [rows for rows in rows_by_code(identities) if len(rows) > 1][:_MOST_PAIRS]
    if not members:
        raise InputError("Capacity needs an identity with at least two samples; there is none.")
    most = max(int(np.sqrt(8 * _MOST_PAIRS / len(members))), 2)
    pairs = np.concatenate(
        [rows[np.transpose(np.triu_indices(min(len(rows), most), 1))] for rows in members]
    )
    return rng.permutation(pairs)[:_MOST_PAIRS]


def _ranks(reference: Reals, values: Reals, rng: np.random.Generator) -> Indices:
    """Places among the reference values. Ties are broken at random, so that atoms carry nothing."""
    ranks = np.empty(values.shape, np.intp)
    for column, ordered in enumerate(np.sort(reference.T, axis=1)):
        low, high = (np.searchsorted(ordered, values[:, column], s) for s in ("left", "right"))
        ranks[:, column] = rng.integers(low, high, endpoint=True)
    return ranks


def _capacities(differences: Reals) -> Reals:
    """Each column's divergence from uniform, by a histogram with the Miller-Madow correction."""
    count, columns = differences.shape
    bins = int(np.clip(np.sqrt(count) / 2, 4, 48))
    turns = differences / (2 * np.pi)
    # The difference is symmetric and peaks at zero, where the bins are narrowest.
    places = (np.sqrt(2 * np.abs(turns - np.rint(turns))) * bins).astype(np.intp).clip(0, bins - 1)
    counts = np.bincount((places + bins * np.arange(columns)).ravel(), minlength=bins * columns)
    shares = counts.reshape(columns, bins) / count
    widths = np.diff(np.linspace(0, 1, bins + 1) ** 2)
    nats = (shares * np.log(np.maximum(shares, 1e-300) / widths)).sum(axis=1)
    bits: Reals = (nats - ((shares > 0).sum(axis=1) - 1) / (2 * count)) / np.log(2)
    return bits
