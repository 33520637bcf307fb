"""‖ΦᵢᵀΦⱼ‖² for all pairs of two blocks of features, as a few float32 matrix products.

A term of that norm is about as large as the product of its two eigenvalues. So each feature's
coordinates fall into a head, a middle and an edge, and the edges are multiplied by the heads only.
This staircase costs about half as much as a plain truncation of the same accuracy.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unbraid.independence.hsic.devices import Device
from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.compiled import compiled

HEAD, MIDDLE, EDGE = range(3)


class Tiers:
    """How a block's coordinates are cut into tiers, and stacked: all heads first."""

    def __init__(self, spectra: Sequence[Reals], dropped_share: float) -> None:
        shares = dropped_share ** np.array([1 / 3, 2 / 3, 1])
        # Each tier ends where the eigenvalues past it make up no more than its share.
        tails = _padded([spectrum[None] for spectrum in spectra])[:, :, :0:-1].cumsum(axis=2)
        ends = (tails > shares[:, None] * tails[:, :, -1:]).sum(axis=2)
        self.cuts = np.pad(ends, ((0, 0), (1, 0)))
        widths = np.diff(self.cuts).T
        self._owners = np.repeat(np.tile(np.arange(len(spectra)), 3), widths.ravel())
        self._starts = (np.cumsum(widths) - widths.ravel()).reshape(3, -1).T.copy()
        head, middle, edge = np.cumsum(widths.sum(axis=1))
        self.head, self.body, self.edge = slice(head), slice(middle), slice(middle, edge)

    def __len__(self) -> int:
        return len(self.cuts)

    def owners(self, part: slice) -> Indices:
        """The feature that each line of this part of a stack belongs to."""
        return self._owners[part]

    def empty_stack(self, rows: int) -> Singles:
        return np.empty((len(self._owners), rows), np.float32)

    def place(self, stack: Singles, feature: int, coordinates: Singles) -> None:
        cuts = self.cuts[feature].tolist()
        for start, low, high in zip(self._starts[feature].tolist(), cuts, cuts[1:], strict=False):
            stack[start : start + high - low] = coordinates[low:high]

    def sums(self, lines: Sequence[Reals]) -> Reals:
        """Sum each feature's lines over the coordinates of each tier: tier × feature × line."""
        at_cuts = np.take_along_axis(_padded(lines).cumsum(axis=2), self.cuts[:, None], axis=2)
        return np.diff(at_cuts).transpose(2, 0, 1)


def _padded(lines: Sequence[Reals]) -> Reals:
    """Each feature's lines, after one zero and before as many as make all equally long."""
    padded = np.zeros((len(lines), len(lines[0]), 1 + max(own.shape[1] for own in lines)))
    for slot, own in zip(padded, lines, strict=True):
        slot[:, 1 : 1 + own.shape[1]] = own
    return padded


class Product:
    """The staircase product of two blocks, gathered over chunks of rows."""

    def __init__(self, left: Tiers, right: Tiers, device: Device) -> None:
        self._left, self._right, self._device = left, right, device
        self._steps = [(left.body, right.body), (left.head, right.edge), (left.edge, right.head)]
        self._totals: list[Any] = []

    def add(self, left_stack: Singles, right_stack: Singles) -> None:
        """Add a chunk. Passing one stack twice saves half of the work."""
        left = self._device.put(left_stack)
        right = left if right_stack is left_stack else self._device.put(right_stack)
        for index, (ours, theirs) in enumerate(self._steps[: 2 if right is left else 3]):
            if index < len(self._totals):
                self._totals[index] += left[ours] @ right[theirs].T
            else:
                self._totals.append(left[ours] @ right[theirs].T)

    def norms(self) -> tuple[Reals, Reals]:
        """Each pair's squared norm, and the part of it that involves an edge."""
        parts = []
        for total, (ours, theirs) in zip(self._totals, self._steps, strict=False):
            parts.append(np.zeros((len(self._left), len(self._right))))
            owners = self._left.owners(ours), self._right.owners(theirs)
            _add_squares(self._device.fetch(total), *owners, parts[-1])
        edge = parts[1] + (parts[2] if len(parts) == 3 else parts[1].T)
        return parts[0] + edge, edge


@compiled()
def _add_squares(product: Singles, left: Indices, right: Indices, norms: Reals) -> None:
    squares = np.zeros(len(right))
    for line in range(len(left)):
        for column in range(len(right)):
            squares[column] += np.float64(product[line, column]) ** 2
        if line == len(left) - 1 or left[line + 1] != left[line]:
            for column in range(len(right)):
                norms[left[line], right[column]] += squares[column]
            squares[:] = 0
