"""The audit's speed beside lingam's pairwise test, on synthetic data of the paper's size.

    pip install --no-deps lingam==1.13.0 && pip install statsmodels
    python benchmarks/audit.py

lingam pins an old SciPy, so only its HSIC module is loaded.
"""

import multiprocessing
import resource
import runpy
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import best_time, machine

import unbraid
from unbraid.data.synthetic import entangled_embeddings
from unbraid.independence.hsic import products
from unbraid.independence.hsic.pairwise import pairwise_hsic

IDENTITIES, SAMPLES, FEATURES = 318, 6, 1024
LINGAM_PAIRS = 20


def embeddings(identities=IDENTITIES):
    data = entangled_embeddings(identities, SAMPLES, FEATURES, sources=256)
    return data.values.astype(np.float32), data.labels


def lingam_seconds(values):
    test = runpy.run_path(Path(find_spec("lingam").origin).with_name("hsic.py"))["hsic_test_gamma"]
    columns = values.T.astype(np.float64)
    times = [best_time(lambda i=i: test(*columns[i : i + 2]), 1) for i in range(LINGAM_PAIRS)]
    return np.median(times) * FEATURES * (FEATURES - 1) / 2


def peak_gigaflops(size=4096):
    square = np.random.default_rng(0).random((size, size), np.float32)
    other = square.copy()
    return 2e-9 * size**3 / best_time(lambda: square @ other)


def gigaflops_needed(values, labels):
    """The operations in the audit's products, with a symmetric one counted at half."""
    counts, add = [], products.Product.add

    def counting(product, left, right):
        steps = product._steps[:2] if left is right else product._steps
        for index, (ours, theirs) in enumerate(steps):
            halved = left is right and index == 0
            counts.append(left[ours].size * len(right[theirs]) * (1 if halved else 2))
        add(product, left, right)

    products.Product.add = counting
    pairwise_hsic(values, labels)
    products.Product.add = add
    return sum(counts) / 1e9


def measured(null):
    """Seconds for the pairs and for the whole audit, and a fresh process's peak megabytes."""
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    values, labels = embeddings()
    whole = best_time(lambda: unbraid.audit(values, labels, null=null, clique_seconds=0))
    pairs = best_time(lambda: pairwise_hsic(values, labels, null=null))
    return pairs, whole, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main():
    print(machine())
    results = {}
    for null in ("grouped", "gamma"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            results[null] = fresh.submit(measured, null).result()
    values, labels = embeddings()
    peer = lingam_seconds(values)
    print(f"lingam, from {LINGAM_PAIRS} pairs: {peer / 3600:.1f} h")
    for null, (pairs, whole, megabytes) in results.items():
        print(
            f"{null}: all pairs {pairs:.2f} s ({peer / pairs:,.0f}×), whole audit without the "
            f"clique {whole:.2f} s ({peer / whole:,.0f}×), peak {megabytes:.0f} MB"
        )
    peak, reached = peak_gigaflops(), gigaflops_needed(values, labels) / results["grouped"][0]
    print(f"grouped: {reached:.0f} GFLOP/s, {reached / peak:.0%} of the float32 peak of {peak:.0f}")
    values, labels = embeddings(10 * IDENTITIES)
    start = time.perf_counter()
    unbraid.audit(values, labels, clique_seconds=0)
    seconds = time.perf_counter() - start
    print(f"ten times the rows: {seconds:.1f} s, {seconds / results['grouped'][1]:.1f}× the time")


if __name__ == "__main__":
    main()
