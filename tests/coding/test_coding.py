"""The code, the modulation and the rotation, each against a naive or published counterpart."""

import itertools
from functools import reduce

import numpy as np
import pytest
from scipy import stats

from unbraid.binding.rotation import BlockRotation, Rotation
from unbraid.calibration.code_design import design_codec
from unbraid.coding import raised_cosine
from unbraid.coding.construction import position_entropies
from unbraid.coding.modulation import modem
from unbraid.coding.polar import PolarCode, polar_transform
from unbraid.data.synthetic import independent_embeddings
from unbraid.security.capacity import capacity_curve, privacy


def test_polar_transform_is_arikans_kronecker_power():
    matrix = reduce(np.kron, [np.array([[1, 0], [1, 1]])] * 4)
    assert np.array_equal(polar_transform(np.eye(16, dtype=np.uint8)).T, matrix)


@pytest.mark.parametrize("seed", range(12))
def test_a_full_list_is_in_order_of_likelihood(seed):
    rng = np.random.default_rng(seed)
    bits = rng.integers(1, 2 + seed % 3, rng.integers(7, 24)).astype(np.uint8)
    code = PolarCode(bits, rng.permutation(int(bits.sum())) < 6)
    likelihoods = rng.uniform(0.05, 1, (len(bits), code.order))
    secrets = np.array(list(itertools.product([0, 1], repeat=6)), np.uint8)
    scores = {
        np.packbits(secret)[0]: np.log(likelihoods[range(len(bits)), code.encode(secret)]).sum()
        for secret in secrets
    }
    listed = code.decode(likelihoods, 64)[:, 0]
    assert sorted(listed) == sorted(scores)
    assert np.diff([scores[secret] for secret in listed]).max() < 1e-4


@pytest.mark.parametrize("list_size", [1, 5, 8, 13])
@pytest.mark.parametrize("tied", [False, True])
def test_a_short_list_keeps_the_likeliest_of_its_last_choices(list_size, tied):
    """With one bit for each reading, the only fork has all the facts."""
    code = PolarCode(np.ones(1, np.uint8), np.ones(1, bool))
    ones = np.random.default_rng(0).uniform(1e-4, 1, list_size)
    ones = np.where(ones > 0.4, 0.5, 0.2) if tied else ones
    readings = np.column_stack([1 - ones, ones])
    secrets, sources, _ = code.decode_any(readings[:, None], list_size)
    listed = sources, secrets[:, 0] >> 7
    assert len(set(zip(*listed, strict=True))) == list_size
    assert readings[listed] == pytest.approx(np.sort(readings, axis=None)[::-1][:list_size])


def test_frame_errors_match_a_published_curve():
    """AFF3CT's N = 1024, K = 512 code under successive cancellation: 10.2% at 2 dB."""
    rng, variance = np.random.default_rng(0), 10**-0.2

    def ratios(sent):
        return np.exp(-2 * rng.normal(1 - 2.0 * sent, variance**0.5) / variance)

    order = np.argsort(position_entropies(ratios(np.zeros((1024, 1000)))))
    code = PolarCode(np.ones(1024, np.uint8), np.argsort(order) < 512)
    errors = np.zeros(2)
    for secret in rng.integers(0, 2, (600, 512), np.uint8):
        likelihoods = np.column_stack([np.ones(1024), ratios(code.encode(secret))])
        for index, size in enumerate((1, 8)):
            errors[index] += (
                not (code.decode(likelihoods, size) == np.packbits(secret)).all(1).any()
            )
    assert 0.055 < errors[0] / 600 < 0.14
    assert errors[1] < errors[0] / 5


@pytest.mark.parametrize("gamma", [0, 0.01, 0.2, 0.5, 1])
def test_the_raised_cosine_wraps_to_uniform(gamma):
    x = np.linspace(0, 2 * np.pi, 101)
    wrapped = raised_cosine.cdf(x, gamma) + raised_cosine.cdf(x - 2 * np.pi, gamma) - 0.5
    np.testing.assert_allclose(wrapped, x / (2 * np.pi), atol=1e-12)
    levels = np.linspace(0.001, 0.999, 50)
    found = raised_cosine.cdf(raised_cosine.quantile(levels, gamma), gamma)
    np.testing.assert_allclose(found, levels, atol=1e-6)


@pytest.mark.parametrize("gamma", [0, 0.3, 1])
def test_helper_data_is_uniform_whatever_the_symbol(gamma):
    values = np.random.default_rng(0).standard_normal(50_000)
    for symbol in (0, 3):
        helper = modem(gamma).hide(values, np.full(len(values), symbol, np.uint8), 4)
        assert stats.chisquare(np.bincount(helper, minlength=256)).pvalue > 1e-3


@pytest.mark.parametrize("gamma", [0, 0.6])
def test_likelihoods_are_the_true_probabilities(gamma):
    rng, count = np.random.default_rng(0), 100_000
    mean, symbols = rng.normal(0, 0.8, count), rng.integers(0, 4, count, np.uint8)
    helper = modem(gamma).hide(rng.normal(mean, 0.6), symbols, 4)
    claimed = modem(gamma).likelihoods(helper, mean, np.full(count, 0.36), 4)[:, 1]
    for rows in np.array_split(np.argsort(claimed), 10):
        assert np.mean(symbols[rows] == 1) == pytest.approx(claimed[rows].mean(), abs=0.02)


def test_rotations_are_orthogonal_and_uniform():
    matrices = np.array([Rotation(b"%d" % seed, 5).apply(np.eye(5)) for seed in range(1500)])
    np.testing.assert_allclose(matrices[0] @ matrices[0].T, np.eye(5), atol=1e-12)
    np.testing.assert_allclose(
        Rotation(b"0", 5).apply(matrices[0], inverse=True), np.eye(5), atol=1e-12
    )
    peer = stats.ortho_group.rvs(5, size=1500, random_state=0)
    for statistic in (lambda m: m[:, 0, 0], lambda m: m[:, 4, 2], lambda m: m.trace(0, 1, 2)):
        assert stats.ks_2samp(statistic(matrices), statistic(peer)).pvalue > 1e-3


def test_the_plain_scheme_allots_bits_by_capacity():
    bits = design_codec(np.linspace(0.3, 0.99, 60), 44, 0.2, rotate=False).code.bits.astype(int)
    assert (np.diff(bits) >= 0).all()
    assert bits[-1] - bits[0] >= 2


@pytest.mark.parametrize(
    ("gamma", "expected"),
    [(0, (0.75, 0.94, 0.227, 0.887)), (0.5, (0.985, 1, 0.162, 0.795)), (1, (1, 1, 0.068, 0.587))],
)
def test_privacy_and_capacity_match_an_independent_simulation(gamma, expected):
    found = [privacy(gamma, 2), privacy(gamma, 4)]
    for correlation in (0.7, 0.9):
        data = independent_embeddings(5000, 2, 8, correlation=correlation)
        found += list(capacity_curve(data, data, [gamma]))
    assert found == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("width", [5, 32, 101])
def test_the_rotation_in_blocks_is_the_same_rotation(width):
    matrix, blocks = Rotation(b"0", width).apply(np.eye(width)), BlockRotation(b"0", width)
    np.testing.assert_allclose(blocks.apply(np.eye(width)), matrix, atol=1e-5)
    np.testing.assert_allclose(blocks.undo(np.eye(width)), matrix.T, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_a_full_list_over_several_readings_is_in_order_of_likelihood(seed):
    rng = np.random.default_rng(seed)
    code = PolarCode(np.full(11, 1 + seed % 2, np.uint8), rng.permutation(11 + seed % 2 * 11) < 4)
    readings = rng.dirichlet(np.full(code.order, 3), (3, 11))
    secrets, sources, _ = code.decode_any(readings, 48)
    assert len(set(zip(secrets[:, 0], sources, strict=True))) == 48
    scores = [
        np.log(readings[source, range(11), code.encode(np.unpackbits(secret, count=4))]).sum()
        for secret, source in zip(secrets, sources, strict=True)
    ]
    assert np.diff(scores).max() < 1e-4


def test_the_right_prediction_and_guess_win_among_wrong_ones():
    rng = np.random.default_rng(0)
    codec = design_codec(np.full(256, 0.7), 40, 0.2, rotate=True, symbol_bits=2)
    enrolled, secret = rng.standard_normal(256), rng.integers(0, 2, 40, np.uint8)
    helper = codec.modem.hide(enrolled, codec.code.encode(secret), 4)
    predictions, guesses = rng.standard_normal((20, 256)), rng.integers(0, 64, 20)
    predictions[7] = 0.75 * enrolled + 0.66 * predictions[7]
    guesses[7] = secret[:6] @ 2 ** np.arange(6)
    secrets, support = codec.guessed_candidates(helper, predictions, guesses, 0.7, 32)
    assert secrets[0].tobytes() == np.packbits(secret).tobytes()
    assert support.argmax() == 7
