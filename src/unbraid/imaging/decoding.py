"""From image files to upright arrays."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from unbraid.imaging.deep_colour import colour_white, read_deep_colour
from unbraid.imaging.quality import MAX_PIXELS
from unbraid.support.errors import InputError
from unbraid.support.files import PathLike
from unbraid.support.progress import track
from unbraid.support.text import counted, listed

# A file by its name or its bytes, or an image that is open already.
Source = PathLike | bytes | bytearray | memoryview | Image.Image

# Pillow goes by a file's content, not its name, and hands some other formats to outside programs.
# It tries these in order, and loads every one of its plug-ins for any but the first five.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "JPEG2000", "TIFF", "WEBP")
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


def has_many_bits(source: Source) -> bool:
    """Whether the header of `source` gives whole numbers of more than 8 bits a channel."""
    with _opened(source) as image:
        return image.mode.startswith("I") or colour_white(image) > 255


def decode(source: Source, *, deep_colour: bool) -> tuple[NDArray[Any], int]:
    """The upright pixels of `source` as (height, width[, channels]), and the value of white.

    Without `deep_colour`, colour has 8 bits a channel whatever the file holds.
    """
    with _opened(source) as image:
        if deep_colour and (white := colour_white(image)) > 255:
            values, exif = read_deep_colour(image)
            return _upright(values, exif.get(_EXIF_ORIENTATION)), white
        image.load()
        values, white = _values(image)
        # Only now, since Pillow turns a TIFF as it loads, and then drops the tag.
        return _upright(values, image.getexif().get(_EXIF_ORIENTATION)), white


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    too_large = f"over the limit of {MAX_PIXELS:,} pixels"
    name = _name_of(source)
    try:
        with ExitStack() as stack:
            image = _open(source, stack)
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width:,} × {image.height:,} is {too_large}")
            yield image
    except Image.DecompressionBombError as error:
        raise _Unreadable([f"{name} ({too_large})"]) from error
    except UnidentifiedImageError as error:
        raise _Unreadable([f"{name} (damaged, or not an image)"]) from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise _Unreadable([f"{name} ({getattr(error, 'strerror', None) or error})"]) from error


def _name_of(source: Source) -> str:
    """Never its bytes, which are somebody's finger."""
    if isinstance(source, bytes | bytearray | memoryview):
        return f"the {counted(len(source), 'byte')} given"
    return "a PIL image" if isinstance(source, Image.Image) else str(source)


def _open(source: Source, stack: ExitStack) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return stack.enter_context(Image.open(io.BytesIO(source), formats=_FORMATS))
    if not (path := Path(source)).is_file():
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
    white = 1 if image.mode == "F" else min(2 ** tags.get(_TIFF_BITS, (16,))[0] - 1, 65535)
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
