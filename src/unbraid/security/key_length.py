"""The longest key that features can carry, by the real decoder."""

import numpy as np

from unbraid.binding.calibration import KeyLengths
from unbraid.binding.fitting import affordable_rows, persons_of, split_of
from unbraid.binding.settings import Settings
from unbraid.binding.traits import as_doubles
from unbraid.binding.trials import spare_samples, trials_of
from unbraid.binding.whitening import fit_features
from unbraid.data.templates import Templates, encode
from unbraid.support.errors import InputError


def key_length_at_frr(
    fitting: Templates,
    measuring: Templates,
    *,
    frr: float = 0.10,
    enroll_samples: int = 3,
    random_state: int = 0,
) -> int:
    """Calibrate on `fitting`, at the safe width, and find the longest even key length that
    rejects at most `frr` of the genuine probes in `measuring`.

    It is 0 if there is none, or if there are too few identities to tell.
    """
    settings = Settings(enroll_samples=enroll_samples, max_frr=frr, random_state=random_state)
    features = fitting.values.shape[1]
    fitting, measuring = (
        side.take(affordable_rows(side, np.arange(len(side.values)), features, random_state))
        for side in (fitting, measuring)
    )
    identities = encode(measuring.require_labels("A key length"))
    values, rng = as_doubles(fitting.values), np.random.default_rng(random_state)
    if np.bincount(identities).max() < 2 or not np.ptp(values, axis=0).any():
        return 0
    try:
        model = fit_features(values, split_of(fitting, features, random_state), settings, rng).model
    except InputError:
        return 0
    whitened = model.whitened(as_doubles(measuring.values))
    samples = spare_samples(identities, enroll_samples)
    trials = trials_of(model, whitened, identities, persons_of(measuring), samples, rng)
    return KeyLengths(model, trials, settings).longest()
