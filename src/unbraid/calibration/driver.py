"""The one calibration: select, fold, learn, choose the key length, and screen strangers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.front_ends.base import FrontEnd, usable_of
from unbraid.binding.limits import MIN_WIDTH
from unbraid.binding.parts import Parts
from unbraid.calibration.code_design import design_for
from unbraid.calibration.findings import Findings, findings_of
from unbraid.calibration.learners.base import Learner, Learnt
from unbraid.calibration.lengths import PROBES, KeyLengths
from unbraid.calibration.row_digests import identity_digests
from unbraid.calibration.samples import CaptureSet, Samples, sitting_note
from unbraid.calibration.settings import Settings
from unbraid.calibration.strangers import ClosePair, Strangers
from unbraid.data.protocols import Protocol
from unbraid.security.attacks.cost import Protection
from unbraid.security.plans import Owners
from unbraid.security.trials import Trials, make_trials
from unbraid.support.arrays import Indices
from unbraid.support.checks import whole_number
from unbraid.support.errors import InputError, option

# Of the width, after a rehearsal that fails.
_NARROWING = 0.75
_MOST_UNUSABLE = 0.5
# The share of a key's bits that must be protected.
_LEAST_PROTECTED = 0.25


@dataclass
class Observations:
    """What a calibration has seen so far. Its report is made from these, even if it fails."""

    notes: list[str] = field(default_factory=list)
    data: CaptureSet | None = None
    lengths: KeyLengths | None = None
    closest: list[ClosePair] = field(default_factory=list)
    parts: Parts | None = None
    # For any key length. It takes seconds, so only a report asks.
    protection: Callable[[Codec], Protection] | None = None


def calibrate(
    learner: Learner,
    samples: Samples,
    protocol: Protocol,
    rows: Indices,
    settings: Settings,
    seen: Observations,
) -> None:
    """Leave in `seen` a scheme from these `rows` of the `samples`. The others are kept back."""
    seed = settings.random_state
    for name in ("enroll_samples", "probe_samples"):
        whole_number(name, getattr(settings, name), 1, learner.demands.most_captures)
    data = seen.data = CaptureSet.read(learner, samples, protocol, rows, seed, "Calibration")
    seen.notes += data.notes(learner.network)
    if len(data.faults) > _MOST_UNUSABLE * len(data.captures):
        raise InputError(f"{data.fault_note} Are they all from one sensor?")
    usable = data.selection.take(data.usable, (data.fault_note,))
    split = usable.split(learner.capture_size, seed, learner.most_folds)

    # An automatic width is narrowed until no record opens without a sample.
    automatic, narrower = settings.whiten and not settings.width, None
    while True:
        learnt = learner.learn(usable_of(data.captures), split, narrower)
        held_out = [_for_every_row(fronts, data, learnt) for fronts in learnt.held_out]
        trials = _pooled_trials(data, held_out, settings)
        probes = PROBES * min(len(held_out), 3)
        design = design_for(learnt.front, settings)
        lengths = seen.lengths = KeyLengths(design, trials, settings, probes)
        codec = lengths.chosen(learnt.width.limit if automatic else None)
        rehearsal = learnt.rehearse(codec.code.secret_bits)
        if rehearsal.passed or not automatic:
            break
        if (narrowed := int(_NARROWING * learnt.width.safe)) < MIN_WIDTH:
            raise InputError("Records of this data open without a sample, at every width.")
        narrower = narrowed, "wider records gave themselves away without a sample"

    strangers = Strangers.screen(data, held_out[0], trials, seed)
    reserved = len(samples.labelled.values) - len(rows)
    costs = cache(partial(strangers.protection, evenness=learnt.width.evenness, seed=seed))
    findings = findings_of(
        lengths, codec, learnt.width, rehearsal, data, costs(codec), reserved, settings
    )
    seen.closest = strangers.closest()
    seen.protection = lambda other: costs(other)[0]
    # The gravest first, since a terminal may have room for no other.
    seen.notes = [*findings["warnings"], _label_note(seen.closest, codec, lengths), *seen.notes]
    seen.notes += [*learnt.notes, trials.refusal_note, sitting_note(learner, trials)]
    seen.parts = Parts(
        front=learnt.front,
        codec=codec,
        enroll_samples=settings.enroll_samples,
        probe_samples=settings.probe_samples,
        findings=findings,
        row_digests=identity_digests(samples.digests[usable.rows], split.identities),
    )
    _refuse_if_weak(findings, codec.code.secret_bits, settings)


def _for_every_row(fronts: Sequence[FrontEnd], data: CaptureSet, learnt: Learnt) -> list[FrontEnd]:
    """`fronts` are those of the usable rows. Any other row goes with its identity."""
    identities = data.selection.owners.identities
    of_identity = dict(zip(identities[data.usable].tolist(), fronts, strict=True))
    return [of_identity.get(identity, learnt.front) for identity in identities.tolist()]


def _pooled_trials(data: CaptureSet, held_out: list[list[FrontEnd]], settings: Settings) -> Trials:
    """Each identity once for every split, under a front end that never saw its person."""
    first, copies = data.selection.owners, len(held_out)
    count = int(first.identities.max()) + 1
    owners = Owners(
        np.concatenate([first.identities + count * copy for copy in range(copies)]),
        np.tile(first.persons, copies),
        None if first.later is None else np.tile(first.later, copies),
    )
    plan = owners.plan(settings.enroll_samples, settings.probe_samples)
    fronts = [front for each in held_out for front in each]
    return make_trials(fronts, data.captures * copies, owners, plan, settings.random_state)


def _label_note(closest: list[ClosePair], codec: Codec, lengths: KeyLengths) -> str:
    """Names the closest pair of strangers if it alone would open a record.

    A short key lets many pairs in, and then it is named if it alone matches as well as owners do.
    """
    like_owners = float(np.quantile(lengths.correlations, 0.1))
    opening = [pair for pair in closest if pair.correlation >= codec.edge]
    if len(opening) != 1 and sum(pair.correlation >= like_owners for pair in opening) != 1:
        return ""
    pair = opening[0]
    return (
        f"One pair of strangers matches like one person: {pair.identity}, and {pair.sample} of "
        f"{pair.stranger}. It may be a wrong label, so the protected bits leave it out. If they "
        "really are two people, the key protects far less."
    )


def _refuse_if_weak(findings: Findings, key_bits: int, settings: Settings) -> None:
    # Without whitening it is the paper's plain scheme, which is only a baseline.
    if settings.allow_weak or not settings.whiten:
        return
    if (protected := findings["protected_bits"]) < _LEAST_PROTECTED * key_bits:
        low, high = findings["protected_bits_interval"]
        raise InputError(
            f"The {key_bits}-bit key would protect only about {protected:.0f} bits "
            f"({low:.0f} to {high:.0f}), since strangers are too alike. The report names the "
            "closest pairs: look for what their captures share, or for wrong labels. To go on all "
            f"the same, give {option('allow_weak=True', '--allow-weak')}."
        )
