"""Transformed features as a file that every command reads."""

from pathlib import Path
from typing import Any

import numpy as np

from unbraid.data.templates import Templates
from unbraid.support.errors import InputError
from unbraid.support.files import atomic_file
from unbraid.support.text import inert
from unbraid.transforms.base import Matrix


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".npz", ".csv"):
        raise InputError(f"{path} must end in .npz or .csv, which keep labels beside features.")


def write_features(path: Path, features: Matrix, source: Templates, *, overwrite: bool) -> None:
    """Write `features` with the labels, groups and sessions of `source`, for their owner alone."""
    names = {"label": source.labels, "group": source.groups, "session": source.sessions}
    columns = {name: column for name, column in names.items() if column is not None}
    with atomic_file(path, overwrite=overwrite, private=True) as stream:
        if path.suffix.lower() == ".npz":
            arrays: dict[str, Any] = {f"{name}s": column for name, column in columns.items()}
            np.savez(stream, embeddings=features, **arrays)
        else:
            import pandas as pd

            table = pd.DataFrame(features).add_prefix("f")
            for place, (name, column) in enumerate(columns.items()):
                table.insert(place, name, list(map(inert, column.tolist())))
            table.to_csv(stream, index=False, lineterminator="\n")
