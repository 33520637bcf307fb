import warnings

import pytest

import unbraid
from unbraid.data.synthetic import independent_embeddings


@pytest.fixture(scope="package")
def people():
    """Strangers to the scheme: (identity, sample, feature)."""
    data = independent_embeddings(40, 5, 48, correlation=0.97, random_state=1)
    return data.values.reshape(40, 5, 48)


@pytest.fixture(scope="package")
def fitting():
    return independent_embeddings(150, 4, 48, correlation=0.97)


@pytest.fixture(scope="package")
def scheme(fitting):
    with warnings.catch_warnings(action="ignore", category=unbraid.UnbraidWarning):
        return unbraid.Scheme.fit(fitting, key_bits=44)
