"""The fast all-pairs statistic against the paper's formula and against lingam."""

import json
from pathlib import Path

import naive_hsic
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbraid.independence.hsic import tiles
from unbraid.independence.hsic.bandwidth import distinct_values, median_width
from unbraid.independence.hsic.pairwise import pairwise_hsic

ALPHA = 0.025


def varied_features(rows, each, seed):
    """Columns of many shapes, some tied to a common factor so faintly that decisions are close."""
    rng = np.random.default_rng(seed)
    common = rng.normal(size=(rows, 1))

    def latent():
        return rng.normal(size=(rows, each)) + rng.uniform(0, 0.6, each) * common

    return np.hstack(
        [
            latent(),
            latent() / np.sqrt(rng.chisquare(3, (rows, each)) / 3),
            latent() / rng.normal(size=(rows, each)),
            np.digitize(latent(), [-0.5, 0.5]),
            np.maximum(latent() - 0.25, 0),
            np.maximum(latent() - 1.3, 0),
            np.sin(6 * common) + 0.3 * latent(),
        ]
    )


@pytest.fixture(params=["exact", "truncated"])
def path(request, monkeypatch):
    """Small inputs are computed in full, so the path that large ones take must be forced."""
    if request.param == "truncated":
        monkeypatch.setattr(tiles, "_FREE_OPERATIONS", 0)
        monkeypatch.setattr(tiles, "_ROOMY_MEAN", 50.0)


def assert_agrees(tests, statistic, threshold):
    pairs = ~np.eye(len(statistic), dtype=bool)
    error = np.abs(tests.statistic - statistic) / np.maximum(statistic, threshold)
    assert error.max() < 0.005
    assert np.array_equal(tests.adjacency, (statistic < threshold) & pairs)
    assert 0.05 < tests.nec < 0.99


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("rows", [60, 420])
def test_gamma_test_equals_the_naive_one(rows):
    values = varied_features(rows, 5, seed=rows)
    statistic, threshold, p_values = naive_hsic.gamma_test(values, ALPHA)
    tests = pairwise_hsic(values)
    assert tests.null == "gamma"
    assert_agrees(tests, statistic, threshold)
    pairs = ~np.eye(len(statistic), dtype=bool)
    np.testing.assert_allclose(tests.threshold[pairs], threshold[pairs], rtol=0.005)
    np.testing.assert_allclose(tests.p_values[pairs], p_values[pairs], atol=0.005)


@pytest.mark.usefixtures("path")
def test_grouped_decisions_follow_from_the_naive_statistic():
    labels = np.repeat(np.arange(140), 3)
    noise = varied_features(420, 5, seed=1)
    values = np.where(np.arange(420)[:, None] % 3, varied_features(140, 5, seed=2)[labels], noise)
    tests = pairwise_hsic(values, labels)
    assert tests.null == "grouped"
    assert_agrees(tests, naive_hsic.statistics(values), tests.threshold)


@pytest.mark.parametrize("name", ["faces_facenet", "faces_insightface", "voices_librispeech"])
def test_real_embeddings_agree_with_the_naive_test(name, real_data, monkeypatch):
    monkeypatch.setattr(tiles, "_FREE_OPERATIONS", 0)
    with np.load(real_data / "embeddings" / f"{name}.npz") as stored:
        values = stored["embeddings"][::3][:500, :40].astype(np.float64)
    values = values[:, values.std(axis=0) > 0]
    assert_agrees(pairwise_hsic(values), *naive_hsic.gamma_test(values, ALPHA)[:2])


def test_statistic_and_p_value_equal_lingams():
    stored = json.loads((Path(__file__).parent / "lingam_values.json").read_text())
    for case in stored["cases"]:
        values = np.column_stack([case["x"], case["y"]])
        tests = pairwise_hsic(values)
        assert len(values) * tests.statistic[0, 1] == pytest.approx(case["statistic"], rel=1e-4)
        assert tests.p_values[0, 1] == pytest.approx(case["p_value"], rel=2e-3, abs=1e-12)


@given(
    st.lists(st.integers(-40, 40), min_size=2, max_size=60).filter(lambda v: len(set(v)) > 1),
    st.sampled_from([1, 3, 9]),
)
def test_width_is_the_median_of_all_positive_squared_distances(numbers, power):
    column = np.array(numbers, float) ** power
    squared = np.subtract.outer(column, column) ** 2
    width = median_width(*distinct_values(np.sort(column)))
    assert width**2 == pytest.approx(np.median(squared[squared > 0]), rel=1e-12)


def small_whole_numbers():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(50), 4)
    values = rng.integers(-60, 60, (50, 12))[labels] + rng.integers(-60, 60, (200, 12))
    values[:, 1] = np.abs(values[:, 0]) // 2 + values[:, 1] // 3
    return values.astype(np.float64), labels


SAME_VALUES = {
    "float16": lambda values: values.astype(np.float16),
    "int8": lambda values: values.astype(np.int8),
    "float32 with a large offset": lambda values: (values + 1e7).astype(np.float32),
    "column scales": lambda values: values * np.logspace(-150, 150, values.shape[1]),
    "signs and offsets": lambda values: 1e9 * np.arange(values.shape[1]) - values,
    "Fortran order": np.asfortranarray,
}


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("null", ["grouped", "gamma"])
@pytest.mark.parametrize("change", [*SAME_VALUES, "row order"])
def test_presentation_changes_nothing(change, null):
    values, labels = small_whole_numbers()
    before = pairwise_hsic(values, labels, null=null)
    if change == "row order":
        order = np.random.default_rng(1).permutation(len(values))
        after = pairwise_hsic(values[order], labels[order], null=null)
    else:
        after = pairwise_hsic(SAME_VALUES[change](values), labels, null=null)
    np.testing.assert_allclose(after.statistic, before.statistic, rtol=2e-5)
    np.testing.assert_allclose(after.p_values, before.p_values, atol=2e-5)
    assert np.array_equal(after.adjacency, before.adjacency)


def test_effect_size_does_not_grow_or_shrink_with_the_sample():
    def effects(identities):
        rng = np.random.default_rng(identities)
        labels = np.repeat(np.arange(identities), 4)
        x, y = rng.normal(size=(2, identities, 30))[:, labels]
        x, y = (own + 0.3 * rng.normal(size=own.shape) for own in (x, y))
        found = pairwise_hsic(np.hstack([x, x + y, 5 - x[:, :1]]), labels).effect_size
        assert found[0, 60] == pytest.approx(1, abs=1e-3)
        return found[:30, 30:60].diagonal().mean(), found[:30, :30][np.triu_indices(30, 1)].mean()

    (dependent, independent), (dependent_many, independent_many) = effects(40), effects(1000)
    assert dependent == pytest.approx(dependent_many, abs=0.05)
    assert dependent_many > 0.2
    assert abs(independent) < 0.01
    assert abs(independent_many) < 0.001
