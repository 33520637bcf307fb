"""Keys from finger images: error rates, security and calibration's time, all with the defaults.

Usage: python benchmarks/fingers.py [real] [strangers] [synthetic] [sensors] [calibrating]

Error rates come from `enroll` and `verify` themselves, on three captures and one probe. A refused
capture or enrolment counts as a rejection.
"""

import itertools
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import DATA, machine, opens
from PIL import Image
from threadpoolctl import threadpool_limits

import unbraid
from unbraid.binding.factors import Factors
from unbraid.binding.keys import KeySchedule
from unbraid.binding.recovery import recovered_key
from unbraid.calibration.learners.ridges.centred import Centred
from unbraid.calibration.learners.ridges.matching import aligned, aligner_of, matched_pairs
from unbraid.calibration.learners.ridges.shared import mean_map
from unbraid.imaging.fingers.settling import SensorHints, settle_on
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.pictures import grey
from unbraid.imaging.ridges.views import view_of
from unbraid.support.workers import cores

IMAGES = DATA / "images"


def fit(fingers):
    pictures = [picture for own in fingers for picture in own]
    labels = [number for number, own in enumerate(fingers) for _ in own]
    return unbraid.Scheme.fit(pictures, labels, key_bits=128, extractor="finger-vein")


def assess(scheme, fingers, effort):
    pictures = [picture for own in fingers for picture in own]
    labels = [number for number, own in enumerate(fingers) for _ in own]
    found = unbraid.assess(scheme, pictures, labels, effort=effort, key_lengths=[])
    (rates,) = found.error_rates
    return (
        f"assess: FRR {found.frr:.1%}; {rates.far.events} false accepts in {rates.far.trials:,} "
        f"pairs, {rates.impostor_pairs_run} run; at most {found.security_bits:.1f} "
        f"bits {np.round(found.security_interval)} ({found.cheapest_attack}); "
        f"{found.several_records.least_records} records open"
    )


def expected(scheme):
    found = scheme._parts.findings
    low, high = found["frr_interval"]
    return (
        f"calibration: FRR {scheme.expected_frr[128]:.1%} ({low:.1%} to {high:.1%}), "
        f"{found['protected_bits']:.0f} bits"
    )


def opens_as_it_lies(scheme, record, probe):
    """Verification without the pose search."""
    codec = scheme._parts.codec
    keys = KeySchedule.start(record.version, scheme.fingerprint, record.salt, Factors())

    def search(codec, helper, seed):
        prediction = scheme._probe(probe).predicted(record.enrolled_samples, None)
        return codec.candidates(helper, codec.rotated(prediction, seed))

    try:
        return bool(recovered_key(codec, record, keys, search))
    except (unbraid.NoMatch, unbraid.BadCapture):
        return False


def rejections(scheme, fingers):
    """The FRR with the search, and without it."""

    def outcomes(own):
        try:
            key, record = scheme.enroll(own[:3], device_key=False)
        except unbraid.BadCapture:
            return [(False, False)] * len(own[3:])
        return [
            (opens(scheme, key, record, probe), opens_as_it_lies(scheme, record, probe))
            for probe in own[3:]
        ]

    with threadpool_limits(1), ThreadPoolExecutor(cores()) as pool:
        opened = np.concatenate(list(pool.map(outcomes, fingers)))
    return f"FRR {{:.2%}} ({{:.1%}} without the search) on {len(opened)} probes".format(
        *(1 - opened.mean(axis=0))
    )


@cache
def real_splits():
    """Each split's scheme, with the fingers that it did not see."""
    images = unbraid.load_images(IMAGES / "finger_veins_64")
    fingers = [images.files[images.labels == label] for label in np.unique(images.labels)]
    splits = []
    for split in range(5):
        order = np.random.default_rng(split).permutation(len(fingers))
        fitting, measuring = ([fingers[n] for n in half] for half in np.split(order, 2))
        splits.append((fit(fitting), measuring))
    return splits


def real():
    for split, (scheme, measuring) in enumerate(real_splits()):
        print(
            f"finger_veins_64, split {split}: width {scheme.width}, {rejections(scheme, measuring)}"
        )
        print(f"  {expected(scheme)}; {assess(scheme, measuring, 'quick')}")


def strangers():
    """Each record against a capture of every other finger, all through `verify`."""

    def accepts(scheme, fingers, number):
        made = scheme.enroll(fingers[number][:3], device_key=False)
        others = fingers[:number] + fingers[number + 1 :]
        return [opens(scheme, *made, other[number % len(other)]) for other in others]

    for split, (scheme, fingers) in enumerate(real_splits()):
        with threadpool_limits(1), ThreadPoolExecutor(cores()) as pool:
            opened = np.ravel(
                list(pool.map(partial(accepts, scheme, fingers), range(len(fingers))))
            )
        print(f"finger_veins_64, split {split}: {opened.sum()} false accepts in {len(opened):,}")


def synthetic():
    sensor = SimulatedSensor()
    fitting, measuring = (
        [list(sensor.captures(start + n, 6)) for n in range(300)] for start in (0, 1000)
    )
    scheme = fit(fitting)
    print(f"synthetic: width {scheme.width}, {rejections(scheme, measuring)}; {expected(scheme)}")
    print(f"  {assess(scheme, measuring, 'quick')}")


def sensors():
    """Four fingers are too few to calibrate on, so the directions are learnt on the pairs."""
    for folder in sorted((IMAGES / "raw_fingers_two_sensors").glob("*/")):
        images = unbraid.load_images(folder)
        sensor = settle_on(images.paths, SensorHints.parse(None))
        views = [view_of(grey(path), sensor, None) for path in images.paths]
        fingers = np.unique(images.labels, return_inverse=True)[1]
        views = Centred(views, mean_map(views, fingers % 2))
        pairs, poses = matched_pairs(views, fingers, np.random.default_rng(0), sensor.preset)
        aligner = aligner_of(pairs.directions(views, fingers), views, poses)
        rows = np.array(list(itertools.combinations(range(len(views)), 2)))
        scores, mated = aligned(aligner, views, rows).scores, np.equal(*fingers[rows.T])
        print(
            f"{folder.name}: genuine scores from {scores[mated].min():.1f}, impostor scores to "
            f"{scores[~mated].max():.1f}"
        )


def calibrating():
    sensor = SimulatedSensor()
    with tempfile.TemporaryDirectory() as scratch:
        fingers = []
        for number in range(400):
            (place := Path(scratch, str(number))).mkdir()
            fingers.append([place / f"{capture}.bmp" for capture in range(5)])
            for path, frame in zip(fingers[-1], sensor.captures(number, 5), strict=True):
                Image.fromarray(frame).save(path)
        start = time.perf_counter()
        fit(fingers)
        print(f"calibrating 2,000 frames on {cores()} cores: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    print(machine())
    parts = {part.__name__: part for part in (real, strangers, synthetic, sensors, calibrating)}
    for name in sys.argv[1:] or parts:
        parts[name]()
