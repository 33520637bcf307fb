"""Multilevel polar codes of any length on PSK symbols.

Level j carries bit j of the symbols, least significant (the finest angle) first. A coefficient
with b bits takes part in the last b levels. The code's positions are the levels' end to end;
the secret fills the free ones in order, and the others are frozen to zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from unbraid.coding import list_decoder
from unbraid.support.arrays import Bytes, Indices, Reals

MAX_SYMBOL_BITS = 4


def level_members(bits: Bytes) -> list[Indices]:
    """The coefficients of each level."""
    return [np.flatnonzero(bits >= needed) for needed in range(int(bits.max()), 0, -1)]


def allowed_symbols(bits: Bytes, order: int) -> NDArray[np.bool_]:
    """For each coefficient, which symbols of `order`-PSK are in its own constellation."""
    allowed: NDArray[np.bool_] = np.arange(order) % (order >> bits.astype(int))[:, None] == 0
    return allowed


def polar_transform(inputs: Bytes) -> Bytes:
    """The polar transform along the first axis. Of an odd length, the second half is the longer."""
    half = len(inputs) // 2
    if half == 0 or not inputs.any():
        return inputs
    first, second = polar_transform(inputs[:half]), polar_transform(inputs[half:])
    return np.concatenate([first ^ second[:half], second])


@dataclass(frozen=True, eq=False)
class PolarCode:
    """`bits` gives each coefficient's bits, at least 1; `free` marks the secret's positions."""

    bits: Bytes
    free: NDArray[np.bool_]

    @cached_property
    def secret_bits(self) -> int:
        return int(self.free.sum())

    @cached_property
    def order(self) -> int:
        """P, the size of the largest constellation."""
        return 1 << int(self.bits.max())

    @cached_property
    def level_bits(self) -> tuple[int, ...]:
        """How many secret bits each level carries."""
        return tuple(int(free.sum()) for _, free in self._levels())

    @cached_property
    def used_bits(self) -> Bytes:
        """Each coefficient's bits, less the fine ones that no secret ever sets."""
        idle = next(level for level, carried in enumerate(self.level_bits) if carried)
        return np.minimum(self.bits, len(self.level_bits) - idle)

    @cached_property
    def used_symbols(self) -> NDArray[np.bool_]:
        """For each coefficient, the symbols that the code may give it."""
        return allowed_symbols(self.used_bits, self.order)

    @cached_property
    def finest_patterns(self) -> Indices:
        """For each coefficient, a mask of the finest level's secret bits that its
        lowest bit sums.
        """
        count = self.level_bits[0]
        patterns: Indices = (1 << np.arange(count)) @ (self._generator[:count] & 1)
        return patterns

    @cached_property
    def finest_guesses(self) -> NDArray[np.bool_]:
        """For each value of the finest level's secret bits, the symbols that then remain."""
        count = self.level_bits[0]
        values = np.arange(1 << count)[:, None] >> np.arange(count) & 1
        lowest = values @ self._generator[:count] & 1
        remaining: NDArray[np.bool_] = lowest[:, :, None] == np.arange(self.order) & 1
        return remaining

    @cached_property
    def coarser(self) -> "PolarCode":
        """The code that is left once the finest level is known, which all coefficients are in."""
        return PolarCode(self.bits - 1, self.free[len(self.bits) :])

    def encode(self, secret: Bytes) -> Bytes:
        """The symbols for a secret, given as one array element a bit."""
        symbols: Bytes = np.bitwise_xor.reduce(self._generator[secret.astype(bool)], axis=0)
        return symbols

    def decode(self, likelihoods: Reals, list_size: int) -> Bytes:
        """Up to `list_size` secrets, likeliest first, one a row, packed with the first bit high."""
        return self.decode_any((likelihoods * self.used_symbols)[None], list_size)[0]

    def decode_any(self, readings: Reals, list_size: int) -> tuple[Bytes, Indices, Reals]:
        """One list for several `readings` of the likelihoods, and each secret's reading.

        Last comes how much the decoding supported each reading.
        """
        secrets, scores, sources, support = list_decoder.decode(
            readings, self.bits, self._schedule, self.secret_bits, max(list_size, len(readings))
        )
        best_first = np.argsort(-scores, kind="stable")
        return secrets[best_first], sources[best_first].astype(np.intp), support

    def _levels(self) -> Iterator[tuple[Indices, NDArray[np.bool_]]]:
        start = 0
        for members in level_members(self.bits):
            yield members, self.free[start : start + len(members)]
            start += len(members)

    @cached_property
    def _generator(self) -> Bytes:
        rows = []
        for level, (members, free) in enumerate(self._levels()):
            block = np.zeros((int(free.sum()), len(self.bits)), np.uint8)
            units = np.eye(len(members), dtype=np.uint8)[:, free]
            block[:, members] = polar_transform(units).T << level
            rows.append(block)
        return np.concatenate(rows)

    @cached_property
    def _schedule(self) -> Indices:
        return list_decoder.schedule([free for _, free in self._levels()])
