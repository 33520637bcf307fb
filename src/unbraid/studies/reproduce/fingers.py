"""The finger-vein extractor under the paper's protocol: a row to set beside the networks'."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.front_ends.ridges import Ridges
from unbraid.binding.limits import MIN_FINGER_KEY_BITS
from unbraid.calibration.learners.ridges.fitting import KEY_LENGTHS, PROBES
from unbraid.calibration.lengths import KeyLengths
from unbraid.calibration.settings import Settings
from unbraid.calibration.testbed import make_testbed
from unbraid.imaging.models.extractor import FINGER_VEIN
from unbraid.imaging.ridges.views import View
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.recognition.rates import equal_error_rate
from unbraid.security.finger_trials import FingerTrials, best_scores
from unbraid.studies.calibration import calibration
from unbraid.support.arrays import Reals, with_length
from unbraid.support.workers import spread

FRR = 0.1


@dataclass(frozen=True)
class FingerRow:
    """EERs are over all pairs of single captures, and `key_bits` is the longest key at `FRR`."""

    width: int
    nec_paper: float
    nec_grouped: float
    eer: float
    eer_without_search: float
    key_bits: int


def finger_row(images: ImageSet, fitting: NDArray[np.bool_], seed: int) -> FingerRow:
    """Calibrate on the `fitting` images, and measure on the others."""
    scheme = calibration(
        images.take(fitting), None, None, None, FINGER_VEIN,
        key_bits=MIN_FINGER_KEY_BITS, random_state=seed,
    ).scheme  # fmt: skip
    testbed = make_testbed(scheme, images.take(~fitting), seed=seed, estimating=True)
    trials, front = testbed.trials, scheme._parts.front
    assert isinstance(trials, FingerTrials)
    assert isinstance(front, Ridges)
    usable = np.flatnonzero([view is not None for view in trials.captures.views])
    views, identities = trials.captures.centred(usable), trials.identities[usable]

    still = np.concatenate([view.features() for view in views])
    directions = (still @ front.aligner.projection).astype(np.float64)
    templates = front.aligner.templates(directions)
    weighted = with_length(directions * front.aligner.gains, 1.0)

    def searched(_: None, view: View) -> Reals:
        return best_scores(front, view, templates).astype(np.float64)

    def eer(scores: Reals) -> float:
        first, second = np.triu_indices(len(scores), 1)
        mated = identities[first] == identities[second]
        return equal_error_rate(scores[first, second][mated], scores[first, second][~mated])

    paper, grouped = (
        float(pairwise_hsic(directions, identities, groups=trials.persons[usable], null=null).nec)
        for null in ("gamma", "grouped")
    )
    settings = Settings(max_frr=FRR, random_state=seed)
    lengths = KeyLengths(
        testbed.redesign,
        trials,
        settings,
        probes=PROBES,
        lengths=KEY_LENGTHS,
    )
    return FingerRow(
        width=scheme.width,
        nec_paper=paper,
        nec_grouped=grouped,
        eer=eer(np.array(list(spread(searched, None, views, "Comparing all pairs in all poses")))),
        eer_without_search=eer(weighted @ with_length(directions, 1.0).T),
        key_bits=lengths.longest(),
    )
