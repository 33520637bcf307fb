"""What the defaults avoid: leakage, records that open with no sample, and linkable records.

Usage: python benchmarks/leakage.py

It also tries to tell a record's true rotation from a wrong one, which would test a passphrase
without a sample.
"""

import warnings

import numpy as np
from common import standard_split

import unbraid
from unbraid.calibration.testbed import make_testbed
from unbraid.data.synthetic import independent_embeddings
from unbraid.security.attacks.population import populations
from unbraid.security.trials import enrol

VARIANTS = {
    "default": {},
    "width 256": {"width": 256},
    "not whitened": {"whiten": False},
    "the paper's plain scheme": {"whiten": False, "rotate": False},
    "not rotated": {"rotate": False},
    "γ = 0": {"gamma": 0.0},
}


def report(name, scheme, *measuring):
    result = unbraid.assess(scheme, *measuring, key_lengths=[], effort="quick")
    no_sample = max((a for a in result.attacks if not a.uses_samples), key=lambda a: a.successes)
    excess = max(each.accuracy - each.chance for each in result.leakage.predictions)
    print(
        f"{name}: width {scheme.width}, FRR {result.frr:.1%}, at most {result.security_bits:.1f} "
        f"bits, {no_sample.successes} of {no_sample.attempts} opened with no sample, symbols "
        f"{100 * excess:+.1f} points, leakage {'fires' if result.leakage.fires else 'is quiet'}, "
        f"D_sys {result.linkability.d_sys:.3f} (shuffled {result.linkability.shuffled:.3f})"
    )


def true_rotation_wins(scheme, values, labels, count=2000):
    """How often the true rotation fits a population model better than a wrong one; chance is ½."""
    testbed, rng = make_testbed(scheme, values, labels), np.random.default_rng(0)
    codec, trials = testbed.codec, testbed.trials
    vectors = trials.enrolled(trials.runs)
    models, folds = populations(vectors, trials.persons[trials.runs])
    wins = 0
    for row in rng.integers(len(vectors), size=count):
        record, model = enrol(codec, vectors[row], rng), models[folds[row]]
        hint = codec.modem.expected(record.helper, codec.code.used_symbols)
        true, wrong = (
            (model.axes @ codec.rotated(hint, seed, inverse=True)) ** 2 @ model.variances
            for seed in (record.seed, rng.bytes(32))
        )
        wins += true > wrong
    return wins / count


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    fitting, measuring = standard_split("faces_insightface")
    for name, options in VARIANTS.items():
        scheme = unbraid.Scheme.fit(*fitting, key_bits=32, allow_weak=True, **options)
        report(f"faces_insightface, 32 bits, {name}", scheme, *measuring)
        if not options:
            print(f"  the true rotation wins {true_rotation_wins(scheme, *measuring):.1%} of duels")
    scheme = unbraid.Scheme.fit(independent_embeddings(1000, 4, 512), key_bits=32)
    report("independent, 32 bits", scheme, independent_embeddings(63, 10, 512, random_state=1))
