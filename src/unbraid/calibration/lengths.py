"""The key lengths that a set of genuine probes can carry, by the real decoder."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.limits import MAX_KEY_BITS, MIN_KEY_BITS
from unbraid.calibration.settings import Settings
from unbraid.security.intervals import person_weights
from unbraid.security.trials import Trials, run_pairs
from unbraid.support.arrays import Indices
from unbraid.support.errors import InputError
from unbraid.support.workers import spread

Design = Callable[[int], Codec | None]

_PROBES = 600
_ALL_LENGTHS = range(MIN_KEY_BITS, MAX_KEY_BITS + 1, 2)
_REFUSED_FRR = 0.5
_SHOWN_LENGTHS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)


class KeyLengths:
    """Codecs for any key length, and their false rejections on up to `probes` of `trials`.

    The longest key is sought among `lengths`.
    """

    def __init__(
        self,
        design: Design,
        trials: Trials,
        settings: Settings,
        *,
        probes: int = _PROBES,
        lengths: range = _ALL_LENGTHS,
    ) -> None:
        self.trials, self.lengths, self._settings = trials, lengths, settings
        # Of a slow probe: the longest key that it gave back, and the shortest that it did not.
        self._bounds: dict[int, list[float]] = defaultdict(lambda: [0, np.inf])
        self._pairs, self._same_session = (
            trials.genuine_pairs(
                probes, np.random.default_rng(settings.random_state), within_session=w
            )
            for w in (False, True)
        )
        self.n_probes = len(self._pairs[0])
        if not self.n_probes:
            raise InputError("No identity has a sample to spare after enrolment.")
        self.codec, self.longest = cache(design), cache(self._longest)
        self.frr = cache(lambda bits: self._frr(bits, *self._pairs))

    def within_session_frr(self, bits: int) -> float | None:
        """None unless `frr` is across sessions, and the enrolment session has probes to spare."""
        if not (self.trials.spans_sessions and len(self._same_session[0])):
            return None
        return self._frr(bits, *self._same_session)

    def chosen(self, why_so_narrow: str | None) -> Codec:
        """The codec for the settings' key length, or else the longest feasible one."""
        bits = self._settings.key_bits or self.longest()
        if bits and self.frr(bits) <= _REFUSED_FRR and (codec := self.codec(bits)):
            return codec
        asked = "a key"
        if bits:
            asked += (
                f" of {bits} bits: about {self.frr(bits):.0%} of genuine probes would be rejected"
            )
        reason = f", as {why_so_narrow}" if why_so_narrow else ""
        raise InputError(
            f"This data cannot carry {asked}. Its width is {self.trials.enrolled.shape[1]}"
            f"{reason}. {self.advice()}"
        )

    def advice(self) -> str:
        within = f"at {100 * self._settings.max_frr:g}% false rejections"
        more = (
            "enrol from more samples, probe with more, fuse traits, or calibrate on more identities"
        )
        if feasible := self.longest():
            return f"The feasible length is {feasible} bits {within}. For more, {more}."
        return (
            f"No length of {self.lengths[0]} bits or more is feasible {within}. To get one, {more}."
        )

    def _longest(self) -> int:
        """Within the settings' `max_frr`, by bisection; or 0."""
        frr = self._settings.max_frr
        # No code carries much more than the probes share with their records.
        shared = float(np.quantile(self.trials.information(*self._pairs), frr))
        passed, failed = -1, bisect(self.lengths, 1.1 * shared + 10)
        while failed - passed > 1:
            middle = (passed + failed + 1) // 2
            passed, failed = (
                (middle, failed) if self.frr(self.lengths[middle]) <= frr else (passed, middle)
            )
        return self.lengths[passed] if passed >= 0 else 0

    def _frr(self, bits: int, records: Indices, rows: Indices) -> float:
        if (codec := self.codec(bits)) is None:
            return 1.0
        seed = [self._settings.random_state]
        if self.trials.work(codec)[1] == 1:
            opened = run_pairs(codec, self.trials, records, rows, seed)
        else:

            def opens(_: None, place: int) -> bool:
                bounds, one = self._bounds[int(rows[place])], slice(place, place + 1)
                if bounds[0] < bits < bounds[1]:
                    bounds[not run_pairs(codec, self.trials, records[one], rows[one], seed)[0]] = (
                        bits
                    )
                return bits <= bounds[0]

            opened = list(spread(opens, None, range(len(rows)), f"Trying {bits} bits"))
        weights = person_weights(self.trials.persons[rows])
        return round(float(np.average(~np.array(opened), weights=weights)), 9)


def lengths_around(*centres: int, count: int = 5, span: range = _ALL_LENGTHS) -> list[int]:
    """The given key lengths, and the customary ones nearest to the first."""
    nearest = sorted(_SHOWN_LENGTHS, key=lambda bits: abs(np.log(bits / centres[0])))
    others = [bits for bits in nearest if span[0] <= bits <= span[-1]]
    return sorted(list(dict.fromkeys(filter(None, [*centres, *others])))[:count])
