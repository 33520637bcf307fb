"""Opening an extractor of any kind. PyTorch is imported only for a model that needs it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unbraid.imaging.models.extractor import LoadedExtractor, name_in
from unbraid.imaging.models.own import OWN, OwnExtractor
from unbraid.imaging.ridges.extractor import RidgeExtractor
from unbraid.imaging.ridges.presets import FINGER, PRESETS
from unbraid.support.errors import InputError, option, require_extra
from unbraid.support.files import PathLike

_FEEDING = ("size", "channels", "scaling", "output")


def load_extractor(
    name: PathLike,
    *,
    sensor: str | None = None,
    size: int | tuple[int, int] | None = None,
    channels: str | None = None,
    scaling: str | None = None,
    output: str | None = None,
    depth: int | None = None,
    device: str = "auto",
) -> LoadedExtractor:
    """The extractor "finger-vein" or "palm", or the .safetensors or .onnx model at the path `name`.

    `sensor` overrides what "finger-vein" settles from its first pictures, as in "upright,dark".
    Where an ONNX model does not say, its `size` is (height, width), its `channels` are "rgb",
    "bgr" or "grey", its `scaling` is "0..1", "-1..1", "0..255" or "imagenet", and `output` names
    the one that is the embedding. `depth` is how many bits the sensor fills in a model's 16-bit
    pictures; by default the first set of them settles it. `device` is where a model from `train`
    runs: "auto", "cpu", "cuda" or "cuda:N".
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"load_extractor takes a name or a path, not {type(name).__name__}.")
    feeding = zip(_FEEDING, (size, channels, scaling, output), strict=True)
    stated = {key: value for key, value in feeding if value is not None}
    if stated and not _is_onnx(name):
        first = next(iter(stated))
        flag = "--onnx-output" if first == "output" else None
        raise InputError(f"{option(first, flag)} is for an ONNX model.")
    if preset := PRESETS.get(str(name).lower().replace("_", "-")):
        if depth is not None:
            raise InputError(f"{option('depth')} is for a model; {preset.name} settles its own.")
        return RidgeExtractor(preset, sensor)
    if sensor is not None:
        raise InputError(f"{option('sensor')} is for the extractor {FINGER.name}.")
    if not (path := Path(name)).is_file():
        raise InputError(f"{path} does not exist as a file, and is not {' or '.join(PRESETS)}.")
    if _is_onnx(path):
        from unbraid.imaging.models.onnx import OnnxExtractor

        return OnnxExtractor(path, {**stated, "depth": depth})
    require_extra("deep", f"The model {path.name}")
    from unbraid.networks.extractor.trained import TrainedExtractor

    return TrainedExtractor(path, device, depth)


def as_extractor(given: Any) -> LoadedExtractor:
    """For a new set: a name, a path, what `load_extractor` returned, or the user's own object."""
    if isinstance(given, LoadedExtractor):
        return given.for_new_set()
    if isinstance(given, str | os.PathLike):
        return load_extractor(given)
    embeds = callable(getattr(given, "embed", None)) and not isinstance(given, type)
    if not (embeds and hasattr(given, "name")):
        raise InputError(
            f"An extractor is {', '.join(PRESETS)}, a model's path, or an object with a `name` and "
            f"a method `embed(pictures)`. This {type(given).__name__} is none of them."
        )
    if (own := OwnExtractor(given)).name in PRESETS:
        raise InputError(f"{own.name} is the name of one of unbraid's extractors; choose another.")
    return own


def reopen(description: Mapping[str, Any], given: Any, folder: Path) -> LoadedExtractor:
    """The extractor that a scheme describes: the `given` one, or else a model in its `folder`."""
    if given is None:
        given = _beside(description, folder)
    if isinstance(given, str | os.PathLike) and _is_onnx(given) and Path(given).is_file():
        from unbraid.imaging.models.onnx import OnnxExtractor

        stated = {key: description[key] for key in _FEEDING if key in description}
        given = OnnxExtractor(Path(given), stated, first_output="output" not in stated)
    opened, name = as_extractor(given), name_in(description)
    if (described := opened.as_described(description)) is not None:
        return described
    other = f"this {name} responds otherwise, so it" if opened.name == name else opened.name
    fingerprint = f" (SHA-256 {description['sha256']!s:.12})" if "sha256" in description else ""
    raise InputError(
        f"This scheme was calibrated with {name}{fingerprint}, and {other} is another extractor "
        "or is fed otherwise. No record would open with it."
    )


def _beside(description: Mapping[str, Any], folder: Path) -> Path:
    if description["kind"] == OWN:
        raise InputError(
            f"This scheme needs the extractor {name_in(description)}, an object in the program "
            "that calibrated it. Give it in Python, as in Scheme.load(path, extractor=...)."
        )
    file = Path(name_in(description)).name
    for path in (folder / file, (folder / (file or "model")).with_suffix(".onnx")):
        if path.is_file():
            return path
    raise InputError(
        f"This scheme needs the model {file}. Put it beside the scheme or its store, or give "
        f"{option('extractor')}."
    )


def _is_onnx(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".onnx"
