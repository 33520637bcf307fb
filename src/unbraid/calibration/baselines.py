"""Older schemes on an assessment's own people, at its FRR and against its thieves.

Neither learns more than each feature's own distribution and noise. It learns those from the people
that it is measured on, which favours it a little.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from unbraid.binding.codec import MOST_CORRELATION, Codec
from unbraid.binding.front_ends.base import Enrolment
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.traits import UNNAMED, Trait, Vectors, matrices_of
from unbraid.binding.limits import MAX_WIDTH
from unbraid.calibration.code_design import Design, design_for
from unbraid.calibration.learners.embeddings.whitening import fit_features
from unbraid.calibration.lengths import KeyLengths
from unbraid.calibration.samples import CaptureSet
from unbraid.calibration.settings import Settings
from unbraid.calibration.testbed import Testbed, trials_for_thieves
from unbraid.calibration.width import Split
from unbraid.coding.construction import design_code
from unbraid.data.splits import person_folds
from unbraid.security.attacks.guessing import guessing_cost
from unbraid.security.baselines import SignCodec, sign_modem
from unbraid.security.experiment import Effort
from unbraid.security.trials import Trials
from unbraid.support.arrays import at_most
from unbraid.support.errors import InputError

_FOLDS = 3
# A sign bit keeps about two thirds of what a faint coefficient tells.
_SIGN_LOSS = 1.5


@dataclass(frozen=True)
class Baseline:
    """The longest key within the scheme's FRR, and its guessing cost; 0 and None if it has none."""

    name: str
    description: str
    key_bits: int
    frr: float | None = None
    security_bits: float | None = None
    security_interval: tuple[float, float] | None = None
    cheapest_attack: str | None = None


class _Unchecked(Embeddings):
    """The older schemes refuse nothing."""

    def enrolment(self, captures: Sequence[Vectors], seed: bytes) -> Enrolment:
        vector = self._vector(self._whitened(matrices_of(captures)), seed)
        return Enrolment(vector, len(captures), (), self.probe(captures).search(len(captures)))


def measure_baselines(
    testbed: Testbed, frr: float, gamma: float, effort: Effort, seed: int, gallery: int
) -> tuple[Baseline, ...]:
    plan, values = testbed.trials.plan, testbed.features.values
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
    values = values[:, at_most(MAX_WIDTH, varying)]
    settings = Settings(
        max_frr=min(frr, 0.5),
        enroll_samples=plan.samples,
        probe_samples=plan.probe_samples,
        gamma=gamma,
        rotate=False,
        whiten=False,
        random_state=seed,
    )
    if values.shape[1] < 4:
        raise InputError("The baselines need at least 4 features that vary.")
    usable = testbed.data.selection.take(testbed.data.usable)
    owners = usable.owners
    folds = person_folds(owners.persons, folds=_FOLDS, random_state=seed)
    split = Split(owners.identities, owners.persons, folds=folds)
    model = fit_features(values, split, settings, np.random.default_rng(seed)).model
    front = _Unchecked((Trait(UNNAMED, values.shape[1], 0),), model)
    data = CaptureSet(testbed.data.samples, usable, [(row,) for row in values])
    trials, plain = trials_for_thieves(front, data, settings, seed), design_for(front, settings)

    def signs(bits: int) -> Codec | None:
        like = plain(round(_SIGN_LOSS * bits))
        if like is None or bits > 0.9 * model.width:
            return None
        known = np.minimum(like.edge * like.strengths, MOST_CORRELATION)
        code = design_code(np.ones(model.width, np.uint8), known, sign_modem(), bits)
        attempts = tuple((level, min(size, 2 ** (bits // 3))) for level, size in like.attempts)
        return SignCodec(gamma, False, code, like.strengths, attempts)

    def measured(name: str, description: str, design: Design, trials: Trials) -> Baseline:
        lengths = KeyLengths(design, trials, settings, effort.genuine_probes)
        if not (bits := lengths.longest()) or (codec := design(bits)) is None:
            return Baseline(name, description, 0)
        cost = guessing_cost(codec, trials, effort, seed, gallery)
        attack = cost.attack.name if cost.attack else None
        return Baseline(
            name, description, bits, lengths.frr(bits), cost.bits, cost.interval, attack
        )

    return (
        measured("plain", "The paper's plain scheme", plain, trials),
        measured("fuzzy_commitment", "Fuzzy commitment on sign bits", cache(signs), trials),
        measured("ours", "This scheme at its longest", testbed.redesign, testbed.trials),
    )
