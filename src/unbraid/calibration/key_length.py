"""The longest key that features can carry, by the real decoder."""

from typing import Any

import numpy as np

from unbraid.binding.traits import UNNAMED
from unbraid.calibration.fitting import affordable_rows, persons_of, prepare
from unbraid.calibration.search import KeyLengths
from unbraid.calibration.settings import Settings
from unbraid.calibration.whitening import fit_features
from unbraid.data.templates import Templates, encode
from unbraid.security.trials import spare_samples, trials_of
from unbraid.support.errors import InputError


def key_length_at_frr(
    fitting: Templates,
    measuring: Templates,
    *,
    transform: Any = None,
    frr: float = 0.10,
    enroll_samples: int = 3,
    random_state: int = 0,
) -> int:
    """Calibrate on `fitting`, at the safe width, and find the longest even key length that
    rejects at most `frr` of the genuine probes in `measuring`.

    Both sides are embeddings as they were before `transform`, as in `Scheme.fit`.
    The length is 0 if there is none, or if there are too few identities to tell.
    """
    settings = Settings(enroll_samples=enroll_samples, max_frr=frr, random_state=random_state)
    (count, features), seed = measuring.values.shape, settings.random_state
    measuring = measuring.take(affordable_rows(measuring, np.arange(count), features, seed))
    identities = encode(measuring.require_labels("A key length"))
    if np.bincount(identities).max() < 2:
        return 0
    rng = np.random.default_rng(seed)
    try:
        data = prepare({UNNAMED: fitting}, {UNNAMED: transform}, settings)
        model = fit_features(data.values, data.split, settings, rng).model
    except InputError:
        return 0
    whitened = data.scaling.before(model).whitened(data.traits[0].features(measuring.values))
    samples = spare_samples(identities, enroll_samples)
    trials = trials_of(model, whitened, identities, persons_of(measuring), samples, rng)
    return KeyLengths(model, trials, settings).longest()
