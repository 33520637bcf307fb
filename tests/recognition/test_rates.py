import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from unbraid.recognition.rates import SortedScores, equal_error_rate
from unbraid.support.errors import InputError

tied_scores = st.lists(st.integers(0, 6), min_size=1, max_size=40)


def peer_curve(genuine, impostor):
    truth = np.r_[np.ones(len(genuine)), np.zeros(len(impostor))]
    far, accepted, _ = roc_curve(truth, np.r_[genuine, impostor], drop_intermediate=False)
    return far, 1 - accepted


def ordered(genuine, impostor):
    return SortedScores(np.sort(genuine).astype(float), np.sort(impostor).astype(float))


@given(tied_scores, tied_scores)
def test_eer_is_where_scikit_learns_curve_meets_the_diagonal(genuine, impostor):
    far, frr = peer_curve(genuine, impostor)
    assert equal_error_rate(genuine, impostor) == pytest.approx(np.interp(0, far - frr, far))


@given(tied_scores, tied_scores)
def test_no_threshold_is_nearer_to_equal_errors(genuine, impostor):
    threshold = ordered(genuine, impostor).equal_error()[1]
    gap = np.mean(np.array(impostor) >= threshold) - np.mean(np.array(genuine) < threshold)
    far, frr = peer_curve(genuine, impostor)
    assert abs(gap) == pytest.approx(np.abs(far - frr).min())


@given(tied_scores, tied_scores, st.sampled_from([0.01, 0.1, 0.25, 0.5]))
def test_frr_at_a_far_is_the_best_that_keeps_to_it(genuine, impostor, limit):
    far, frr = peer_curve(genuine, impostor)
    assert ordered(genuine, impostor).frr_at(limit) == pytest.approx(frr[far <= limit].min())


@given(tied_scores, tied_scores)
def test_det_has_the_operating_points_of_scikit_learn(genuine, impostor):
    expected = np.array(peer_curve(genuine, impostor))[:, ::-1]
    np.testing.assert_allclose(ordered(genuine, impostor).det(), expected, atol=1e-12)


def test_pass_and_fail_scores():
    # FRR 20% at FAR 0; the line from there to accepting everything crosses at 1/6.
    assert equal_error_rate([True] * 8 + [False] * 2, [False] * 50) == pytest.approx(1 / 6)
    assert equal_error_rate([1, 1], [1, 1, 1]) == 0.5
    assert equal_error_rate([0], [1]) == 1
    assert ordered([1, 1], [0, 0]).equal_error() == (0, 0.5)


def test_failed_captures_may_score_minus_infinity():
    assert equal_error_rate([-np.inf, 2, 3, 4], [0, 1, 1, 1]) == 0.25


@pytest.mark.parametrize("genuine", [[], [1, np.nan]])
def test_unusable_scores_are_refused(genuine):
    with pytest.raises(InputError, match="genuine score"):
        equal_error_rate(genuine, [0.0])
