"""Embeddings that come one named vector at a time, such as a folder of .npy files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.contents import Contents, Extras
from unbraid.data.limits import check_shape
from unbraid.data.readers.numpy_files import open_numpy
from unbraid.data.values import stack_vectors, working_dtype
from unbraid.support.errors import InputError, option
from unbraid.support.progress import track
from unbraid.support.text import natural_key


def keyed_contents(entries: Iterable[tuple[str, NDArray[Any]]], source: str) -> Contents:
    """Stack vectors of one length, and keep their names as keys."""
    keys: list[str] = []

    def vectors() -> Iterator[tuple[str, NDArray[Any]]]:
        for key, vector in entries:
            if not np.isfinite(vector).all():
                raise InputError(f"In {source}, '{key}' holds NaN or infinity. Leave it out.")
            keys.append(key)
            yield f"'{key}'", vector

    return Contents(stack_vectors(vectors(), source), Extras(source), keys=np.array(keys))


def folder_contents(folder: Path, wanted: Sequence[str], *, labelled: bool) -> Contents:
    """One row for each .npy file, in natural order. Its folder, if any, is its identity."""
    files = files_in(folder, "**/*.[nN][pP][yY]")
    if not files and files_in(folder, "**/*.parquet"):
        raise InputError(
            f"{folder} has its Parquet files in subfolders, as a partitioned table does. Save the "
            "table as one file, or without partition columns."
        )
    if not files:
        raise InputError(
            f"{folder} is a folder without .npy or .parquet files. For a folder of images, make "
            "embeddings first with `unbraid embed`."
        )
    depths = {len(file.parts) - 1 for file in files}
    if depths - {0} and depths != {1} and not (wanted or labelled):
        raise InputError(
            f"The files in {folder} are not all one folder deep, so their identities are unclear. "
            f"Give {option('label_column')} top (the first folder), or {option('label_column')} "
            f"folder (a file's own) with {option('group_column')} top, or a file as "
            f"{option('labels')}."
        )
    entries = ((file.as_posix(), _sample(folder / file)) for file in track(files, "Reading files"))
    contents = keyed_contents(entries, str(folder))
    own = np.array([file.parent.as_posix() for file in files])
    if wanted:
        contents.extras.columns = {"folder": own, "top": np.array([f.parts[0] for f in files])}
    elif depths == {1}:
        contents.extras.columns = {"label": own}
    return contents


def files_in(folder: Path, pattern: str) -> list[Path]:
    """The matching files that are not hidden, from `folder` down, in natural order."""
    found = (file.relative_to(folder) for file in folder.glob(pattern))
    visible = (file for file in found if not any(part[0] == "." for part in file.parts))
    return sorted(visible, key=lambda file: (natural_key(file.as_posix()), str(file)))


def _sample(path: Path) -> NDArray[Any]:
    with open_numpy(path) as arrays:
        stored = arrays["data"]
        if stored.axes > 1 or not stored.shape or not stored.size:
            raise InputError(
                f"{path} has shape {stored.shape}, but each file in a folder must be one sample's "
                "vector. To read a matrix, name its file."
            )
        check_shape(1, stored.size, str(path))
        vector = np.ravel(stored.read())
    return vector.astype(working_dtype(vector.dtype, str(path)))
