"""Enrolling and probing whole data sets, with seeded secrets in place of the system's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.codec import Codec
from unbraid.binding.features import FeatureModel
from unbraid.coding.information import gaussian_information
from unbraid.data.identities import rows_by_code, run_means
from unbraid.data.labels import encode
from unbraid.support.arrays import Bytes, Indices, Reals, with_length
from unbraid.support.workers import checkpoint

_PROBES_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class TrialRecord:
    """A record whose secret the experimenter knows."""

    seed: bytes
    secret: Bytes
    symbols: Bytes
    helper: Bytes

    def place_in(self, candidates: Bytes) -> int:
        """How many candidates must be checked to reach the secret; 0 if it is not there."""
        matches = (candidates == self.secret).all(axis=1)
        return int(matches.argmax()) + 1 if matches.any() else 0


def enrol(codec: Codec, enrolled: Reals, rng: np.random.Generator) -> TrialRecord:
    seed = rng.bytes(32)
    secret = rng.integers(0, 2, codec.code.secret_bits, dtype=np.uint8)
    symbols = codec.code.encode(secret)
    return TrialRecord(seed, np.packbits(secret), symbols, codec.hide(enrolled, symbols, seed))


def opens(codec: Codec, record: TrialRecord, predictions: Reals) -> list[bool]:
    """For each probe, whether verification would come upon the secret."""
    return [
        any(record.place_in(found) for found in codec.candidates(record.helper, prediction))
        for prediction in codec.rotated(predictions, record.seed)
    ]


@dataclass(frozen=True, eq=False)
class Owners:
    """Each row's identity and person, numbered from 0.

    `later` marks rows from outside their identity's enrolment session, which follow its others.
    """

    identities: Indices
    persons: Indices
    later: NDArray[np.bool_] | None = None

    def plan(self, samples: int, probe_samples: int) -> "Plan":
        """Enrol from `samples` and probe with `probe_samples`; or fewer, where there
        are too few.
        """
        sizes = np.bincount(self.identities)
        if self.later is not None:
            samples = min(
                samples, max(int(np.median(np.bincount(self.identities, ~self.later))), 1)
            )
        ordered = np.sort(sizes[sizes > 1])[::-1]
        # Some identities must have what is asked for: a tenth, and five if there are as many.
        size = (
            int(ordered[min(max(len(ordered) // 10, 5), len(ordered)) - 1]) if len(ordered) else 2
        )
        samples = min(samples, size - 1)
        probe_samples = min(probe_samples, size - samples)
        members = [
            rows
            for rows in rows_by_code(self.identities)
            if len(rows) >= samples + probe_samples
            and (self.later is None or not self.later[rows[:samples]].any())
        ]
        return Plan(samples, probe_samples, members)

    def lack(self, samples: int, probe_samples: int) -> str:
        """What an identity needs for such a plan, in words."""
        total = f"more than {samples + probe_samples - 1} samples"
        return (
            total if self.later is None else f"{total}, with {samples} in their enrolment session"
        )

    def runs(self, plan: "Plan") -> Indices:
        """A code for the rows that may be joined in a probe: no enrolled one, and one session."""
        spare = np.zeros(len(self.identities), np.intp)
        for rows in plan.members:
            spare[rows[plan.samples :]] = 1
        return encode(4 * self.identities + 2 * spare + (0 if self.later is None else self.later))


@dataclass(frozen=True, eq=False)
class Plan:
    """Each of `members` lists an identity's rows: the first `samples` enrol, and the rest probe."""

    samples: int
    probe_samples: int
    members: list[Indices]


@dataclass(frozen=True, eq=False)
class Trials:
    """Row i of `enrolled` binds sample i and its identity's next ones; `predicted` probes with it.

    Record r is enrolled from the row `records[r]` and probed with the rows `probes[r]`. A kind of
    scheme that does more than decode a prediction overrides the last five methods.
    """

    enrolled: Reals
    predicted: Reals
    owners: Owners
    plan: Plan

    @property
    def identities(self) -> Indices:
        return self.owners.identities

    @property
    def persons(self) -> Indices:
        return self.owners.persons

    @cached_property
    def records(self) -> Indices:
        return np.array([rows[0] for rows in self.plan.members], np.intp)

    @cached_property
    def probes(self) -> list[Indices]:
        return [rows[self.plan.samples :] for rows in self.plan.members]

    @cached_property
    def spans_sessions(self) -> bool:
        later = self.owners.later
        return later is not None and any(later[rows].any() for rows in self.probes)

    def genuine_pairs(
        self, most: int, rng: np.random.Generator, *, within_session: bool = False
    ) -> tuple[Indices, Indices]:
        """Numbers of records and their probes' rows: all, or `most` drawn evenly from the persons.

        Where there are sessions, the probes are from another unless `within_session`.
        """
        records = np.repeat(np.arange(len(self.records)), [len(rows) for rows in self.probes])
        rows = np.concatenate([np.zeros(0, np.intp), *self.probes])
        order = rng.permutation(len(rows))
        if self.owners.later is not None and self.spans_sessions:
            order = order[self.owners.later[rows[order]] != within_session]
        turns = np.zeros(len(order), np.intp)
        for own in rows_by_code(self.persons[rows[order]]):
            turns[own] = np.arange(len(own))
        chosen = np.sort(order[np.argsort(turns, kind="stable")[:most]])
        return records[chosen], rows[chosen]

    def information(self, records: Indices, rows: Indices) -> Reals:
        """The bits that each probe shares with its record, judging by their angle."""
        enrolled, width = self.enrolled[self.records[records]], self.enrolled.shape[1]
        cosines = (enrolled * self.predicted[rows]).sum(axis=1) / np.linalg.norm(enrolled, axis=1)
        bits: Reals = width * gaussian_information(np.maximum(cosines / np.sqrt(width), 0))
        return bits

    def opens(self, codec: Codec, record: TrialRecord, row: int, probes: Indices) -> list[bool]:
        """Whether each of the rows `probes` opens the `record` of this `row`."""
        return opens(codec, record, self.predicted[probes])

    def cosines(self, rows: Indices, probes: Indices) -> Reals:
        """Between the records of `rows` and other identities' `probes`, in their best poses."""
        cosines: Reals = with_length(self.enrolled[rows], 1.0) @ self.predicted[probes].T
        return np.asarray(cosines / self.enrolled.shape[1] ** 0.5)

    def toward(self, row: int, probes: Indices) -> Reals:
        """The predictions of `probes`, in the poses that best suit the record of `row`."""
        return self.predicted[probes]

    def worth_running(self, rows: Indices, probes: Indices, most: int) -> NDArray[np.bool_]:
        """The impostor pairs to run. Where running is slow, it is the `most` that are closest."""
        return np.ones(len(rows), bool)

    def work(self, codec: Codec) -> tuple[int, int]:
        """The secrets that a rejection checks, and the poses in which a thief tries a sample."""
        return sum(size for _, size in codec.attempts), 1


def make_trials(
    model: FeatureModel,
    dithered: Reals,
    probing: Reals,
    owners: Owners,
    plan: Plan,
    rng: np.random.Generator,
) -> Trials:
    """From each sample's coordinates as enrolment and as verification see them."""
    means = run_means(dithered, owners.identities, plan.samples)
    if plan.probe_samples > 1:
        probing = run_means(probing, owners.runs(plan), plan.probe_samples)
    enrolled = model.enrolled(means, plan.samples, rng.standard_normal(means.shape))
    return Trials(
        enrolled, model.predicted(probing, plan.probe_samples, plan.samples), owners, plan
    )


def trials_of(
    model: FeatureModel, whitened: Reals, owners: Owners, plan: Plan, rng: np.random.Generator
) -> Trials:
    """For whitened samples of people that the model never saw."""
    dithered = model.coordinates(whitened, rng.standard_normal(whitened.shape))
    return make_trials(model, dithered, model.coordinates(whitened), owners, plan, rng)


def run_pairs(
    codec: Codec, trials: Trials, records: Indices, rows: Indices, seed: Sequence[int]
) -> list[bool]:
    """Whether each probe opens its record. `records` must be sorted."""
    outcomes: list[bool] = []
    for record in np.unique(records).tolist():
        row, probes = trials.records[record], rows[records == record]
        stored = enrol(codec, trials.enrolled[row], np.random.default_rng([*seed, record]))
        for start in range(0, len(probes), _PROBES_AT_ONCE):
            checkpoint()
            outcomes += trials.opens(codec, stored, row, probes[start : start + _PROBES_AT_ONCE])
    return outcomes
