"""A user's own ONNX model as an extractor."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from unbraid.imaging.models.extractor import ModelExtractor
from unbraid.imaging.pixels import WHITE, Pixels, with_channels
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.support.arrays import Singles
from unbraid.support.checks import whole_number
from unbraid.support.errors import InputError, option, require_extra
from unbraid.support.workers import cores

METADATA_KEY = "unbraid"

_CHANNELS = {"grey": 1, "rgb": 3, "bgr": 3}
# The mean and deviation that each takes off values from 0 to 1.
_SCALINGS: dict[str, Any] = {
    "0..1": (0.0, 1.0),
    "-1..1": (0.5, 0.5),
    "0..255": (0.0, 1 / 255),
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}
_TYPES = {
    "tensor(float)": "f4",
    "tensor(float16)": "f2",
    "tensor(double)": "f8",
    "tensor(uint8)": "u1",
}
_BATCH, _MAX_SIDE = 16, 4096


@dataclass(frozen=True)
class Preprocessing:
    """What the model's input is: `size` (height, width), the `channels`' order, and `scaling`."""

    size: tuple[int, int]
    channels: str
    scaling: str


class OnnxExtractor(ModelExtractor):
    """`stated` holds fields of `Preprocessing`. What it leaves out must be in the file."""

    kind = "onnx"

    def __init__(self, path: Path, stated: Mapping[str, Any]) -> None:
        require_extra("onnx", "An ONNX model")
        import onnxruntime

        super().__init__(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = cores(), 4
        with self._explained("is not an ONNX model in one file"):
            # From bytes, so that no weights come from files that the fingerprint does not cover.
            options.add_session_config_entry(
                "session.model_external_initializers_file_folder_path", str(path)
            )
            self._session = onnxruntime.InferenceSession(
                path.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
            own = dict(
                json.loads(
                    self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, "{}")
                )
            )
            self.source, self.persons = own.get("source"), tuple(own.get("persons", ()))
            self.sensor = Sensor.stored(own["sensor"]) if own.get("sensor") else None
        self._input, *others = self._session.get_inputs() or [None]
        if (
            others
            or not self._input
            or len(self._input.shape) != 4
            or self._input.type not in _TYPES
        ):
            raise InputError(f"{self.name} must have one input, a batch of images with four axes.")
        batch, *shape = (side if isinstance(side, int) else None for side in self._input.shape)
        self._batch, self._channels_last = batch, shape[0] not in (1, 3) and shape[2] in (1, 3)
        if self._channels_last:
            shape = [shape[2], *shape[:2]]
        self._preprocessing = self._settled({**own, **stated}, shape)
        self.size = self._preprocessing.size

    @property
    def description(self) -> dict[str, Any]:
        return {**super().description, **asdict(self._preprocessing)}

    def _settled(self, given: dict[str, Any], shape: list[int | None]) -> Preprocessing:
        if None not in shape[1:]:
            given.setdefault("size", shape[1:])
        if shape[0] == 1:
            given.setdefault("channels", "grey")
        if missing := [each.name for each in fields(Preprocessing) if each.name not in given]:
            raise InputError(
                f"{self.name} does not say what input it takes. Give "
                f"{' and '.join(map(option, missing))}: the size is height by width, the channels "
                f"are {', '.join(_CHANNELS)}, and the scaling is {', '.join(_SCALINGS)}."
            )
        channels, scaling = (str(given[name]).lower() for name in ("channels", "scaling"))
        channels = channels.replace("gray", "grey")
        for name, word, known in (
            ("channels", channels, _CHANNELS),
            ("scaling", scaling, _SCALINGS),
        ):
            if word not in known:
                raise InputError(f"{option(name)} is one of {', '.join(known)}, not {word!r}.")
        sides = given["size"] if isinstance(given["size"], list | tuple) else [given["size"]] * 2
        if len(sides) != 2:
            raise InputError(f"{option('size')} is a height and a width, not {given['size']!r}.")
        height, width = (whole_number("size", side, 1, _MAX_SIDE) for side in sides)
        stated = _CHANNELS[channels], height, width
        if any(own not in (None, side) for own, side in zip(shape, stated, strict=True)):
            raise InputError(
                f"{self.name} takes {' × '.join(str(side or 'any') for side in shape)} (channels × "
                f"height × width), not {' × '.join(map(str, stated))}."
            )
        if scaling == "imagenet" and channels == "grey":
            raise InputError("The imagenet scaling is for three channels.")
        if self._input.type == "tensor(uint8)" and scaling != "0..255":
            raise InputError(f"{self.name} takes bytes, so its scaling is 0..255.")
        return Preprocessing((height, width), channels, scaling)

    def _features(self, images: Iterator[Pixels]) -> Singles:
        parts = []
        while batch := [self._prepared(image) for image in islice(images, self._batch or _BATCH)]:
            padded = np.stack(batch + batch[:1] * ((self._batch or 0) - len(batch)))
            with self._explained("fails on images of this size and order"):
                output = np.asarray(self._session.run(None, {self._input.name: padded})[0], "f4")
            if output.ndim < 2 or len(output) != len(padded):
                raise InputError(f"The first output of {self.name} must have a row for each image.")
            parts.append(output.reshape(len(padded), -1)[: len(batch)])
        return np.concatenate(parts)

    def _prepared(self, image: Pixels) -> Any:
        order = self._preprocessing.channels
        mean, deviation = _SCALINGS[self._preprocessing.scaling]
        values = (
            with_channels(image, _CHANNELS[order]).transpose(1, 2, 0) / WHITE - mean
        ) / deviation
        values = values[:, :, ::-1] if order == "bgr" else values
        values = np.rint(values) if (kind := _TYPES[self._input.type]) == "u1" else values
        return (values if self._channels_last else values.transpose(2, 0, 1)).astype(kind)

    @contextmanager
    def _explained(self, fault: str) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        # The exceptions of ONNX Runtime share no base of their own.
        except Exception as error:
            raise InputError(f"{self.name} {fault}: {str(error).splitlines()[0]}") from None
