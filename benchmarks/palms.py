"""Keys from palm images across two months: error rates, protected bits and calibration's cost.

Usage: python benchmarks/palms.py [defaults] [assessed] [baseline] [one_sitting] [captures]
                                  [calibrating]

Each part calibrates on the odd persons of `palms_two_days` and measures on the even ones, and the
reverse. Error rates come from the scheme's own enrolment and search, with seeded secrets, and a
refusal is a rejection.
"""

import resource
import sys
import time
import warnings
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
from common import DATA, machine

import unbraid
from unbraid.binding.front_ends.base import all_of, usable_of
from unbraid.calibration.code_design import design_for
from unbraid.calibration.settings import Settings
from unbraid.imaging.ridges.presets import PALM, PRESETS
from unbraid.security.attacks.gallery import DEFAULT_GALLERY, Tail, gallery_attack
from unbraid.security.trials import enrol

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
        key_bits=128,
        **options,
    )


@cache
def usual_scheme(odd):
    return fit(half(odd))


def trials_of(scheme, images, enrolled=FIRST_DAY):
    """For each palm its captures, and the vector that `enrolled` give; None if they are refused."""
    front = scheme._parts.front
    for palm in images.files.reshape(-1, 7):
        captures = front.read(list(palm))
        try:
            yield (
                captures,
                front.enrolment(all_of([captures[n] for n in enrolled]), bytes(32)).vector,
            )
        except unbraid.BadCapture:
            yield captures, None


def rejections(scheme, images, enrolled=FIRST_DAY, probes=ONE_BY_ONE, key_bits=128):
    front, opened = scheme._parts.front, []
    codec = design_for(front, Settings())(key_bits)
    for number, (captures, vector) in enumerate(trials_of(scheme, images, enrolled)):
        if vector is None:
            opened += [False] * len(probes)
            continue
        record = enrol(codec, vector, np.random.default_rng([0, number]))
        for probe in probes:
            usable = usable_of([captures[n] for n in probe])
            opened.append(bool(usable) and record.opens_for(codec, front.probe(usable).search(3)))
    return f"{len(opened) - np.sum(opened)} of {len(opened)} rejected"


def protection(scheme, images):
    """Against a million other palms, as `assess` estimates it, without its slower attacks."""
    front, trials = scheme._parts.front, list(trials_of(scheme, images))
    vectors = {palm: vector for palm, (_, vector) in enumerate(trials) if vector is not None}
    probes = [(palm, each) for palm, (own, _) in enumerate(trials) for each in usable_of(own)]
    cosines = front.likeness(
        np.array(list(vectors.values())), [front.probe([each]) for _, each in probes], 3
    )
    # A person's two palms are neighbours.
    tail = Tail(cosines, np.array(list(vectors)) // 2, np.array([palm for palm, _ in probes]) // 2)
    attack = gallery_attack(scheme._parts.codec, tail, DEFAULT_GALLERY, np.random.default_rng(0))
    return "{:.0f} bits against a gallery ({:.0f} to {:.0f})".format(
        attack.estimated_bits, *attack.interval
    )


def report(name, odd, scheme, *measures):
    results = "; ".join(measure(scheme, half(1 - odd)) for measure in measures)
    print(f"{name}, calibrated on {'odd' if odd else 'even'} persons: {results}", flush=True)


def defaults():
    for odd in (1, 0):
        report("defaults", odd, usual_scheme(odd), rejections, protection)


def assessed():
    found = unbraid.assess(usual_scheme(1), half(0), effort="quick", key_lengths=[])
    (low, high), far = found.security_interval, found.error_rates[0].far
    print(
        f"assess: {found.security_bits:.0f} protected bits ({low:.0f} to {high:.0f}, "
        f"{found.cheapest_attack}); {far.events} false accepts in {far.trials:,} pairs"
    )


def baseline():
    """A finger's filters on a larger map, learnt from neighbouring captures as they are."""
    geometry = replace(PALM.geometry, line_scale=2.2, elongation=1.0, saturation=0.0, pose_terms=8)
    first, least = PALM.first_deviations[:8], PALM.least_deviations[:8]
    preset = replace(PALM, geometry=geometry, first_deviations=first, least_deviations=least)
    with patch.dict(PRESETS, palm=replace(preset, another_day=(1,) * 8, widening=1.0)):
        for odd in (1, 0):
            scheme = fit(half(odd), sessions=False, width=1024)
            report("baseline", odd, scheme, rejections, protection)


def one_sitting():
    for odd in (1, 0):
        images = half(odd)
        scheme = fit(images.take(images.sessions == images.sessions[0]), sessions=False)
        report("first day only", odd, scheme, rejections)


def captures():
    """More days in the enrolment, and more captures in the probe. Long keys fail often enough."""
    for key_bits in (128, 256):
        for odd in (1, 0):
            scheme, images = usual_scheme(odd), half(1 - odd)
            for name, enrolled, probes in (
                ("one day, one capture", FIRST_DAY, ONE_BY_ONE),
                ("one day, three captures", FIRST_DAY, [(4, 5, 6)]),
                ("both days, one capture", (0, 1, 4), [(5,), (6,)]),
            ):
                found = rejections(scheme, images, enrolled, probes, key_bits)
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
    parts = (calibrating, defaults, assessed, baseline, one_sitting, captures)
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
