"""Opening an extractor of any kind. PyTorch is imported only for a model that needs it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from unbraid.imaging.models.extractor import FINGER_VEIN, Extractor, ModelExtractor
from unbraid.imaging.ridges.extractor import FingerExtractor
from unbraid.imaging.ridges.presets import PRESETS
from unbraid.support.errors import InputError, option, require_extra
from unbraid.support.files import PathLike

_PREPROCESSING = ("size", "channels", "scaling")
# Between an original and its export, on a fixed picture's unit-length features.
_ROUNDING = 2e-3


def load_extractor(
    name: PathLike,
    *,
    sensor: str | None = None,
    size: int | tuple[int, int] | None = None,
    channels: str | None = None,
    scaling: str | None = None,
    device: str = "auto",
) -> Extractor:
    """The extractor "finger-vein" or "palm", or the .safetensors or .onnx model at the path `name`.

    `sensor` overrides what "finger-vein" settles from its first pictures, as in "upright,dark".
    Where an ONNX model does not say, its `size` is (height, width), its `channels` are "rgb",
    "bgr" or "grey", and its `scaling` is "0..1", "-1..1", "0..255" or "imagenet". `device` is
    where a model from `train` runs: "auto", "cpu", "cuda" or "cuda:N".
    """
    stated = dict(zip(_PREPROCESSING, (size, channels, scaling), strict=True))
    return _opened(name, sensor, {key: x for key, x in stated.items() if x is not None}, device)


def as_extractor(given: Any) -> FingerExtractor | ModelExtractor:
    """`given`, or what `load_extractor` makes of it."""
    if isinstance(given, FingerExtractor | ModelExtractor):
        return given
    return _opened(given, None, {}, "auto")


def reopen(description: Mapping[str, Any], given: Any, folder: Path) -> ModelExtractor:
    """The model that a scheme describes: the `given` one, or else the one in its `folder`."""
    file = Path(description["file"]).name
    if given is None:
        beside = [folder / file, (folder / (file or "model")).with_suffix(".onnx")]
        if (given := next((path for path in beside if path.is_file()), None)) is None:
            raise InputError(
                f"This scheme needs the model {file}. Put it beside the scheme, or give "
                f"{option('extractor')}."
            )
    stated = {key: description[key] for key in _PREPROCESSING if key in description}
    if isinstance(given, str | os.PathLike):
        given = _opened(given, None, stated if _is_onnx(given) else {}, "auto")
    if isinstance(given, ModelExtractor) and description["sha256"] in (given.sha256, given.source):
        own = given.description
        alike = all(np.array_equal(own.get(key, ""), value) for key, value in stated.items())
        # An export names its original, but may have been changed since.
        if alike and (given.source != description["sha256"] or _responds_alike(given, description)):
            return given
    raise InputError(
        f"This scheme was calibrated with {file} (SHA-256 {description['sha256'][:12]}), and "
        f"{getattr(given, 'name', type(given).__name__)} is another extractor or is fed otherwise. "
        "No record would open with it."
    )


def _responds_alike(model: ModelExtractor, description: Mapping[str, Any]) -> bool:
    stored = description.get("response")
    if not (isinstance(stored, list) and len(stored) == len(model.response)):
        return False
    pairs = zip(stored, model.response.tolist(), strict=True)
    return all(isinstance(x, float) and abs(x - own) < _ROUNDING for x, own in pairs)


def _is_onnx(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".onnx"


def _opened(
    name: object, sensor: str | None, stated: Mapping[str, Any], device: str
) -> FingerExtractor | ModelExtractor:
    if not isinstance(name, str | os.PathLike):
        raise InputError(
            f"An extractor is {', '.join(PRESETS)}, a model's path, or what load_extractor "
            f"returned; not {type(name).__name__}."
        )
    if stated and not _is_onnx(name):
        raise InputError(f"{option(next(iter(stated)))} is for an ONNX model.")
    if preset := PRESETS.get(str(name).lower().replace("_", "-")):
        return FingerExtractor(preset, sensor)
    if sensor is not None:
        raise InputError(f"{option('sensor')} is for the extractor {FINGER_VEIN}.")
    if not (path := Path(name)).is_file():
        raise InputError(f"{path} does not exist as a file, and is not {' or '.join(PRESETS)}.")
    if _is_onnx(path):
        from unbraid.imaging.models.onnx import OnnxExtractor

        return OnnxExtractor(path, stated)
    require_extra("deep", f"The model {path.name}")
    from unbraid.networks.extractor.trained import TrainedExtractor

    return TrainedExtractor(path, device)
