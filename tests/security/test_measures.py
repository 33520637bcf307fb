"""Each measure against a case whose answer is known."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

from unbraid import make_transform
from unbraid.binding.front_ends.base import Enrolment
from unbraid.calibration.code_design import design_codec
from unbraid.calibration.key_length import longest_key
from unbraid.calibration.settings import Settings
from unbraid.data.synthetic import independent_embeddings
from unbraid.security.attacks.cost import log2_cost
from unbraid.security.attacks.covariance import covariance_attack
from unbraid.security.attacks.gallery import Tail
from unbraid.security.attacks.rank import log2_rank
from unbraid.security.attacks.several_records import _finest_level_prior
from unbraid.security.experiment import EFFORTS, Experiment
from unbraid.security.intervals import clustered_rate
from unbraid.security.leakage import uniformity
from unbraid.security.linkability import linkability, local_linkability
from unbraid.security.plans import Owners
from unbraid.security.tradeoff import feature_privacy
from unbraid.security.trials import Trials, enrol
from unbraid.support.arrays import with_length


def d_sys(*scores):
    return local_linkability(*scores).d_sys


def test_cost_is_checks_for_each_success_at_the_best_cut_off():
    places, attempts = np.array([3, 5, 900]), 100
    by_hand = min(
        (np.minimum(places, cut).sum() + cut * (attempts - 3)) / (places <= cut).sum()
        for cut in range(3, 1000)
    )
    assert log2_cost(np.log2(places), attempts) == pytest.approx(np.log2(by_hand))
    assert log2_cost(np.array([]), attempts) is None


def test_estimated_ranks_match_an_enumeration_of_all_secrets():
    rng, codec = np.random.default_rng(0), design_codec(np.full(64, 0.8), 14, 0.2, rotate=True)
    secrets = (np.arange(2**14)[:, None] >> np.arange(14)) & 1
    words = np.array([codec.code.encode(secret) for secret in secrets])
    errors = []
    for _ in range(60):
        enrolled = rng.standard_normal(64)
        record = enrol(codec, enrolled, rng)
        probe = codec.rotated(rng.normal(0.35 * enrolled, 0.94), record.seed)
        likelihoods = codec.likelihoods(record.helper, probe, 0.35) * codec.code.used_symbols
        scores = np.log(likelihoods[range(64), np.vstack([record.symbols, words])]).sum(axis=1)
        rank = np.log2((scores[1:] >= scores[0]).sum())
        errors.append(log2_rank(likelihoods, record.symbols, 14) - rank)
    assert abs(np.mean(errors)) < 0.3
    assert np.std(errors) < 0.8


def test_independent_trials_get_about_the_exact_interval():
    found = clustered_rate(np.arange(400) < 30, np.arange(400))
    assert found.interval == pytest.approx(stats.binomtest(30, 400).proportion_ci(), rel=0.01)


def test_intervals_cover_though_persons_differ():
    rng, persons = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    covered = naive = 0
    for _ in range(300):
        events = rng.random(1200) < rng.beta(0.3, 2.7, 60)[persons]
        low, high = clustered_rate(events, persons).interval
        covered += low < 0.1 < high
        low, high = clustered_rate(events, np.arange(1200)).interval
        naive += low < 0.1 < high
    assert naive < 0.75 * 300
    assert covered > 0.9 * 300


def test_no_false_accept_is_bounded_by_the_pairs_of_persons():
    first, second = np.repeat(np.triu_indices(10, 1), 50, axis=1)
    found = clustered_rate(np.zeros(len(first), bool), first, second)
    assert found.interval == pytest.approx(stats.binomtest(0, 45).proportion_ci())


@pytest.mark.parametrize("shift", [0, 1, 3, 12])
def test_d_sys_matches_its_integral(shift):
    def local(score):
        mated, other = stats.norm.pdf(score - shift), stats.norm.pdf(score)
        return mated * max(mated - other, 0) / (mated + other)

    rng = np.random.default_rng(0)
    found = d_sys(rng.normal(shift, 1, 20_000), np.sort(rng.standard_normal(100_000)))
    assert found == pytest.approx(quad(local, shift - 8, shift + 8)[0], abs=0.02)


def test_uniformity_keeps_its_level_and_sees_an_atom():
    rng, bits = np.random.default_rng(0), np.full(40, 2, np.uint8)
    helpers = rng.integers(0, 256, (400, 60, 40), np.uint8)
    assert 0.02 < np.mean([uniformity(each, bits) < 0.05 for each in helpers]) < 0.085
    helpers[0, :, :2] &= 0b11000000
    assert uniformity(helpers[0], bits) < 1e-3


def test_feature_privacy_matches_a_simulation():
    values = np.random.default_rng(0).standard_normal(200_000)
    seen = (stats.norm.cdf(values) * 2 % 1 * 128).astype(int)
    estimates = (np.bincount(seen, values) / np.bincount(seen))[seen]
    error = np.mean((values - estimates) ** 2)
    assert feature_privacy(0, np.ones(3, np.uint8)) == pytest.approx(error, abs=0.01)


def test_key_length_follows_the_information():
    def length(correlation, **options):
        sides = [
            independent_embeddings(100, 5, 32, correlation=correlation, random_state=seed)
            for seed in (0, 1)
        ]
        return longest_key(
            *sides, Settings(), **{k: x.fit(sides[0]) for k, x in options.items()}
        ).bits

    # Three samples and one, at a correlation of 0.9, share 1.45 bits a feature.
    assert 0.55 * 46 < length(0.9) < 1.1 * 46
    assert length(0.05) == 0 < length(0.9, transform=make_transform("pca", 16)) < 0.6 * 46


def test_the_walsh_transform_sums_the_finest_level_as_a_plain_sum_does():
    code = design_codec(np.full(40, 0.7), 24, 0.2, True).code
    symbols = np.random.default_rng(0).random((2, 40, code.order))
    bits = np.stack([symbols[:, :, bit::2].sum(axis=2) for bit in (0, 1)], axis=2)
    words = code.finest_guesses[:, :, 1].astype(int)
    chances = bits[:, np.arange(40), words].prod(axis=2)
    ones = chances @ words / chances.sum(axis=1, keepdims=True)
    prior = _finest_level_prior(code, symbols)
    np.testing.assert_allclose(prior[:, :, 1] * bits[:, :, 1], ones, atol=1e-9)


def test_the_tail_of_independent_features_is_the_spheres():
    units = with_length(np.random.default_rng(0).standard_normal((1200, 64)), 1.0)
    tail = Tail(units[:400] @ units[400:].T, np.arange(400), np.arange(400, 1200))
    exact = 2 * stats.beta.isf(1e-8, 31.5, 31.5) - 1
    assert tail.quantiles(np.ones(1200), 10**8)[1][-1] == pytest.approx(exact, abs=0.02)


def test_a_known_covariance_saves_more_the_less_even_it_is():
    codec = design_codec(np.full(128, 0.7), 48, 0.2, True)
    even, uneven = (
        covariance_attack(codec, e, 0, np.random.default_rng(0), 24).estimated_bits
        for e in (1.0, 0.5)
    )
    assert uneven + 5 < even == pytest.approx(48, abs=3.5)


def test_wide_records_with_a_short_finest_level_are_linked_by_guessing_it():
    rng, owners = np.random.default_rng(0), Owners(*[np.arange(64) // 4] * 2)
    vectors = rng.standard_normal((16, 1024)).repeat(4, axis=0)
    codec = design_codec(np.full(1024, 0.8), 128, 0.2, True, symbol_bits=2)
    enrolments = {row: Enrolment(vector, 3, (), None) for row, vector in enumerate(vectors)}
    trials = Trials(owners, owners.plan(3, 1), enrolments, {}, [], None, 1024, None)
    links = linkability(
        Experiment(codec, trials, [], owners.persons, None, EFFORTS["quick"], 0, None)
    )
    found = {each.name: each.d_sys for each in links.statistics}
    assert links.linkable
    assert found["reconstruction"] < 0.2 < found["finest_guessed"]
