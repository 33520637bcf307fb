"""The longest key that features can carry, by the real decoder, and what it protects."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from unbraid.binding.front_ends.base import FrontEnd
from unbraid.binding.front_ends.traits import UNNAMED, as_doubles
from unbraid.calibration.code_design import design_for
from unbraid.calibration.embeddings import LabelledEmbeddings
from unbraid.calibration.learners.embeddings.fitting import Prepared
from unbraid.calibration.learners.embeddings.learner import FOLDS
from unbraid.calibration.learners.embeddings.whitening import fit_features
from unbraid.calibration.lengths import KeyLengths
from unbraid.calibration.samples import CaptureSet
from unbraid.calibration.selection import Selection
from unbraid.calibration.settings import Settings
from unbraid.calibration.strangers import Strangers
from unbraid.calibration.testbed import trials_for_thieves
from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.security.attacks.guessing import guessing_cost
from unbraid.security.experiment import GLANCE, LEAST_PERSONS
from unbraid.security.trials import make_trials
from unbraid.support.errors import InputError, warn

if TYPE_CHECKING:
    from unbraid.transforms.base import Transform


@dataclass(frozen=True)
class Key:
    """`bits` is 0 if no key is feasible. `guessing_bits` is what it protects at most,
    and `guessing_interval` its 95% interval.
    """

    bits: int | None = 0
    guessing_bits: float | None = None
    guessing_interval: tuple[float, float] | None = None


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
    `measuring`. There is no key if there are too few identities to tell. With `attack`, what it
    protects is from a few quick attacks; without, it is calibration's cheaper estimate.
    """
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
        front = _fitted_front(fitting, transform, settings)
    except InputError:
        return Key()

    samples, rows = LabelledEmbeddings({UNNAMED: measuring}), np.arange(len(measuring.values))
    seed = settings.random_state
    data = CaptureSet.read(front, samples, protocol or Protocol(), rows, seed, "It")
    owners = data.selection.owners
    plan = owners.plan(settings.enroll_samples, settings.probe_samples)
    if not plan.members:
        return Key()
    if owners.later is not None and plan.samples < settings.enroll_samples:
        warn(
            f"The enrolment session is short, so key lengths are for enrolment from {plan.samples}."
        )
    fronts = [front] * len(data.captures)
    if attack:
        trials = trials_for_thieves(front, data, settings, seed)
    else:
        trials = make_trials(fronts, data.captures, owners, plan, seed)
    lengths = KeyLengths(design_for(front, settings), trials, settings)
    codec = lengths.codec(bits) if (bits := lengths.longest()) else None
    if codec is None or trials.enrolled_persons < LEAST_PERSONS:
        return Key(bits)
    if attack:
        cost = guessing_cost(codec, trials, GLANCE, seed)
    else:
        strangers = Strangers.screen(data, fronts, trials, seed)
        cost, _ = strangers.protection(codec, trials.evenness, seed)
    return Key(bits, cost.bits, cost.interval)


def _fitted_front(
    fitting: Templates, transform: "Transform | None", settings: Settings
) -> FrontEnd:
    """As calibration fits it, but without the trials that would judge it."""
    (count, features), seed = fitting.values.shape, settings.random_state
    chosen = Selection.of(fitting, Protocol(), np.arange(count), features, seed, "Calibration")
    values = as_doubles(fitting.values[chosen.rows])
    chosen = chosen.take(*chosen.distinct([values], np.arange(len(values))))
    split = chosen.split(features, seed, FOLDS)
    data = Prepared.of({UNNAMED: fitting.take(chosen.rows)}, {UNNAMED: transform}, split, settings)
    return data.front(fit_features(data.values, split, settings, np.random.default_rng(seed)).model)
