import numpy as np
import pytest

from unbraid.data.splits import person_folds, split_by_person
from unbraid.data.synthetic import entangled_embeddings, independent_embeddings
from unbraid.support.errors import InputError

LABELS = np.repeat(np.arange(40), 3)
GROUPS = np.char.add("p", (LABELS // 4).astype(str))


def test_a_split_keeps_each_person_on_one_side_whatever_the_row_order():
    fitting = split_by_person(LABELS, GROUPS)
    assert (len(set(GROUPS[fitting])), len(set(GROUPS[~fitting]))) == (6, 4)
    assert (split_by_person(LABELS[::-1], GROUPS[::-1]) == fitting[::-1]).all()
    assert (split_by_person(LABELS, GROUPS, random_state=1) != fitting).any()


@pytest.mark.parametrize(("share", "rows"), [(0.001, 3), (0.999, 117)])
def test_both_sides_get_a_person(share, rows):
    assert split_by_person(LABELS, fit_share=share).sum() == rows


def test_one_person_cannot_be_split():
    with pytest.raises(InputError, match="two persons"):
        split_by_person(LABELS, LABELS * 0)


def test_folds_are_even_and_keep_persons_whole():
    folds = person_folds(LABELS, GROUPS)
    assert np.bincount(folds).tolist() == [24] * 5
    assert len(set(zip(GROUPS, folds, strict=True))) == 10


def test_independent_embeddings_have_the_stated_moments():
    values = independent_embeddings(4000, 2, 4, correlation=0.6).values
    covariance = np.cov(values.reshape(4000, 8).T)
    # The standard error of each entry is at most 0.023.
    np.testing.assert_allclose(covariance, np.kron([[1, 0.6], [0.6, 1]], np.eye(4)), atol=0.08)


def test_entangled_embeddings_lie_near_their_sources():
    made = entangled_embeddings(200, 2, 24, sources=4)
    variances = np.linalg.eigvalsh(np.cov(made.values.T))
    assert variances[-4:].sum() > 0.97 * variances.sum()
    assert (made.values == entangled_embeddings(200, 2, 24, sources=4).values).all()
