import numpy as np
import pytest

import unbraid
from unbraid.data.synthetic import independent_embeddings
from unbraid.independence.hsic.pairwise import pairwise_hsic


def with_xor(features, identities=150, samples=3, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(identities), samples)
    centres = rng.normal(size=(identities, features))
    centres[:, :3] = rng.choice([-1, 1], (identities, 3))
    centres[:, 2] = centres[:, 0] * centres[:, 1]
    return centres[labels] + 0.2 * rng.normal(size=(len(labels), features)), labels


@pytest.mark.parametrize("features", [3, 24])
def test_xor_triple_passes_every_pairwise_test_and_fails_the_joint_one(features):
    values, labels = with_xor(features)
    assert pairwise_hsic(values[:, :3], labels).nec == 1
    found = unbraid.joint_test(values, labels, permutations=99)
    assert found.p_value == 0.01
    assert found.strongest_triple == (0, 1, 2)


def test_repeated_samples_do_not_look_like_joint_dependence():
    sets = [independent_embeddings(30, 4, 4, correlation=0.97, random_state=s) for s in range(40)]
    p_values = np.array([unbraid.joint_test(own, permutations=19).p_value for own in sets])
    assert np.mean(p_values <= 0.1) <= 0.2
    assert 0.4 < p_values.mean() < 0.65
    assert unbraid.joint_test(sets[0].values, permutations=19).p_value == 0.05


def test_dhsic_equals_the_naive_formula():
    values, _ = with_xor(4, identities=60, samples=1)
    kernels = []
    for column in values.T:
        squared = np.subtract.outer(column, column) ** 2
        kernels.append(np.exp(-squared / (2 * np.median(squared[squared > 0]))))
    kernels = np.array(kernels)
    naive = (
        kernels.prod(axis=0).mean()
        + kernels.mean(axis=(1, 2)).prod()
        - 2 * kernels.mean(axis=2).prod(axis=0).mean()
    )
    assert unbraid.joint_test(values, permutations=19).dhsic == pytest.approx(naive, rel=1e-3)


def test_subset_is_named_by_the_original_columns_and_large_sets_are_sampled():
    values, labels = with_xor(6, identities=600)
    found = unbraid.joint_test(values[:, ::-1], labels, features=[0, 3, 4, 5], permutations=19)
    assert found.strongest_triple == (3, 4, 5)
    assert (found.n_samples, found.n_units) == (600, 600)


@pytest.mark.parametrize("features", [[0], [0, 9], ["a", "b"]])
def test_bad_subset_is_refused(features):
    with pytest.raises(ValueError, match="features"):
        unbraid.joint_test(*with_xor(4), features=features)


def test_a_design_that_cannot_be_shuffled_warns():
    values, _ = with_xor(3, identities=55, samples=1)
    with pytest.warns(unbraid.UnbraidWarning, match="0% of these rows"):
        found = unbraid.joint_test(values, np.repeat(range(10), range(1, 11)), random_state=None)
    assert found.p_value == 1
