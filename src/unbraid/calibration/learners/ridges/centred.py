"""Many views less a mean map, without a second copy of them all."""

from collections.abc import Sequence
from typing import overload

from unbraid.imaging.ridges.views import View
from unbraid.support.arrays import Singles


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
