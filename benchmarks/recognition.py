"""The EER's interval and its sampling of pairs, on synthetic embeddings.

    python benchmarks/recognition.py [coverage] [scale]

`coverage` counts how often the 95% interval holds the EER of the population that the persons were
drawn from. `scale` scores 100,000 x 512, and compares the EER with that of a separate scoring.
"""

import sys
import time
import tracemalloc

import numpy as np
from common import machine
from sklearn.metrics import roc_curve

from unbraid.recognition.evaluation import evaluate

TRIALS = 400
# Persons, identities a person, samples an identity, noise, spread of the persons' log noise.
DESIGNS = (
    (10, 1, 6, 0.6, 0),
    (50, 1, 4, 0.6, 0),
    (200, 1, 2, 0.6, 0),
    (50, 1, 6, 0.4, 0),
    (10, 1, 6, 0.4, 0.4),
    (20, 1, 10, 0.4, 0.4),
    (50, 1, 6, 0.4, 0.4),
    (50, 1, 6, 0.25, 0.4),
    (50, 3, 3, 0.4, 0.4),
)


def draw(rng, persons, identities, samples, noise, spread, features=16):
    """Persons differ in how noisy their samples are, and one person's identities are alike."""
    labels = np.repeat(np.arange(persons * identities), samples)
    groups = labels // identities
    shared = np.sqrt(0.2) * rng.standard_normal((persons, features), np.float32)[groups]
    own = np.sqrt(0.8) * rng.standard_normal((labels[-1] + 1, features), np.float32)[labels]
    level = noise * np.exp(spread * rng.standard_normal((persons, 1)))[groups]
    values = shared + own + level * rng.standard_normal(own.shape, np.float32)
    return values.astype(np.float32), labels, groups


def eer_of_scores(genuine, impostor):
    mated = np.arange(len(genuine) + len(impostor)) < len(genuine)
    far, accepted, _ = roc_curve(mated, np.r_[genuine, impostor])
    return np.interp(0, far + accepted - 1, far)


def population_eer(rng, noise, spread):
    """From a million persons, each in one genuine and one impostor pair."""
    values = draw(rng, 10**6, 1, 2, noise, spread)[0]
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    scores = np.vecdot(values[:-1], values[1:])
    return eer_of_scores(scores[::2], scores[1::2])


def coverage():
    print("| Persons × identities × samples | Noise | EER | Covered | Too low | Median width |")
    print("| --- | --- | --- | --- | --- | --- |")
    rng = np.random.default_rng(0)
    truths = {key: population_eer(rng, *key) for key in sorted({d[3:] for d in DESIGNS})}
    for design in DESIGNS:
        truth = truths[design[3:]]
        low, high = np.transpose(
            [evaluate(*draw(rng, *design)).eer_interval for _ in range(TRIALS)]
        )
        print(
            f"| {' × '.join(map(str, design[:3]))} | {'by person' if design[4] else 'even'} "
            f"| {truth:.2%} | {np.mean((low <= truth) & (truth <= high)):.1%} "
            f"| {np.mean(high < truth):.1%} | {np.median(high - low):.2%} |",
            flush=True,
        )


def scale():
    rng = np.random.default_rng(0)
    values, labels, _ = draw(rng, 10_000, 1, 10, 1.6, 0.2, features=512)
    tracemalloc.start()
    start = time.perf_counter()
    found = evaluate(values, labels)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    unit = (values / np.linalg.norm(values, axis=1, keepdims=True)).reshape(10_000, 10, 512)
    genuine = (unit @ unit.mT)[:, *np.triu_indices(10, 1)]
    impostor = [unit[:-gap] @ unit[gap:].mT for gap in range(1, 6)]
    expected = eer_of_scores(genuine.ravel(), np.concatenate(impostor, axis=None))
    low, high = found.eer_interval
    print(
        f"100,000 × 512: {seconds:.1f} s, {peak / 1e6:.0f} MB; sampled: {found.sampled}, "
        f"{found.n_genuine:,} genuine and {found.n_impostor:,} impostor pairs. EER {found.eer:.3%} "
        f"({low:.3%} to {high:.3%}); scikit-learn on other impostor pairs: {expected:.3%}."
    )


if __name__ == "__main__":
    print(machine(), end="\n\n")
    for name in sys.argv[1:] or ["coverage", "scale"]:
        {"coverage": coverage, "scale": scale}[name]()
