"""Pictures as arrays of one size, for a network. Pixels are 16-bit, with 65535 for white."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unbraid.imaging.depth import FULL_DEPTH
from unbraid.imaging.fingers.unwrapping import unwrapped_picture
from unbraid.imaging.pictures import LUMA, Picture, grey, planes_of
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.support.errors import InputError
from unbraid.support.text import counted, listed
from unbraid.support.workers import in_parallel

MAX_HELD_BYTES = 16 * 2**30
WHITE = 65535

Size = tuple[int, int]
Pixels = NDArray[np.uint16]


def read_image(picture: Picture, size: Size, depth: int = FULL_DEPTH) -> Pixels:
    """One image as (channels, height, width). Grey that is stored as RGB has one channel."""
    planes, white = planes_of(picture, depth)
    resized = np.stack([_resized(plane, size) for plane in planes]) * (WHITE / white)
    return np.asarray(np.rint(resized).clip(0, WHITE), np.uint16)


def read_images(
    paths: Sequence[Path], size: Size, sensor: Sensor | None = None, depth: int = FULL_DEPTH
) -> Pixels:
    """All images as (n, channels, height, width), in colour if any of them is."""
    pixels = np.empty((len(paths), 0, *size), np.uint16)
    for row, image in enumerate(stream_images(paths, size, "Reading images", sensor, depth)):
        if len(image) > pixels.shape[1]:
            earlier, pixels = pixels[:row], _room_for(len(paths), image.shape)
            if row:
                pixels[:row] = earlier
        pixels[row] = image
    return pixels


def stream_images(
    pictures: Sequence[Picture], size: Size, task: str, sensor: Sensor | None, depth: int
) -> Iterator[Pixels]:
    """Yield the images in order, decoding a few ahead. With a `sensor`, unwrap the fingers."""

    def read(_: None, picture: Picture) -> Pixels:
        if sensor is not None:
            picture = unwrapped_picture(grey(picture, depth), sensor)
        return read_image(picture, size, depth)

    return in_parallel(read, None, pictures, task)


def with_channels(image: Pixels, channels: int) -> Pixels:
    """Grey as colour, or colour as grey."""
    if len(image) > channels:
        return np.asarray(np.rint(np.tensordot(LUMA, image, 1)[None]), np.uint16)
    return np.broadcast_to(image, (channels, *image.shape[1:]))


def note_duplicates(names: Iterable[str], digests: Iterable[object]) -> tuple[str, ...]:
    """Tell of repeated images, whose perfect scores flatter every error rate."""
    first: dict[object, str] = {}
    pairs = [
        f"{name} = {first[content]}"
        for name, content in zip(names, digests, strict=True)
        if first.setdefault(content, name) != name
    ]
    if not pairs:
        return ()
    return (
        f"Kept {counted(len(pairs), 'exact duplicate')} of other images, which can flatter error "
        f"rates: {listed(pairs, 2)}.",
    )


def _resized(plane: NDArray[np.float32], size: Size) -> NDArray[np.float32]:
    return np.asarray(Image.fromarray(plane).resize(size[::-1], Image.Resampling.BILINEAR))


def _room_for(count: int, shape: tuple[int, ...]) -> Pixels:
    needed = 2 * count * int(np.prod(shape))
    if needed > MAX_HELD_BYTES:
        raise InputError(
            f"{count:,} training images of {shape[1]} × {shape[2]} need {needed / 2**30:.0f} GiB, "
            f"over the limit of {MAX_HELD_BYTES // 2**30} GiB. Use fewer, or a smaller input size."
        )
    return np.empty((count, *shape), np.uint16)
