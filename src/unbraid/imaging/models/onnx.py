"""A user's own ONNX model as an extractor."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from unbraid.imaging.models.network_file import NetworkFile, TrainingSet, file_sha256, waves
from unbraid.imaging.pixels import WHITE, Pixels, with_channels
from unbraid.support.arrays import Singles
from unbraid.support.checks import whole_number
from unbraid.support.errors import InputError, option, require_extra
from unbraid.support.text import listed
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
# An exporter may fix the batch at its example's size inside a model that declares a free one.
_EXAMPLE_BATCHES = (1, 2, 3, 4, 8, 16, 32)
# A picture's features may move by this share of their distance from another picture's.
_STEADY = 2e-3
# And by this share of their length: some tens of roundings, or a few in half precision.
_ROUNDING, _HALF_ROUNDING = 1e-5, 5e-3
# In a model's protobuf: a tensor's `external_data` entry with the key "location", up to the length
# of its value. ONNX Runtime does not tell which files it read.
_LOCATION = re.compile(rb"\x6a[\x80-\xff]?[\x00-\x7f]\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")


@dataclass(frozen=True)
class Preprocessing:
    """What the model's input is: `size` (height, width), the `channels`' order, and `scaling`."""

    size: tuple[int, int]
    channels: str
    scaling: str


class OnnxExtractor(NetworkFile):
    """`stated` holds what the file leaves open: `depth`, `output` and fields of `Preprocessing`.

    With `first_output`, the model is taken on trust, as by schemes that store no output.
    """

    kind = "onnx"

    def __init__(
        self, path: Path, stated: Mapping[str, Any], *, first_output: bool = False
    ) -> None:
        require_extra("onnx", "An ONNX model")
        self.name, content = path.name, path.read_bytes()
        weights = _weight_files(content, path)
        with self._explained("cannot be opened as an ONNX model"):
            # A file is no folder, so then no weights come from files outside the fingerprint.
            self._session = _session(content, path.parent if weights else path)
            metadata = self._session.get_modelmeta().custom_metadata_map
            exported = dict(json.loads(metadata.get(METADATA_KEY, "{}")))
            self.source = exported.get("source")
            training_set = TrainingSet.stored(exported) if self.source else TrainingSet()
        super().__init__(path, training_set, stated.get("depth"))
        if weights:
            digests = "".join([self.sha256, *map(file_sha256, weights)])
            self.sha256 = hashlib.sha256(digests.encode()).hexdigest()

        self._input = self._image_input()
        self._batch, *shape = (
            side if isinstance(side, int) else None for side in self._input.shape
        )
        self._channels_last = shape[0] not in (1, 3) and shape[2] in (1, 3)
        if self._channels_last:
            shape = [shape[2], *shape[:2]]
        self._preprocessing = self._settled({**exported, **stated}, shape)
        self.size = self._preprocessing.size
        self._outputs = [each.name for each in self._session.get_outputs()]
        self._output = self._outputs[0]
        if not first_output:
            self._try_out(stated.get("output"))

    @property
    def feeding(self) -> dict[str, Any]:
        return {**asdict(self._preprocessing), "output": self._output}

    def as_described(self, description: Mapping[str, Any]) -> Self | None:
        described = super().as_described(description)
        if described is not None:
            described._output = description.get("output", self._outputs[0])
        return described

    def _image_input(self) -> Any:
        inputs = self._session.get_inputs()
        images = [each for each in inputs if len(each.shape) == 4 and each.type in _TYPES]
        if not images:
            raise InputError(f"{self.name} must have one input, a batch of images with four axes.")
        if others := [each.name for each in inputs if each.name != images[0].name]:
            raise InputError(
                f"Besides its images, {self.name} asks for {listed(others)}. "
                "Export it with the images as its only input."
            )
        return images[0]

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

    def _try_out(self, output: str | None) -> None:
        """Find the output and the batch size that serve, and refuse a model that is not steady."""
        # Unlike in pattern, brightness and contrast, so that any statistic of a batch differs.
        pattern = waves(self.size)
        first = WHITE // 4 + pattern // 2
        dim, bright = pattern[:, ::-1] // 4, WHITE - pattern[:, :, ::-1] // 8
        size = self._batch or self._least_batch(first)
        self._output = self._chosen_output(output, self._run([first] * size, None), size)
        if self._batch is None and size == 1:
            with suppress(InputError):
                size = len(self._rows([first, dim, bright]))
            self._batch = 1 if size == 1 else None
        else:
            self._batch = size
        self._check_steady(first, dim, bright)

    def _check_steady(self, first: Pixels, dim: Pixels, bright: Pixels) -> None:
        def features(*images: Pixels) -> Singles:
            # The statistics of one picture can give 0 ÷ 0, and NaN would pass every comparison.
            return np.nan_to_num(self._features(iter(images)), posinf=0, neginf=0)

        alone, other = features(first)[0], features(dim)[0]
        rounding = _HALF_ROUNDING if self._input.type == "tensor(float16)" else _ROUNDING
        rounding *= float(np.linalg.norm(alone))
        if any(np.linalg.norm(features(first)[0] - alone) > rounding for _ in range(2)):
            raise InputError(
                f"{self.name} gives other features for one picture at each run. It probably holds "
                "dropout, noise or a batch norm that still learns: export it in evaluation mode, "
                "as after model.eval()."
            )
        limit = _STEADY * np.linalg.norm(alone - other) + rounding
        in_company = features(first, dim)[0], features(bright, first)[1]
        if any(np.linalg.norm(each - alone) > limit for each in in_company):
            raise InputError(
                f"The features that {self.name} gives for a picture depend on the others in its "
                "batch. Its batch norm was probably exported in training mode: export it after "
                "model.eval(). If it is quantised dynamically, export it for a batch of 1."
            )
        if np.array_equal(alone, other) and np.array_equal(alone, features(bright)[0]):
            raise InputError(
                f"The output {self._output} of {self.name} is the same for every picture, or is "
                "not finite. The model is damaged, or was exported in training mode for a batch "
                f"of 1, or the embedding is another {option('output', '--onnx-output')}."
            )

    def _least_batch(self, image: Pixels) -> int:
        for size in _EXAMPLE_BATCHES:
            with suppress(InputError):
                self._run([image] * size, None)
                return size
        # Running it so once more gives the runtime's own reason.
        return 1

    def _chosen_output(self, stated: str | None, outputs: list[Any], count: int) -> str:
        """Of several `outputs` for `count` pictures, the one that is a vector for each."""
        arrays = zip(self._outputs, map(np.asarray, outputs), strict=True)
        vectors = [name for name, array in arrays if _is_a_vector_each(array, count)]
        choices = [stated] if stated is not None else vectors or self._outputs
        if len(choices) == 1 and choices[0] in self._outputs:
            return str(choices[0])
        shapes = [f"{n} {np.shape(x)[1:]}" for n, x in zip(self._outputs, outputs, strict=True)]
        raise InputError(
            f"Say with {option('output', '--onnx-output')} which output of {self.name} is the "
            f"embedding. It has {listed(shapes, 8)}."
        )

    def _features(self, images: Iterator[Pixels]) -> Singles:
        parts = []
        while batch := list(islice(images, self._batch or _BATCH)):
            padding = batch[:1] * ((self._batch or 0) - len(batch))
            parts.append(self._rows(batch + padding)[: len(batch)])
        return np.concatenate(parts)

    def _rows(self, images: list[Pixels]) -> Singles:
        with self._explained(f"gives no numbers as its output {self._output}"):
            output = np.asarray(self._run(images, [self._output])[0], np.float32)
        if len(images) > 1 and (output.ndim < 2 or len(output) != len(images)):
            raise InputError(f"The output {self._output} of {self.name} has no row for each image.")
        return output.reshape(len(images), -1)

    def _run(self, images: list[Pixels], outputs: list[str] | None) -> list[Any]:
        batch = np.stack([self._prepared(image) for image in images])
        with self._explained("fails on images of this size and order"):
            return list(self._session.run(outputs, {self._input.name: batch}))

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
        except (MemoryError, InputError):
            raise
        # The exceptions of ONNX Runtime share no base of their own.
        except Exception as error:
            raise InputError(f"{self.name} {fault}: {str(error).splitlines()[0]}") from None


def _session(content: bytes, weights_folder: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores(), 4
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(weights_folder.absolute())
    )
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _weight_files(content: bytes, path: Path) -> list[Path]:
    """The files beside the model at `path` in which it keeps weights."""
    names = set()
    for entry in _LOCATION.finditer(content):
        length = sum(byte % 128 * 128**place for place, byte in enumerate(entry[1]))
        names.add(content[entry.end() : entry.end() + length].decode(errors="replace"))
    for name in names:
        elsewhere = Path(name).is_absolute() or ".." in Path(name).parts
        if elsewhere or not (path.parent / name).is_file():
            raise InputError(f"{path} keeps its weights in {name!r}, which must lie beside it.")
    return [path.parent / name for name in sorted(names)]


def _is_a_vector_each(array: Any, count: int) -> bool:
    """Axes of length 1, such as pooling leaves, do not count."""
    sides = [side for side in array.shape if side > 1]
    is_one_each = len(sides) == 1 if count == 1 else len(sides) == 2 and sides[0] == count
    return array.dtype.kind == "f" and is_one_each
