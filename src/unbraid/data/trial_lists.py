"""Lists of pairs to try, as LFW, VoxCeleb and Kaldi write them."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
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
from unbraid.support.errors import InputError, UnbraidWarning, option, require_file

MOST_TRIALS = 10_000_000

_VERDICTS = {
    **dict.fromkeys(("1", "1.0", "target", "tgt", "true", "same", "genuine"), True),
    **dict.fromkeys(("0", "0.0", "-1", "-1.0", "nontarget", "imp", "false"), False),
    **dict.fromkeys(("different", "impostor"), False),
}
_HEADING_LINES, _MOST_CELLS = 5, 4
_PLAIN_WORD = re.compile(r"\W*[^\W\d_]*\W*")
# A spreadsheet's errors, such as #N/A and #REF!, are no comments.
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
_VERDICT_COLUMN = re.compile(r"(is_?)?(label|target|same|genuine|match|mated)\w*", re.IGNORECASE)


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
            trials = _read(Path(given), templates)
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


def _read(path: Path, templates: Templates) -> list[Trial]:
    text = (line.replace(",", "\t").replace(";", "\t") for line in text_lines(path))
    rows = (row for row in split_rows(text, " ", str(path)) if not _COMMENT.match(row.cells[0]))
    lines = list(islice(rows, MOST_TRIALS + _HEADING_LINES + 1))
    style = _style_of([cells for _, cells in lines], path)
    trials = [trial for _, cells in lines if (trial := style(cells))]
    if len(trials) > MOST_TRIALS:
        raise InputError(f"{path} has over {MOST_TRIALS:,} trials, which is the limit.")
    if not lines:
        return []
    names = _naming_column(trials, templates, str(path))

    # LFW's counts, a header or a title may come first, but never a trial that was misspelt.
    start = 0
    for line, cells in lines[:_HEADING_LINES]:
        are_counts = style is _lfw and len(cells) < 3 and all(map(str.isdecimal, cells))
        if not (are_counts or _is_header(cells, names)):
            if style(cells) or not trials or not _is_title(cells, names):
                break
            message = f"Line {line} of {path} is no trial, and was taken as a title."
            warnings.warn(message, UnbraidWarning, stacklevel=2)
        start += 1
    if faulty := next((line for line, cells in lines[start:] if not style(cells)), None):
        raise InputError(
            f"Line {faulty:,} of {path} is no trial, or not in the style of the others. A line is "
            "'1 A B' or '0 A B' (VoxCeleb), 'A B target' or 'A B nontarget' (Kaldi), or "
            "'NAME 1 4' or 'NAME 1 OTHER 2' (LFW). Mend it, or begin it with #."
        )
    return trials[len(trials) - len(lines[start:]) :]


def _style_of(lines: list[list[str]], path: Path) -> Callable[[list[str]], Trial | None]:
    """The style in which there are trials of both kinds, and the most lines are trials."""
    merits = {}
    for style in (_verdict_last, _verdict_first, _lfw):
        verdicts = Counter(trial.genuine for trial in map(style, lines) if trial)
        merits[style] = len(verdicts), verdicts.total()
    best = max(merits, key=merits.__getitem__)
    tied = merits[_verdict_last] == merits[_verdict_first] == merits[best]
    if tied and merits[best][0] == 2 and not lines[-1][-1].isalpha():
        raise InputError(
            f"In {path}, both the first column and the last could say whether two samples match. "
            "Write that last, as target or nontarget."
        )
    return best


def _verdict_first(cells: list[str]) -> Trial | None:
    verdict = _VERDICTS.get(cells[0].lower()) if len(cells) == 3 else None
    return None if verdict is None else Trial(cells[1], cells[2], verdict)


def _verdict_last(cells: list[str]) -> Trial | None:
    verdict = _VERDICTS.get(cells[2].lower()) if len(cells) == 3 else None
    return None if verdict is None else Trial(cells[0], cells[1], verdict)


def _lfw(cells: list[str]) -> Trial | None:
    if len(cells) not in (3, 4) or not (cells[1].isdecimal() and cells[-1].isdecimal()):
        return None
    genuine = len(cells) == 3
    one, other = cells[0], cells[0 if genuine else 2]
    return Trial(f"{one}/{one}_{int(cells[1]):04}", f"{other}/{other}_{int(cells[-1]):04}", genuine)


def _names_a_sample(cells: list[str], names: SampleNames) -> bool:
    """A longer line than any trial is prose, in which a number may be a sample's by chance."""
    as_lfw = [f"{cells[0]}_{int(cell):04}" for cell in cells[1:] if cell.isdecimal()]
    known = (names.row(name) is not None for name in (*cells, *as_lfw))
    return len(cells) <= _MOST_CELLS and any(known)


def _is_title(cells: list[str], names: SampleNames) -> bool:
    """Plain words, or in a line that is longer than any trial, mostly so."""
    words = sum(_PLAIN_WORD.fullmatch(cell) is not None for cell in cells)
    is_prose = words == len(cells) or (len(cells) > _MOST_CELLS and 2 * words > len(cells))
    has_verdict = cells[0].lower() in _VERDICTS or cells[-1].lower() in _VERDICTS
    return is_prose and not has_verdict and not _names_a_sample(cells, names)


def _is_header(cells: list[str], names: SampleNames) -> bool:
    has_verdicts = any(_VERDICT_COLUMN.fullmatch(cell) for cell in cells)
    are_words = all(re.fullmatch(r"[^\W\d]+[12]?", cell) for cell in cells)
    return len(cells) >= 3 and has_verdicts and are_words and not _names_a_sample(cells, names)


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
