"""A thief who holds several records of one person, and no sample.

Each record leaks a little of the template under its public rotation. Expectation propagation pools
the leaks: every record in turn takes what the others say as a probe, and says what it then knows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import hadamard

from unbraid.binding.codec import Codec
from unbraid.binding.features import DITHER
from unbraid.binding.rotation import Rotation
from unbraid.coding.polar import PolarCode
from unbraid.security.experiment import Experiment, Stream
from unbraid.security.trials import TrialRecord, enrol
from unbraid.support.arrays import Reals, with_length
from unbraid.support.workers import checkpoint

_ROUNDS, _DECODE_EVERY, _LIST_SIZE = 30, 6, 256
_DAMPING = 0.7
_LEAST_NOISE, _LEAST_PRECISION = 0.01, 1e-4
# A finest level of more bits than this is treated as free, not summed out.
_MOST_SUMMED_BITS = 16
# Wider schemes are attacked for fewer people.
_FULL_WIDTH = 300


@dataclass(frozen=True)
class Holding:
    """Of `people` whose `records` the thief held, how many lost a key.

    The records come from the same captures, or from fresh ones as far as the data has them.
    """

    records: int
    people: int
    opened_same: int
    opened_fresh: int


@dataclass(frozen=True)
class SeveralRecords:
    """`least_records` is the fewest that opened anything, or None."""

    least_records: int | None
    holdings: tuple[Holding, ...]


def several_records(experiment: Experiment) -> SeveralRecords:
    effort, width = experiment.effort, len(experiment.codec.strengths)
    count = max(round(effort.owners_of_several * min(_FULL_WIDTH / width, 1)), 2)
    victims = experiment.victims[:count].tolist()
    pieces = [(k, row, fresh) for k in effort.record_counts for row in victims for fresh in (0, 1)]
    opened = experiment.run(_attack, pieces, "Attacking several records")
    totals = np.reshape(opened, (-1, len(victims), 2)).sum(axis=1).tolist()
    holdings = tuple(
        Holding(k, len(victims), *pair)
        for k, pair in zip(effort.record_counts, totals, strict=True)
    )
    least = min((h.records for h in holdings if h.opened_same or h.opened_fresh), default=None)
    return SeveralRecords(least, holdings)


def _attack(experiment: Experiment, piece: tuple[int, int, int]) -> bool:
    count, row, fresh = piece
    trials, rng = experiment.trials, experiment.rng(Stream.SEVERAL, *piece)
    vectors = trials.enrolled(trials.runs_of(row, count) if fresh else [row] * count)
    dither, lengths = rng.standard_normal((2, *vectors.shape))
    vectors = vectors + dither * DITHER / trials.plan.samples**0.5
    vectors = with_length(vectors, np.linalg.norm(lengths, axis=1, keepdims=True))
    noise = float(vectors.var(axis=0, ddof=1).mean())
    return opens_any(experiment.codec, [enrol(experiment.codec, v, rng) for v in vectors], noise)


def opens_any(codec: Codec, records: Sequence[TrialRecord], noise: float) -> bool:
    """Whether a list holds a record's secret. Enrolments differ from the template by `noise`."""
    code, width, noise = codec.code, len(codec.strengths), float(np.clip(noise, _LEAST_NOISE, 0.9))
    rotations = [Rotation(record.seed, width) for record in records] if codec.rotate else None

    def rotated(vectors: Reals, *, inverse: bool = False) -> Reals:
        if rotations is None:
            return vectors
        return np.array(
            [r.apply(v, inverse=inverse) for r, v in zip(rotations, vectors, strict=True)]
        )

    values, weights = codec.modem.candidates(np.array([r.helper for r in records]), code.order)
    log_weights = np.log(weights * code.used_symbols[:, :, None] + 1e-300) + values**2 / 2
    # What each record says of the template: a precision, and that times a mean.
    precisions, shifts = np.zeros((len(records), 1)), np.zeros((len(records), width))
    for round_ in range(1, _ROUNDS + 1):
        checkpoint()
        others = 1 / (1 - noise) + precisions.sum() - precisions
        means, variances = rotated((shifts.sum(axis=0) - shifts) / others), 1 / others + noise
        logs = log_weights - (values - means[..., None, None]) ** 2 / (
            2 * variances[..., None, None]
        )
        chances = np.exp(logs - logs.max(axis=(2, 3), keepdims=True))
        symbols = chances.sum(axis=3) + 1e-6 * code.used_symbols
        if round_ % _DECODE_EVERY == 0 and any(
            record.place_in(code.decode(likelihoods, min(_LIST_SIZE, 2 ** (code.secret_bits // 8))))
            for record, likelihoods in zip(records, symbols, strict=True)
        ):
            return True
        chances *= _finest_level_prior(code, symbols)[..., None] + 1e-30
        chances /= chances.sum(axis=(2, 3), keepdims=True)
        posterior = (chances * values).sum(axis=(2, 3))
        unsure = ((chances * values**2).sum(axis=(2, 3)) - posterior**2).mean(axis=1, keepdims=True)
        gained = np.maximum(1 / np.maximum(unsure, 1e-4) - 1 / variances, _LEAST_PRECISION)
        shift = rotated(posterior * (gained + 1 / variances) - means / variances, inverse=True)
        precisions += _DAMPING * (gained / (1 + noise * gained) - precisions)
        shifts += _DAMPING * (shift / (1 + noise * gained) - shifts)
    return False


def _finest_level_prior(code: PolarCode, symbols: Reals) -> Reals:
    """What the other coefficients say of each one's lowest bit, over all words of that level."""
    if code.order == 2 or code.level_bits[0] > _MOST_SUMMED_BITS:
        return np.ones_like(symbols)
    size, patterns = 1 << code.level_bits[0], code.finest_patterns
    zero, one = (symbols[:, :, bit::2].sum(axis=2) + 1e-30 for bit in (0, 1))
    scores = _walsh([np.bincount(patterns, row, size) for row in np.log(zero / one) / 2])
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    signs = _walsh(chances)[:, patterns] / chances.sum(axis=1, keepdims=True)
    pair = np.stack([(1 + signs) / zero, (1 - signs) / one], axis=2).clip(0) / 2
    return np.tile(pair, code.order // 2)


def _walsh(rows: ArrayLike) -> Reals:
    """The Walsh-Hadamard transform of each row, as two small matrix products."""
    size = np.shape(rows)[1]
    first = 1 << size.bit_length() // 2
    left, right = hadamard(first, float), hadamard(size // first, float)
    return np.asarray(left @ np.reshape(rows, (-1, first, size // first)) @ right).reshape(-1, size)
