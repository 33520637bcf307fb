"""Synthetic embeddings whose dependence is known."""

import numpy as np

from unbraid.data.templates import Templates, as_templates


def independent_embeddings(
    identities: int, samples: int, features: int, *, correlation: float = 0.9, random_state: int = 0
) -> Templates:
    """Independent unit Gaussians; two samples of one identity have this `correlation`."""
    rng = np.random.default_rng(random_state)
    labels = np.repeat(np.arange(identities), samples)
    centres = rng.standard_normal((identities, features))
    noise = rng.standard_normal((len(labels), features))
    values = np.sqrt(correlation) * centres[labels] + np.sqrt(1 - correlation) * noise
    return as_templates(values, labels)


def entangled_embeddings(
    identities: int,
    samples: int,
    features: int,
    *,
    sources: int,
    correlation: float = 0.9,
    random_state: int = 0,
) -> Templates:
    """Like a network's output: each feature bends a sparse mixture of fewer independent sources."""
    hidden = independent_embeddings(
        identities, samples, sources, correlation=correlation, random_state=random_state
    )
    rng = np.random.default_rng([random_state, 1])
    mixing = rng.standard_normal((sources, features)) ** 3
    mixed = hidden.values @ (mixing / np.linalg.norm(mixing, axis=0))
    bent = mixed + 0.05 * rng.standard_normal(features) * (mixed**2 - 1)
    return as_templates(bent + 0.05 * rng.standard_normal(bent.shape), hidden.labels)
