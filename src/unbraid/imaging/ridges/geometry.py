"""The sizes and scales of a ridge map. They are data in a scheme, since traits differ in them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError

# The least and the most that a file may ask for, which bound the work and the memory.
_COUNTS = {
    "rows": (32, 192),
    "grid_rows": (8, 64),
    "column_step": (1, 4),
    "grid_step": (2, 8),
    "directions": (4, 8),
    "pose_terms": (8, 12),
}
_SCALES = {
    "line_scale": (0.5, 6),
    "shading_scale": (0.5, 32),
    "neighbourhood": (0.5, 32),
    "smoothing_across": (0.5, 8),
    "smoothing_along": (0.5, 8),
    "elongation": (1, 3),
    "saturation": (0, 10),
}


@dataclass(frozen=True)
class Geometry:
    """The defaults are those of a finger.

    The surface has `rows`, and as many columns as its sensor says. Its ridge map keeps every
    `column_step`-th column, and tells lines apart by this many `directions`. Features are read on
    `grid_rows`, and at every `grid_step`-th column of the surface. A pose has `pose_terms`.

    The next five are standard deviations of Gaussian filters, in pixels of the surface: for
    finding a line, for the shading that is taken away, for the neighbourhood in which contrast is
    evened, and for smoothing the finished map.

    The filter for lines is `elongation` times as long as it is wide. With `saturation`, no line
    counts for more than the local contrast divided by it.
    """

    rows: int = 64
    grid_rows: int = 24
    column_step: int = 2
    grid_step: int = 4
    directions: int = 4
    pose_terms: int = 8
    line_scale: float = 2.0
    shading_scale: float = 6.0
    neighbourhood: float = 8.0
    smoothing_across: float = 1.2
    smoothing_along: float = 2.0
    elongation: float = 1.0
    saturation: float = 0.0

    @classmethod
    def stored(cls, given: Mapping[str, Any]) -> "Geometry":
        """From its fields as JSON, none of which is trusted."""
        geometry = cls(**given)
        for name, (least, most) in _COUNTS.items():
            whole_number(name, getattr(geometry, name), least, most)
        for name, (smallest, largest) in _SCALES.items():
            real_number(name, getattr(geometry, name), smallest, largest)
        if geometry.directions % 2 or geometry.grid_step % geometry.column_step:
            raise InputError("its geometry is impossible.")
        return geometry

    @property
    def profile_size(self) -> int:
        """How many features one column of the grid has."""
        return self.grid_rows * self.directions
