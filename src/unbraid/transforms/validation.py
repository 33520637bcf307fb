"""Identities that a transform sets aside from its fitting rows, to choose its settings on."""

from dataclasses import dataclass

import numpy as np

from unbraid.data.splits import split_by_person
from unbraid.data.templates import Templates, encode
from unbraid.transforms.base import Matrix

MIN_VALIDATION_IDENTITIES = 8
_TRAINING_SHARE = 0.7
_MOST_VALIDATION_ROWS = 4000


@dataclass(frozen=True)
class Quality:
    """Grouped NEC, and cosine EER over all pairs."""

    nec: float
    eer: float


def hold_out(templates: Templates, random_state: int | None) -> tuple[Templates, Templates] | None:
    """Rows for training and rows for validation, or None if too few identities repeat."""
    labels = templates.labels
    if labels is None or encode(labels if templates.groups is None else templates.groups).max() < 1:
        return None
    share = max(_TRAINING_SHARE, 1 - _MOST_VALIDATION_ROWS / len(labels))
    training = split_by_person(labels, templates.groups, fit_share=share, random_state=random_state)
    sides = templates.take(training), templates.take(~training)
    return sides if min(map(repeated_identities, sides)) >= MIN_VALIDATION_IDENTITIES else None


def repeated_identities(templates: Templates) -> int:
    """How many identities have at least two rows."""
    if templates.labels is None:
        return 0
    return int((np.bincount(encode(templates.labels)) > 1).sum())


def quality(features: Matrix, validation: Templates) -> Quality:
    """Measure the features of the validation rows."""
    from unbraid.independence.hsic.pairwise import pairwise_hsic
    from unbraid.recognition.evaluation import cosine_eer

    labels = validation.require_labels("Validation")
    varying = int((np.ptp(features, axis=0) > 0).sum())
    nec = pairwise_hsic(features, labels, groups=validation.groups).nec if varying > 1 else 0.0
    return Quality(float(nec), cosine_eer(features, labels))
