"""Older schemes on an assessment's own people, at its FRR and against its thieves.

Neither learns more than each feature's own distribution and noise. It learns those from the people
that it is measured on, which favours it a little.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unbraid.binding.codec import MOST_CORRELATION, Codec
from unbraid.binding.limits import MAX_WIDTH
from unbraid.calibration.learners.embeddings.whitening import fit_features
from unbraid.calibration.learners.ridges.fitting import KEY_LENGTHS, PROBES
from unbraid.calibration.lengths import KeyLengths
from unbraid.calibration.search import design_for
from unbraid.calibration.settings import Settings
from unbraid.calibration.testbed import Testbed
from unbraid.calibration.width import Split
from unbraid.coding.construction import design_code
from unbraid.data.splits import person_folds
from unbraid.security.attacks.guessing import guessing_cost
from unbraid.security.baselines import SignCodec, sign_modem
from unbraid.security.experiment import Effort
from unbraid.security.trials import trials_of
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
    frr: float | None
    security_bits: float | None
    cheapest_attack: str | None


def measure_baselines(
    testbed: Testbed, frr: float, gamma: float, effort: Effort, seed: int, gallery: int
) -> tuple[Baseline, ...]:
    owners, plan, rng = testbed.trials.owners, testbed.trials.plan, np.random.default_rng(seed)
    values = testbed.features.values
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
    values = values[:, varying[:: -(-len(varying) // MAX_WIDTH)]]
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
    folds = person_folds(owners.persons, folds=_FOLDS, random_state=seed)
    model = fit_features(
        values, Split(owners.identities, owners.persons, folds=folds), settings, rng
    ).model
    trials, plain = (
        trials_of(model, model.whitened(values), owners, plan, rng),
        design_for(model, settings),
    )

    def signs(bits: int) -> Codec | None:
        like = plain(round(_SIGN_LOSS * bits))
        if like is None or bits > 0.9 * model.width:
            return None
        edge = min(level for level, _ in like.attempts)
        known = np.minimum(edge * like.strengths, MOST_CORRELATION)
        code = design_code(np.ones(model.width, np.uint8), known, sign_modem(), bits)
        attempts = tuple((level, min(size, 2 ** (bits // 3))) for level, size in like.attempts)
        return SignCodec(gamma, False, code, like.strengths, attempts)

    slow = testbed.trials.work(testbed.codec)[1] > 1
    options: dict[str, Any] = (
        {"probes": PROBES, "lengths": KEY_LENGTHS} if slow else {"probes": effort.genuine_probes}
    )
    found = []
    for name, description, lengths in (
        (
            "plain",
            "The paper's plain scheme",
            KeyLengths(plain, trials, settings, probes=effort.genuine_probes),
        ),
        (
            "fuzzy_commitment",
            "Fuzzy commitment on sign bits",
            KeyLengths(signs, trials, settings, probes=effort.genuine_probes),
        ),
        (
            "ours",
            "This scheme at its longest",
            KeyLengths(testbed.redesign, testbed.trials, settings, **options),
        ),
    ):
        if not (bits := lengths.longest()) or (codec := lengths.codec(bits)) is None:
            found.append(Baseline(name, description, 0, None, None, None))
            continue
        cost, attack, _ = guessing_cost(codec, lengths.trials, effort, seed, gallery)
        cheapest = attack.name if attack else None
        found.append(Baseline(name, description, bits, lengths.frr(bits), cost, cheapest))
    return tuple(found)
