"""Hiding a secret in a white Gaussian vector, and listing the secrets that a probe suggests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbraid.binding.rotation import Rotation
from unbraid.coding.modulation import Modem, modem
from unbraid.coding.polar import PolarCode
from unbraid.support.arrays import Bytes, Reals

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
        means: Reals = ((values * weights).sum(axis=2) * self.code.finest_guesses).sum(axis=2)
        return means

    def candidates(self, helper: Bytes, prediction: Reals) -> Iterator[Bytes]:
        """One list of packed secrets for each attempt, decoded only when asked for."""
        for correlation, list_size in self.attempts:
            yield self.code.decode(self.likelihoods(helper, prediction, correlation), list_size)
