"""A user's own object, with `name` and `embed(pictures)`, as an extractor."""

import io
import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from unbraid.imaging.models.extractor import Extractor, LoadedExtractor
from unbraid.imaging.pictures import Picture, Pictures, as_pictures, values_of
from unbraid.imaging.quality import MAX_PIXELS
from unbraid.support.arrays import Singles
from unbraid.support.errors import InputError, UnbraidWarning
from unbraid.support.progress import track

OWN = "own"

_BATCH = 64
_LONGEST_NAME = 200
# Of the response's length. Half precision and TF32 each move it by about a thousandth.
_ROUNDING = 5e-3
_WHITES = {"bool": 1, "uint8": 255, "uint16": 65535, "float16": 1, "float32": 1, "float64": 1}


class OwnExtractor(LoadedExtractor):
    """It hands on the pictures as they were given, and checks what comes back.

    Its fixed picture has the form of the first that it met, since the user's code may take no
    other: a path, a PIL image or an array, of one size and type.
    """

    def __init__(self, given: Extractor) -> None:
        name = given.name
        if not (isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise InputError(f"An extractor's name is text of 1 to {_LONGEST_NAME} characters.")
        self.name, self._given = name, given
        self._form: dict[str, Any] = {}
        self._widths: set[int] = set()
        # Sets are read on several threads, which the user's code may not expect.
        self._lock = threading.Lock()

    def embed(self, pictures: Pictures) -> Singles:
        pictures = list(map(_handed, as_pictures(pictures)))
        self.settle_on(pictures)
        starts = track(range(0, len(pictures), _BATCH), "Embedding")
        parts = [self._checked(pictures[start : start + _BATCH]) for start in starts]
        self._widths.update(part.shape[1] for part in parts)
        if len(self._widths) > 1:
            raise InputError(f"The extractor {self.name} must give rows of one length.")
        return np.concatenate(parts)

    def settle_on(self, pictures: Sequence[Picture]) -> None:
        self._form = self._form or _form_of(_handed(pictures[0]))

    @property
    def description(self) -> dict[str, Any]:
        if (response := self._response(self._form)) is None:
            warnings.warn(
                f"The extractor {self.name} gives no features for a synthetic picture, so the "
                "scheme knows it only by its name. Change the name whenever it changes.",
                UnbraidWarning,
                stacklevel=2,
            )
        stored = None if response is None else response.tolist()
        return {"kind": OWN, "name": self.name, "picture": self._form, "response": stored}

    def as_described(self, description: Mapping[str, Any]) -> Self | None:
        if (description["kind"], description.get("name")) != (OWN, self.name):
            return None
        form, stored = _stored_response(description)
        if stored is None:
            return self
        response = self._response(form)
        if response is None or response.shape != stored.shape:
            return None
        alike = np.linalg.norm(response - stored) <= _ROUNDING * np.linalg.norm(stored)
        return self if alike else None

    def _response(self, form: Mapping[str, Any]) -> Singles | None:
        with _fixed_picture(form) as picture:
            try:
                return np.asarray(self._checked([picture])[0])
            # One that first looks for a face or a hand may fail on it, in any way.
            except Exception:
                return None

    def _checked(self, pictures: Sequence[Picture]) -> Singles:
        with self._lock:
            return self._as_rows(self._given.embed(pictures), len(pictures))

    def _as_rows(self, returned: Any, count: int) -> Singles:
        wanted = (
            f"The extractor {self.name} must return one row of numbers for each picture, here of "
            f"shape ({count}, features)"
        )
        try:
            rows = np.asarray(returned.detach().cpu() if hasattr(returned, "detach") else returned)
        except (TypeError, ValueError):
            raise InputError(f"{wanted}, but its rows differ in length or type.") from None
        if rows.dtype.kind not in "biuf":
            raise InputError(f"{wanted}, not a {type(returned).__name__} of {rows.dtype}.")
        if rows.ndim != 2 or len(rows) != count or not rows.size:
            raise InputError(f"{wanted}, not {rows.shape}.")
        # A copy, since the user's code may fill the same array again.
        rows = np.array(rows, np.float32)
        if not np.isfinite(rows).all():
            raise InputError(f"The extractor {self.name} returned values that are not finite.")
        return rows


def _handed(picture: Picture) -> Picture:
    """The bytes of a file become a PIL image, so that there are only three forms to expect."""
    if not isinstance(picture, bytes | bytearray | memoryview):
        return picture
    from PIL import Image

    return Image.open(io.BytesIO(picture))


def _form_of(picture: Picture) -> dict[str, Any]:
    values, white = values_of(picture, deep_colour=False)
    if hasattr(picture, "dtype"):
        return {"as": "array", "shape": list(values.shape), "type": values.dtype.name}
    if isinstance(picture, str):
        kind = "text"
    else:
        kind = "path" if isinstance(picture, os.PathLike) else "image"
    return {"as": kind, "shape": list(values.shape), "type": "uint16" if white > 255 else "uint8"}


def _stored_response(description: Mapping[str, Any]) -> tuple[dict[str, Any], Singles | None]:
    try:
        form, response = dict(description["picture"]), description["response"]
        height, width, channels = np.broadcast_to(0, (*form["shape"], 1)[:3]).shape
        possible = 0 < height * width <= MAX_PIXELS and 0 < channels <= 4 and len(form["shape"]) < 4
        if possible and form["type"] in _WHITES and "as" in form:
            return form, None if response is None else np.array(response, np.float32)
    except (KeyError, TypeError, ValueError):
        pass
    raise InputError("The scheme is damaged where it describes its extractor.")


@contextmanager
def _fixed_picture(form: Mapping[str, Any]) -> Iterator[Picture]:
    """Slow waves with fine ones over them, so that coarse and fine features both respond."""
    height, width, channels = (*form["shape"], 1)[:3]
    y, x, plane = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j, :channels]
    slow = np.sin(9 * y**2 + 2 * x + plane) * np.cos(14 * x**2 + 3 * y)
    levels = 0.5 + 0.3 * slow + 0.15 * np.sin(70 * x * y + 25 * x)
    values = (_WHITES[form["type"]] * levels).reshape(form["shape"]).astype(form["type"])
    if form["as"] == "array":
        yield values
        return
    from PIL import Image

    if form["as"] == "image":
        yield Image.fromarray(values)
        return
    with TemporaryDirectory() as folder:
        Image.fromarray(values).save(path := Path(folder) / "fixed.png")
        yield path if form["as"] == "path" else str(path)
