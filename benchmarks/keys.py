"""Error rates and security of the default scheme, on the standard split.

Usage: python benchmarks/keys.py [ROW...] [--splits]

ROW is one of synthetic, insightface64, insightface32, facenet and voices; by default all run.
Error rates come from `enroll` and `verify` themselves, whose secrets are the system's, so they
vary a little between runs. Everything else comes from `assess`. With --splits, only the false
rejections are measured, on all five splits.
"""

import sys
import warnings

import numpy as np
from common import machine, opens, standard_split

import unbraid
from unbraid.calibration.key_length import longest_key
from unbraid.calibration.settings import Settings
from unbraid.data.synthetic import independent_embeddings
from unbraid.data.templates import as_templates

# Data set, key length and enrolment samples.
ROWS = {
    "synthetic": ("synthetic", 192, 1),
    "insightface64": ("faces_insightface", 64, 3),
    "insightface32": ("faces_insightface", 32, 3),
    "facenet": ("faces_facenet", 28, 3),
    "voices": ("voices_librispeech", None, 3),
}
ENROLMENTS = 5
MOST_IMPOSTOR_PAIRS = 40_000


def sides(name, shift=0):
    if name != "synthetic":
        return standard_split(name, shift)
    fitting = independent_embeddings(3000, 4, 256, random_state=2 * shift)
    measuring = independent_embeddings(500, 4, 256, random_state=2 * shift + 1)
    return (fitting.values, fitting.labels), (measuring.values, measuring.labels)


def enrolments(scheme, values, labels):
    """Each identity with a sample to spare: its label, key, record and remaining samples.

    A refused enrolment has no record, and its probes count as rejections.
    """
    for label in np.unique(labels):
        first, rest = np.split(values[labels == label], [scheme.enroll_samples])
        if len(rest):
            try:
                yield label, *scheme.enroll(first, device_key=False), rest
            except unbraid.BadCapture:
                yield label, None, None, rest


def false_rejections(scheme, values, labels):
    opened = [
        record is not None and opens(scheme, key, record, probe)
        for _ in range(ENROLMENTS)
        for _, key, record, rest in enrolments(scheme, values, labels)
        for probe in rest
    ]
    return 1 - np.mean(opened), len(opened) // ENROLMENTS


def false_accepts(scheme, values, labels):
    pairs = [
        (key, record, row)
        for label, key, record, _ in enrolments(scheme, values, labels)
        if record is not None
        for row in np.flatnonzero(labels != label)
    ]
    chosen = np.random.default_rng(0).permutation(len(pairs))[:MOST_IMPOSTOR_PAIRS]
    accepts = sum(opens(scheme, *pairs[index][:2], values[pairs[index][2]]) for index in chosen)
    return f"{accepts} in {len(chosen):,} of {len(pairs):,} pairs"


def measure(row):
    name, bits, samples = ROWS[row]
    fitting, measuring = sides(name)
    scheme = unbraid.Scheme.fit(*fitting, key_bits=bits, enroll_samples=samples)
    print(f"{row}: {scheme.key_bits} bits, width {scheme.width}")
    if bits is None:
        longest = longest_key(as_templates(*fitting), as_templates(*measuring), Settings()).bits
        print(f"  longest key at 10% FRR, chosen on the measuring side: {longest} bits")
    frr, probes = false_rejections(scheme, *measuring)
    expected = scheme.expected_frr[scheme.key_bits]
    print(f"  FRR {frr:.1%} on {probes:,} probes (calibration expected {expected:.1%})")
    print(f"  false accepts: {false_accepts(scheme, *measuring)}")
    result = unbraid.assess(scheme, *measuring, key_lengths=[])
    low, high = result.error_rates[0].frr.interval
    print(f"  assess: FRR {result.frr:.1%} ({low:.1%} to {high:.1%})")
    how = "extrapolated" if result.extrapolated else "estimated" if result.estimated else "opened"
    print(f"  security at most {result.security_bits:.1f} bits: {result.cheapest_attack}, {how}")
    found = scheme._parts.findings
    print(
        f"  its interval {np.round(result.security_interval, 1)}; FAR {result.error_rates[0].far}"
    )
    print(f"  calibration: {found['protected_bits']:.1f} bits, FRR in {found['frr_interval']}")
    no_sample = [attack for attack in result.attacks if attack.name.startswith("no_sample")]
    for attack, guess in zip(no_sample, result.leakage.predictions, strict=True):
        print(
            f"  {attack.name}: {attack.successes} of {attack.attempts} opened, "
            f"{100 * (guess.accuracy - guess.chance):+.1f} points from chance"
        )
    print(f"  D_sys {result.linkability.d_sys:.3f}, shuffled {result.linkability.shuffled:.3f}")


def measure_splits(row):
    name, bits, samples = ROWS[row]
    for shift in range(5):
        fitting, measuring = sides(name, shift)
        scheme = unbraid.Scheme.fit(*fitting, key_bits=bits, enroll_samples=samples)
        print(
            f"{row}, split {shift}: {scheme.key_bits} bits, width {scheme.width}, FRR "
            f"{false_rejections(scheme, *measuring)[0]:.1%}, expected "
            f"{scheme.expected_frr[scheme.key_bits]:.1%}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    print(machine())
    for row in [name for name in sys.argv[1:] if name != "--splits"] or ROWS:
        (measure_splits if "--splits" in sys.argv else measure)(row)
