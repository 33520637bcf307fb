"""Lists of pairs to try, as LFW, VoxCeleb and Kaldi write them."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbraid.data.identities import rows_by_code
from unbraid.data.labels import encode
from unbraid.data.readers import formats
from unbraid.data.readers.delimited import split_rows
from unbraid.data.readers.streams import text_lines
from unbraid.data.sample_names import AMBIGUOUS, SampleNames
from unbraid.data.templates import Templates
from unbraid.support.arrays import Indices
from unbraid.support.errors import InputError, option, require_file

MOST_TRIALS = 10_000_000

_VERDICTS = {
    **dict.fromkeys(("1", "target", "tgt", "true", "same", "genuine"), True),
    **dict.fromkeys(("0", "-1", "nontarget", "imp", "false", "different", "impostor"), False),
}
_HEADING_LINES = 5


class Trial(NamedTuple):
    reference: Any
    probe: Any
    genuine: bool


@dataclass(frozen=True, eq=False)
class TrialList:
    """Trial i sets `references[i]` against `probes[i]`, which are numbers of rows.

    A reference of `n_rows + k` stands for the mean of the rows `models[k]`.
    """

    references: Indices
    probes: Indices
    genuine: NDArray[np.bool_]
    n_rows: int
    models: tuple[Indices, ...] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self.genuine)

    @property
    def reference_rows(self) -> Indices:
        """The references, with a model's first row in its place."""
        firsts = np.array([rows[0] for rows in self.models], np.intp)
        rows: Indices = np.r_[np.arange(self.n_rows), firsts][self.references]
        return rows

    def take(self, rows: NDArray[Any]) -> "TrialList":
        """The trials that need only these `rows`, an index array or a mask, numbered anew."""
        kept = np.arange(self.n_rows)[rows]
        places = np.full(self.n_rows + len(self.models), -1)
        places[kept] = np.arange(len(kept))
        whole = np.flatnonzero([(places[model] >= 0).all() for model in self.models])
        places[self.n_rows + whole] = len(kept) + np.arange(len(whole))
        references, probes = places[self.references], places[self.probes]
        left = (references >= 0) & (probes >= 0)
        models = tuple(places[self.models[index]] for index in whole)
        return TrialList(references[left], probes[left], self.genuine[left], len(kept), models)

    def disagreements(self, labels: NDArray[Any] | None) -> int:
        """How many trials the rows' `labels` would judge the other way."""
        if labels is None:
            return 0
        return int(((labels[self.reference_rows] == labels[self.probes]) != self.genuine).sum())


def as_trial_list(given: Any, templates: Templates) -> TrialList:
    """`given` is a file, or triples (sample, sample, whether they match), about `templates`.

    In triples a sample may also be the number of its row.
    """
    if isinstance(given, str | os.PathLike):
        source = str(given)
        require_file(Path(given))
        with formats.reading(Path(given)):
            trials = list(_read(Path(given)))
    else:
        source, trials = option("trials"), _triples(given)
    if len({trial.genuine for trial in trials}) < 2:
        raise InputError(f"{source} must hold both matching and non-matching trials.")
    genuine, count = np.array([trial.genuine for trial in trials]), len(templates.values)
    if all(isinstance(sample, Integral) for trial in trials for sample in trial[:2]):
        rows = np.array([trial[:2] for trial in trials], np.intp)
        if rows.min() < 0 or rows.max() >= count:
            raise InputError(f"{source} must number the rows from 0 to {count - 1:,}.")
        return TrialList(rows[:, 0], rows[:, 1], genuine, count)
    references, probes, models = _named_rows(trials, templates, source)
    return TrialList(references, probes, genuine, count, models)


def _triples(given: Any) -> list[Trial]:
    lines = given.itertuples(index=False) if hasattr(given, "itertuples") else given
    try:
        return [Trial(one, other, _VERDICTS[str(match).lower()]) for one, other, match in lines]
    except (KeyError, TypeError, ValueError):
        raise InputError(
            "trials must be a file, or triples of two samples and whether they match."
        ) from None


def _read(path: Path) -> Iterator[Trial]:
    lines = (line.replace(",", "\t").replace(";", "\t") for line in text_lines(path))
    count = 0
    for index, (line, cells) in enumerate(split_rows(lines, " ", str(path))):
        if (trial := _trial(cells)) is not None:
            if (count := count + 1) > MOST_TRIALS:
                raise InputError(f"{path} has over {MOST_TRIALS:,} trials, which is the limit.")
            yield trial
        # LFW's counts, a header or a title may come first, but never a trial that was misspelt.
        elif not cells[0].startswith("#") and (count or index >= _HEADING_LINES):
            raise InputError(
                f"Line {line:,} of {path} is no trial. A line is '1 A B' or '0 A B' (VoxCeleb), "
                "'A B target' or 'A B nontarget' (Kaldi), or 'NAME 1 4' or 'NAME 1 OTHER 2' (LFW)."
            )


def _trial(cells: list[str]) -> Trial | None:
    def picture(person: str, number: str) -> str:
        return f"{person}/{person}_{int(number):04}"

    if len(cells) == 4 and cells[1].isdecimal() and cells[3].isdecimal():
        return Trial(picture(*cells[:2]), picture(*cells[2:]), False)
    if len(cells) != 3:
        return None
    first, middle, last = cells
    if last.isalpha() and last.lower() in _VERDICTS:
        return Trial(first, middle, _VERDICTS[last.lower()])
    if first.lower() in _VERDICTS:
        return Trial(middle, last, _VERDICTS[first.lower()])
    if middle.isdecimal() and last.isdecimal() and not first.isdecimal():
        return Trial(picture(first, middle), picture(first, last), True)
    return Trial(first, middle, _VERDICTS[last]) if last in _VERDICTS else None


def _named_rows(
    trials: list[Trial], templates: Templates, source: str
) -> tuple[Indices, Indices, tuple[Indices, ...]]:
    """The references, the probes, and the models of references that name an identity."""
    row_of = cache(_naming_column(trials, templates, source).row)
    probes = _rows([trial.probe for trial in trials], row_of, source)
    unknown = {str(trial.reference) for trial in trials if row_of(trial.reference) is None}
    models = _models(unknown, templates.labels, probes)
    places = {name: len(templates.values) + place for place, name in enumerate(models)}
    names = [trial.reference for trial in trials]
    references = _rows(names, lambda name: places.get(str(name), row_of(name)), source)
    return references, probes, tuple(models.values())


def _models(names: set[str], labels: NDArray[Any] | None, probes: Indices) -> dict[str, Indices]:
    """The rows of each identity among `names`, but for probes, which must not meet themselves."""
    if labels is None or not names:
        return {}
    identities, members = SampleNames(np.unique(labels)), rows_by_code(encode(labels))
    spare = np.bincount(probes, minlength=len(labels)) == 0
    models = {}
    for name in sorted(names):
        code = identities.row(name)
        if code is not None and code != AMBIGUOUS and spare[members[code]].any():
            models[name] = members[code][spare[members[code]]]
    return models


def _naming_column(trials: list[Trial], templates: Templates, source: str) -> SampleNames:
    """Of the columns beside the features, the one that names most of the probes."""
    if not templates.columns:
        raise InputError(
            f"{source} names samples, but the embeddings do not. Add a column or an array with "
            "each row's file name or key."
        )
    sample = [trial.probe for trial in trials[:: len(trials) // 100 + 1]]
    return max(
        map(SampleNames, templates.columns.values()),
        key=lambda names: sum(names.row(name) not in (None, AMBIGUOUS) for name in sample),
    )


def _rows(names: Iterable[Any], row_of: Callable[[Any], int | None], source: str) -> Indices:
    rows, missing = [], dict[Any, None]()
    for name in names:
        if (row := row_of(name)) == AMBIGUOUS:
            raise InputError(
                f"Several rows of the embeddings could be '{name}' of {source}. Name each sample "
                "once, with enough of its path to tell it from the others."
            )
        if row is None:
            missing[name] = None
        rows.append(row)
    if missing:
        raise InputError(
            f"The embeddings lack {len(missing):,} of the samples that {source} names, such as "
            f"'{next(iter(missing))}'. Add them, or take their trials out of the list."
        )
    return np.array(rows, np.intp)
