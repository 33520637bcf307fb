"""From image files to arrays of one size. Pixels are 16-bit, with 65535 for white."""

import hashlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from unbraid.imaging.fingers.sensor import Sensor
from unbraid.imaging.fingers.unwrapping import unwrapped_picture
from unbraid.imaging.pictures import LUMA, MAX_PIXELS, Picture, planes_of
from unbraid.support.errors import InputError
from unbraid.support.files import PathLike
from unbraid.support.progress import track
from unbraid.support.text import counted, listed
from unbraid.support.workers import spread

MAX_HELD_BYTES = 16 * 2**30
WHITE = 65535

Size = tuple[int, int]
Pixels = NDArray[np.uint16]

# Pillow goes by a file's content, not its name, and hands some other formats to outside programs.
_FORMATS = ("BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
_EXIF_ORIENTATION = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)
_TIFF_BITS, _TIFF_PHOTOMETRIC, _WHITE_IS_ZERO = 258, 262, 0


class _Unreadable(InputError):
    def __init__(self, faults: Sequence[str]) -> None:
        self.faults = faults
        super().__init__(
            f"Cannot read {counted(len(faults), 'image')}: {listed(faults, 5)}. "
            f"Repair or remove {'it' if len(faults) == 1 else 'them'}."
        )


def survey(paths: Sequence[Path]) -> NDArray[np.float64]:
    """Check every header, so that bad files are named before long work; give height ÷ width."""
    shapes, faults = [], list[str]()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        for path in track(paths, "Checking images"):
            try:
                with _opened(path) as image:
                    # Asking a PNG for its EXIF would decode it.
                    exif = image.getexif() if "exif" in image.info else {}
                    sideways = exif.get(_EXIF_ORIENTATION) in _QUARTER_TURNS
                    shapes.append((image.height / image.width) ** (-1 if sideways else 1))
            except _Unreadable as error:
                faults += error.faults
    if faults:
        raise _Unreadable(faults)
    return np.array(shapes)


def decode(source: PathLike | Image.Image) -> tuple[NDArray[Any], int]:
    """The upright pixels of `source` as (height, width[, channels]), and the value of white."""
    with _opened(source) as image:
        image.load()
        values, white = _values(image)
        # Only now, since Pillow turns a TIFF as it loads, and then drops the tag.
        return _upright(values, image.getexif().get(_EXIF_ORIENTATION)), white


def read_image(picture: Picture, size: Size) -> Pixels:
    """One image as (channels, height, width). Grey that is stored as RGB has one channel."""
    planes, white = planes_of(picture)
    resized = np.stack([_resized(plane, size) for plane in planes]) * (WHITE / white)
    return np.asarray(np.rint(resized).clip(0, WHITE), np.uint16)


def read_images(paths: Sequence[Path], size: Size, sensor: Sensor | None = None) -> Pixels:
    """All images as (n, channels, height, width), in colour if any of them is."""
    pixels = np.empty((len(paths), 0, *size), np.uint16)
    for row, image in enumerate(stream_images(paths, size, "Reading images", sensor)):
        if len(image) > pixels.shape[1]:
            earlier, pixels = pixels[:row], _room_for(len(paths), image.shape)
            if row:
                pixels[:row] = earlier
        pixels[row] = image
    return pixels


def stream_images(
    pictures: Sequence[Picture], size: Size, task: str, sensor: Sensor | None = None
) -> Iterator[Pixels]:
    """Yield the images in order, decoding a few ahead. With a `sensor`, unwrap the fingers."""
    return spread(lambda _, p: read_image(unwrapped_picture(p, sensor), size), None, pictures, task)


def with_channels(image: Pixels, channels: int) -> Pixels:
    """Grey as colour, or colour as grey."""
    if len(image) > channels:
        return np.asarray(np.rint(np.tensordot(LUMA, image, 1)[None]), np.uint16)
    return np.broadcast_to(image, (channels, *image.shape[1:]))


def digest(image: Pixels) -> bytes:
    """A short name for an image's content."""
    return hashlib.sha256(image.tobytes()).digest()[:16]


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


@contextmanager
def _opened(source: PathLike | Image.Image) -> Iterator[Image.Image]:
    too_large = f"over the limit of {MAX_PIXELS:,} pixels"
    name = "a PIL image" if isinstance(source, Image.Image) else source
    try:
        with ExitStack() as stack:
            image = source if isinstance(source, Image.Image) else _open_file(Path(source), stack)
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width:,} × {image.height:,} is {too_large}")
            yield image
    except Image.DecompressionBombError as error:
        raise _Unreadable([f"{name} ({too_large})"]) from error
    except UnidentifiedImageError as error:
        raise _Unreadable([f"{name} (damaged, or not an image)"]) from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise _Unreadable([f"{name} ({getattr(error, 'strerror', None) or error})"]) from error


def _open_file(path: Path, stack: ExitStack) -> Image.Image:
    if not path.is_file():
        raise ValueError("not a file" if path.exists() else "missing")
    # Given a name, Pillow maps an uncompressed TIFF with the width that it has once turned.
    return stack.enter_context(Image.open(stack.enter_context(path.open("rb")), formats=_FORMATS))


def _values(image: Image.Image) -> tuple[NDArray[Any], int]:
    if image.mode == "L":
        return np.asarray(image), 255
    if image.mode != "F" and not image.mode.startswith("I"):
        return np.asarray(image.convert("RGBA" if image.mode == "P" else "RGB")), 255
    # Pillow's own conversion to 8 bits clips these, and it heeds neither TIFF tag for them.
    tags = getattr(image, "tag_v2", {})
    white = 1 if image.mode == "F" else min(2 ** tags.get(_TIFF_BITS, (16,))[0] - 1, WHITE)
    values = np.asarray(image, np.float32)
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f"its values lie outside 0 to {white}")
    return (white - values if tags.get(_TIFF_PHOTOMETRIC) == _WHITE_IS_ZERO else values), white


def _upright(values: NDArray[Any], orientation: object) -> NDArray[Any]:
    """Pillow's `exif_transpose` also writes the other tags anew, and fails on a mistyped one."""
    if orientation in _QUARTER_TURNS:
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values[::-1] if orientation in (3, 4, 7, 8) else values


def _resized(plane: NDArray[np.float32], size: Size) -> NDArray[np.float32]:
    return np.asarray(Image.fromarray(plane).resize(size[::-1], Image.Resampling.BILINEAR))


def _room_for(count: int, shape: tuple[int, ...]) -> Pixels:
    needed = 2 * count * int(np.prod(shape))
    if needed > MAX_HELD_BYTES:
        raise InputError(
            f"{count:,} training images of {shape[1]} × {shape[2]} need {needed / 2**30:.0f} GiB, "
            f"over the limit of {MAX_HELD_BYTES // 2**30} GiB. Use fewer, or a smaller --size."
        )
    return np.empty((count, *shape), np.uint16)
