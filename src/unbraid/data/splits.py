"""Splits that keep each person on one side."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.templates import encode
from unbraid.support.errors import InputError


def split_by_person(
    labels: NDArray[Any],
    groups: NDArray[Any] | None = None,
    *,
    fit_share: float = 0.6,
    random_state: int | None = 0,
) -> NDArray[np.bool_]:
    """Mark the rows for fitting; the others are for measuring.

    Persons are `groups` where given, else `labels`. Both sides get at least one.
    """
    persons = encode(labels if groups is None else groups)
    count = int(persons.max()) + 1
    if count < 2:
        raise InputError("Splitting by person needs at least two persons; the data has one.")
    fitting = min(max(round(fit_share * count), 1), count - 1)
    rank = np.random.default_rng(random_state).permutation(count)
    return rank[persons] < fitting


def person_folds(
    labels: NDArray[Any],
    groups: NDArray[Any] | None = None,
    *,
    folds: int = 5,
    random_state: int | None = 0,
) -> NDArray[np.intp]:
    """Give each row the number of its person's fold, from 0 to `folds` − 1."""
    persons = encode(labels if groups is None else groups)
    rank = np.random.default_rng(random_state).permutation(int(persons.max()) + 1)
    return (rank[persons] % folds).astype(np.intp)
