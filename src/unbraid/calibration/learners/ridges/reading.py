"""Many finger images as ridge maps."""

from collections.abc import Sequence
from typing import overload

from unbraid.calibration.pictures import LabelledPictures
from unbraid.imaging.pictures import grey
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.imaging.ridges.views import View, view_of
from unbraid.support.arrays import Indices, Singles
from unbraid.support.errors import BadCapture, InputError
from unbraid.support.workers import spread

# A view takes about as much room as this many features of an embedding, which caps their number.
VIEW_FEATURES = 8192

_MOST_REFUSED = 0.5


def read_views(
    given: LabelledPictures, rows: Indices, sensor: Sensor, pattern: Singles | None
) -> tuple[list[View | None], dict[int, str]]:
    """A view of each of `rows`, or None; and why each of those rows was refused."""
    faults = {}

    def read(_: None, row: int) -> View | None:
        try:
            return view_of(grey(given.pictures[row]), sensor, pattern)
        except BadCapture as fault:
            faults[row] = fault.reason
            return None

    views = list(spread(read, None, rows.tolist(), "Finding the veins"))
    if len(faults) > _MOST_REFUSED * len(rows):
        (note,) = given.refusals(dict(sorted(faults.items())), f"of {len(rows):,} cannot be used")
        raise InputError(f"{note} Are they all from one finger-vein sensor?")
    return views, dict(sorted(faults.items()))


class Centred(Sequence[View]):
    """`views` less a `mean` map, made when asked for, since a copy of all would be large."""

    def __init__(self, views: Sequence[View], mean: Singles) -> None:
        self._views, self._mean = views, mean

    def __len__(self) -> int:
        return len(self._views)

    @overload
    def __getitem__(self, index: int) -> View: ...
    @overload
    def __getitem__(self, index: slice) -> "Centred": ...
    def __getitem__(self, index: int | slice) -> "View | Centred":
        if isinstance(index, slice):
            return Centred(self._views[index], self._mean)
        return self._views[index].centred(self._mean)
