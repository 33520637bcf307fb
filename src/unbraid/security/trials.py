"""Enrolling and probing whole data sets, with seeded secrets in place of the system's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.features import FeatureModel
from unbraid.binding.limits import MAX_KEY_BITS, MIN_KEY_BITS
from unbraid.coding.information import gaussian_information
from unbraid.data.identities import rows_by_code, run_means
from unbraid.support.arrays import Bytes, Indices, Reals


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
class Trials:
    """Row i of `enrolled` binds sample i and its identity's next ones; `predicted` probes with it.

    An identity with samples to spare is enrolled from its first ones. `records` are those rows
    of `enrolled`, and `probes[r]` the remaining samples of record r.
    """

    enrolled: Reals
    predicted: Reals
    identities: Indices
    persons: Indices
    samples: int
    records: Indices
    probes: list[Indices]

    def genuine_pairs(self, most: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """Numbers of records and their probes' rows: all, or `most` drawn at random."""
        records = np.repeat(np.arange(len(self.records)), [len(rows) for rows in self.probes])
        chosen = np.sort(rng.permutation(len(records))[:most])
        return records[chosen], np.concatenate(self.probes)[chosen]

    def information(self, records: Indices, rows: Indices) -> Reals:
        """The bits that each probe shares with its record, judging by their angle."""
        enrolled, width = self.enrolled[self.records[records]], self.enrolled.shape[1]
        cosines = (enrolled * self.predicted[rows]).sum(axis=1) / np.linalg.norm(enrolled, axis=1)
        bits: Reals = width * gaussian_information(np.maximum(cosines / np.sqrt(width), 0))
        return bits


def make_trials(
    model: FeatureModel,
    dithered: Reals,
    probing: Reals,
    identities: Indices,
    persons: Indices,
    samples: int,
    rng: np.random.Generator,
) -> Trials:
    """From each sample's coordinates as enrolment and as verification see them."""
    members = [rows for rows in rows_by_code(identities) if len(rows) > samples]
    means = run_means(dithered, identities, samples)
    return Trials(
        enrolled=model.enrolled(means, samples, rng.standard_normal(means.shape)),
        predicted=model.predicted(probing, 1, samples),
        identities=identities,
        persons=persons,
        samples=samples,
        records=np.array([rows[0] for rows in members], np.intp),
        probes=[rows[samples:] for rows in members],
    )


def trials_of(
    model: FeatureModel,
    whitened: Reals,
    identities: Indices,
    persons: Indices,
    samples: int,
    rng: np.random.Generator,
) -> Trials:
    """For whitened samples of people that the model never saw."""
    dithered = model.coordinates(whitened, rng.standard_normal(whitened.shape))
    probing = model.coordinates(whitened)
    return make_trials(model, dithered, probing, identities, persons, samples, rng)


def spare_samples(identities: Indices, wanted: int) -> int:
    """How many samples to enrol from: `wanted`, or fewer if hardly an identity has one more."""
    sizes = np.sort(np.bincount(identities))[::-1]
    enough = min(max(len(sizes[sizes > 1]) // 10, 5), len(sizes[sizes > 1]))
    return max(min(wanted, int(sizes[enough - 1]) - 1), 1) if enough else 1


def run_pairs(
    codec: Codec, trials: Trials, records: Indices, rows: Indices, seed: int
) -> list[bool]:
    """Whether each probe opens its record. `records` must be sorted."""
    outcomes: list[bool] = []
    for record in np.unique(records):
        rng = np.random.default_rng([seed, record])
        stored = enrol(codec, trials.enrolled[trials.records[record]], rng)
        outcomes += opens(codec, stored, trials.predicted[rows[records == record]])
    return outcomes


def longest_key(information: Reals, frr: float, rate_at: Callable[[int], float]) -> int:
    """The longest even key length at which `rate_at` is within `frr`, by bisection; or 0."""
    # No code carries much more than the probes share with their records.
    ceiling = min(1.1 * float(np.quantile(information, frr)) + 10, MAX_KEY_BITS)
    passed, failed = MIN_KEY_BITS // 2 - 1, int(ceiling) // 2 + 1
    while failed - passed > 1:
        middle = (passed + failed + 1) // 2
        passed, failed = (middle, failed) if rate_at(2 * middle) <= frr else (passed, middle)
    return 2 * passed if 2 * passed >= MIN_KEY_BITS else 0
