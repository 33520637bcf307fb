"""Sharing a memory budget among the audit's parts."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from unbraid.support.errors import InputError
from unbraid.support.workers import cores

MEGABYTE = 10**6
_DEFAULT = 1500 * MEGABYTE
# Python with NumPy, SciPy, pandas, Numba and Matplotlib loaded.
_LIBRARIES = 280 * MEGABYTE
_LEAST_WORK = 24 * MEGABYTE
_DEFAULT_WORK = 400 * MEGABYTE
# The result's matrices, and the copies that the graph's metrics make.
_BYTES_PER_PAIR = 32
_BYTES_PER_ROW = 120
_BYTES_PER_ROW_AND_THREAD = 64
_WIDEST_BLOCK = 6000
_UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}


def parse_size(size: int | str) -> int:
    """Bytes, from a number of them or from text such as `2GB`, `500M` or `1.5 GiB`."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d*)?)\s*(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if match is None:
        raise InputError(f"memory must be a size such as 2GB or 500MB, not {size!r}.")
    number, unit, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** _UNITS.get(unit, 0))


@dataclass(frozen=True)
class Budget:
    """`work` bytes are left once the libraries and the result have theirs; `total` is the sum."""

    total: int
    work: int
    threads: int

    @classmethod
    def plan(cls, memory: int | str | None, rows: int, features: int, pair_sums: int) -> "Budget":
        needed = (
            _BYTES_PER_PAIR * features**2
            + (_BYTES_PER_ROW + _BYTES_PER_ROW_AND_THREAD) * rows
            + 4 * pair_sums * features
        )
        if memory is None:
            work = max(_DEFAULT - _LIBRARIES - needed, _DEFAULT_WORK)
        elif (limit := parse_size(memory)) < needed + _LEAST_WORK:
            enough = math.ceil((_LIBRARIES + needed + _LEAST_WORK) / MEGABYTE)
            raise InputError(
                f"A memory budget of {limit / MEGABYTE:,.0f} MB cannot hold an audit of "
                f"{rows:,} × {features:,}. Give it at least {enough}MB."
            )
        else:
            work = max(limit - _LIBRARIES - needed, _LEAST_WORK)
        threads = min(cores(), work // (_LEAST_WORK // 2 + 2 * _BYTES_PER_ROW_AND_THREAD * rows))
        return cls(_LIBRARIES + needed + work, work, max(threads, 1))

    @property
    def for_factors(self) -> int:
        """What may be spent on keeping the features' maps, to save computing them again."""
        return self.work // 2

    @property
    def for_thread(self) -> int:
        return (self.work - self.for_factors) // self.threads

    def tiling(self, ranks: Sequence[int], breaks: Sequence[int]) -> tuple[list[range], int]:
        """Blocks of features, none across one of `breaks`, and the rows in a chunk."""
        # A tile holds its float32 product twice, and two stacks of a chunk.
        widest = min(math.isqrt(self.for_thread // 2 // 8), _WIDEST_BLOCK)
        # Several tiles for each thread, so that none stands idle for long.
        widest = min(widest, max(sum(ranks) // math.isqrt(8 * self.threads) + 1, 1024))
        blocks = []
        for start, stop in pairwise(sorted({0, *breaks, len(ranks)})):
            running = np.cumsum(ranks[start:stop])
            count = math.ceil(running[-1] / widest)
            ends = np.searchsorted(running, np.arange(1, count) * running[-1] / count, "right")
            blocks += [range(*pair) for pair in pairwise(sorted({start, *(start + ends), stop}))]
        return blocks, int(np.clip(self.for_thread // 2 // (8 * widest), 256, 2048))
