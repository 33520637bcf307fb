from itertools import combinations

import numpy as np
import pytest

from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.transforms.selection import FeatureSelector, relative_power


def noisy_and_clean_copies(sources=5, identities=200):
    """Each source twice, so that there are 2**sources cliques of equal size."""
    rng = np.random.default_rng(3)
    labels = np.repeat(np.arange(identities), 4)
    centres = np.repeat(rng.normal(size=(identities, sources)), 2, axis=1)[labels]
    noise = np.tile([1.0, 0.2], sources)
    return centres + noise * rng.normal(size=centres.shape), labels


@pytest.mark.parametrize("count", [None, 5])
@pytest.mark.parametrize("weight", [0.0, 0.5])
def test_of_equal_cliques_the_one_that_recognises_best_is_chosen(count, weight):
    values, labels = noisy_and_clean_copies()
    selector = FeatureSelector(count, power_weight=weight, alpha=0.001).fit(values, labels)
    assert sorted(selector.features_ // 2) == [0, 1, 2, 3, 4]
    if count is None or weight:
        assert selector.features_.tolist() == [1, 3, 5, 7, 9]
    assert np.allclose(selector.transform(values), values[:, selector.features_])


def test_best_clique_equals_an_exhaustive_search():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(120), 3)
    centres = rng.normal(size=(120, 14)) @ (np.eye(14) + (rng.random((14, 14)) < 0.06))
    values = centres[labels] + rng.uniform(0.2, 2, 14) * rng.normal(size=(360, 14))
    joined = pairwise_hsic(values, labels).adjacency | np.eye(14, dtype=bool)
    power = relative_power(values, labels)
    cliques = [
        list(members)
        for size in range(1, 15)
        for members in combinations(range(14), size)
        if joined[np.ix_(members, members)].all()
    ]
    best = max(cliques, key=lambda members: power[members].sum())
    assert FeatureSelector(power_weight=1.0).fit(values, labels).features_.tolist() == best


def test_power_alone_takes_copies_and_independence_does_not():
    values, labels = noisy_and_clean_copies(sources=3)
    values = np.c_[values[:, [1, 1]], values[:, 2], np.ones(len(values))]
    assert FeatureSelector(2, power_weight=1.0).fit(values, labels).features_.tolist() == [0, 1]
    assert FeatureSelector(2).fit(values, labels).features_[1] == 2
    with pytest.raises(ValueError, match="only 3 vary"):
        FeatureSelector(4).fit(values, labels)


def test_a_feature_that_is_nearly_always_zero_counts_for_little():
    values, labels = noisy_and_clean_copies(sources=1)
    rare = np.where(labels < 4, 1 + 0.3 * values[:, 0], 0)
    values = np.c_[rare, values[:, 0]]
    assert relative_power(values, labels).argmax() == 0
    assert FeatureSelector(1).fit(values, labels).features_.tolist() == [1]
