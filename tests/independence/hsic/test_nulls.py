"""Each null must fail about α of independent pairs, and still find dependence."""

import naive_hsic
import numpy as np
import pytest
from scipy.stats import false_discovery_control, norm, t

import unbraid
from unbraid.independence.hsic.design import Design, Shuffler
from unbraid.independence.hsic.pairwise import pairwise_hsic

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")

SHAPES = {
    "Gaussian": lambda z: z,
    "Student-t3": lambda z: t.ppf(norm.cdf(z), 3),
    "three levels": lambda z: np.digitize(z, [-0.5, 0.5]),
    "60% zeros": lambda z: np.maximum(z - norm.ppf(0.6), 0),
    "90% zeros": lambda z: np.maximum(z - norm.ppf(0.9), 0),
}
SIZES = {
    "equal": np.full(100, 6),
    "few": np.full(53, 6),
    "very unequal": np.r_[[1] * 50, [2] * 30, [5] * 15, [12] * 8, 30, 45, 60],
}


def repeated(sizes, features, noise=0.4, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(size=(len(sizes), features))[labels]
    return (values + noise * rng.normal(size=values.shape)) / np.hypot(1, noise), labels


def rejected(*arguments, **options):
    return 1 - pairwise_hsic(*arguments, **options).nec


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("shape", SHAPES)
def test_grouped_null_keeps_its_level(shape, sizes):
    values, labels = repeated(SIZES[sizes], 120)
    share = rejected(SHAPES[shape](values), labels)
    assert share <= 0.05 if shape == "90% zeros" else 0.01 <= share <= 0.04


def test_the_papers_null_fails_on_repeated_samples_and_says_so():
    values, labels = repeated(SIZES["few"], 60, noise=0.15)
    with pytest.warns(unbraid.UnbraidWarning, match="Labels repeat, but the gamma null"):
        result = unbraid.audit(values, labels, null="gamma", clique_seconds=0)
    assert result.nec < 0.1
    assert result.verdict.startswith("Not to be relied on")
    assert 0.01 <= rejected(values, labels) <= 0.04


def test_gamma_null_keeps_its_level_on_independent_rows():
    assert 0.015 <= rejected(np.random.default_rng(0).normal(size=(300, 100))) <= 0.04


def test_groups_allow_for_fingers_of_one_person_being_alike():
    fingers, labels = repeated(np.full(240, 4), 100, noise=0.3)
    persons = labels // 6
    values = fingers + np.random.default_rng(1).normal(size=(40, 100))[persons]
    assert rejected(values, labels) > 0.08
    assert 0.01 <= rejected(values, labels, groups=persons) <= 0.04
    assert rejected(values[:, :40], labels, groups=persons, null="permutation") <= 0.045


@pytest.mark.parametrize("null", ["grouped", "permutation"])
def test_dependence_without_correlation_is_found(null):
    values, labels = repeated(np.full(300, 3), 5, noise=0.3)
    values[:, 1] = values[:, 0] ** 2
    values[:, 2:4] *= np.exp(values[:, 4:])
    tests = pairwise_hsic(values[:, :4], labels, null=null)
    assert not tests.adjacency[0, 1]
    assert not tests.adjacency[2, 3]


@pytest.mark.parametrize(
    ("reshape", "warning"),
    [
        (lambda z: np.maximum(z - norm.ppf(0.97), 0), "very sparse"),
        (lambda z: t.ppf(norm.cdf(z), 0.7), "very heavy-tailed"),
    ],
)
def test_result_says_where_the_null_cannot_be_trusted(reshape, warning):
    values, labels = repeated(SIZES["equal"], 6)
    doubts = [w for w in unbraid.audit(reshape(values), labels).warnings if warning in w]
    assert "cannot be trusted" in doubts[0]
    assert unbraid.audit(SHAPES["Student-t3"](values), labels).warnings == ()


def test_one_giant_identity_is_called_too_few():
    result = unbraid.audit(*repeated(np.r_[300, [2] * 60], 6))
    assert result.too_few_identities
    assert any("handful of identities hold most rows" in w for w in result.warnings)


@pytest.mark.parametrize("shape", ["Gaussian", "90% zeros"])
def test_permutation_p_values_equal_a_naive_count(shape):
    values, labels = repeated(np.r_[[3] * 25, [2] * 15, 7], 6)
    values = SHAPES[shape](values + 0.3 * values[:, :1])
    tests = pairwise_hsic(values, labels, null="permutation", permutations=99, random_state=5)
    shuffler = Shuffler(Design(len(values), labels), 5)
    kernels = [naive_hsic.centred(naive_hsic.kernel(column)) for column in values.T]
    for first, second in zip(*np.triu_indices(6, 1), strict=True):
        ours, theirs = kernels[first], kernels[second]
        moved = [np.vdot(ours, theirs[np.ix_(o, o)]) for o in map(shuffler, range(99))]
        count = np.sum(np.array(moved) >= np.vdot(ours, theirs) * (1 - 1e-9))
        assert tests.p_values[first, second] == pytest.approx((1 + count) / 100, abs=0.011)
    pairs = ~np.eye(6, dtype=bool)
    assert np.array_equal(tests.adjacency, (tests.statistic <= tests.threshold) & pairs)


def test_permutations_move_whole_persons_onto_persons_of_the_same_shape():
    labels = np.repeat(np.arange(24), [2, 3] * 8 + [1] * 8)
    mixed = np.random.default_rng(0).permutation(len(labels))
    labels, persons = labels[mixed], labels[mixed] // 2
    order = Shuffler(Design(len(labels), labels, persons), 0)(0)
    assert sorted(order) == list(range(len(labels)))
    assert (persons[order] != persons).any()
    for names in (labels, persons):
        assert np.array_equal(names[:, None] == names, names[order, None] == names[order])


def test_permutation_null_is_seeded():
    values, labels = repeated(np.full(30, 2), 5)
    first, again, other = (
        pairwise_hsic(values, labels, null="permutation", random_state=seed).p_values
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_identities_that_cannot_be_swapped_are_reported():
    result = unbraid.audit(*repeated(np.arange(1, 21), 4), null="permutation")
    assert result.nec == 1
    assert result.too_few_identities
    assert any("can move just 0%" in warning for warning in result.warnings)


def test_false_discovery_control_equals_scipys():
    values, labels = repeated(SIZES["equal"], 40)
    values[:, :15] += 0.9 * values[:, :1]
    result = unbraid.audit(values, labels, fdr=0.05, clique_seconds=0)
    upper = np.triu_indices(40, 1)
    discovered = false_discovery_control(result.p_values[upper]) <= 0.05
    assert np.array_equal(~result.adjacency[upper], discovered)
    assert 50 < discovered.sum() < 125
    assert result.level < 0.025
