"""The white, unit Gaussian vectors that a record binds, and how embeddings become such."""

from dataclasses import dataclass

import numpy as np

from unbraid.data.checks import row_chunks
from unbraid.support.arrays import Reals, with_length
from unbraid.support.compiled import compiled

# Noise added at enrolment. It blurs a value that many share, which would reveal its symbol.
DITHER = 0.05

KNOT_TARGETS = np.linspace(-2.4, 2.4, 25)


@dataclass(frozen=True, eq=False)
class Directions:
    """White directions, by their variance between and within identities."""

    between: Reals
    within: Reals

    @property
    def width(self) -> int:
        return len(self.between)

    def enrolled(self, mean_coordinates: Reals, samples: int, normals: Reals) -> Reals:
        """The vector to bind, as long as the standard normal vector `normals`.

        With that length, any vector is exactly Gaussian after a random rotation; with a fixed
        length, the length would tell right secrets from wrong ones.
        """
        length = np.linalg.norm(normals, axis=-1, keepdims=True)
        return with_length(mean_coordinates / self._deviations(samples), length)

    def predicted(self, mean_coordinates: Reals, samples: int, enrolled_samples: int) -> Reals:
        """Where a probe expects the enrolled vector to point (a Wiener filter), √width long."""
        gains = self.between / self._deviations(samples) ** 2 / self._deviations(enrolled_samples)
        return with_length(mean_coordinates * gains, self.width**0.5)

    def correlations(self, enrolled_samples: int, samples: int = 1) -> Reals:
        """Of each direction, between an enrolment and a probe of this many `samples`."""
        probed, enrolled = self._deviations(samples), self._deviations(enrolled_samples)
        return self.between / probed / enrolled

    def _deviations(self, samples: int) -> Reals:
        """Of each direction, in the mean of this many `samples`."""
        return np.sqrt(self.between + self.within / samples)


@dataclass(frozen=True, eq=False)
class FeatureModel(Directions):
    """Directions of embeddings. Row j of `knots` holds the values that map to `KNOT_TARGETS`."""

    mean: Reals
    projection: Reals
    knots: Reals

    def whitened(self, values: Reals) -> Reals:
        return product(values - self.mean, self.projection)

    def coordinates(self, whitened: Reals, normals: Reals | float = 0.0) -> Reals:
        """Gaussianise each whitened row. Enrolment passes standard normal numbers to dither by."""
        dithered = with_length(whitened, self.width**0.5) + DITHER * normals
        return gaussianise(dithered, self.knots)


@compiled(error_model="numpy")
def gaussianise(values: Reals, knots: Reals) -> Reals:
    """Map each column through its knots, linearly between them and with slope 1 outside."""
    mapped = np.empty(values.shape)
    last = len(KNOT_TARGETS) - 1
    for row in range(len(values)):
        for column in range(len(knots)):
            value, knot = values[row, column], 0
            for index in range(1, last + 1):
                knot += value >= knots[column, index]
            beyond = value - knots[column, knot]
            if beyond > 0 and knot < last:
                rise = KNOT_TARGETS[knot + 1] - KNOT_TARGETS[knot]
                beyond *= rise / (knots[column, knot + 1] - knots[column, knot])
            mapped[row, column] = KNOT_TARGETS[knot] + beyond
    return mapped


def product(rows: Reals, matrix: Reals) -> Reals:
    """rows @ matrix, in steps short enough to interrupt."""
    return np.concatenate([chunk @ matrix for _, chunk in row_chunks(rows)])
