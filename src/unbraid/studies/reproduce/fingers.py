"""The finger-vein extractor under the paper's protocol: a row to set beside the networks'."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.front_ends.base import usable_of
from unbraid.binding.limits import MIN_FINGER_KEY_BITS
from unbraid.calibration.lengths import KeyLengths
from unbraid.calibration.settings import Settings
from unbraid.calibration.testbed import make_testbed
from unbraid.imaging.ridges.presets import FINGER
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.recognition.rates import equal_error_rate
from unbraid.security.attacks.guessing import guessing_cost
from unbraid.security.experiment import GLANCE, LEAST_PERSONS
from unbraid.security.trials import screened
from unbraid.studies.calibration import calibration
from unbraid.support.arrays import Reals, with_length

FRR = 0.1


@dataclass(frozen=True)
class FingerRow:
    """EERs are over all pairs of single captures, and `key_bits` is the longest key at `FRR`.

    `guessing_bits` is the cheapest of a few quick attacks on that key, with its 95% interval.
    """

    width: int
    nec_paper: float
    nec_grouped: float
    eer: float
    eer_without_search: float
    key_bits: int
    guessing_bits: float | None
    guessing_low: float | None
    guessing_high: float | None


def finger_row(images: ImageSet, fitting: NDArray[np.bool_], seed: int) -> FingerRow:
    """Calibrate on the `fitting` images, and measure on the others."""
    scheme = calibration(
        images.take(fitting),
        extractor=FINGER.name,
        key_bits=MIN_FINGER_KEY_BITS,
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

    def eer(scores: Reals) -> float:
        first, second = np.triu_indices(len(scores), 1)
        mated = identities[first] == identities[second]
        return equal_error_rate(scores[first, second][mated], scores[first, second][~mated])

    def nec(null: str) -> float:
        return float(pairwise_hsic(directions, identities, groups=persons, null=null).nec)

    lengths = KeyLengths(testbed.redesign, trials, Settings(max_frr=FRR, random_state=seed))
    codec, cost = lengths.codec(lengths.longest()), None
    if codec is not None and len(np.unique(trials.persons[trials.records])) >= LEAST_PERSONS:
        cost = guessing_cost(codec, trials, GLANCE, seed)
    return FingerRow(
        width=scheme.width,
        nec_paper=nec("gamma"),
        nec_grouped=nec("grouped"),
        eer=eer(screened(front.likeness, directions, probes, 1)),
        eer_without_search=eer(with_length(directions, 1.0) @ weighted.T),
        key_bits=lengths.longest(),
        guessing_bits=None if cost is None else cost.bits,
        guessing_low=None if cost is None else cost.interval[0],
        guessing_high=None if cost is None else cost.interval[1],
    )
