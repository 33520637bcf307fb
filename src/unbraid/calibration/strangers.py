"""Calibration's screening of strangers: how many bits a key protects, and who looks alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import iqr

from unbraid.binding.codec import Codec
from unbraid.binding.front_ends.base import FrontEnd
from unbraid.calibration.samples import CaptureSet
from unbraid.data.identities import rows_by_code
from unbraid.security.attacks.cost import Protection, cheapest
from unbraid.security.attacks.covariance import covariance_attack
from unbraid.security.attacks.gallery import DEFAULT_GALLERY, Tail, gallery_attack
from unbraid.security.trials import Trials, screened
from unbraid.support.arrays import Indices, Reals

# Of embeddings, and however slow a front end is. Every fold's front end reads each probe.
_PROBES, _LEAST_PROBES = 800, 400
_MOST_RECORDS, _THIEF_RECORDS, _NAMED_PAIRS = 1500, 24, 5
# Fewer do not show their range.
_LEAST_PAIRS = 100


@dataclass(frozen=True)
class ClosePair:
    """A record's `identity`, and the `sample` of another person's `stranger` that came close."""

    identity: str
    stranger: str
    sample: str
    correlation: float


@dataclass(frozen=True, eq=False)
class Strangers:
    """The `cosines` of `records` with the captures at `places` of `data`.

    Each record is screened by a front end that never saw its person.
    """

    data: CaptureSet
    records: Indices
    places: Indices
    cosines: Reals

    @classmethod
    def screen(
        cls, data: CaptureSet, fronts: Sequence[FrontEnd], trials: Trials, seed: int
    ) -> "Strangers":
        rng, usable = np.random.default_rng(seed), data.usable
        records = rng.permutation(trials.records[trials.records < len(fronts)])[:_MOST_RECORDS]
        # One capture of every identity before a second of any.
        turns = np.zeros(len(usable))
        for own in rows_by_code(trials.identities[usable]):
            turns[own] = rng.permutation(len(own)) + rng.random(len(own))
        places = usable[np.argsort(turns)[: trials.demands.affordable(_PROBES, _LEAST_PROBES)]]

        cosines = np.zeros((len(records), len(places)))
        for front in {id(fronts[record]): fronts[record] for record in records}.values():
            own = np.array([fronts[record] is front for record in records])
            probes = [front.probe([data.captures[place]]) for place in places]
            vectors = trials.enrolled(records[own])
            cosines[own] = screened(front.likeness, vectors, probes, trials.plan.samples)

        # A front end flatters the probes that it was fitted on. Scaled to the range of the others,
        # they give protected bits close to those of `assess`; docs/figures/keys.md compares them.
        folds = np.array([id(front) for front in fronts])
        unseen = folds[records, None] == folds[places]
        foreign = trials.persons[records, None] != trials.persons[places]
        if min((unseen & foreign).sum(), (~unseen).sum()) >= _LEAST_PAIRS:
            cosines[~unseen] *= max(iqr(cosines[unseen & foreign]) / iqr(cosines[~unseen]), 1)
        return cls(data, records, places, np.minimum(cosines, 1))

    def closest(self) -> list[ClosePair]:
        """The few closest pairs of persons, the closest first."""
        selection = self.data.selection
        labels = selection.labelled.require_labels("Calibration")[selection.rows]
        return [
            ClosePair(str(labels[record]), str(labels[place]), self.data.name(place), cosine)
            for record, place, cosine in self._closest(_NAMED_PAIRS)
        ]

    def protection(self, codec: Codec, evenness: float, seed: int) -> tuple[Protection, float]:
        """The cheaper of the two extrapolated attacks, and the cost of the one with no sample.

        If the closest two persons open each other's records, they count as one. One pair alone is
        likelier to be a wrong label than a fault of the scheme.
        """
        persons = self.data.selection.owners.persons
        for record, place, cosine in self._closest(1):
            if cosine >= codec.edge:
                persons = np.where(persons == persons[place], persons[record], persons)
        tail = Tail(self.cosines, persons[self.records], persons[self.places])
        rng = np.random.default_rng(seed)
        covariance = covariance_attack(codec, evenness, len(self.records), rng, _THIEF_RECORDS)
        attacks = [covariance, gallery_attack(codec, tail, DEFAULT_GALLERY, rng)]
        bits = codec.code.secret_bits
        return cheapest(attacks, bits), cheapest([covariance], bits).bits

    def _closest(self, count: int) -> list[tuple[int, int, float]]:
        persons = self.data.selection.owners.persons
        owners, others = persons[self.records, None], persons[self.places]
        left, found = np.where(owners != others, self.cosines, -np.inf), []
        for _ in range(count):
            row, column = np.unravel_index(left.argmax(), left.shape)
            if not np.isfinite(cosine := float(left[row, column])):
                break
            found.append((int(self.records[row]), int(self.places[column]), cosine))
            pair = [owners[row, 0], others[column]]
            left[np.isin(owners, pair) & np.isin(others, pair)] = -np.inf
        return found
