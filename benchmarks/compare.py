"""Every method on the real sets' standard split, and the autoencoders at the paper's size.

Usage: python benchmarks/compare.py [SET...] [size] [speed]
"""

import os
import sys
import time
import warnings
from functools import partial

import numpy as np
from common import REAL_SETS, best_time, machine, standard_split
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

import unbraid
from unbraid.data.synthetic import entangled_embeddings
from unbraid.independence.dimension import effective_dimension
from unbraid.recognition.evaluation import cosine_eer
from unbraid.transforms.factory import AUTOENCODERS

COLUMNS = [
    *("width", "participation_ratio", "nec_paper", "clique_size_paper", "nec_grouped"),
    *(
        "clique_size_grouped",
        "eer",
        "capacity_gamma_0.2",
        "key_bits",
        "guessing_bits",
        "joint_p_value",
    ),
]


def real(name):
    fitting, measuring = standard_split(name)
    values, labels = map(np.concatenate, zip(fitting, measuring, strict=True))
    start = time.process_time()
    result = unbraid.compare(values, labels, fit_rows=np.arange(len(labels)) < len(fitting[1]))
    print(f"{name}, {time.process_time() - start:.0f} s of CPU")
    print(result.to_frame()[COLUMNS].round(4).to_string(), *result.warnings, sep="\n", flush=True)


def size():
    data = entangled_embeddings(636, 6, 1024, sources=300, correlation=0.6)
    fitting, unseen = data.take(data.labels < 318), data.take(data.labels >= 318)

    def describe(features):
        dimension = effective_dimension(features)
        return (
            f"participation ratio {dimension.participation_ratio:.0f}, "
            f"{dimension.components_99} components for 99%, "
            f"EER {cosine_eer(features, unseen.labels):.3%}"
        )

    print(f"synthetic 1908 × 1024; unseen input: {describe(unseen.values)}")
    for method in AUTOENCODERS:
        wall, cpu = time.perf_counter(), time.process_time()
        transform = unbraid.make_transform(method).fit(fitting)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        code = describe(transform.transform(unseen))
        print(f"  {method}: {wall:.0f} s, {cpu:.0f} s of CPU; unseen code: {code}", flush=True)


def speed():
    """On one core, beside scikit-learn's full PCA of the same rows."""

    def timed(name, work, values):
        seconds, peer = best_time(work, 1), best_time(lambda: PCA(svd_solver="full").fit(values), 1)
        print(f"{name}: {seconds:.1f} s, {seconds / peer:.1f} × a PCA")

    rng, data = np.random.default_rng(0), entangled_embeddings(400, 6, 1280, sources=256)
    wide = data.values + 0.3 * data.values.std() * rng.standard_normal(data.values.shape)
    os.environ["OMP_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        timed("auto on 2,400 × 1,280", lambda: unbraid.decorrelate(wide, data.labels), wide)
        data, linear = (
            entangled_embeddings(4400, 6, 128, sources=64),
            unbraid.make_transform("linear"),
        )
        for name, labels in (("6", data.labels), ("24,000", np.maximum(data.labels, 3999) - 3999)):
            fit = partial(linear.fit, data.values, labels)
            timed(f"linear on 26,400 rows, up to {name} an identity", fit, data.values)


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    print(machine())
    for asked in sys.argv[1:] or [*REAL_SETS, "size", "speed"]:
        {"size": size, "speed": speed}.get(asked, partial(real, asked))()
