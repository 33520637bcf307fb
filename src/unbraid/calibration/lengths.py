"""The key lengths that a set of genuine probes can carry, by the real decoder."""

from bisect import bisect
from collections.abc import Sequence
from functools import cache

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.calibration.code_design import Design
from unbraid.calibration.settings import Settings
from unbraid.coding.information import gaussian_information
from unbraid.security.intervals import Rate, clustered_rate, person_weights
from unbraid.security.trials import Trials
from unbraid.support.arrays import Indices, Mask, Reals
from unbraid.support.errors import InputError

PROBES = 600
# However slow they are, the chosen length gets this many probes, and a glance at another these.
_LEAST_PROBES, _LEAST_AT_A_GLANCE = 400, 80
_REFUSED_FRR = 0.5
_SHOWN_LENGTHS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)


class KeyLengths:
    """Codecs for any key length, and their false rejections on up to `probes` of `trials`.

    A refused enrolment or probe counts as a rejection.
    """

    def __init__(
        self, design: Design, trials: Trials, settings: Settings, probes: int = PROBES
    ) -> None:
        self.codec, self.trials, self._settings = design, trials, settings
        self.lengths = trials.demands.key_lengths
        self._most = trials.demands.affordable(probes, least=_LEAST_PROBES)
        self.records, self.rows = self._pairs(within_session=False)
        if not len(self.rows):
            raise InputError("No identity has a sample to spare after enrolment.")
        self.correlations = trials.correlations(self.records, self.rows)
        # Evenly from the hardest pair to the easiest, so that few stand for all.
        step = max(len(self.rows) // trials.demands.affordable(probes, _LEAST_AT_A_GLANCE), 1)
        self._glanced = np.argsort(self.correlations, kind="stable")[step // 2 :: step]
        self._outcomes: dict[int, dict[int, bool]] = {}
        self.longest = cache(self._longest)

    def frr(self, bits: int) -> float:
        """From all the probes."""
        return self._share_rejected(bits, np.arange(len(self.rows)))

    def rough_frr(self, bits: int) -> float:
        """From fewer probes, where they are slow."""
        return self._share_rejected(bits, self._glanced)

    def promised_frr(self, bits: int) -> Rate:
        """With an interval for what as many other people will meet."""
        rejected = self._rejected(bits, np.arange(len(self.rows)))
        return clustered_rate(rejected, self.trials.persons[self.rows], for_another_run=True)

    def within_session_frr(self, codec: Codec) -> float | None:
        """None unless `frr` is across sessions, and the enrolment session has probes to spare."""
        records, rows = self._pairs(within_session=True)
        if not (self.trials.spans_sessions and len(rows)):
            return None
        weights = person_weights(self.trials.persons[rows])
        return float(np.average(~self._opened(codec, records, rows), weights=weights))

    def chosen(self, why_so_narrow: str | None) -> Codec:
        """The codec for the settings' key length, or else the longest feasible one."""
        bits = self._settings.key_bits or self.longest()
        if bits and self.frr(bits) <= _REFUSED_FRR and (codec := self.codec(bits)):
            return codec
        asked = "a key"
        if bits:
            rejected = f"about {self.frr(bits):.0%} of genuine probes would be rejected"
            asked = f"a key of {bits} bits: {rejected}"
        reason = f", as {why_so_narrow}" if why_so_narrow else ""
        raise InputError(
            f"This data cannot carry {asked}. "
            + (self._blame_on_refusals() or f"Its width is {self.trials.width}{reason}.")
            + f" {self.advice()}"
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

    def _blame_on_refusals(self) -> str:
        refused = len(self.trials.refusals) / len(self.trials.applicants)
        return self.trials.refusal_note if refused > self._settings.max_frr else ""

    def _longest(self) -> int:
        """Within the settings' `max_frr`, by bisection; or 0."""
        most = self._settings.max_frr
        reach = float(np.quantile(most_bits(self.correlations, self.trials.width), most))
        passed, failed = -1, bisect(self.lengths, reach)
        while failed - passed > 1:
            middle = (passed + failed + 1) // 2
            if self.rough_frr(self.lengths[middle]) <= most:
                passed = middle
            else:
                failed = middle
        # Where a length was asked for, this is only advice, and a glance will do.
        while passed >= 0 and not self._settings.key_bits and self.frr(self.lengths[passed]) > most:
            passed -= 1
        return self.lengths[passed] if passed >= 0 else 0

    def _pairs(self, *, within_session: bool) -> tuple[Indices, Indices]:
        rng = np.random.default_rng(self._settings.random_state)
        return self.trials.genuine_pairs(self._most, rng, within_session=within_session)

    def _share_rejected(self, bits: int, places: Indices) -> float:
        weights = person_weights(self.trials.persons[self.rows])[places]
        return round(float(np.average(self._rejected(bits, places), weights=weights)), 9)

    def _rejected(self, bits: int, places: Indices) -> Mask:
        """Of the pairs at `places`. Each is run once, and a hopeless one not at all."""
        opened = self._outcomes.setdefault(bits, {})
        hopeful = places[most_bits(self.correlations[places], self.trials.width) >= bits]
        new = np.setdiff1d(hopeful, list(opened))
        if len(new) and (codec := self.codec(bits)):
            outcomes = self._opened(codec, self.records[new], self.rows[new])
            opened.update(zip(new.tolist(), outcomes.tolist(), strict=True))
        return np.array([not opened.get(place) for place in places.tolist()])

    def _opened(self, codec: Codec, records: Indices, rows: Indices) -> Mask:
        seed = [self._settings.random_state]
        return self.trials.opened(codec, records, rows, seed, "Verifying owners")


def most_bits(correlations: Reals, width: int) -> Reals:
    """The longest key that a probe of each correlation could give back.

    No code carries more than the probe shares with its record. A list adds eight bits, and luck a
    few more. A test holds this bound against the decoder.
    """
    return 1.1 * width * gaussian_information(np.maximum(correlations, 0)) + 16


def lengths_around(centres: Sequence[int], count: int, span: range) -> list[int]:
    """The key lengths in `centres`, and the customary ones within `span` nearest to the first."""
    nearest = sorted(_SHOWN_LENGTHS, key=lambda bits: abs(np.log(bits / centres[0])))
    others = [bits for bits in nearest if span[0] <= bits <= span[-1]]
    return sorted(list(dict.fromkeys(filter(None, [*centres, *others])))[:count])
