"""The audit's statistical figures: each null's error rate, and the three real sets."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from common import DATA, REAL_SETS, standard_split
from scipy.stats import norm, t

import unbraid
from unbraid.independence.hsic.pairwise import pairwise_hsic

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import naive_hsic

SHAPES = {
    "Gaussian": lambda z: z,
    "Student-t3": lambda z: t.ppf(norm.cdf(z), 3),
    "three levels": lambda z: np.digitize(z, [-0.5, 0.5]),
    "60% zeros": lambda z: np.maximum(z - norm.ppf(0.6), 0),
    "90% zeros": lambda z: np.maximum(z - norm.ppf(0.9), 0),
    "Cauchy": lambda z: t.ppf(norm.cdf(z), 1),
}
SIZES = {
    "53 × 6": np.full(53, 6),
    "300 × 6": np.full(300, 6),
    "106 of 1 to 60": np.r_[[1] * 50, [2] * 30, [5] * 15, [12] * 8, 30, 45, 60],
}


def independent(sizes, noise, features=150):
    rng = np.random.default_rng(1)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(size=(len(sizes), features))[labels]
    return (values + noise * rng.normal(size=values.shape)) / np.hypot(1, noise), labels


def error_rates():
    print("Independent pairs rejected at α = 2.5%, with noise 0.15, 0.5 and 1.5 of the spread")
    for design, sizes in SIZES.items():
        sets = [independent(sizes, noise) for noise in (0.15, 0.5, 1.5)]
        for shape, reshape in SHAPES.items():
            rates = [1 - pairwise_hsic(reshape(values), labels).nec for values, labels in sets]
            print(f"  {design}, {shape}, grouped:", *(f"{rate:.1%}" for rate in rates))
        rates = [1 - pairwise_hsic(values).nec for values, _ in sets]
        print(f"  {design}, Gaussian, gamma:", *(f"{rate:.1%}" for rate in rates))


def real_set(name):
    with np.load(DATA / "embeddings" / f"{name}.npz") as stored:
        values, labels = stored["embeddings"], stored["labels"]
    start = time.perf_counter()
    found = unbraid.audit(values, labels)
    print(
        f"{name} {values.shape}, {found.n_identities} identities: NEC {found.nec:.3f} (gamma null "
        f"{pairwise_hsic(values).nec:.3f}), clique {found.clique.size} of an ideal "
        f"{found.ideal.clique_size}, effect {found.mean_effect_size:.4f}, "
        f"{found.effective_dimension.components_99} components, EER {found.recognition.eer:.2%}"
    )
    print(f"  both nulls in {time.perf_counter() - start:.1f} s")
    values = standard_split(name)[1][0][:800].astype(np.float64)
    values = values[:, values.std(axis=0) > 0]
    tests, part = pairwise_hsic(values), np.s_[:60, :60]
    statistic, threshold, _ = naive_hsic.gamma_test(values[:, :60], tests.level)
    error = np.abs(tests.statistic[part] - statistic) / np.maximum(statistic, threshold)
    changed = np.triu(tests.adjacency[part] != (statistic < threshold), 1).sum()
    print(f"  against the naive test: error at most {error.max():.2%}, {changed} decisions differ")


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    error_rates()
    for name in REAL_SETS:
        real_set(name)
