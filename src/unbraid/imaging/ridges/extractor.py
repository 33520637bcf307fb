"""A ridges extractor on its own, without a scheme: features of a capture as it lies."""

from collections.abc import Sequence

import numpy as np

from unbraid.imaging.fingers.settling import SensorHints, settle_on
from unbraid.imaging.models.extractor import LoadedExtractor
from unbraid.imaging.pictures import Picture, Pictures, as_pictures, grey
from unbraid.imaging.ridges.presets import Preset
from unbraid.imaging.ridges.sensor import resized
from unbraid.imaging.ridges.views import View, view_of
from unbraid.support.arrays import Singles, with_length
from unbraid.support.errors import BadCapture
from unbraid.support.workers import in_parallel

# Coarser than a scheme's, since no pose is searched.
_ROWS, _COLUMNS = 12, 20


class RidgeExtractor(LoadedExtractor):
    """The first pictures that it meets settle its `sensor`, as far as `hints` leave that open."""

    def __init__(self, preset: Preset, hints: str | None = None) -> None:
        self.name = preset.name
        self.hints = SensorHints.parse(hints, preset)

    def embed(self, pictures: Pictures) -> Singles:
        """A row of features for each of `pictures`. One that shows nothing raises `BadCapture`."""
        rows = self.rows(as_pictures(pictures))
        for row in rows:
            if isinstance(row, BadCapture):
                raise row
        return np.array(rows)

    def rows(self, pictures: Sequence[Picture]) -> list[Singles | BadCapture]:
        sensor = self.sensor = self.sensor or settle_on(pictures, self.hints)

        def row(_: None, index: int) -> Singles | BadCapture:
            try:
                pixels = grey(pictures[index], sensor.depth)
                return coarse_features(view_of(pixels, sensor, None, index=index))
            except BadCapture as fault:
                return fault.at(index)

        return list(in_parallel(row, None, range(len(pictures)), "Embedding"))


def coarse_features(view: View) -> Singles:
    """Of unit length, and about the view's own mean."""
    level = np.tensordot(view.weights, view.ridges, 2) / view.weights.sum()
    geometry = view.geometry
    grid = view.centred(level).features().reshape(geometry.grid_rows, -1, geometry.directions)
    cells = np.array([resized(plane, _ROWS, _COLUMNS) for plane in grid.transpose(2, 0, 1)])
    return np.asarray(with_length(cells.ravel(), 1.0), np.float32)
