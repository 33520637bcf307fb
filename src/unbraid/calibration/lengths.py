"""The key lengths that a set of genuine probes can carry, by the real decoder."""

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
_REFUSED_FRR = 0.5
_SHOWN_LENGTHS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)


class KeyLengths:
    """Codecs for any key length, and their false rejections on up to `probes` of `trials`.

    The longest key is sought among the multiples of `step`, from `shortest` on.
    """

    def __init__(
        self,
        design: Design,
        trials: Trials,
        settings: Settings,
        *,
        probes: int = _PROBES,
        step: int = 2,
        shortest: int = MIN_KEY_BITS,
    ) -> None:
        self.trials, self.shortest, self._settings, self._step = trials, shortest, settings, step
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
            f"No length of {self.shortest} bits or more is feasible {within}. To get one, {more}."
        )

    def _longest(self) -> int:
        """Within the settings' `max_frr`, by bisection; or 0."""
        frr, step = self._settings.max_frr, self._step
        # No code carries much more than the probes share with their records.
        shared = float(np.quantile(self.trials.information(*self._pairs), frr))
        passed, failed = (
            self.shortest // step - 1,
            int(min(1.1 * shared + 10, MAX_KEY_BITS)) // step + 1,
        )
        while failed - passed > 1:
            middle = (passed + failed + 1) // 2
            passed, failed = (
                (middle, failed) if self.frr(step * middle) <= frr else (passed, middle)
            )
        return step * passed if step * passed >= self.shortest else 0

    def _frr(self, bits: int, records: Indices, rows: Indices) -> float:
        if (codec := self.codec(bits)) is None:
            return 1.0
        seed = [self._settings.random_state]
        if self.trials.work(codec)[1] == 1:
            opened = run_pairs(codec, self.trials, records, rows, seed)
        else:
            outcomes = spread(
                lambda _, n: run_pairs(
                    codec, self.trials, records[n : n + 1], rows[n : n + 1], seed
                ),
                None,
                range(len(rows)),
                f"Trying {bits} bits",
            )
            opened = [outcome for (outcome,) in outcomes]
        weights = person_weights(self.trials.persons[rows])
        return round(float(np.average(~np.array(opened), weights=weights)), 9)


def lengths_around(*centres: int, count: int = 5, shortest: int = MIN_KEY_BITS) -> list[int]:
    """The given key lengths, and the customary ones nearest to the first."""
    nearest = sorted(_SHOWN_LENGTHS, key=lambda bits: abs(np.log(bits / centres[0])))
    chosen = dict.fromkeys(bits for bits in (*centres, *nearest) if bits >= shortest)
    return sorted(bits for bits in list(chosen)[:count] if bits <= MAX_KEY_BITS)
