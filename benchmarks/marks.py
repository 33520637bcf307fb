"""Marks on the sensor's window: who is refused, and whom a marked record opens for.

Usage: python benchmarks/marks.py [fingers] [frames] [palms] [hardest]

Each set calibrates on half of its people. For each mark of tests/window_marks.py, some of the
others enrol from three marked captures, and again from one. Every marked stranger and marked empty
frame is compared with every record in the likeliest poses, and the closest pairs go to `verify`.
"""

import sys
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from common import DATA, opens
from PIL import Image

import unbraid
from unbraid.imaging.fingers.simulator import SimulatedSensor

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from window_marks import FILM_STRENGTHS, FILMS, MARKS, marked

PEOPLE, VERIFIED_PAIRS = 6, 2


def folders(pattern):
    return [
        [np.array(Image.open(path).convert("L")) for path in sorted(folder.iterdir())]
        for folder in sorted((DATA / "images").glob(pattern))
    ]


def fingers():
    people = folders("finger_veins_64/*")
    return [own[::3] for own in people[1::2]], people[::2], "finger-vein", []


def frames():
    sensor = SimulatedSensor()
    people = [list(sensor.captures(number, 4)) for number in range(140)]
    return people[:40], people[40:], "finger-vein", [sensor.empty(np.random.default_rng(0))]


def palms():
    known, others = folders("palms_two_days/*[02468]/*"), folders("palms_two_days/*[13579]/*")
    # Each enrols from its first day, and is probed from its second.
    return [own[1:5] for own in known], [own[:3] + own[-1:] for own in others], "palm", []


def enrolled(scheme, pictures):
    try:
        return scheme.enroll(pictures, device_key=False)
    except unbraid.BadCapture as fault:
        return fault


def trial(scheme, people, empty_frames, mark):
    """How many enrolled, how many of those open after cleaning, the closest cosine, break-ins."""
    front, records, vectors = scheme._parts.front, [], []
    for number, own in enumerate(people):
        pictures = [marked(picture, mark) for picture in own[:3]]
        for given in (pictures, pictures[:1]):
            if not isinstance(made := enrolled(scheme, given), unbraid.BadCapture):
                records.append((number, len(given), *made))
                vectors.append(front.enrolment(front.read(given), bytes(32)).vector)
    whole = [(number, key, record) for number, count, key, record in records if count == 3]
    returned = sum(opens(scheme, key, record, people[number][-1]) for number, key, record in whole)
    if not records:
        return 0, 0, 0.0, 0

    pictures = [marked(each, mark) for each in [own[-1] for own in people] + empty_frames]
    cosines = np.zeros((len(records), len(pictures)))
    for column, picture in enumerate(pictures):
        (view,) = front.read([picture])
        if not isinstance(view, unbraid.BadCapture):
            cosines[:, column] = front.likeness(np.array(vectors), [front.probe([view])], 3)[:, 0]
    cosines[range(len(records)), [record[0] for record in records]] = 0
    closest = np.unravel_index(np.argsort(-cosines, axis=None)[:VERIFIED_PAIRS], cosines.shape)
    opened = sum(
        opens(scheme, *records[row][2:], pictures[column])
        for row, column in zip(*closest, strict=True)
    )
    return len(whole), returned, cosines.max(), opened


def fit(known, extractor):
    labels = [number for number, own in enumerate(known) for _ in own]
    pictures = [picture for own in known for picture in own]
    return unbraid.Scheme.fit(pictures, labels, key_bits=128, extractor=extractor)


def blank_frames(shape):
    noise = np.random.default_rng(0).normal(size=shape)
    shading = 170 - 40 * np.linspace(-1, 1, shape[1]) ** 2
    return [np.uint8(128 + 1.5 * noise), np.uint8(shading + 0.7 * noise)]


def hardest():
    """The films most like a palm, on more palms, and at strengths close to the gauge's limit."""
    known, others, extractor, _ = palms()
    scheme, people = fit(known, extractor), others[::4]
    empty_frames = blank_frames(others[0][0].shape)
    print(f"| Film | Strength | Enrolled, of {len(people)} | Closest cosine | Opened |")
    for name in ("grime at every scale", "dried drops", "fog on half of the window"):
        for strength in (0.028, 0.034, 0.04, 0.046):
            mark = partial(FILMS[name], strength=strength)
            taken, _, cosine, opened = trial(scheme, people, empty_frames, mark)
            print(f"| {name} | {strength} | {taken} | {cosine:.2f} | {opened} |", flush=True)


def measure(known, others, extractor, empty_frames):
    scheme = fit(known, extractor)
    runs = [own[start : start + 3] for own in others for start in range(0, len(own) - 2, 3)]
    outcomes = [enrolled(scheme, run) for run in runs]
    codes = Counter(each.code for each in outcomes if isinstance(each, unbraid.BadCapture))
    print(f"Of {len(runs)} clean enrolments, refused: {dict(codes)}")

    empty_frames = [*empty_frames, *blank_frames(others[0][0].shape)]
    people = others[:: len(others) // PEOPLE][:PEOPLE]
    print(f"| Mark | Enrolled, of {PEOPLE} | Open after cleaning | Closest cosine | Opened |")
    for name, mark in ({"none": lambda picture: picture} | MARKS).items():
        taken, returned, cosine, opened = trial(scheme, people, empty_frames, mark)
        print(f"| {name} | {taken} | {returned} | {cosine:.2f} | {opened} |", flush=True)

    print(f"| Film | Enrolled at the strengths {FILM_STRENGTHS} | Closest cosine | Opened |")
    for name, film in FILMS.items():
        marks = [partial(film, strength=strength) for strength in FILM_STRENGTHS]
        trials = [trial(scheme, people, empty_frames, mark) for mark in marks]
        taken, _, cosines, opened = zip(*trials, strict=True)
        print(f"| {name} | {taken} | {max(cosines):.2f} | {sum(opened)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    for part in (fingers, frames, palms):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(part.__name__)
            measure(*part())
    if "hardest" in sys.argv[1:] or not sys.argv[1:]:
        hardest()
