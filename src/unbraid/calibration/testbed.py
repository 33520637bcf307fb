"""A calibrated scheme together with other people's samples, ready to be measured."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.front_ends.base import FrontEnd, usable_of
from unbraid.binding.scheme import Scheme
from unbraid.calibration.code_design import Design, design_for
from unbraid.calibration.embeddings import LabelledEmbeddings, labelled_traits
from unbraid.calibration.pictures import LabelledPictures
from unbraid.calibration.row_digests import seen_rows
from unbraid.calibration.samples import CaptureSet, Samples, sitting_note
from unbraid.calibration.selection import persons_of
from unbraid.calibration.settings import Settings
from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.security.experiment import Stream
from unbraid.security.trials import Trials, make_trials
from unbraid.support.arrays import Mask, Reals
from unbraid.support.checks import whole_number
from unbraid.support.errors import BadCapture, InputError
from unbraid.support.text import counted
from unbraid.support.workers import in_parallel

# Enrolments of one identity from different runs of its captures, for a thief to learn from and to
# steal: of embeddings, and however slow a front end is.
_RUNS, _LEAST_RUNS = 20, 4


@dataclass(frozen=True, eq=False)
class Testbed:
    """`redesign(bits)` is the codec that calibration would have made for another key length."""

    front: FrontEnd
    codec: Codec
    redesign: Design
    data: CaptureSet
    trials: Trials
    on_calibration_data: bool
    notes: tuple[str, ...]

    @cached_property
    def features(self) -> Templates:
        """The usable captures as the scheme takes them."""
        return self._labelled(np.hstack(self.front.features(usable_of(self.data.captures))))

    @cached_property
    def whitened(self) -> Templates:
        """The usable captures on the scheme's directions, each posed on its identity's record."""
        trials = self.trials
        vectors = {trials.identities[row]: trials.enrolments[row].vector for row in trials.records}

        def predicted(_: None, place: int) -> Reals:
            probe = self.front.probe([self.data.captures[place]])
            return probe.predicted(trials.plan.samples, vectors.get(trials.identities[place]))

        places = self.data.usable.tolist()
        return self._labelled(
            np.array(list(in_parallel(predicted, None, places, "Posing captures")))
        )

    def _labelled(self, values: Reals) -> Templates:
        owners = self.data.selection.take(self.data.usable).owners
        return Templates(values, owners.identities, owners.persons)


def make_testbed(
    scheme: Scheme,
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    sessions: Any = None,
    split: Any = None,
    enroll_session: Any = None,
    probe_samples: int | None = None,
    seed: int = 0,
) -> Testbed:
    """Of the persons that calibration did not see; or of all, if it saw them all."""
    if not isinstance(scheme, Scheme):
        raise InputError(f"scheme must be a Scheme, not {type(scheme).__name__}; see Scheme.load.")
    parts, front, codec = scheme._parts, scheme._parts.front, scheme._parts.codec
    probe_samples = parts.probe_samples if probe_samples is None else probe_samples
    settings = Settings(
        enroll_samples=parts.enroll_samples,
        probe_samples=whole_number("probe_samples", probe_samples, 1, front.demands.most_captures),
        gamma=codec.gamma,
        rotate=codec.rotate,
    )
    samples: Samples
    if front.extractor is None:
        given = labelled_traits(X, labels, groups, sessions, "Assessment")
        samples = LabelledEmbeddings(given).ordered_as(front.traits)
    else:
        samples = LabelledPictures.of(X, labels, groups, sessions, "Assessment", front.depth)
    protocol = Protocol.of(samples.labelled, split=split, enroll_session=enroll_session)

    seen = seen_rows(samples.digests, persons_of(samples.labelled), parts.row_digests)
    asked = np.ones(len(seen), bool) if protocol.fitting is None else ~protocol.fitting

    def read(wanted: Mask) -> CaptureSet:
        return CaptureSet.read(front, samples, protocol, np.flatnonzero(wanted), seed, "Assessment")

    new = asked & ~seen
    all_seen = not new.any()
    data = read(asked if all_seen else new)
    # Calibration keeps no digest of one whose every capture it refused, so such a person seems new.
    if not all_seen and not len(data.usable) and seen[asked].any():
        data, all_seen = read(asked), True
    notes = data.notes(front.network)
    if not all_seen and new.sum() not in (asked.sum(), parts.findings.get("n_reserved_samples")):
        notes.append(
            f"Left out: {counted(int(seen[asked].sum()), 'sample')} of persons that the scheme "
            "was calibrated on."
        )

    trials = trials_for_thieves(front, data, settings, seed)
    trials = _tried_with_own_captures(trials, codec, seed, singly=parts.probe_samples == 1)
    notes += [trials.refusal_note, sitting_note(front, trials)]
    kept = tuple(dict.fromkeys(filter(None, notes)))
    return Testbed(front, codec, design_for(front, settings), data, trials, all_seen, kept)


def trials_for_thieves(front: FrontEnd, data: CaptureSet, settings: Settings, seed: int) -> Trials:
    """With several enrolments of each identity."""
    owners, runs = data.selection.owners, front.demands.affordable(_RUNS, _LEAST_RUNS)
    plan = owners.plan(settings.enroll_samples, settings.probe_samples)
    return make_trials([front] * len(data.captures), data.captures, owners, plan, seed, runs)


def _tried_with_own_captures(trials: Trials, codec: Codec, seed: int, *, singly: bool) -> Trials:
    """The last check of `Scheme.enroll`, which needs the record."""

    def refusal(_: None, row: int) -> str | None:
        opens = partial(trials.record(codec, row, [seed, Stream.RECORDS]).opens_for, codec)
        try:
            trials.enrolments[row].try_own_captures(codec, opens, singly=singly)
        except BadCapture as fault:
            return fault.reason
        return None

    rows = trials.records.tolist()
    reasons = zip(rows, in_parallel(refusal, None, rows, "Checking the records"), strict=True)
    return trials.without({row: reason for row, reason in reasons if reason})
