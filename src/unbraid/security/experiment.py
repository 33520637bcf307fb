"""What the measurements of one assessment share, and how hard they try."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TypeVar

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.security.attacks.gallery import Tail
from unbraid.security.attacks.population import Population, populations
from unbraid.security.trials import Trials
from unbraid.support.arrays import Indices, Mask, Reals
from unbraid.support.workers import in_parallel

# Fewer cannot be each other's impostors and the thief's data too.
LEAST_PERSONS = 3
# Pairs of a record and a probe. Their intervals take a second at this many.
_MOST_SCREENED = 4_000_000

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True, kw_only=True)
class Effort:
    """The most of each kind of trial, for embeddings. A slower front end runs fewer pairs."""

    # Error rates: at how many key lengths, and with how many pairs at the scheme's own.
    key_lengths: int = 1
    genuine_probes: int = 0
    impostor_pairs: int = 0
    impostor_pairs_elsewhere: int = 0
    # A record meets this many samples of other people, and draws from a model of them.
    samples: int
    draws: int
    # For this many records, the closest of those go to the decoder with each of the list sizes.
    victims: int
    closest: int
    list_sizes: tuple[int, ...]
    no_sample_records: int
    # Of this many people, the thief holds each of these numbers of records.
    owners_of_several: int = 0
    record_counts: tuple[int, ...] = ()


EFFORTS = {
    "quick": Effort(
        key_lengths=3,
        genuine_probes=300,
        impostor_pairs=600,
        impostor_pairs_elsewhere=150,
        samples=4000,
        draws=1000,
        victims=40,
        closest=8,
        list_sizes=(8, 128),
        no_sample_records=60,
        owners_of_several=4,
        record_counts=(2, 3, 10),
    ),
    "standard": Effort(
        key_lengths=5,
        genuine_probes=2000,
        impostor_pairs=8000,
        impostor_pairs_elsewhere=1500,
        samples=10_000,
        draws=2000,
        victims=150,
        closest=24,
        list_sizes=(8, 256),
        no_sample_records=240,
        owners_of_several=20,
        record_counts=(2, 3, 5, 10, 20),
    ),
    "full": Effort(
        key_lengths=5,
        genuine_probes=20_000,
        impostor_pairs=1_000_000,
        impostor_pairs_elsewhere=5000,
        samples=40_000,
        draws=10_000,
        victims=1000,
        closest=48,
        list_sizes=(8, 128, 1024),
        no_sample_records=600,
        owners_of_several=60,
        record_counts=(2, 3, 4, 5, 7, 10, 14, 20),
    ),
}
# Enough for one figure in a table of many.
GLANCE = Effort(
    samples=4000, draws=200, victims=16, closest=4, list_sizes=(8,), no_sample_records=16
)


class Stream(IntEnum):
    """Keeps apart the random numbers of different measurements."""

    VICTIMS, GENUINE, IMPOSTOR, RECORDS, SAMPLES, NO_SAMPLE, LINKING, POOL, DRAWS = range(9)
    GALLERY, COVARIANCE, SEVERAL = range(9, 12)


@dataclass(frozen=True, eq=False)
class Screening:
    """The `cosines` of the `records` (rows) with the probes of the `pool`, as the front end ranks
    them. `foreign` marks the pairs of different identities.
    """

    records: Indices
    pool: Indices
    cosines: Reals
    foreign: Mask

    @cached_property
    def closest_first(self) -> Indices:
        """The places of the foreign pairs among the flattened cosines."""
        return np.flatnonzero(self.foreign)[np.argsort(-self.cosines[self.foreign], kind="stable")]


@dataclass(frozen=True, eq=False)
class Experiment:
    """`models[folds[row]]` is a thief's population model that never saw that row's person."""

    codec: Codec
    trials: Trials
    models: list[Population]
    folds: Indices
    screening: Screening
    effort: Effort
    seed: int
    scheduler: str | None

    @classmethod
    def prepare(
        cls, codec: Codec, trials: Trials, effort: Effort, seed: int, scheduler: str | None
    ) -> "Experiment":
        models, folds_of_runs = populations(
            trials.enrolled(trials.runs), trials.persons[trials.runs]
        )
        folds = np.full(len(trials.persons), -1)
        folds[trials.runs] = folds_of_runs

        rng = np.random.default_rng([seed, Stream.POOL])
        pool = np.sort(rng.permutation(np.flatnonzero(trials.acquired))[: effort.samples])
        records = np.sort(rng.permutation(trials.records)[: _MOST_SCREENED // len(pool)])
        foreign = trials.identities[records, None] != trials.identities[pool]
        screening = Screening(records, pool, trials.cosines(records, pool), foreign)
        return cls(codec, trials, models, folds, screening, effort, seed, scheduler)

    @cached_property
    def tail(self) -> Tail:
        persons, screening = self.trials.persons, self.screening
        return Tail(screening.cosines, persons[screening.records], persons[screening.pool])

    @property
    def victims(self) -> Indices:
        """The rows whose enrolments are attacked."""
        return self.rng(Stream.VICTIMS).permutation(self.trials.records)[: self.effort.victims]

    def rng(self, stream: Stream, *piece: int) -> np.random.Generator:
        """Seeded by the piece, so that it does not matter where or in what order pieces run."""
        return np.random.default_rng([self.seed, stream, *piece])

    def run(
        self, work: Callable[["Experiment", Piece], Outcome], pieces: Sequence[Piece], task: str
    ) -> list[Outcome]:
        return list(in_parallel(work, self, pieces, task, scheduler=self.scheduler))
