"""How one placement of a hand differs from another, as a smooth shift of its ridge map.

With y and x running from −1 to 1 across and along the finger, a pose moves a point by
    roll + tilt·x + stretch·y + bend·(x² − ⅓) + squash·(y² − ⅓) + fan·x·y     rows, and
    shift + scale·x + shear·y + crowd·(x² − ⅓) + bow·(y² − ⅓) + taper·x·y     columns
of the unwrapped surface. A pose may end before the last of `TERMS`, and the rest are then zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unbraid.imaging.ridges.geometry import Geometry
from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.compiled import compiled

TERMS = (
    *("roll", "tilt", "stretch", "bend", "squash", "shift", "scale", "shear"),
    # A palm is held freely, so it also cups and is seen in perspective.
    *("fan", "crowd", "bow", "taper"),
)
STILL = np.zeros((1, len(TERMS)))

_COARSE_POSES = 2000
# Between neighbouring coarse poses, in units of `Placements.sharpness`.
_SPACING = 1.0
# Placements follow Student's law, since a few are far off.
_FREEDOM = 6


def sampled(
    ridges: Singles, poses: Reals, geometry: Geometry, *, whole: bool = False, rough: bool = False
) -> Singles:
    """A row of features for each pose of a ridge map, zero outside it; or with `whole`, a map.

    A `rough` reading takes the nearest point in place of interpolating, and is much faster.
    """
    rows, columns, directions = ridges.shape
    step = geometry.column_step
    padded = np.zeros((rows + 2, columns + 2, directions), np.float32)
    padded[1:-1, 1:-1] = ridges
    # A tuple's length is known when compiling, so the loop over the directions is unrolled.
    planes = (0,) * directions
    complete = np.zeros((len(poses), len(TERMS)), np.float32)
    complete[:, : poses.shape[1]] = poses
    if not whole:
        rows, columns = geometry.grid_rows, columns * step // geometry.grid_step
    found: Singles = _sample(padded, complete, rows, columns, step, planes, rough)
    return found.reshape(-1, *ridges.shape) if whole else found


@compiled(fastmath=True, error_model="numpy")
def _sample(
    padded: Singles,
    poses: Singles,
    rows: int,
    columns: int,
    step: int,
    planes: tuple[int, ...],
    rough: bool,
) -> Singles:
    directions = len(planes)
    height, width = padded.shape[0] - 2, padded.shape[1] - 2
    flat, line = padded.ravel(), np.uint32(padded.shape[1] * directions)
    found = np.empty((len(poses), rows * columns * directions), np.float32)
    xs = ((2 * np.arange(columns) + 1) / columns - 1).astype(np.float32)
    starts = np.empty(columns, np.uint32)
    downs, rights = np.empty(columns, np.float32), np.empty(columns, np.float32)
    # Half a point more makes rounding down find the nearest.
    centre = 1.0 if rough else 0.5
    zero, reach = np.float32(0), 1.0 if rough else 0.999
    last_row, last_column = np.float32(height + reach), np.float32(width + reach)
    for number in range(len(poses)):
        roll, tilt, stretch, bend, squash, shift, scale, shear = poses[number, :8]
        fan, crowd, bow, taper = poses[number, 8:]
        curve = np.float32(crowd / step)
        for row in range(rows):
            y = (2 * row + 1) / rows - 1
            moved = roll + stretch * y + squash * (y * y - 1 / 3) - bend / 3
            level = np.float32((y + 1) * height / 2 + centre + moved)
            rise = np.float32(tilt + fan * y)
            shifted = shift + shear * y + bow * (y * y - 1 / 3) - crowd / 3
            middle = np.float32(width / 2 + centre + shifted / step)
            slope = np.float32(width / 2 + (scale + taper * y) / step)
            # Apart from the reading, so that this loop vectorises.
            for column in range(columns):
                x = xs[column]
                down = min(max(level + (rise + bend * x) * x, zero), last_row)
                right = min(max(middle + (slope + curve * x) * x, zero), last_column)
                downs[column], rights[column] = down - np.floor(down), right - np.floor(right)
                starts[column] = np.int32(down) * line + np.int32(right) * directions
            out = found[number, row * columns * directions :]
            if rough:
                for column in range(columns):
                    start = starts[column]
                    for direction in range(directions):
                        out[column * directions + direction] = flat[np.uintp(start + direction)]
                continue
            for column in range(columns):
                down, right = downs[column], rights[column]
                for direction in range(directions):
                    # Unsigned places spare Numba's test for negative ones.
                    at = np.uintp(starts[column] + direction)
                    beside = at + np.uintp(directions)
                    above = flat[at] + right * (flat[beside] - flat[at])
                    below = flat[at + line] + right * (flat[beside + line] - flat[at + line])
                    out[column * directions + direction] = above + down * (below - above)
    return found


@dataclass(frozen=True, eq=False)
class Placements:
    """`covariance` is that of the poses between two captures of one finger or palm.

    Being off by the pose p costs about ½ pᵀ·`sharpness`·p of their correlation.
    """

    covariance: Reals
    sharpness: Reals

    @property
    def terms(self) -> int:
        return len(self.covariance)

    @cached_property
    def precision(self) -> Reals:
        return np.linalg.inv(self.covariance)

    def surprise(self, poses: Reals) -> Reals:
        """Minus the logarithm of each pose's probability, but for a constant."""
        distances = ((poses @ self.precision) * poses).sum(axis=-1)
        surprises: Reals = (_FREEDOM + self.terms) / 2 * np.log1p(distances / _FREEDOM)
        return surprises

    def stiffness(self, pose: Reals) -> Reals:
        """The matrix whose product with `pose` is the gradient of `surprise` there."""
        distance = float(pose @ self.precision @ pose)
        return self.precision * ((_FREEDOM + self.terms) / (_FREEDOM + distance))

    @cached_property
    def coarse(self) -> Reals:
        """The likeliest points of a lattice that is just fine enough, likeliest first."""
        root = np.linalg.cholesky(self.sharpness)
        variances, axes = np.linalg.eigh(root.T @ self.covariance @ root)
        steps = _SPACING * np.arange(-40, 41)
        points, distances = np.zeros((1, 0)), np.zeros(1)
        for variance in variances:
            totals = (distances[:, None] + steps**2 / variance).ravel()
            kept = _smallest(totals, _COARSE_POSES)
            earlier, step = np.divmod(kept, len(steps))
            points, distances = np.column_stack([points[earlier], steps[step]]), totals[kept]
        poses: Reals = points @ axes.T @ np.linalg.inv(root)
        return poses


def _smallest(values: Reals, count: int) -> Indices:
    """The places of the `count` smallest values, in order, without sorting all the others."""
    last = min(count, len(values)) - 1
    places = np.flatnonzero(values <= np.partition(values, last)[last])
    return places[np.argsort(values[places], kind="stable")[:count]]
