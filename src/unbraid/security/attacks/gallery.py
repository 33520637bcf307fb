"""A thief with far more samples than were tested, among whom are closer look-alikes.

The closest impostor pairs give a tail, which is carried on to one pair in `gallery`. The rank of
the true secret for a sample that close is simulated.
"""

import numpy as np
from scipy.special import betaincinv

from unbraid.binding.codec import Codec
from unbraid.data.labels import encode
from unbraid.security.attacks.cost import Attack
from unbraid.security.attacks.rank import log2_rank
from unbraid.security.intervals import person_weights
from unbraid.support.arrays import Indices, Reals, with_length
from unbraid.support.workers import checkpoint

DEFAULT_GALLERY = 1_000_000

_TAIL_SHARE, _LEAST_TAIL = 0.01, 30
_RESAMPLES, _QUANTILES = 200, 40
_COSINES = np.linspace(0.02, 0.98, 25)
_DRAWS = 16
# The tail's length over that of a population with no look-alikes: up to the first it is taken to
# be such a one, and from the second on to be exponential.
_LIGHT, _HEAVY = 1.1, 1.3


def gallery_attack(codec: Codec, tail: "Tail", gallery: int, rng: np.random.Generator) -> Attack:
    ranks = _simulated_ranks(codec, rng)
    count = int(tail.persons.max()) + 1
    resamples = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    bits, *others = (
        _cost(*tail.quantiles(times, gallery), ranks) for times in (np.ones(count), *resamples)
    )
    low, high = np.minimum(np.quantile(others, [0.025, 0.975]), codec.code.secret_bits)
    return Attack(
        "large_gallery",
        f"A gallery of {gallery:,} other people's samples",
        uses_samples=True,
        identities=tail.n_records,
        estimated_bits=bits,
        extrapolated=True,
        interval=(float(low), float(high)),
    )


class Tail:
    """Of the `cosines` of records (rows) and samples, whose persons are `owners` and `others`."""

    def __init__(self, cosines: Reals, owners: Indices, others: Indices) -> None:
        self.persons, self.n_records = encode(np.concatenate([owners, others])), len(owners)
        self._owners, self._others = np.split(self.persons, [len(owners)])
        foreign = self._owners[:, None] != self._others
        found = cosines[foreign]
        self._start = float(
            np.quantile(found, 1 - min(max(_TAIL_SHARE, _LEAST_TAIL / len(found)), 0.25))
        )
        self._rows, self._columns = np.nonzero(foreign & (cosines >= self._start))
        self._excess = cosines[self._rows, self._columns] - self._start
        self._freedom = 1 / max(float(np.mean((found - found.mean()) ** 2)), 1e-6)

    def quantiles(self, times: Reals, gallery: int) -> tuple[Reals, Reals]:
        """Shares of samples, down to one in `gallery`, and the cosine that each share exceeds.

        Each person counts as many `times`.
        """
        first, second = (person_weights(x) * times[x] for x in (self._owners, self._others))
        own = [
            np.bincount(x, w, len(times))
            for x, w in ((self._owners, first), (self._others, second))
        ]
        pairs = max(float(first.sum() * second.sum() - own[0] @ own[1]), 1e-9)
        weights = first[self._rows] * second[self._columns] + 1e-12
        share = float(np.clip(weights.sum() / pairs, 1e-6, 0.5))
        length = float(np.average(self._excess, weights=weights))
        shares = np.geomspace(max(share, 1 / gallery), 1 / gallery, _QUANTILES)
        beyond = np.log(share / shares)
        # Independent features put vectors evenly on a sphere, whose tail falls ever faster.
        evenly = self._on_sphere(shares) - self._on_sphere(np.array(share))
        middles = share * (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        expected = float(np.mean(self._on_sphere(middles)) - self._on_sphere(np.array(share)))
        ratio = length / max(expected, 1e-9)
        heavy = float(np.clip((ratio - _LIGHT) / (_HEAVY - _LIGHT), 0, 1))
        return shares, self._start + heavy * length * beyond + (1 - heavy) * ratio * evenly

    def _on_sphere(self, shares: Reals) -> Reals:
        half = max(self._freedom - 1, 1) / 2
        cosines: Reals = 1 - 2 * betaincinv(half, half, shares)
        return cosines


def _simulated_ranks(codec: Codec, rng: np.random.Generator) -> Reals:
    """log₂ of the secret's place, as (draw, cosine)."""
    code, width = codec.code, len(codec.strengths)
    ranks = []
    for _ in range(_DRAWS):
        checkpoint()
        vector, noise = rng.standard_normal((2, width))
        along = with_length(vector, 1.0)
        aside = with_length(noise - (noise @ along) * along, 1.0)
        symbols = code.encode(rng.integers(0, 2, code.secret_bits, dtype=np.uint8))
        helper = codec.modem.hide(vector, symbols, code.order)
        probes = width**0.5 * (
            np.outer(_COSINES, along) + np.outer(np.sqrt(1 - _COSINES**2), aside)
        )
        likelihoods = [
            codec.likelihoods(helper, *pair) for pair in zip(probes, _COSINES, strict=True)
        ]
        ranks.append(
            log2_rank(np.array(likelihoods) * code.used_symbols, symbols, code.secret_bits)
        )
    return np.array(ranks)


def _cost(shares: Reals, cosines: Reals, ranks: Reals) -> float:
    """At the best length of list, with every sample of the gallery tried to that length."""
    # Each step of the shares is given the cosine at its middle, and the last the closest one.
    chances = np.tile(-np.diff(shares, append=0) / len(ranks), len(ranks))
    cosines = np.append((cosines[1:] + cosines[:-1]) / 2, cosines[-1])
    places = np.concatenate([np.interp(cosines, _COSINES, draw) for draw in ranks])
    order = np.argsort(places)
    # A cut-off that only the luckiest draw reaches says little.
    opened = np.cumsum(chances[order])
    sure = opened >= shares[-1] / 4
    return float((places[order][sure] - np.log2(opened[sure])).min())
