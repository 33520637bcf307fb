"""What turns pictures into rows of features."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from unbraid.imaging.depth import FULL_DEPTH
from unbraid.imaging.pictures import Picture, Pictures, grey
from unbraid.imaging.quality import fault_of
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.support.arrays import Singles
from unbraid.support.errors import BadCapture


class Extractor(Protocol):
    """All that a user's own extractor needs."""

    @property
    def name(self) -> str:
        """What a scheme calls it."""

    def embed(self, pictures: Any) -> Any:
        """One row of features for each of `pictures`: paths, PIL images or arrays."""


class LoadedExtractor(ABC):
    """An extractor of any kind, as the rest of the program sees it.

    `depth` is that of its 16-bit pictures, or None until a set has settled it. `sensor` is there
    if it unwraps fingers.
    """

    name: str
    depth: int | None = FULL_DEPTH
    sensor: Sensor | None = None

    @abstractmethod
    def embed(self, pictures: Pictures) -> Singles:
        """One row of features for each of `pictures`: paths, PIL images or arrays."""

    def settle_on(self, pictures: Sequence[Picture]) -> None:  # noqa: B027
        """Settle what holds for a whole set, before its `pictures` are embedded in parts."""

    def fault_in(self, picture: Picture, index: int) -> BadCapture | None:
        """Why the capture `index` must not be embedded for a scheme; or None."""
        return fault_of(grey(picture), index)

    def rows(self, pictures: Sequence[Picture]) -> list[Singles | BadCapture]:
        """Each picture's features, or why it has none."""
        return list(self.embed(pictures))

    @property
    def description(self) -> dict[str, Any]:
        """What a scheme stores to know it again, once it has settled on the calibration's set."""
        return {"name": self.name}

    def as_described(self, description: Mapping[str, Any]) -> Self | None:
        """This extractor, reading as a scheme's `description` says; None if that is of another."""
        return None

    def for_new_set(self) -> Self:
        """This extractor, without what earlier pictures settled."""
        return self

    def trained_on(self, digests: NDArray[np.uint64], persons: NDArray[Any]) -> NDArray[np.bool_]:
        """Marks every picture of the `persons` that it is known to have been trained on."""
        return np.zeros(len(digests), bool)

    def require_known_training(self) -> None:  # noqa: B027
        """Refuse if it came from `train`, but no longer says on what."""


def name_in(description: Mapping[str, Any]) -> str:
    """The name of the extractor that a scheme describes."""
    return str(description["file"] if "file" in description else description["name"])
