"""What the measurements of one assessment share, and how hard they try."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.security.attacks.population import Population, populations
from unbraid.security.trials import Trials, enrol, opens
from unbraid.support.arrays import Indices
from unbraid.support.workers import spread

# Fewer cannot be each other's impostors and the thief's data too.
LEAST_PERSONS = 3

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Effort:
    """The most of each kind of trial.

    `impostor_pairs` is for the scheme's own key length; `impostor_pairs_elsewhere` for each other.
    A record meets `samples` of other people and `draws` from a model; for `victims` records, the
    `closest` of each are examined. For `owners_of_several` people, the thief holds each of
    `record_counts` records.
    """

    key_lengths: int
    genuine_probes: int
    impostor_pairs: int
    impostor_pairs_elsewhere: int
    victims: int
    samples: int
    draws: int
    closest: int
    list_sizes: tuple[int, ...]
    no_sample_records: int
    owners_of_several: int = 0
    record_counts: tuple[int, ...] = ()


EFFORTS = {
    "quick": Effort(3, 300, 600, 150, 40, 4000, 1000, 8, (8, 128), 60, 4, (2, 3, 10)),
    "standard": Effort(
        5, 2000, 8000, 1500, 150, 10_000, 2000, 24, (8, 256), 240, 20, (2, 3, 5, 10, 20)
    ),
    "full": Effort(
        5,
        20_000,
        1_000_000,
        5000,
        1000,
        40_000,
        10_000,
        48,
        (8, 128, 1024),
        600,
        60,
        (2, 3, 4, 5, 7, 10, 14, 20),
    ),
}
# Enough for one figure in a table of many.
GLANCE = Effort(1, 0, 0, 0, 16, 4000, 200, 4, (8,), 16)


class Stream(IntEnum):
    """Keeps apart the random numbers of different measurements."""

    VICTIMS, GENUINE, IMPOSTOR, RECORDS, SAMPLES, NO_SAMPLE, LINKING, POOL, DRAWS = range(9)
    GALLERY, COVARIANCE, SEVERAL = range(9, 12)


@dataclass(frozen=True, eq=False)
class Experiment:
    """`models[folds[row]]` is a thief's population model that never saw that row's person."""

    codec: Codec
    trials: Trials
    models: list[Population]
    folds: Indices
    effort: Effort
    seed: int
    scheduler: str | None

    @classmethod
    def prepare(
        cls, codec: Codec, trials: Trials, effort: Effort, seed: int, scheduler: str | None
    ) -> "Experiment":
        # The first use compiles the decoder, which Ctrl-C can stop only on this thread.
        opens(
            codec, enrol(codec, trials.enrolled[0], np.random.default_rng(0)), trials.predicted[:1]
        )
        models, folds = populations(trials.enrolled, trials.persons)
        return cls(codec, trials, models, folds, effort, seed, scheduler)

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
        return list(spread(work, self, pieces, task, scheduler=self.scheduler))
