"""Hiding a secret in a white Gaussian vector, and listing the secrets that a probe suggests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbraid.binding.rotation import Rotation
from unbraid.coding.modulation import CELLS, Modem, modem
from unbraid.coding.polar import PolarCode
from unbraid.support.arrays import Bytes, Indices, Reals

MOST_CORRELATION = 0.995


@dataclass(frozen=True, eq=False)
class Codec:
    """All of a scheme that lies between the feature model and the hash check.

    `strengths` are the coefficients' relative reliabilities, with a mean square of 1. Each of
    `attempts` is a correlation that the decoder assumes of the probe, and a list size.
    """

    gamma: float
    rotate: bool
    code: PolarCode
    strengths: Reals
    attempts: tuple[tuple[float, int], ...]

    @property
    def modem(self) -> Modem:
        return modem(self.gamma)

    @property
    def edge(self) -> float:
        """The correlation between a probe and an enrolment at which decoding gives out."""
        return min(correlation for correlation, _ in self.attempts)

    def rotated(self, vectors: Reals, seed: bytes, *, inverse: bool = False) -> Reals:
        """The vectors in the coordinates of the record with this seed."""
        if not self.rotate:
            return vectors
        return Rotation(seed, len(self.strengths)).apply(vectors, inverse=inverse)

    def hide(self, enrolled: Reals, symbols: Bytes, seed: bytes) -> Bytes:
        return self.modem.hide(self.rotated(enrolled, seed), symbols, self.code.order)

    def likelihoods(self, helper: Bytes, prediction: Reals, correlation: float) -> Reals:
        """Of each symbol, given a rotated prediction of length √width that is this accurate."""
        known = np.minimum(correlation * self.strengths, MOST_CORRELATION)
        mean = prediction * (known / self.strengths)
        return self.modem.likelihoods(helper, mean, 1 - known**2, self.code.order)

    def guessed_vectors(self, helper: Bytes) -> Reals:
        """For each value of the finest level's secret bits, what `helper` says of the vector."""
        values, weights = self.modem.candidates(helper, self.code.order)
        means = (values * weights).sum(axis=2)
        even, odd = means[:, 0::2].mean(axis=1), means[:, 1::2].mean(axis=1)
        return np.asarray(np.where(self.code.finest_guesses[:, :, 1], odd, even))

    def guessed_candidates(
        self,
        helper: Bytes,
        predictions: Reals,
        guesses: Indices,
        correlation: float,
        list_size: int,
    ) -> tuple[Bytes, Reals]:
        """One list of packed secrets for all rotated `predictions`, and the support for each.

        Each prediction comes with a guess of the finest level's secret bits, so only the coarser
        levels are decoded. After a rotation all strengths are 1.
        """
        code, coarser = self.code, self.code.coarser
        # Adding the guessed part of each symbol leaves the helper data of the coarser part.
        helpers = helper + code.finest_guesses[guesses, :, 1] * np.uint8(CELLS // code.order)
        correlation = min(correlation, MOST_CORRELATION)
        means = correlation * predictions.astype(np.float64).ravel()
        variances = np.full(len(means), 1 - correlation**2)
        likelihoods = self.modem.likelihoods(helpers.ravel(), means, variances, coarser.order)
        rest, sources, support = coarser.decode_any(
            likelihoods.reshape(*helpers.shape, -1), list_size
        )
        guessed = (guesses[sources, None] >> np.arange(code.level_bits[0]) & 1).astype(np.uint8)
        bits = np.hstack([guessed, np.unpackbits(rest, axis=1, count=coarser.secret_bits)])
        return np.packbits(bits, axis=1), support

    def candidates(self, helper: Bytes, prediction: Reals) -> Iterator[Bytes]:
        """One list of packed secrets for each attempt, decoded only when asked for."""
        for correlation, list_size in self.attempts:
            yield self.code.decode(self.likelihoods(helper, prediction, correlation), list_size)
