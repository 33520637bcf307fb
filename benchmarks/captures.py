"""What enrolment refuses: right captures seldom, and unsafe ones always. On the standard split.

Usage: python benchmarks/captures.py [SET...]

An unsafe input fails the check if it yields a record that strangers open, or the zero vector does.
"""

import sys
import warnings
from itertools import pairwise

import numpy as np
from common import REAL_SETS, machine, opens, standard_split

import unbraid
from unbraid.support.arrays import with_length

KEY_BITS = dict(zip(REAL_SETS, (28, 64, 16), strict=True))
PEOPLE, STRANGERS = 30, 10


def enrolled(scheme, rows):
    try:
        return scheme.enroll(rows, device_key=False)
    except unbraid.BadCapture:
        return None


def refused(scheme, enrolments):
    count = sum(enrolled(scheme, rows) is None for rows in enrolments)
    return f"{count} of {len(enrolments):,} ({count / len(enrolments):.2%})"


def attacked(scheme, people, captures):
    """Records written, and those that over a fifth of strangers or the zero vector open."""
    written = unsafe = silent = 0
    for number, own in enumerate(people[:PEOPLE]):
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            made = enrolled(scheme, own[:captures])
        if made:
            others = [each[0] for each in people[number + 1 :][:STRANGERS]]
            share = np.mean([opens(scheme, *made, probe) for probe in others])
            written += 1
            if share > 0.2 or opens(scheme, *made, np.zeros(own.shape[1])):
                unsafe += 1
                silent += not any("may open for" in str(each.message) for each in raised)
    return f"{written} written, {unsafe} unsafe, {silent} of those with no warning"


def triples_of(values, labels):
    people = [values[labels == label] for label in np.unique(labels)]
    return [own[start : start + 3] for own in people for start in range(len(own) - 2)]


def measure_splits(name):
    for shift in range(1, 5):
        fitting, measuring = standard_split(name, shift)
        scheme = unbraid.Scheme.fit(*fitting, key_bits=KEY_BITS[name])
        print(f"{name}, split {shift}, right enrolments: {refused(scheme, triples_of(*measuring))}")


def measure(name):
    rng = np.random.default_rng(0)
    (values, labels), (unseen, names) = standard_split(name)
    values, unseen = with_length(values, 1.0), with_length(unseen, 1.0)
    people = [unseen[names == label] for label in np.unique(names)]
    triples = triples_of(unseen, names)
    able = [own for own in people if len(own) > 2]
    rotation = np.linalg.qr(rng.standard_normal((values.shape[1],) * 2))[0]
    other_set = standard_split(REAL_SETS[(REAL_SETS.index(name) + 1) % 3])[1]
    mixing = rng.standard_normal((other_set[0].shape[1], values.shape[1]))
    foreign = with_length(other_set[0] @ mixing, 1.0)

    usual = unbraid.Scheme.fit(values, labels, key_bits=KEY_BITS[name])
    scaled = unbraid.Scheme.fit(
        values * rng.uniform(18, 26, (len(values), 1)), labels, key_bits=KEY_BITS[name]
    )
    cases = {
        "unit length, calibrated at 18 to 26": (scaled, able),
        "saved as bytes": (usual, [np.round((own + 1) * 127.5) for own in able]),
        "offset of 0.1": (usual, [own + 0.1 for own in able]),
        "offset of 0.03": (usual, [own + 0.03 for own in able]),
        "the mean added": (usual, [own + values.mean(axis=0) for own in able]),
        "one person's sample added": (usual, [own + unseen[-1] for own in able]),
        **{
            f"a random offset of length {size}": (usual, [own + size * rotation[0] for own in able])
            for size in (0.3, 0.5, 1, 1.5, 2)
        },
        "the same network, rotated": (usual, [own @ rotation for own in able]),
        "another network": (usual, [foreign[other_set[1] == n] for n in np.unique(other_set[1])]),
    }
    print(name)
    print(f"  right enrolments refused: {refused(usual, triples)}")
    print(f"  right single captures refused: {refused(usual, unseen)}")
    mixed = [np.vstack([a[:2], b[:1]]) for a, b in pairwise(able)]
    print(f"  one stranger among three refused: {refused(usual, mixed)}")
    three = [np.array([own[0] for own in able[n : n + 3]]) for n in range(len(able) - 2)]
    print(f"  three people refused: {refused(usual, three)}")
    for case, (fitted, given) in cases.items():
        print(f"  {case}: {attacked(fitted, given, 3)}; singly {attacked(fitted, given, 1)}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    print(machine())
    for name in sys.argv[1:] or REAL_SETS:
        measure(name)
        measure_splits(name)
