"""What a trained model and an ONNX model have in common as extractors."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unbraid.imaging.depth import FULL_DEPTH, OLD_READING, checked_depth
from unbraid.imaging.models.extractor import LoadedExtractor
from unbraid.imaging.pictures import Picture, Pictures, as_pictures, depth_of, fault_in
from unbraid.imaging.pixels import Pixels, Size, stream_images
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.support.arrays import Singles, with_length
from unbraid.support.errors import BadCapture, InputError, option

_RESPONSE_FEATURES = 32
# Read as 16 bits, a picture of these depths stays under a sixtieth of white.
_NEARLY_BLACK = (8, 10)
# A set has some dark pictures, but not this share of a sample of them.
_MOST_BLACK, _DEPTH_SAMPLE = 0.9, 50
# Between an original and its export, on a fixed picture's unit-length features.
_ROUNDING = 2e-3


@dataclass(frozen=True)
class TrainingSet:
    """What a model's file, or its export, says of the pictures that it was trained on.

    `digests` are theirs. `depth` is None if none had 16 bits. With a `sensor`, they were
    unwrapped. Only files before version 3 name `persons`, and none is written with them.
    """

    digests: tuple[int, ...] = ()
    depth: int | None = None
    sensor: Sensor | None = None
    persons: tuple[str, ...] = ()

    @classmethod
    def stored(cls, given: Mapping[str, Any]) -> "TrainingSet":
        """From the JSON of a file of any version."""
        digests = np.frombuffer(bytes.fromhex(given.get("digests", "")), "<u8")
        depth = given.get("depth", OLD_READING)
        return cls(
            tuple(digests.tolist()),
            None if depth is None else checked_depth(depth, stored=True),
            Sensor.stored(given["sensor"]) if given.get("sensor") else None,
            tuple(given.get("persons", ())),
        )

    def to_json(self) -> dict[str, Any]:
        # Sorted, so that their order does not tell which belong to one person.
        digests = np.unique(np.array(self.digests, "<u8")).tobytes().hex()
        sensor = self.sensor and asdict(self.sensor)
        return {"digests": digests, "depth": self.depth, "sensor": sensor}


class NetworkFile(LoadedExtractor):
    """A network in a file, which takes images of `size` (height, width)."""

    kind: str
    size: Size
    # For a model that was exported, the SHA-256 of the original.
    source: str | None = None

    def __init__(self, path: Path, training_set: TrainingSet, depth: int | None) -> None:
        self.name, self.sha256 = path.name, file_sha256(path)
        self.training_set, self.sensor = training_set, training_set.sensor
        self.depth = training_set.depth if depth is None else checked_depth(depth)
        if training_set.depth not in (None, self.depth):
            raise InputError(
                f"{self.name} reads as it was trained to, so give no {option('depth')}."
            )
        self._given_depth = self.depth

    def embed(self, pictures: Pictures) -> Singles:
        """One row of features for each of `pictures`: paths, PIL images or arrays."""
        pictures = as_pictures(pictures)
        self.settle_on(pictures)
        images = stream_images(pictures, self.size, "Embedding", self.sensor, self._reading)
        return self._finite_features(images)

    def settle_on(self, pictures: Sequence[Picture]) -> None:
        if self.depth is None:
            self.depth = depth_for_model(pictures)

    def fault_in(self, picture: Picture, index: int) -> BadCapture | None:
        fault = fault_in(picture, self._reading, index)
        if fault is None and self._reading == FULL_DEPTH and depth_of([picture]) in _NEARLY_BLACK:
            return BadCapture(
                "The image is nearly black: it fills at most 10 of its 16 bits, unlike those that "
                "the scheme was calibrated on. Capture and save it as they were.",
                index,
                code="black",
            )
        return fault

    @property
    def description(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "file": self.name,
            "sha256": self.sha256,
            "response": self._response(),
            "depth": self._reading,
            **self.feeding,
        }

    @property
    def feeding(self) -> dict[str, Any]:
        """How it is used, where its file leaves a choice."""
        return {}

    def as_described(self, description: Mapping[str, Any]) -> Self | None:
        if description.get("sha256", "") not in (self.sha256, self.source):
            return None
        if not all(np.array_equal(description.get(k, own), own) for k, own in self.feeding.items()):
            return None
        # An export names its original, but may have been changed since.
        if description["sha256"] != self.sha256 and not self._responds(description.get("response")):
            return None
        described = copy(self)
        described.depth = checked_depth(description.get("depth", OLD_READING), stored=True)
        return described

    def for_new_set(self) -> Self:
        unsettled = copy(self)
        unsettled.depth = self._given_depth
        return unsettled

    def trained_on(self, digests: NDArray[np.uint64], persons: NDArray[Any]) -> NDArray[np.bool_]:
        hits = np.isin(digests, np.array(self.training_set.digests, np.uint64))
        hits |= np.isin(persons.astype(str), self.training_set.persons)
        return np.isin(persons, persons[hits])

    def require_known_training(self) -> None:
        if self.source and not (self.training_set.digests or self.training_set.persons):
            raise InputError(
                f"{self.name} was exported from an older model, and does not say what it was "
                "trained on. Use --unseen with the original."
            )

    @property
    def _reading(self) -> int:
        return FULL_DEPTH if self.depth is None else self.depth

    def _response(self) -> list[float]:
        """The first features of a fixed picture, which any change of arithmetic would move."""
        features = self._finite_features(iter([waves(self.size)]))[0, :_RESPONSE_FEATURES]
        return list(np.asarray(with_length(features, 1.0), np.float32).tolist())

    def _responds(self, stored: object) -> bool:
        response = self._response()
        if not (isinstance(stored, list) and len(stored) == len(response)):
            return False
        pairs = zip(stored, response, strict=True)
        return all(isinstance(x, float) and abs(x - own) < _ROUNDING for x, own in pairs)

    def _finite_features(self, images: Iterator[Pixels]) -> Singles:
        if not np.isfinite(values := self._features(images)).all():
            raise InputError(f"{self.name} gives values that are not finite, so it is damaged.")
        return values

    @abstractmethod
    def _features(self, images: Iterator[Pixels]) -> Singles: ...


def depth_for_model(pictures: Sequence[Picture]) -> int | None:
    """The set's depth, unless a few strays decide it and leave all others nearly black."""
    if (depth := depth_of(pictures)) == FULL_DEPTH:
        sample = pictures[:: -(-len(pictures) // _DEPTH_SAMPLE)]
        if np.mean([depth_of([each]) in _NEARLY_BLACK for each in sample]) > _MOST_BLACK:
            stray = next(n for n, each in enumerate(pictures) if depth_of([each]) == depth)
            name = file if isinstance(file := pictures[stray], str | Path) else f"number {stray}"
            raise InputError(
                f"Nearly all images fill at most 10 of their 16 bits, but some, such as {name}, "
                "fill all. Beside those the others would be nearly black, so leave those out, or "
                "save all images alike."
            )
    return depth


def waves(size: Size) -> Pixels:
    """A fixed colour picture. Stored schemes hold their model's response to it."""
    planes, rows, columns = np.ogrid[:3, : size[0], : size[1]]
    levels = np.sin(rows**2 / size[0] + planes) * np.cos(columns**2 / size[1])
    return np.asarray(32767 * (1 + levels)).astype(np.uint16)


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
