"""Pictures as callers give them: paths, bytes, PIL images or arrays. Arrays need no Pillow."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from unbraid.imaging.depth import FULL_DEPTH, FULL_WHITE, OLD_READING, at_depth, bits_filled
from unbraid.imaging.quality import MAX_PIXELS, fault_of
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.support.errors import BadCapture, InputError
from unbraid.support.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

Picture: TypeAlias = "PathLike | bytes | Image | NDArray[Any]"
Pictures: TypeAlias = "Picture | Iterable[Picture] | ImageSet"

SUFFIXES = (
    *(".bmp", ".gif", ".jp2", ".jpeg", ".jpg", ".pgm"),
    *(".png", ".ppm", ".tif", ".tiff", ".webp"),
)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)

# Grey, grey with alpha, RGB and RGBA.
_MOST_CHANNELS = 4
_WHITE_OF_TYPE = {"b1": 1, "u1": 255, "u2": 65535, "f2": 1, "f4": 1, "f8": 1}
# Resampling and colour conversion leave floats a hair outside their range.
_ROUNDING = 1e-4
_WANTED = "a path, the bytes of an image file, a PIL image or an array of pixels"


def is_pictures(given: object) -> bool:
    """Whether `given` is pictures, not embeddings. A bare 2-D array counts as embeddings."""
    if isinstance(given, ImageSet | Iterator) or _is_file_or_image(given):
        return True
    if _is_numeric_array(given):
        return np.ndim(given) > 2  # type: ignore[arg-type]
    if not _is_collection(given) or getattr(given, "ndim", 1) != 1:
        return False
    first = next(iter(given), None)  # type: ignore[call-overload]
    return _is_file_or_image(first) or (_is_numeric_array(first) and np.ndim(np.asarray(first)) > 1)


def as_pictures(given: Pictures) -> list[Picture]:
    """A list of the pictures in `given`: one picture, several, a stack or an image set.

    A 3-D array is one picture if its last axis holds up to four channels, and otherwise a stack
    of grey ones. A 4-D stack may have its channels last or, as PyTorch has, second.
    """
    if isinstance(given, ImageSet):
        given = given.files
    pictures: list[Any]
    if _is_numeric_array(given):
        pictures = [*_unstacked(np.asarray(given))]
    elif _is_collection(given) and not _is_file_or_image(given):
        pictures = list(given)  # type: ignore[arg-type]
    else:
        pictures = [given]
    if not pictures:
        raise InputError("No pictures were given.")
    for picture in pictures:
        if not (_is_file_or_image(picture) or _is_numeric_array(picture)):
            raise InputError(f"A picture must be {_WANTED}, not {type(picture).__name__}.")
    if isinstance(pictures[0], str | os.PathLike) and Path(pictures[0]).is_dir():
        raise InputError(f"{pictures[0]} is a folder. `unbraid.load_images` lists its images.")
    return pictures


def depth_of(pictures: Sequence[Picture]) -> int | None:
    """The bits that the 16-bit pictures of this set fill, or None if it has no such picture."""
    depths = set()
    for picture in filter(_has_many_bits, pictures):
        values, white = values_of(picture)
        if white == FULL_WHITE:
            depths.add(bits_filled(_without_alpha(values)))
        if FULL_DEPTH in depths:
            break
    return max(depths, default=None)


def grey(picture: Picture, depth: int = FULL_DEPTH) -> NDArray[np.float32]:
    """`picture` as (height, width), from 0 for black to 1 for white. Colour is taken as RGB."""
    planes, white = planes_of(picture, depth)
    if len(planes) == 1:
        return np.asarray(planes[0] / np.float32(white))
    # Not a matrix product, whose rounding depends on the BLAS.
    mixed = LUMA[0] * planes[0] + LUMA[1] * planes[1] + LUMA[2] * planes[2]
    return np.asarray(np.minimum(mixed / np.float32(white), 1), np.float32)


def fault_in(picture: Picture, depth: int, index: int | None = None) -> BadCapture | None:
    """Why `picture`, the capture `index`, cannot show anybody at this `depth`; or None."""
    try:
        return fault_of(grey(picture, depth), index)
    except BadCapture as fault:
        return fault.at(index)


def planes_of(picture: Picture, depth: int = FULL_DEPTH) -> tuple[NDArray[np.float32], int]:
    """`picture` as (1 or 3, height, width), and the value of white in it.

    Grey that is stored as RGB has one plane. Alpha is dropped. A 16-bit picture is taken to fill
    `depth` bits.
    """
    values, white = values_of(picture, deep_colour=depth != OLD_READING)
    planes = np.moveaxis(_without_alpha(values), 2, 0)
    if (planes[1:] == planes[0]).all():
        planes = planes[:1]
    if white == FULL_WHITE:
        planes, white = at_depth(planes, depth)
    return np.ascontiguousarray(planes, np.float32), white


def values_of(picture: Picture, *, deep_colour: bool = True) -> tuple[NDArray[Any], int]:
    """`picture` as (height, width[, channels]), and the greatest value that its type holds."""
    if not _is_file_or_image(picture):
        return _checked(picture)
    from unbraid.imaging.decoding import decode

    return decode(picture, deep_colour=deep_colour)  # type: ignore[arg-type]


def _without_alpha(values: NDArray[Any]) -> NDArray[Any]:
    values = np.atleast_3d(values)
    return values[:, :, :1] if values.shape[2] < 3 else values[:, :, :3]


def _has_many_bits(picture: Picture) -> bool:
    if not _is_file_or_image(picture):
        return np.asarray(picture).dtype.str.endswith("u2")
    from unbraid.imaging.decoding import has_many_bits

    return has_many_bits(picture)  # type: ignore[arg-type]


def _checked(picture: object) -> tuple[NDArray[Any], int]:
    if not _is_numeric_array(picture):
        raise InputError(f"A picture must be {_WANTED}, not {type(picture).__name__}.")
    values = np.asarray(picture)
    if not _is_one_picture(values) or not values.size:
        raise InputError(
            "A picture's array must be height × width, or height × width × channels; this one "
            f"has shape {values.shape}."
        )
    if values.shape[0] * values.shape[1] > MAX_PIXELS:
        raise InputError(f"A picture of {values.shape} is over the limit of {MAX_PIXELS:,} pixels.")
    white = _WHITE_OF_TYPE.get(values.dtype.str[1:])
    if white is None:
        raise InputError(
            f"An array of {values.dtype} does not say which value is white. Give a picture as "
            "uint8, as uint16, or as floats from 0 to 1."
        )
    if values.dtype.kind != "f":
        return values, white
    if not (values.min() >= -_ROUNDING and values.max() <= 1 + _ROUNDING):
        raise InputError(
            "A picture of floats must lie from 0 for black to 1 for white, with no NaN. If it "
            "runs to 255, divide it by 255."
        )
    return values.clip(0, 1), white


def _unstacked(array: NDArray[Any]) -> list[NDArray[Any]]:
    if _is_one_picture(array):
        return [array]
    if array.ndim not in (3, 4):
        raise InputError(f"An array of shape {array.shape} is neither a picture nor a stack.")
    if array.ndim == 4 and array.shape[1] <= _MOST_CHANNELS < array.shape[3]:
        array = np.moveaxis(array, 1, 3)
    return list(array)


def _is_one_picture(array: NDArray[Any]) -> bool:
    return array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= _MOST_CHANNELS)


def _is_file_or_image(given: object) -> bool:
    # Nobody can hold a PIL image unless Pillow has been imported.
    pillow = sys.modules.get("PIL.Image")
    is_file = isinstance(given, str | os.PathLike | bytes | bytearray | memoryview)
    return is_file or bool(pillow and isinstance(given, pillow.Image))


def _is_numeric_array(given: object) -> bool:
    """True also of another library's tensor, whose type has no `kind`."""
    dtype = getattr(given, "dtype", None)
    return dtype is not None and getattr(dtype, "kind", "f") in "biufc"


def _is_collection(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, Mapping)
