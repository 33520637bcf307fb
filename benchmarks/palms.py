"""Keys from palm images across two months: error rates, protected bits and calibration's cost.

Usage: python benchmarks/palms.py [defaults] [prototype] [one_sitting] [captures] [calibrating]

Each part calibrates on the odd persons of `palms_two_days` and measures on the even ones, and the
reverse. Error rates come from `enroll` and `verify` themselves, and a refusal is a rejection.
"""

import resource
import sys
import time
import warnings
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
from common import DATA, machine, opens

import unbraid
from unbraid.imaging.ridges.presets import PALM, PRESETS

PATTERN = "{person}/{palm}/{session}_{sample}.png"
# Of a palm's seven captures, the first four are of one day and the rest of another.
FIRST_DAY, ONE_BY_ONE = (0, 1, 2), ((4,), (5,), (6,))


def all_palms():
    return unbraid.load_images(DATA / "images" / "palms_two_days", pattern=PATTERN)


def half(odd):
    images = all_palms()
    return images.take(images.persons("A split").astype(int) % 2 == odd)


def fit(images, *, sessions=True, **options):
    return unbraid.Scheme.fit(
        images.paths,
        images.labels,
        groups=images.persons("Calibration"),
        sessions=images.sessions if sessions else None,
        extractor="palm",
        **{"key_bits": 128} | options,
    )


@cache
def usual_scheme(odd, key_bits):
    return fit(half(odd), key_bits=key_bits)


def rejections(scheme, images, enrolled=FIRST_DAY, probes=ONE_BY_ONE):
    """How many probes were rejected, of how many, in words."""
    opened = []
    for palm in images.files.reshape(-1, 7):
        try:
            made = scheme.enroll(list(palm[list(enrolled)]), device_key=False)
        except unbraid.BadCapture:
            opened += [False] * len(probes)
            continue
        opened += [opens(scheme, *made, list(palm[list(probe)])) for probe in probes]
    return f"{len(opened) - np.sum(opened)} of {len(opened)} rejected"


def protection(scheme, images):
    found = unbraid.assess(scheme, images, effort="quick", key_lengths=[])
    low, high = found.security_interval
    far = found.error_rates[0].far
    return (
        f"{found.security_bits:.0f} protected bits ({low:.0f} to {high:.0f}, "
        f"{found.cheapest_attack}); {far.events} false accepts in {far.trials:,} pairs"
    )


def report(name, odd, scheme, *measures):
    results = "; ".join(measure(scheme, half(1 - odd)) for measure in measures)
    print(f"{name}, calibrated on {'odd' if odd else 'even'} persons: {results}", flush=True)


def defaults():
    for odd in (1, 0):
        report("defaults", odd, usual_scheme(odd, 128), rejections, protection)


def prototype():
    """A finger's filters on a larger map, learnt from neighbouring captures as they are."""
    geometry = replace(PALM.geometry, line_scale=2.2, elongation=1.0, saturation=0.0, pose_terms=8)
    first, least = PALM.first_deviations[:8], PALM.least_deviations[:8]
    preset = replace(PALM, geometry=geometry, first_deviations=first, least_deviations=least)
    with patch.dict(PRESETS, palm=replace(preset, another_day=(1,) * 8)):
        for odd in (1, 0):
            scheme = fit(half(odd), sessions=False, width=1024)
            report("prototype", odd, scheme, rejections, protection)


def one_sitting():
    for odd in (1, 0):
        images = half(odd)
        scheme = fit(images.take(images.sessions == images.sessions[0]), sessions=False)
        report("first day only", odd, scheme, rejections)


def captures():
    """More days in the enrolment, and more captures in the probe. Long keys fail often enough."""
    for key_bits in (128, 256):
        for odd in (1, 0):
            scheme, images = usual_scheme(odd, key_bits), half(1 - odd)
            for name, enrolled, probes in (
                ("one day, one capture", FIRST_DAY, ONE_BY_ONE),
                ("one day, three captures", FIRST_DAY, [(4, 5, 6)]),
                ("both days, one capture", (0, 1, 4), [(5,), (6,)]),
            ):
                found = rejections(scheme, images, enrolled, probes)
                print(f"{key_bits} bits, split {odd}, {name}: {found}", flush=True)


def calibrating():
    """Run this part alone, since the memory is the whole process's."""
    started, used = time.perf_counter(), time.process_time()
    fit(all_palms())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"calibrating 1,400 images: {time.perf_counter() - started:.0f} s, "
        f"{time.process_time() - used:.0f} s of CPU, {peak:.2f} GB"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    print(machine())
    parts = (calibrating, defaults, prototype, one_sitting, captures)
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
