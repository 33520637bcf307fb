"""Error rates of a matcher that accepts a pair when its score is at or above a threshold."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unbraid.support.errors import InputError

Rates = NDArray[np.float64]

_POINTS = 100

EER_DEFINITION = (
    "A pair is accepted when its cosine score is at or above the threshold. The EER is where "
    "FAR equals FRR on the straight line between the two nearest operating points."
)


@dataclass(frozen=True, eq=False)
class SortedScores:
    """Genuine and impostor scores in ascending order: not empty, and of one dtype."""

    genuine: NDArray[Any]
    impostor: NDArray[Any]

    def rates(self, thresholds: ArrayLike, *, strict: bool = False) -> tuple[Rates, Rates]:
        """FAR and FRR at each threshold; `strict` also rejects a score equal to it."""
        # With any other dtype, NumPy would convert all the scores for each search.
        at = np.asarray(thresholds, dtype=self.genuine.dtype)
        side: Any = "right" if strict else "left"
        accepted = len(self.impostor) - self.impostor.searchsorted(at, side)
        rejected = self.genuine.searchsorted(at, side)
        return accepted / len(self.impostor), rejected / len(self.genuine)

    def equal_error(self) -> tuple[float, float]:
        """The EER, and a threshold whose operating point is the nearest to it."""
        pivot = max(self._last_lenient(self.genuine) + self._last_lenient(self.impostor))
        far, frr = np.transpose([self.rates(pivot), self.rates(pivot, strict=True)])
        above_is_nearer = frr[1] - far[1] < far[0] - frr[0]
        return float(crossing(far, frr)), self._beside(pivot, above=bool(above_is_nearer))

    def frr_at(self, far: float) -> float:
        """The lowest FRR of any threshold whose FAR is at most `far`, which is below 1."""
        allowed = int(far * len(self.impostor) + 1e-9)
        return float(self.rates(self.impostor[-1 - allowed], strict=True)[1])

    def det(self) -> tuple[Rates, Rates]:
        """FAR and FRR as the threshold rises, sampled finely where either is small."""
        marks = _near_the_start(self.genuine), _near_the_start(self.impostor[::-1])
        thresholds = np.unique(np.concatenate(marks))
        corners = np.stack([self.rates(thresholds), self.rates(thresholds, strict=True)], axis=2)
        curve = corners.reshape(2, -1)
        far, frr = curve[:, np.r_[True, np.diff(curve).any(axis=0)]]
        return far, frr

    def _last_lenient(self, scores: NDArray[Any]) -> list[Any]:
        """The highest of `scores` at which FAR is still at least FRR, if there is one."""
        count = bisect_left(scores, True, key=lambda score: bool(np.less(*self.rates(score))))
        return list(scores[max(count - 1, 0) : count])

    def _beside(self, pivot: Any, *, above: bool) -> float:
        """Halfway from the score `pivot` to the next one above or below it."""
        neighbours: list[float] = []
        for scores in (self.genuine, self.impostor):
            index = scores.searchsorted(pivot, "right") if above else scores.searchsorted(pivot) - 1
            if 0 <= index < len(scores):
                neighbours.append(float(scores[index]))
        if not neighbours:
            return float(np.nextafter(float(pivot), np.inf) if above else pivot)
        return (float(pivot) + (min(neighbours) if above else max(neighbours))) / 2


def _near_the_start(scores: NDArray[Any]) -> NDArray[Any]:
    ranks = np.r_[np.geomspace(1, len(scores), _POINTS), np.linspace(1, len(scores), _POINTS // 4)]
    picked: NDArray[Any] = scores[np.rint(ranks).astype(np.intp) - 1]
    return picked


def crossing(far: Rates, frr: Rates) -> Rates:
    """Where FAR meets FRR on the line between two operating points, which are the first axis."""
    before, after = far[0] - frr[0], frr[1] - far[1]
    met: Rates = frr[0] + (frr[1] - frr[0]) * before / (before + after)
    return met


def equal_error_rate(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The EER of scores where higher means more alike. They may be tied, or pass and fail.

    >>> equal_error_rate([0.9, 0.8, 0.7, 0.3], [0.1, 0.2, 0.4, 0.75])
    0.25
    """
    scores = SortedScores(_sorted(genuine, "genuine"), _sorted(impostor, "impostor"))
    return scores.equal_error()[0]


def _sorted(scores: ArrayLike, kind: str) -> NDArray[np.float64]:
    ordered = np.sort(np.asarray(scores, dtype=np.float64), axis=None)
    if not len(ordered):
        raise InputError(f"An error rate needs at least one {kind} score.")
    if np.isnan(ordered[-1]):
        raise InputError(f"The {kind} scores hold NaN. Leave those trials out, or score them -inf.")
    return ordered
