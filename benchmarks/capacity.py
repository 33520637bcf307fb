"""Privacy and capacity of unit Gaussian features, beside an independent simulation's values.

Usage: python benchmarks/capacity.py
"""

import numpy as np

from unbraid.data.synthetic import independent_embeddings
from unbraid.security.capacity import capacity_curve, privacy

GAMMAS = (0, 0.5, 1)
REFERENCE = {
    "privacy, P = 2": (0.75, 0.985, 1.0),
    "privacy, P = 4": (0.94, 1.0, 1.0),
    "capacity, correlation 0.7": (0.227, 0.162, 0.068),
    "capacity, correlation 0.9": (0.887, 0.795, 0.587),
}


def capacities(correlation):
    fitting, measuring = (
        independent_embeddings(10_000, 2, 16, correlation=correlation, random_state=seed)
        for seed in (0, 1)
    )
    return capacity_curve(fitting, measuring, GAMMAS)


if __name__ == "__main__":
    found = [[privacy(gamma, order) for gamma in GAMMAS] for order in (2, 4)]
    found += [capacities(0.7), capacities(0.9)]
    for (name, reference), ours in zip(REFERENCE.items(), found, strict=True):
        gap = np.abs(np.subtract(ours, reference)).max()
        print(f"{name} at γ = {GAMMAS}: {np.round(ours, 3)}, at most {gap:.3f} from {reference}")
