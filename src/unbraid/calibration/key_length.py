"""The longest key that features can carry, by the real decoder, and what it protects."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from unbraid.binding.front_ends.traits import UNNAMED
from unbraid.calibration.fitting import prepare
from unbraid.calibration.learners.embeddings.whitening import fit_features
from unbraid.calibration.lengths import KeyLengths
from unbraid.calibration.search import design_for
from unbraid.calibration.selection import Selection
from unbraid.calibration.settings import Settings
from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.security.attacks.guessing import guessing_cost
from unbraid.security.experiment import GLANCE, LEAST_PERSONS
from unbraid.security.trials import trials_of
from unbraid.support.errors import InputError, UnbraidWarning

if TYPE_CHECKING:
    from unbraid.transforms.base import Transform


@dataclass(frozen=True)
class Key:
    """`bits` is 0 if no key is feasible. `guessing_bits` is the cheapest of a few quick attacks."""

    bits: int | None = 0
    guessing_bits: float | None = None


def longest_key(
    fitting: Templates,
    measuring: Templates,
    settings: Settings,
    *,
    transform: "Transform | None" = None,
    protocol: Protocol | None = None,
    attack: bool = False,
) -> Key:
    """Calibrate on `fitting`, at the safe width, and find the longest even key length that
    rejects at most the settings' `max_frr` of the genuine probes in `measuring`.

    Both sides are embeddings as they were before the fitted `transform`. `protocol` is of
    `measuring`. There is no key if there are too few identities to tell.
    """
    (count, features), seed = measuring.values.shape, settings.random_state
    chosen = Selection.of(measuring, protocol or Protocol(), np.arange(count), features, seed, "It")
    chosen, rng = chosen.distinct_in([measuring]), np.random.default_rng(seed)
    plan = (owners := chosen.owners).plan(settings.enroll_samples, settings.probe_samples)
    if not plan.members:
        return Key()
    if owners.later is not None and plan.samples < settings.enroll_samples:
        warnings.warn(
            f"The enrolment session is short, so key lengths are for enrolment from "
            f"{plan.samples}.",
            UnbraidWarning,
            stacklevel=2,
        )
    if transform is not None:
        try:
            transform = transform.storable()
        except InputError:
            # As a user would have to: the scheme takes the transform's output.
            fitting, measuring = (
                side.with_values(transform.features(side)) for side in (fitting, measuring)
            )
            transform = None
    try:
        data = prepare({UNNAMED: fitting}, {UNNAMED: transform}, Protocol(), settings)
        model = fit_features(data.values, data.split, settings, rng).model
    except InputError:
        return Key()
    values = data.traits[0].features(measuring.values[chosen.rows])
    trials = trials_of(model, data.scaling.before(model).whitened(values), owners, plan, rng)
    lengths = KeyLengths(design_for(model, settings), trials, settings)
    codec = lengths.codec(bits) if (bits := lengths.longest()) else None
    if (
        not attack
        or codec is None
        or len(np.unique(trials.persons[trials.records])) < LEAST_PERSONS
    ):
        return Key(bits)
    return Key(bits, guessing_cost(codec, trials, GLANCE, seed)[0])
