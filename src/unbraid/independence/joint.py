"""A test of mutual independence, which pairwise tests cannot give.

It joins two statistics under one permutation null. dHSIC (Pfister et al., 2018) answers to any
joint dependence, but is faint when a few of many features carry it. The strongest three-way
interaction finds a triple such as x, y and x XOR y among many.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import constant_columns
from unbraid.data.templates import Templates, as_templates, encode
from unbraid.independence.hsic.design import Design, Shuffler
from unbraid.independence.hsic.kernels import GaussianMap, Support, principal_axes
from unbraid.independence.hsic.pairwise import MAX_PERMUTATIONS, MIN_ROWS
from unbraid.independence.hsic.trust import LEAST_MOVABLE_SHARE
from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.checks import as_seed
from unbraid.support.errors import InputError, warn
from unbraid.support.workers import in_parallel

MAX_ROWS = 1000
MAX_FEATURES = 1024
_TRIPLE_OPERATIONS = 1.5e9
_COORDINATES = 2


@dataclass(frozen=True)
class JointTest:
    """A small `p_value` shows that the features are not mutually independent.

    `strongest_triple` holds column indices. `triples_complete` is false where there were too
    many features to scan every triple. `n_samples` rows of `n_units` independent units were used.
    """

    p_value: float
    dhsic: float
    strongest_triple: tuple[int, ...] | None
    triples_complete: bool
    n_samples: int
    n_units: int
    permutations: int


@dataclass(frozen=True)
class _Problem:
    """A feature in each line: `scaled` by its width, its kernel's row means, its leading maps."""

    scaled: Singles
    row_means: Reals
    leading: Singles
    partners: list[Indices]
    shuffler: Shuffler


def joint_test(
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    features: Any = None,
    permutations: int = 199,
    random_state: int | None = 0,
) -> JointTest:
    """Test whether `features` (column indices; all by default) are mutually independent.

    `X` and `labels` are as in `audit`, and `random_state` seeds the `permutations`.
    Each feature is shuffled on its own, by whole identities, or persons where `groups` are given.
    If the features were selected, test on identities that the selection did not see. At most
    1,000 rows are used, from as many identities as possible.
    """
    templates = as_templates(X, labels, groups, min_rows=MIN_ROWS)
    if not isinstance(permutations, int | np.integer) or not 19 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(f"permutations must be from 19 to {MAX_PERMUTATIONS:,}.")
    seed = as_seed(random_state)
    rng = np.random.default_rng(seed)
    sample = templates.take(_sample_rows(templates, rng))
    columns = _chosen_columns(sample.values, features)
    design = Design(len(sample.values), sample.labels, sample.groups)
    shuffler = Shuffler(design, seed)
    if shuffler.movable_share < LEAST_MOVABLE_SHARE:
        warn(
            "The joint test swaps only identities or persons of equal size, and can move just "
            f"{shuffler.movable_share:.0%} of these rows, so it detects little. Give several "
            "identities, with the same number of samples each."
        )
    problem, complete = _prepare(sample.values[:, columns], shuffler, rng)
    outcomes = list(in_parallel(_statistics, problem, range(permutations + 1), "Joint test"))
    scores = np.array([outcome[:2] for outcome in outcomes])
    # Standardising over all runs alike keeps them exchangeable, and so the test exact.
    deviations = np.maximum(scores.std(axis=0), 1e-6 * np.abs(scores).max(axis=0) + 1e-300)
    combined = ((scores - scores.mean(axis=0)) / deviations).max(axis=1)
    return JointTest(
        float(np.mean(combined >= combined[0] - 1e-2)),
        outcomes[0][0],
        tuple(sorted(columns[outcomes[0][2]].tolist())) or None,
        complete,
        design.rows,
        len(design.unit_sizes),
        int(permutations),
    )


def _chosen_columns(values: NDArray[Any], features: Any) -> Indices:
    width = values.shape[1]
    columns = np.arange(width) if features is None else np.asarray(features)
    if columns.dtype == bool and columns.shape == (width,):
        columns = np.flatnonzero(columns)
    if columns.dtype.kind not in "iu" or not np.isin(columns, np.arange(width)).all():
        raise InputError(f"features must be column indices from 0 to {width - 1}.")
    columns = np.setdiff1d(columns, constant_columns(values))
    if not 2 <= len(columns) <= MAX_FEATURES:
        raise InputError(
            f"A joint test takes 2 to {MAX_FEATURES:,} features that vary, not {len(columns):,}."
        )
    return columns


def _sample_rows(templates: Templates, rng: np.random.Generator) -> Indices:
    """Whole persons, with few rows of each identity, since identities carry the evidence."""
    rows = np.arange(len(templates.values))
    if len(rows) <= MAX_ROWS:
        return rows
    identities = rows if templates.labels is None else encode(templates.labels)
    persons = identities if templates.groups is None else encode(templates.groups)
    order = np.lexsort((rng.random(len(rows)), identities))
    place = rows - np.searchsorted(identities[order], identities[order])
    kept = order[place < max(MAX_ROWS // (identities.max() + 1), 1)]
    turn = rng.permutation(persons.max() + 1)[persons[kept]]
    return np.sort(kept[np.argsort(turn, kind="stable")[:MAX_ROWS]])


def _prepare(
    values: NDArray[Any], shuffler: Shuffler, rng: np.random.Generator
) -> tuple[_Problem, bool]:
    rows, count = values.shape
    scaled, row_means = np.empty((count, rows), np.float32), np.empty((count, rows))
    leading = np.zeros((count, _COORDINATES, rows), np.float32)
    for index, column in enumerate(values.T.astype(np.float64)):
        support = Support.of(column)
        # Wider kernels keep their product over many features from vanishing off the diagonal.
        widths = (column - np.median(column)) / (support.width * np.sqrt(count / 2))
        scaled[index] = np.clip(widths, -20, 20)
        row_means[index] = np.exp(-np.square(scaled[index] - scaled[index, :, None])).mean(axis=1)
        mapped = GaussianMap.spanning(support)(column)
        mapped -= mapped.mean(axis=1, keepdims=True)
        spectrum, axes = principal_axes(mapped @ mapped.T)
        leading[index, : len(axes)] = axes[:_COORDINATES] @ mapped / np.sqrt(spectrum[0] / rows)
    share = _TRIPLE_OPERATIONS / (2 * _COORDINATES**3 * rows * count**3 / 3)
    partners = [np.flatnonzero(rng.random(middle) < share) for middle in range(count - 1)]
    return _Problem(scaled, row_means, leading, partners, shuffler), share >= 1


def _statistics(problem: _Problem, run: int) -> tuple[float, float, list[int]]:
    """dHSIC, and the strongest interaction with its triple. Run 0 is the data as they are."""
    count, rows = problem.scaled.shape
    orders = np.array(
        [
            problem.shuffler(run * count + index) if run else np.arange(rows)
            for index in range(count)
        ]
    )
    scaled = np.take_along_axis(problem.scaled, orders, axis=1)
    row_means = np.take_along_axis(problem.row_means, orders, axis=1)
    halves = np.sum(scaled**2, axis=0) / 2
    joint = np.exp(2 * (scaled.T @ scaled - halves - halves[:, None])).mean(dtype=np.float64)
    dhsic = joint + row_means.mean(axis=1).prod() - 2 * row_means.prod(axis=0).mean()
    leading = np.take_along_axis(problem.leading, orders[:, None], axis=2)
    return float(dhsic), *_strongest_triple(leading, problem.partners)


def _strongest_triple(leading: Singles, partners: list[Indices]) -> tuple[float, list[int]]:
    rows = leading.shape[2]
    strongest, triple = 0.0, []
    for middle, firsts in enumerate(partners):
        if not len(firsts):
            continue
        pairs = (leading[firsts, :, None] * leading[middle]).reshape(-1, rows)
        moments = pairs @ leading[middle + 1 :].reshape(-1, rows).T / rows
        shape = len(firsts), _COORDINATES**2, -1, _COORDINATES
        strengths = np.square(moments).reshape(shape).sum(axis=(1, 3))
        first, last = np.unravel_index(strengths.argmax(), strengths.shape)
        if strengths[first, last] > strongest:
            strongest = float(strengths[first, last])
            triple = [int(firsts[first]), middle, middle + 1 + int(last)]
    return strongest, triple
