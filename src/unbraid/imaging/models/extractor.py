"""What turns pictures into rows of features."""

import hashlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from unbraid.imaging.pictures import Picture, Pictures, as_pictures, grey
from unbraid.imaging.quality import fault_of
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.support.arrays import Singles, with_length
from unbraid.support.errors import BadCapture, InputError, UnbraidWarning

if TYPE_CHECKING:
    from unbraid.imaging.pixels import Pixels, Size

FINGER_VEIN = "finger-vein"

_MOST_CAPTURES = 255
_RESPONSE_FEATURES = 32


class Extractor(Protocol):
    @property
    def name(self) -> str:
        """The word finger-vein, or the name of the model's file."""

    def embed(self, pictures: Pictures) -> Singles:
        """One row of features for each of `pictures`: paths, PIL images or arrays."""


class ModelExtractor(ABC):
    """A network in a file of its own, which takes images of `size` (height, width).

    `persons` are those that it is known to have been trained on.
    """

    kind: str
    size: "Size"
    persons: tuple[str, ...] = ()
    # For a model that takes unwrapped fingers.
    sensor: Sensor | None = None
    # For a model that was exported, the SHA-256 of the original.
    source: str | None = None

    def __init__(self, path: Path) -> None:
        self.name = path.name
        with path.open("rb") as stream:
            self.sha256 = hashlib.file_digest(stream, "sha256").hexdigest()

    def embed(self, pictures: Pictures) -> Singles:
        """One row of features for each of `pictures`: paths, PIL images or arrays."""
        from unbraid.imaging.pixels import stream_images

        return self.embed_pixels(
            stream_images(as_pictures(pictures), self.size, "Embedding", self.sensor)
        )

    def embed_captures(self, pictures: Pictures, *, probing: bool) -> Singles:
        """As `embed`, but a blank picture raises `BadCapture`; or if `probing`, only if all are."""
        captures: Sequence[Picture] = as_pictures(pictures)
        if len(captures) > _MOST_CAPTURES:
            raise InputError(f"Give up to {_MOST_CAPTURES} captures, not {len(captures):,}.")
        reasons = [fault_of(grey(picture)) for picture in captures]
        for index, reason in enumerate(reasons):
            if reason and (all(reasons) or not probing):
                raise BadCapture(reason, index)
            if reason:
                warnings.warn(
                    f"{BadCapture(reason, index)} It was left out.", UnbraidWarning, stacklevel=4
                )
        return self.embed(
            [each for each, reason in zip(captures, reasons, strict=True) if not reason]
        )

    def embed_pixels(self, images: Iterator["Pixels"]) -> Singles:
        """As `embed`, for images that have the model's size already."""
        if not np.isfinite(values := self._features(images)).all():
            raise InputError(f"{self.name} gives values that are not finite, so it is damaged.")
        return values

    @property
    def description(self) -> dict[str, Any]:
        """What a scheme stores, to know this extractor again."""
        return {
            "kind": self.kind,
            "file": self.name,
            "sha256": self.sha256,
            "response": self.response.tolist(),
        }

    @cached_property
    def response(self) -> Singles:
        """The first features of a fixed picture, which any change of arithmetic would move."""
        planes, rows, columns = np.ogrid[:3, : self.size[0], : self.size[1]]
        waves = np.sin(rows**2 / self.size[0] + planes) * np.cos(columns**2 / self.size[1])
        image = (32767 * (1 + waves)).astype(np.uint16)
        features = self.embed_pixels(iter([image]))[0, :_RESPONSE_FEATURES]
        return np.asarray(with_length(features, 1.0), np.float32)

    @abstractmethod
    def _features(self, images: Iterator["Pixels"]) -> Singles: ...
