"""Enrolling and probing whole data sets through a front end's own methods.

Only two things differ from a deployment: the secrets are seeded, and a candidate is compared with
the secret itself and not through the MAC.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.front_ends.base import (
    Capture,
    Demands,
    Enrolment,
    FrontEnd,
    Probe,
    Search,
    all_of,
    usable_of,
)
from unbraid.data.identities import rows_by_code
from unbraid.security.plans import Owners, Plan
from unbraid.security.scatter import evenness_of, stranger_squares
from unbraid.support.arrays import Bytes, Indices, Mask, Reals, with_length
from unbraid.support.errors import BadCapture
from unbraid.support.text import counted
from unbraid.support.workers import checkpoint, in_parallel

# Of embeddings, in one piece of work.
_PAIRS_A_PIECE = 256
_PAIRED_ROWS = 1500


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

    def opens_for(self, codec: Codec, search: Search) -> bool:
        """Whether verification would come upon the secret."""
        checkpoint()
        return any(self.place_in(found) for found in search(codec, self.helper, self.seed))


def enrol(codec: Codec, enrolled: Reals, rng: np.random.Generator) -> TrialRecord:
    seed = rng.bytes(32)
    secret = rng.integers(0, 2, codec.code.secret_bits, dtype=np.uint8)
    symbols = codec.code.encode(secret)
    return TrialRecord(seed, np.packbits(secret), symbols, codec.hide(enrolled, symbols, seed))


@dataclass(frozen=True, eq=False)
class Trials:
    """The `enrolments` and the `probes` of a set, each by the row of its first capture.

    Each member of the `plan` is enrolled from its first rows, unless `refusals` say why not. Other
    runs of rows may be enrolled too, for the thief's sake. A probe is None if none of its captures
    could be read. `likeness` is the front end's.
    """

    owners: Owners
    plan: Plan
    enrolments: dict[int, Enrolment]
    refusals: dict[int, str]
    probes: Sequence[Probe | None]
    demands: Demands
    width: int
    likeness: Callable[[Reals, Sequence[Probe], int], Reals]

    @property
    def identities(self) -> Indices:
        return self.owners.identities

    @property
    def persons(self) -> Indices:
        return self.owners.persons

    @cached_property
    def applicants(self) -> Indices:
        """The first row of each identity that tried to enrol."""
        return np.array([rows[0] for rows in self.plan.members], np.intp)

    @cached_property
    def records(self) -> Indices:
        """Those of the `applicants` who got a record."""
        return self.applicants[np.isin(self.applicants, self.runs)]

    @cached_property
    def runs(self) -> Indices:
        """All rows from which something was enrolled."""
        return np.array(sorted(self.enrolments), np.intp)

    @cached_property
    def acquired(self) -> Mask:
        """Marks the rows that have a probe."""
        return np.array([probe is not None for probe in self.probes])

    @cached_property
    def spans_sessions(self) -> bool:
        later = self.owners.later
        return later is not None and any(later[rows].any() for rows in self.plan.members)

    @property
    def enrolled_persons(self) -> int:
        return len(np.unique(self.persons[self.records]))

    @cached_property
    def evenness(self) -> float:
        """Of all that was enrolled."""
        squares = stranger_squares(self.enrolled(self.runs), self.persons[self.runs], _PAIRED_ROWS)
        return evenness_of(squares, self.width)

    def enrolled(self, rows: Indices | Sequence[int]) -> Reals:
        """The vectors that were enrolled from `rows`."""
        return np.array([self.enrolments[row].vector for row in rows]).reshape(-1, self.width)

    def runs_of(self, row: int, count: int) -> Indices:
        """This many `runs` of this row's identity. They start far apart, to share few captures."""
        own: Indices = self.runs[self.identities[self.runs] == self.identities[row]]
        return own[np.arange(count) * len(own) // count]

    def without(self, refusals: dict[int, str]) -> "Trials":
        """With these further enrolments refused."""
        kept = {row: each for row, each in self.enrolments.items() if row not in refusals}
        return replace(self, enrolments=kept, refusals=self.refusals | refusals)

    @property
    def refusal_note(self) -> str:
        """How many enrolments were refused and why, in words; empty if none was."""
        if not self.refusals:
            return ""
        reason = Counter(self.refusals.values()).most_common(1)[0][0]
        return (
            f"{len(self.refusals):,} of {counted(len(self.applicants), 'enrolment')} failed, which "
            f"counts as rejecting their probes. The commonest reason: {reason}"
        )

    def genuine_pairs(
        self, most: int, rng: np.random.Generator, *, within_session: bool = False
    ) -> tuple[Indices, Indices]:
        """The rows of applicants and of their probes: all, or `most` drawn evenly from the persons.

        Where there are sessions, the probes are from another unless `within_session`.
        """
        spare = [rows[self.plan.samples :] for rows in self.plan.members]
        applicants = np.repeat(self.applicants, [len(rows) for rows in spare])
        rows = np.concatenate([np.zeros(0, np.intp), *spare])
        order = rng.permutation(len(rows))
        if self.owners.later is not None and self.spans_sessions:
            order = order[self.owners.later[rows[order]] != within_session]
        turns = np.zeros(len(order), np.intp)
        for own in rows_by_code(self.persons[rows[order]]):
            turns[own] = np.arange(len(own))
        chosen = np.sort(order[np.argsort(turns, kind="stable")[:most]])
        return applicants[chosen], rows[chosen]

    def predicted(self, record: int, row: int) -> Reals:
        """The prediction of the probe of `row`, in the pose that best suits `record`."""
        probe = self.probes[row]
        assert probe is not None
        return probe.predicted(self.plan.samples, self.enrolments[record].vector)

    def correlations(self, records: Indices, rows: Indices) -> Reals:
        """Of each pair in its best pose; 0 where the record or the probe is missing."""

        def correlation(record: int, row: int) -> float:
            if record not in self.enrolments or not self.acquired[row]:
                return 0.0
            enrolled = with_length(self.enrolments[record].vector, 1.0)
            return float(enrolled @ self.predicted(record, row) / self.width**0.5)

        def of_piece(_: None, piece: slice) -> list[float]:
            return list(map(correlation, records[piece].tolist(), rows[piece].tolist()))

        found = in_parallel(of_piece, None, self._pieces(len(rows)), "Posing probes")
        return np.concatenate([np.zeros(0), *found])

    def cosines(self, records: Indices, rows: Indices) -> Reals:
        """The front end's cheap `likeness` of every record with the probe of every row."""
        probes = [probe for row in rows if (probe := self.probes[row]) is not None]
        return screened(self.likeness, self.enrolled(records), probes, self.plan.samples)

    def opened(
        self,
        codec: Codec,
        records: Indices,
        rows: Indices,
        seed: Sequence[int],
        task: str,
        scheduler: str | None = None,
    ) -> Mask:
        """Whether the probe of each row opens its record. A missing one of either opens nothing."""
        # Each record is made once for all of its probes.
        order = np.argsort(records, kind="stable")
        pieces = [
            (codec, records[order[piece]], rows[order[piece]], seed)
            for piece in self._pieces(len(rows))
        ]
        task = f"{task} at {codec.code.secret_bits} bits"
        outcomes = np.zeros(len(rows), bool)
        # One piece is not worth sending all the trials to a cluster.
        found = in_parallel(
            _opened, self, pieces, task, scheduler=scheduler if pieces[1:] else None
        )
        outcomes[order] = [opens for piece in found for opens in piece]
        return outcomes

    def record(self, codec: Codec, row: int, seed: Sequence[int]) -> TrialRecord:
        return enrol(codec, self.enrolments[row].vector, np.random.default_rng([*seed, row]))

    def _pieces(self, count: int) -> list[slice]:
        step = self.demands.affordable(_PAIRS_A_PIECE, least=4)
        return [slice(start, start + step) for start in range(0, count, step)]


def _opened(trials: Trials, piece: tuple[Codec, Indices, Indices, Sequence[int]]) -> list[bool]:
    codec, records, rows, seed = piece
    made = {
        row: trials.record(codec, row, seed)
        for row in set(records.tolist())
        if row in trials.enrolments
    }
    return [
        record in made
        and (probe := trials.probes[row]) is not None
        and made[record].opens_for(codec, probe.search(trials.enrolments[record].count))
        for record, row in zip(records.tolist(), rows.tolist(), strict=True)
    ]


def screened(
    likeness: Callable[[Reals, Sequence[Probe], int], Reals],
    vectors: Reals,
    probes: Sequence[Probe],
    enrolled_samples: int,
) -> Reals:
    """A front end's `likeness`, on all cores."""

    def of_piece(_: None, start: int) -> Reals:
        return likeness(vectors, probes[start : start + _PAIRS_A_PIECE // 2], enrolled_samples)

    starts = range(0, len(probes), _PAIRS_A_PIECE // 2)
    return np.hstack(list(in_parallel(of_piece, None, starts, "Comparing strangers")))


def make_trials(
    fronts: Sequence[FrontEnd],
    captures: Sequence[Capture | BadCapture],
    owners: Owners,
    plan: Plan,
    seed: int,
    runs: int = 1,
) -> Trials:
    """Enrol and probe each row's capture with that row's front end.

    Each identity is enrolled from up to this many `runs` of its rows.
    """
    applicants = {int(rows[0]) for rows in plan.members}
    probe_rows = owners.probe_rows(plan)
    enrolments: dict[int, Enrolment] = {}
    refusals: dict[int, str] = {}
    probes: list[Probe | None] = [None] * len(captures)

    def try_identity(rows: Indices) -> None:
        checkpoint()
        front = fronts[rows[0]]
        for start in np.unique(np.arange(runs) * len(rows) // runs).tolist():
            first, run = int(rows[start]), np.roll(rows, -start)[: plan.samples]
            if runs == 1 and first not in applicants:
                continue
            noise = np.random.default_rng([seed, first]).bytes(32)
            try:
                enrolments[first] = front.enrolment(all_of([captures[row] for row in run]), noise)
            except BadCapture as fault:
                if first in applicants:
                    refusals[first] = fault.reason
        for row in rows.tolist():
            if usable := usable_of([captures[each] for each in probe_rows[row]]):
                probes[row] = front.probe(usable)

    def try_identities(_: None, piece: list[Indices]) -> None:
        for rows in piece:
            try_identity(rows)

    first, members = fronts[0], rows_by_code(owners.identities)
    step = first.demands.affordable(_PAIRS_A_PIECE // runs, least=1)
    pieces = [members[start : start + step] for start in range(0, len(members), step)]
    list(in_parallel(try_identities, None, pieces, "Enrolling"))
    return Trials(
        owners,
        plan,
        enrolments,
        dict(sorted(refusals.items())),
        probes,
        first.demands,
        first.model.width,
        first.likeness,
    )
