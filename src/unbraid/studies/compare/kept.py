"""Finished work of a comparison, kept in a folder so that a rerun continues.

A file's name holds a digest of all that went into it, so a stale one is never read.
"""

import dataclasses
import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from unbraid import __version__
from unbraid.data.checks import row_chunks
from unbraid.data.templates import Templates, encode
from unbraid.recognition.evaluation import Recognition
from unbraid.studies.compare.rows import Independence, Row
from unbraid.support.arrays import Mask
from unbraid.support.errors import InputError
from unbraid.support.files import PathLike, write_bytes
from unbraid.transforms.base import Transform
from unbraid.transforms.own import OwnTransform
from unbraid.transforms.storage import load_transform


class Cache:
    """With no folder it keeps nothing. A file that cannot be read is made again."""

    def __init__(self, folder: PathLike | None, templates: Templates, fit_rows: Mask) -> None:
        self._folder = None if folder is None else Path(folder)
        self._data = hashlib.sha256(f"{__version__} {templates.values.shape}".encode())
        if self._folder is None:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        for _, chunk in row_chunks(templates.values):
            self._data.update(chunk.tobytes())
        for names in (templates.labels, templates.groups, templates.sessions, fit_rows):
            self._data.update(b"" if names is None else encode(names).tobytes())

    def fitted(self, transform: Transform, fitting: Templates) -> Transform:
        if self._folder is None or isinstance(transform, OwnTransform):
            return transform.fit(fitting)
        path = self._path(transform.method, transform.get_params(), ".transform")
        try:
            return load_transform(path)
        except InputError:
            transform.fit(fitting).save(path, overwrite=True)
            return transform

    def row(self, method: str, settings: object, measure: Callable[[], Row]) -> Row:
        if self._folder is None:
            return measure()
        path = self._path(method, settings, ".json")
        try:
            return _row_from(json.loads(path.read_bytes()))
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            row = measure()
        write_bytes(path, _as_json(dataclasses.asdict(row)), overwrite=True)
        return row

    def _path(self, method: str, settings: object, suffix: str) -> Path:
        digest = self._data.copy()
        digest.update(_as_json([method, settings]))
        name = re.sub(r"\W", "_", method)[:40]
        return Path(self._folder or "", f"{name}-{digest.hexdigest()[:16]}{suffix}")


def _as_json(value: object) -> bytes:
    return json.dumps(value, default=lambda array: array.tolist()).encode()


def _recognition_from(fields: dict[str, Any]) -> Recognition:
    fields["eer_interval"] = fields["eer_interval"] and tuple(fields["eer_interval"])
    fields["frr_at_far"] = {float(far): frr for far, frr in fields["frr_at_far"].items()}
    return Recognition(**_with_arrays(fields))


def _row_from(fields: dict[str, Any]) -> Row:
    fields["recognition"] = _recognition_from(fields["recognition"])
    fields["protocols"] = {name: _recognition_from(x) for name, x in fields["protocols"].items()}
    for null in ("paper", "grouped"):
        fields[null] = Independence(**_with_arrays(fields[null]))
    fields["guessing_interval"] = fields["guessing_interval"] and tuple(fields["guessing_interval"])
    fields["notes"] = tuple(fields["notes"])
    return Row(**_with_arrays(fields))


def _with_arrays(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array(v) if isinstance(v, list) else v for name, v in fields.items()}
