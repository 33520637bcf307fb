"""The finger-vein extractor under the paper's protocol: a row to set beside the networks'."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from unbraid.binding.front_ends.base import usable_of
from unbraid.binding.limits import MIN_RIDGE_KEY_BITS
from unbraid.calibration.lengths import KeyLengths
from unbraid.calibration.settings import Settings
from unbraid.calibration.testbed import make_testbed
from unbraid.data.templates import encode
from unbraid.imaging.ridges.presets import FINGER
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.recognition.rates import equal_error_rate
from unbraid.security.attacks.guessing import guessing_cost
from unbraid.security.experiment import GLANCE, LEAST_PERSONS
from unbraid.security.trials import screened
from unbraid.studies.calibration import calibration
from unbraid.support.arrays import Indices, Mask, Reals, with_length

FRR = 0.1
_JACKKNIFE_GROUPS = 10


@dataclass(frozen=True)
class FingerRow:
    """EERs are over all pairs of single captures, and `key_bits` is the longest key at `FRR`.

    `guessing_bits` is the cheapest of a few quick attacks on that key. The figures that end in
    `_low` and `_high` are 95% intervals.
    """

    width: int
    nec_paper: float
    nec_grouped: float
    eer: float
    eer_low: float
    eer_high: float
    eer_without_search: float
    key_bits: int
    guessing_bits: float | None
    guessing_low: float | None
    guessing_high: float | None

    @property
    def eer_interval(self) -> tuple[float, float]:
        return self.eer_low, self.eer_high


def finger_row(images: ImageSet, fitting: Mask, seed: int) -> FingerRow:
    """Calibrate on the `fitting` images, and measure on the others."""
    scheme = calibration(
        images.take(fitting),
        extractor=FINGER.name,
        key_bits=MIN_RIDGE_KEY_BITS,
        allow_weak=True,
        random_state=seed,
    ).scheme
    testbed = make_testbed(scheme, images.take(~fitting), seed=seed)
    front, trials, data = testbed.front, testbed.trials, testbed.data
    identities, persons = trials.identities[data.usable], trials.persons[data.usable]

    # Each capture as it lies: weighted as a probe is, and plain as a record is.
    probes = [front.probe([capture]) for capture in usable_of(data.captures)]
    weighted = np.array([probe.predicted(1, None) for probe in probes])
    directions = weighted / front.model.correlations(1)

    def nec(null: str) -> float:
        return float(pairwise_hsic(directions, identities, groups=persons, null=null).nec)

    lengths = KeyLengths(testbed.redesign, trials, Settings(max_frr=FRR, random_state=seed))
    codec, cost = lengths.codec(lengths.longest()), None
    if codec is not None and trials.enrolled_persons >= LEAST_PERSONS:
        cost = guessing_cost(codec, trials, GLANCE, seed)
    scores = screened(front.likeness, directions, probes, 1)
    eer, low, high = eer_with_interval(scores, identities, persons)
    return FingerRow(
        width=scheme.width,
        nec_paper=nec("gamma"),
        nec_grouped=nec("grouped"),
        eer=eer,
        eer_low=low,
        eer_high=high,
        eer_without_search=_eer(with_length(directions, 1.0) @ weighted.T, identities),
        key_bits=lengths.longest(),
        guessing_bits=None if cost is None else cost.bits,
        guessing_low=None if cost is None else cost.interval[0],
        guessing_high=None if cost is None else cost.interval[1],
    )


def eer_with_interval(scores: Reals, identities: Indices, persons: Indices) -> tuple[float, ...]:
    """The EER and its 95% interval, by a jackknife that leaves out groups of persons in turn."""
    eer, groups = _eer(scores, identities), encode(persons) % _JACKKNIFE_GROUPS
    kept = [groups != group for group in np.unique(groups)]
    others = [_eer(scores[np.ix_(rows, rows)], identities[rows]) for rows in kept]
    freedom = len(others) - 1
    margin = float(stdtrit(freedom, 0.975) * np.sqrt(freedom) * np.std(others))
    # With no error there is nothing to resample, and the rule of three bounds the rate.
    unseen = 3 / (len(identities) - len(np.unique(identities)))
    return eer, max(eer - margin, 0), min(max(eer + margin, unseen), 1)


def _eer(scores: Reals, identities: Indices) -> float:
    first, second = np.triu_indices(len(scores), 1)
    mated = identities[first] == identities[second]
    return equal_error_rate(scores[first, second][mated], scores[first, second][~mated])
