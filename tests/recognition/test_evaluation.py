import tracemalloc

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.metrics import roc_curve

from unbraid.data.synthetic import independent_embeddings
from unbraid.recognition.evaluation import cosine_eer, evaluate
from unbraid.recognition.rates import equal_error_rate
from unbraid.support.errors import InputError


def noisy(identities, samples, features=16, seed=0):
    made = independent_embeddings(identities, samples, features, correlation=0.7, random_state=seed)
    return made.values, made.labels


def split(scores, labels):
    mated = pdist(labels[:, None]) == 0
    return scores[mated], scores[~mated]


def test_figures_match_scipys_scores_across_tiles():
    values, _ = noisy(150, 4)
    labels = np.arange(600) // 4 // np.random.default_rng(0).choice([1, 1, 1, 2], 600)
    genuine, impostor = split(1 - pdist(values, "cosine"), labels)
    result = evaluate(values, labels)
    assert (result.n_genuine, result.n_impostor) == (len(genuine), len(impostor))
    assert not result.sampled
    assert result.eer == pytest.approx(equal_error_rate(genuine, impostor), abs=1e-9)
    assert result.eer == cosine_eer(values, labels)
    assert np.mean(impostor >= result.eer_threshold) == pytest.approx(result.eer, abs=1e-3)
    assert list(result.frr_at_far) == [1e-2, 1e-3, 1e-4]
    assert result.frr_at_far[1e-2] == pytest.approx(
        np.mean(genuine <= np.quantile(impostor, 0.99)), abs=1e-3
    )
    assert result.impostor_histogram.sum() == len(impostor)
    assert np.abs(result.genuine_histogram - np.histogram(genuine, result.score_edges)[0]).sum() < 3


@pytest.mark.parametrize("scale", [1, 1 / np.sqrt(7), 1e200, 1e-200])
def test_binary_codes_keep_their_ties(scale):
    values, labels = noisy(60, 4, features=7)
    expected = equal_error_rate(*split(-pdist(values > 0, "hamming"), labels))
    assert cosine_eer(np.sign(values) * scale, labels) == pytest.approx(expected, abs=1e-12)


def test_zero_vectors_score_zero_and_are_counted():
    values, labels = noisy(20, 3)
    values[[0, 7]] = 0
    expected = equal_error_rate(*split(np.nan_to_num(1 - pdist(values, "cosine")), labels))
    result = evaluate(values, labels)
    assert (result.n_zero_vectors, result.eer) == (2, pytest.approx(expected))
    assert evaluate(values * 0, labels).eer_interval == pytest.approx((0.5, 0.5))


def test_interval_matches_a_bootstrap_that_really_repeats_the_persons():
    values, labels = noisy(60, 3, features=8)
    groups = labels // 2
    scores = 1 - pdist(values, "cosine")
    first, second = np.triu_indices(len(values), 1)
    mated, one_person = labels[first] == labels[second], groups[first] == groups[second]
    rng, estimates = np.random.default_rng(0), []
    for _ in range(200):
        drawn = np.bincount(rng.integers(30, size=30), minlength=30)[groups]
        times = drawn[first] * np.where(one_person, 1, drawn[second])
        estimates.append(equal_error_rate(*(scores[k].repeat(times[k]) for k in (mated, ~mated))))
    result = evaluate(values, labels, groups)
    rejections = np.bincount(groups[first][mated & (scores < result.eer_threshold)])
    student = stats.t(rejections.sum() ** 2 / (rejections**2).sum()).ppf(0.975)
    trials = result.eer * (1 - result.eer) / np.var(estimates) * (1.96 / student) ** 2
    exact = stats.binomtest(round(trials * result.eer), round(trials)).proportion_ci()
    assert result.eer_interval == pytest.approx(tuple(exact), abs=4e-3)


def test_interval_covers_the_population_eer():
    truth = cosine_eer(*noisy(20_000, 2, seed=999))
    intervals = [evaluate(*noisy(50, 4, seed=seed)).eer_interval for seed in range(60)]
    # 95% of 60 is 57, with a standard deviation of 1.7.
    assert sum(low <= truth <= high for low, high in intervals) >= 54


def test_interval_covers_where_a_few_persons_hold_the_errors():
    def uneven(persons, samples, rng):
        labels = np.repeat(np.arange(persons), samples)
        noise = 0.4 * np.exp(0.4 * rng.standard_normal((persons, 1)))[labels]
        return rng.normal(rng.standard_normal((persons, 16))[labels], noise), labels

    rng = np.random.default_rng(0)
    truth = cosine_eer(*uneven(20_000, 2, rng))
    intervals = [evaluate(*uneven(20, 8, rng)).eer_interval for _ in range(100)]
    # The bootstrap's own percentiles cover about 80 of these.
    assert sum(low <= truth <= high for low, high in intervals) >= 90


def test_copies_of_one_person_widen_the_interval_only_when_grouped():
    values, labels = noisy(20, 4)
    turned = np.kron(np.eye(5), values)
    groups = np.tile(labels, 5)
    identities = groups + np.repeat(np.arange(5) * 20, len(labels))
    by_identity = np.ptp(evaluate(turned, identities).eer_interval)
    assert np.ptp(evaluate(turned, identities, groups).eer_interval) > 1.5 * by_identity


def test_no_errors_is_not_certainty_and_few_persons_give_no_interval():
    labels = np.repeat(np.arange(10), 3)
    result = evaluate(np.eye(10)[labels], labels)
    assert (result.eer, result.eer_threshold) == (0, 0.5)
    assert result.eer_interval == pytest.approx((0, 0.168), abs=1e-3)
    assert evaluate(np.eye(10)[labels], labels, labels // 3).eer_interval is None


@pytest.mark.parametrize(("identities", "samples"), [(600, 5), (6, 500)])
def test_a_small_budget_samples_pairs_and_is_kept(identities, samples):
    values, labels = noisy(identities, samples)
    exact = evaluate(values, labels)
    tracemalloc.start()
    sampled = evaluate(values, labels, memory=4 * 2**20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (4 + 2) * 2**20
    assert (exact.sampled, sampled.sampled) == (False, True)
    assert sampled.eer == pytest.approx(exact.eer, abs=0.003)
    assert sampled.eer_interval == pytest.approx(exact.eer_interval, rel=0.35)
    assert sampled.eer == evaluate(values, labels, memory=4 * 2**20).eer


@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1, 2]])
def test_labels_that_make_no_comparison_are_refused(labels):
    with pytest.raises(InputError, match="two identities"):
        evaluate(np.eye(3), labels)


@pytest.mark.parametrize(
    ("name", "known"),
    [("faces_facenet", 0.0066), ("faces_insightface", 0.0046), ("voices_librispeech", 0.018)],
)
def test_known_eers_of_the_real_sets(real_data, name, known):
    with np.load(real_data / "embeddings" / f"{name}.npz") as stored:
        values, labels = stored["embeddings"], stored["labels"]
    eer = cosine_eer(values, labels)
    # The known figures have two digits, and one genuine pair moves a rate by 0.00014.
    assert eer == pytest.approx(known, rel=0.03)
    far, accepted, _ = roc_curve(pdist(labels[:, None]) == 0, -pdist(values, "cosine"))
    assert eer == pytest.approx(np.interp(0, far + accepted - 1, far), abs=2e-6)
