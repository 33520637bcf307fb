"""Splits that keep each person on one side."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.label_files import read_label_file
from unbraid.data.labels import as_labels, encode
from unbraid.data.names import find, plain
from unbraid.data.sample_names import SampleNames
from unbraid.data.templates import Templates
from unbraid.support.errors import InputError, option
from unbraid.support.text import counted, listed

_FITTING = {"train", "training", "fit", "fitting", "world", "background", "calibration"}
_MEASURING = {"test", "testing", "eval", "evaluation", "measure", "measuring", "heldout", "holdout"}
# Settings are tuned on these, so they measure only where nothing else does.
_TUNING = {"dev", "development", "val", "valid", "validation"}
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_HEADINGS = ("split", "set", "subset", "partition", "side", "is_train", "is_test")


def split_by_person(
    labels: NDArray[Any],
    groups: NDArray[Any] | None = None,
    *,
    fit_share: float = 0.6,
    random_state: int | None = 0,
) -> NDArray[np.bool_]:
    """Mark the rows for fitting; the others are for measuring.

    Persons are `groups` where given, else `labels`. A `fit_share` of them is drawn with the seed
    `random_state`, and both sides get at least one.
    """
    persons = encode(labels if groups is None else groups)
    count = int(persons.max()) + 1
    if count < 2:
        raise InputError("Splitting by person needs at least two persons; the data has one.")
    fitting = min(max(round(fit_share * count), 1), count - 1)
    rank = np.random.default_rng(random_state).permutation(count)
    return rank[persons] < fitting


def person_folds(
    labels: NDArray[Any],
    groups: NDArray[Any] | None = None,
    *,
    folds: int = 5,
    random_state: int | None = 0,
) -> NDArray[np.intp]:
    """Give each row the number of its person's fold, from 0 to `folds` − 1."""
    persons = encode(labels if groups is None else groups)
    rank = np.random.default_rng(random_state).permutation(int(persons.max()) + 1)
    return (rank[persons] % folds).astype(np.intp)


def given_split(templates: Templates, split: Any) -> NDArray[np.bool_]:
    """Mark the rows of `templates` that a user's `split` gives to fitting.

    `split` is a column's name, a file, or one entry a row. Entries say "train" or "test", or are
    booleans that mark the fitting rows. A person on both sides is refused.
    """
    source, rows = option("split"), len(templates.values)
    if not isinstance(split, str | os.PathLike):
        entries = as_labels(split, templates.values.shape, source)
        fitting = entries if entries.dtype == bool else _sides(entries, "")
    elif name := find(str(split), templates.columns):
        source, fitting = f"The column '{name}'", _sides(templates.columns[name], name)
    elif Path(split).exists():
        source, fitting = str(split), _from_file(Path(split), templates)
    else:
        others = f" It has {listed(list(templates.columns))}." if templates.columns else ""
        raise InputError(
            f"{source} names '{split}', which is neither a file nor a column beside the "
            f"features.{others}"
        )
    if fitting is None:
        raise _unreadable(source)
    if fitting.sum() in (0, rows):
        raise InputError(f"{source} puts every row on one side; it needs both train and test.")
    check_persons_apart(templates, fitting, source)
    return fitting


def check_persons_apart(templates: Templates, fitting: NDArray[np.bool_], source: str) -> None:
    """Refuse a mask of `fitting` rows that divides a person. `source` is what gave the mask."""
    persons = templates.labels if templates.groups is None else templates.groups
    if persons is not None and len(shared := np.intersect1d(persons[fitting], persons[~fitting])):
        raise InputError(
            f"{source} puts {counted(len(shared), 'person')} on both sides, such as "
            f"'{shared[0]}'. Keep each person's rows together, or the figures would be measured "
            "on people that were fitted on."
        )


def _sides(entries: NDArray[Any], heading: str) -> NDArray[np.bool_] | None:
    """Which entries stand for fitting, or None if they do not name sides."""
    spellings, codes = np.unique(
        as_labels(entries, (len(entries), 0), heading), return_inverse=True
    )
    words = [plain(str(spelling)) for spelling in spellings.tolist()]
    if set(words) <= _FITTING | _TUNING | _MEASURING:
        measuring = _MEASURING if _MEASURING & set(words) else _TUNING
        return np.array([word not in measuring for word in words])[codes]
    # Only a heading such as is_train tells which side 1 stands for.
    named = set(re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", heading))
    fits, measures = ({word.lower() for word in named} & side for side in (_FITTING, _MEASURING))
    if set(words) <= set(_TRUTH) and bool(fits) != bool(measures):
        return np.array([_TRUTH[word] == bool(fits) for word in words])[codes]
    return None


def _from_file(path: Path, templates: Templates) -> NDArray[np.bool_]:
    """The file has a side for each row in order, or for each person, identity or sample by name."""
    columns, rows = read_label_file(path, _HEADINGS).table.columns, len(templates.values)
    found = {name: _sides(column, name) for name, column in columns.items()}
    sides = {name: fitting for name, fitting in found.items() if fitting is not None}
    if not sides:
        raise _unreadable(str(path))
    if len(sides) > 1:
        raise InputError(f"{path} has several splits, {listed(list(sides))}. Keep one of them.")
    ((heading, fitting),) = sides.items()
    keys = [column for name, column in columns.items() if name != heading]
    if not keys:
        if len(fitting) != rows:
            raise InputError(
                f"{path} has {len(fitting):,} sides for {counted(rows, 'row')}. Give one for each "
                "row, or a name and a side on each line."
            )
        return fitting
    known = [own for own in (templates.groups, templates.labels) if own is not None]
    joins = [
        (_joined(key, fitting, own), own)
        for own in (*known, *templates.columns.values())
        for key in keys
    ]
    if not joins:
        raise InputError(f"{path} gives sides by name, but the embeddings have no labels or names.")
    verdicts, own = max(joins, key=lambda join: (join[0] >= 0).sum())
    if (verdicts < 0).any():
        raise InputError(
            f"{path} gives no side, or both, to '{own[verdicts.argmin()]}'. Give one to every "
            "person, identity or sample."
        )
    return np.asarray(verdicts == 1)


def _joined(keys: NDArray[Any], fitting: NDArray[np.bool_], names: NDArray[Any]) -> NDArray[Any]:
    """For each of `names`, 1 if `keys` give it to fitting, 0 if to measuring, and otherwise −1."""
    sides = [SampleNames(keys[~fitting]), SampleNames(keys[fitting])]
    distinct, codes = np.unique(names.astype(str), return_inverse=True)
    found = np.array([[side.row(name) is not None for side in sides] for name in distinct.tolist()])
    return np.where(found.sum(axis=1) == 1, found[:, 1], -1)[codes]


def _unreadable(source: str) -> InputError:
    return InputError(
        f"{source} must say 'train' or 'test' in every entry. 1 and 0 will do under a heading "
        "that says which is which, such as is_train."
    )
