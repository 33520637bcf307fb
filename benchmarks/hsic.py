"""The method `hsic` beside its linear map, on identities that neither has seen.

Usage: python benchmarks/hsic.py [standard] [splits] [synthetic] [keys]
"""

import sys
import warnings

import numpy as np
from common import REAL_SETS, machine, standard_split

import unbraid
from unbraid.calibration.key_length import longest_key
from unbraid.calibration.settings import Settings
from unbraid.data.synthetic import independent_embeddings
from unbraid.data.templates import as_templates
from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.recognition.evaluation import cosine_eer
from unbraid.transforms.hsic import HSICTransform

WIDTHS = dict(zip(REAL_SETS, (48, 256, 64), strict=True))
PCA_WIDTHS = WIDTHS | {"faces_insightface": 128}
KEY_BITS = dict(zip(REAL_SETS, (24, 48, 16), strict=True))


class AlwaysTrained(HSICTransform):
    """What the validation step guards against."""

    def _useful_steps(self, templates, width):
        return 160


def figures(transform, values, labels):
    features = values if transform is None else transform.transform(values)
    tests = pairwise_hsic(features, labels)
    return tests.nec, 100 * cosine_eer(features, labels), tests.mean_effect_size


def show(name, transform, values, labels):
    nec, eer, effect = figures(transform, values, labels)
    width = values.shape[1] if transform is None else transform.n_components_
    steps = f", {transform.steps_} steps kept" if hasattr(transform, "steps_") else ""
    print(f"  {name:<26}{width:>4} wide: NEC {nec:.4f}, EER {eer:.3f}%, effect {effect:.4f}{steps}")


def fitted(name, fitting):
    return {
        "input": None,
        "pca": unbraid.make_transform("pca", PCA_WIDTHS[name]).fit(*fitting),
        "linear": unbraid.make_transform("linear", WIDTHS[name]).fit(*fitting),
        "hsic": unbraid.make_transform("hsic", WIDTHS[name]).fit(*fitting),
    }


def standard():
    for name in REAL_SETS:
        (values, labels), measuring = standard_split(name)
        half = np.isin(labels, np.unique(labels)[::2])
        linear = unbraid.make_transform("linear", WIDTHS[name])
        transforms = fitted(name, (values, labels)) | {
            "hsic, always trained": AlwaysTrained(WIDTHS[name]).fit(values, labels),
            "linear, half the identities": linear.fit(values[half], labels[half]),
            "linear, default width": unbraid.make_transform("linear").fit(values, labels),
        }
        print(name)
        for method, transform in transforms.items():
            show(method, transform, *measuring)


def splits():
    for name in REAL_SETS:
        found, steps = {}, []
        for shift in range(5):
            fitting, measuring = standard_split(name, shift)
            transforms = fitted(name, fitting)
            steps.append(transforms["hsic"].steps_)
            for method, transform in transforms.items():
                found.setdefault(method, []).append(figures(transform, *measuring))
        print(f"{name}, mean ± standard deviation of five splits; hsic kept {steps} steps")
        for method, rows in found.items():
            mean, spread = np.mean(rows, axis=0), np.std(rows, axis=0, ddof=1)
            print(
                f"  {method:<8}NEC {mean[0]:.4f} ± {spread[0]:.4f}, "
                f"EER {mean[1]:.2f}% ± {spread[1]:.2f}"
            )


def nonlinear_mixture(identities, width, seed):
    """Independent sources, and their image under two random rotations, each followed by a bend."""
    sources = independent_embeddings(identities, 3, width, correlation=0.93, random_state=seed)
    rng, mixed = np.random.default_rng([seed, 1]), sources.values
    for _ in range(2):
        mixed = mixed @ np.linalg.qr(rng.standard_normal((width, width)))[0]
        mixed = np.where(mixed > 0, mixed, 0.3 * mixed)
        mixed = (mixed - mixed.mean(axis=0)) / mixed.std(axis=0)
    return sources.values, mixed @ rng.standard_normal((width, width)), sources.labels


def synthetic(width=12):
    for seed in range(3):
        sources, mixed, labels = nonlinear_mixture(5000, width, seed)
        seen = labels % 5 < 3
        print(f"synthetic, seed {seed}: 3,000 identities to fit and 2,000 to measure, 3 rows each")
        show("the true sources", None, sources[~seen], labels[~seen])
        show("their mixture", None, mixed[~seen], labels[~seen])
        for method in ("pca", "ica", "linear", "hsic"):
            transform = unbraid.make_transform(method, width).fit(mixed[seen], labels[seen])
            show(method, transform, mixed[~seen], labels[~seen])


def keys():
    for name in REAL_SETS:
        fitting, measuring = (as_templates(*side) for side in standard_split(name))
        transforms = fitted(name, (fitting,))
        del transforms["pca"]
        transforms["hsic, always trained"] = AlwaysTrained(WIDTHS[name]).fit(fitting)
        auto = unbraid.decorrelate(fitting, check=False).transform
        transforms[f"auto: {auto.method}, {auto.n_components_} wide"] = auto
        print(f"{name}: longest key at 10% FRR, then a key of {KEY_BITS[name]} bits")
        for method, transform in transforms.items():
            longest = longest_key(fitting, measuring, Settings(), transform=transform).bits
            scheme = unbraid.Scheme.fit(fitting, key_bits=KEY_BITS[name], transform=transform)
            found = unbraid.assess(scheme, measuring, key_lengths=[])
            print(
                f"  {method:<24}{longest:>3} bits; FRR {found.frr:.1%}, FAR {found.far:.3%}, "
                f"guessing 2^{found.security_bits:.1f} ({found.cheapest_attack})"
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    parts = {part.__name__: part for part in (standard, splits, synthetic, keys)}
    print(machine())
    for asked in sys.argv[1:] or parts:
        parts[asked]()
