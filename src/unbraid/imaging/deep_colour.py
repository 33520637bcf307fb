"""Colour files of more than 8 bits a channel, of which Pillow keeps only the top byte."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_TIFF_BITS, _TIFF_PLANES, _SEPARATE = 258, 284, 2
# A JPEG 2000 stream starts with these markers, and gives its first channel's bits so far after.
_JPEG2000_START, _JPEG2000_BITS = b"\xff\x4f\xff\x51", 42


def colour_white(image: Any) -> int:
    """White in the file behind a PIL `image`; 255 also if it is grey, or is loaded already."""
    unread = getattr(image, "tile", None) and image.fp
    if image.mode not in ("LA", "RGB", "RGBA") or not unread:
        return 255
    details, bits = image.tile[0].args, 8
    if image.format == "PPM" and not isinstance(details, str):
        return int(details[-1])
    if image.format == "PNG" and ";16" in details:
        bits = 16
    elif image.format == "TIFF":
        bits = image.tag_v2.get(_TIFF_BITS, (8,))[0]
    elif image.format == "JPEG2000":
        content = _content(image)
        start = content.index(_JPEG2000_START) + _JPEG2000_BITS
        bits = int.from_bytes(content[start : start + 1]) % 128 + 1
    return int(2**bits - 1)


def read_deep_colour(image: Any) -> tuple[NDArray[Any], Image.Exif]:
    """The pixels as (height, width, channels), and the EXIF. `image` is left unloaded."""
    content = _content(image)
    # Asking a PNG for its EXIF loads it, so a second image is asked.
    exif = Image.open(io.BytesIO(content), formats=[image.format]).getexif()
    if image.format == "PPM":
        return _portable_pixmap(image, content[image.tile[0].offset :]), exif
    import imagecodecs

    codec = {"PNG": "png_decode", "TIFF": "tiff_decode", "JPEG2000": "jpeg2k_decode"}[image.format]
    # The caller may have turned to another page.
    page = {"index": image.tell()} if image.format == "TIFF" else {}
    try:
        values = getattr(imagecodecs, codec)(content, **page)
    # Each codec has an error of its own.
    except RuntimeError as error:
        raise ValueError(f"damaged: {error}") from error
    if image.format == "TIFF" and image.tag_v2.get(_TIFF_PLANES) == _SEPARATE:
        values = np.moveaxis(values, 0, 2)
    return values, exif


def _content(image: Any) -> bytes:
    image.fp.seek(0)
    return bytes(image.fp.read())


def _portable_pixmap(image: Any, body: bytes) -> NDArray[Any]:
    count = 3 * image.height * image.width
    if image.tile[0].codec_name == "ppm_plain":
        values = np.array(body.split()[:count]).astype(np.uint16)
    else:
        values = np.frombuffer(body, ">u2", count)
    return values.reshape(image.height, image.width, 3)
