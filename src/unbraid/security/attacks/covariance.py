"""A thief who knows the population's covariance exactly, as one with millions of samples would.

The people tested cannot give that covariance, but they do give its effective dimension. So the
attack with no sample is run on a simulated Gaussian population of that dimension.
"""

import numpy as np
from scipy.special import ndtri

from unbraid.binding.codec import Codec
from unbraid.security.attacks.cost import LEAST_RANKS, Attack, Cost
from unbraid.security.attacks.population import Population
from unbraid.security.attacks.predictors import PREDICTORS, rotated_likelihoods
from unbraid.security.attacks.rank import log2_rank
from unbraid.security.trials import TrialRecord
from unbraid.support.arrays import with_length
from unbraid.support.workers import checkpoint

_MOST_RECORDS = 48


def covariance_attack(
    codec: Codec, evenness: float, identities: int, rng: np.random.Generator, records: int
) -> Attack:
    """On up to this many `records`, where the variances of the population's axes are log-normal."""
    records = min(records, _MOST_RECORDS)
    code, width = codec.code, len(codec.strengths)
    variances = np.exp(np.sqrt(-np.log(evenness)) * ndtri((np.arange(width) + 0.5) / width))
    # A record's rotation is uniformly random, so one set of random axes stands for all.
    axes = np.linalg.qr(rng.standard_normal((width, width)))[0]
    population = Population(np.zeros(width), axes, variances / variances.mean())
    guessed, ranks = [predictor.guessed_bits(codec) for predictor in PREDICTORS], []
    for vector in population.draw(records, rng):
        checkpoint()
        vector = with_length(vector, np.sqrt(rng.chisquare(width)))
        secret = rng.integers(0, 2, code.secret_bits, dtype=np.uint8)
        symbols = code.encode(secret)
        record = TrialRecord(b"", secret, symbols, codec.modem.hide(vector, symbols, code.order))
        guesses = zip(rotated_likelihoods(codec, population, record), guessed, strict=True)
        ranks.append([log2_rank(each, symbols, code.secret_bits - bits) for each, bits in guesses])
    columns = zip(np.array(ranks).T, guessed, strict=True)
    best = min((Cost(each, records, LEAST_RANKS, bits) for each, bits in columns), key=Cost.order)
    return Attack(
        "known_covariance",
        f"No sample, and the covariance known: {evenness * width:.0f} effective directions",
        uses_samples=False,
        identities=identities,
        estimated_bits=best.bits,
        extrapolated=True,
        interval=best.interval(),
    )
