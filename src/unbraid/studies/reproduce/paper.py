"""What Musto et al. (2022) published, and their way of counting pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.templates import encode
from unbraid.recognition.rates import equal_error_rate

METHODS = ("baseline", "ica", "kld", "srip", "decov")
NETWORKS = {"densenet161": "DenseNet-161", "resnext101": "ResNeXt-101"}
SDUMLA_PERSONS, SDUMLA_IMAGES = 106, 3816

# The authors score 23,850 random impostor pairs against all 4,770 genuine ones.
_IMPOSTORS_PER_GENUINE = 5
_MOST_GENUINE = 200_000
_PAIRS_AT_ONCE = 4096


@dataclass(frozen=True)
class Published:
    """From Tables 1-3. Their NMCS row holds clique sizes, not shares. `eer` is a fraction."""

    nec: float
    clique_size: int
    eer: float


PUBLISHED = {
    "densenet161": {
        "baseline": Published(0.152, 6, 0.00044),
        "ica": Published(0.410, 9, 0.00586),
        "kld": Published(0.254, 7, 0.00252),
        "srip": Published(0.250, 8, 0.00126),
        "decov": Published(0.690, 19, 0.01072),
    },
    "resnext101": {
        "baseline": Published(0.187, 8, 0.00168),
        "ica": Published(0.256, 8, 0.00230),
        "kld": Published(0.221, 7, 0.00419),
        "srip": Published(0.214, 7, 0.00439),
        "decov": Published(0.415, 10, 0.00209),
    },
}


@dataclass(frozen=True, eq=False)
class Pairs:
    """Row numbers, one pair a line."""

    genuine: NDArray[np.intp]
    impostor: NDArray[np.intp]

    def eer(self, values: NDArray[Any]) -> float:
        """The cosine EER of `values` over these pairs."""
        lengths = np.linalg.norm(values, axis=1, keepdims=True)
        unit = values / np.where(lengths > 0, lengths, 1)
        return equal_error_rate(_scores(unit, self.genuine), _scores(unit, self.impostor))


def authors_pairs(labels: NDArray[Any], random_state: int) -> Pairs:
    """Every genuine pair, and five times as many distinct impostor pairs drawn at random."""
    identities = encode(labels)
    order = np.argsort(identities, kind="stable")
    ends = np.cumsum(np.bincount(identities))[identities[order]]
    rng = np.random.default_rng(random_state)
    genuine = _draw(np.arange(1, len(order) + 1), ends, _MOST_GENUINE, rng)
    impostor = _draw(ends, len(order), _IMPOSTORS_PER_GENUINE * len(genuine), rng)
    return Pairs(order[genuine], order[impostor])


def _draw(
    starts: NDArray[np.intp], stops: NDArray[np.intp] | int, most: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Distinct pairs (i, j) with starts[i] ≤ j < stops[i], without listing them all."""
    before = np.concatenate([[0], np.cumsum(stops - starts)])
    picks = rng.choice(before[-1], min(most, before[-1]), replace=False)
    rows = np.searchsorted(before, picks, "right") - 1
    return np.column_stack([rows, starts[rows] + picks - before[rows]])


def _scores(unit: NDArray[Any], pairs: NDArray[np.intp]) -> NDArray[Any]:
    parts = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
    return np.concatenate([np.vecdot(unit[part[:, 0]], unit[part[:, 1]]) for part in parts])
