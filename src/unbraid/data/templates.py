"""Embeddings with their labels, checked once for every later step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from unbraid.data.contents import Contents, Extras, quoted
from unbraid.data.labels import as_labels, check_groups, encode, folders_of, notes_on
from unbraid.data.readers.frames import frame_contents, is_frame
from unbraid.data.values import as_matrix, check_finite, check_resolved, take_columns
from unbraid.support.errors import InputError, option
from unbraid.support.text import counted

__all__ = ["Templates", "as_templates", "encode", "templates_of"]


@dataclass(frozen=True, eq=False)
class Templates:
    """One row a sample, one column a feature.

    `values` keeps its own real dtype and may be memory-mapped. `labels` name each row's identity
    (a finger), and `groups` the person that it belongs to. `sessions` name the sitting in
    which it was captured. `notes` tell what was done to the input that its owner should know,
    such as a column left out. Unless `named`, `feature_names` are only the columns' positions.
    `columns` holds whatever else the input said of each row, such as its file name, by name.
    """

    values: NDArray[Any] = field(repr=False)
    labels: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None
    feature_names: tuple[str, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()
    sessions: NDArray[Any] | None = None
    named: bool = field(default=True, repr=False)
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    # Saves a pass over a large file at every step. `replace` resets it.
    _checked: bool = field(default=False, init=False, repr=False)

    def take(self, rows: NDArray[Any]) -> "Templates":
        """The rows picked by an index array or a mask."""
        return replace(
            self,
            values=self.values[rows],
            labels=None if self.labels is None else self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            sessions=None if self.sessions is None else self.sessions[rows],
            columns={name: column[rows] for name, column in self.columns.items()},
        )

    def with_values(self, values: NDArray[Any]) -> "Templates":
        """The same rows with other features."""
        names = tuple(map(str, range(values.shape[1])))
        return replace(self, values=values, feature_names=names, named=False)

    @property
    def column_names(self) -> tuple[str, ...]:
        """The names that the features came with, or none if they are known only by position."""
        return self.feature_names if self.named else ()

    def in_order(self, names: Sequence[str], fitted: str = "The transform") -> "Templates":
        """The features in the order of `names`, the `column_names` that `fitted` was fitted with.

        Columns go by position if either side has no names, or merely numbers other columns.
        """
        own, names = self.column_names, tuple(names)
        if not own or not names or own == names:
            return self
        places = {name: place for place, name in enumerate(own)}
        if places.keys() == set(names):
            values = take_columns(self.values, [places[name] for name in names], "X")
            return replace(self, values=values, feature_names=names)
        if any(side == tuple(map(str, range(len(side)))) for side in (own, names)):
            return self
        missing, known = [name for name in names if name not in places], set(names)
        raise InputError(
            f"{fitted} was fitted on other columns than this table has. "
            f"Missing: {quoted(missing) or 'none'}. "
            f"Unknown: {quoted([name for name in own if name not in known]) or 'none'}. Give the "
            "same columns in any order, or an array without names to match them by position."
        )

    def require_labels(self, purpose: str) -> NDArray[Any]:
        """The labels, or an error that says how to give them."""
        if self.labels is None:
            raise InputError(
                f"{purpose} needs identity labels. Give "
                f"{option('labels', '--labels FILE or --label-column NAME')}."
            )
        return self.labels


def as_templates(
    X: Any, labels: Any = None, groups: Any = None, *, sessions: Any = None, min_rows: int = 2
) -> Templates:
    """Check `X`: an array, data frame, tensor or `Templates` of at least `min_rows` rows.

    `labels`, `groups` and `sessions` have one entry a row, or name columns of a data frame.
    An array is not copied.
    """
    given = {"labels": labels, "groups": groups, "sessions": sessions}
    wanted = [name for name in given.values() if isinstance(name, str)]
    if is_frame(X):
        X = templates_of(frame_contents(X, wanted), labels, groups, sessions)
    elif wanted:
        raise InputError("Only a data frame has named columns; give labels as a list or array.")
    elif isinstance(X, Templates):
        changes = {name: column for name, column in given.items() if column is not None}
        if changes or not X._checked:
            X = _checked(replace(X, values=as_matrix(X.values, "X"), **changes), "X")
    else:
        values = as_matrix(X, "X")
        _check_rows(len(values), min_rows)
        X = templates_of(Contents(values, Extras("X")), labels, groups, sessions)
    templates: Templates = X
    _check_rows(len(templates.values), min_rows)
    return templates


def templates_of(contents: Contents, labels: Any, groups: Any, sessions: Any) -> Templates:
    """Settle what is what. The last three arguments are each an array, a name, or None to look."""
    extras, shape = contents.extras, contents.values.shape
    label_name, group_name, session_name = (
        contents.claim(given) if isinstance(given, str) else None
        for given in (labels, groups, sessions)
    )
    if found_by_name := labels is None:
        label_name = extras.choose_labels(shape, group_name, session_name)
    if groups is None and (labels is not None or label_name):
        group_name = extras.choose_groups(shape, label_name, session_name)
    if sessions is None:
        session_name = extras.choose_sessions(contents, label_name, group_name)
    labels = extras.labels(label_name, shape) if label_name else labels
    if found_by_name and label_name and (folders := folders_of(labels)) is not None:
        labels = folders
        contents.notes.append(
            f"'{label_name}' holds file paths, so their folders, such as '{labels[0]}', are taken "
            "as the identities."
        )
    groups = extras.labels(group_name, shape) if group_name else groups
    sessions = extras.labels(session_name, shape) if session_name else sessions
    contents.set_aside_strays()
    # A column of ids that never repeat is taken for want of better, so the hint still helps.
    labelled = extras.repeats(label_name) if label_name else labels is not None
    contents.note_unused({label_name, group_name, session_name}, labelled=labelled)
    names, notes = tuple(contents.names), tuple(contents.notes)
    found = Templates(contents.values, labels, groups, names, notes, sessions, contents.has_header)
    return _checked(replace(found, columns=contents.row_columns()), extras.source)


def _checked(given: Templates, source: str) -> Templates:
    shape = given.values.shape
    if len(given.feature_names) != shape[1]:
        given = replace(given, feature_names=tuple(map(str, range(shape[1]))), named=False)
    columns: dict[str, Any] = {
        name: as_labels(column, shape, name)
        for name in ("labels", "groups", "sessions")
        if (column := getattr(given, name)) is not None
    }
    notes = notes_on(columns["labels"]) if "labels" in columns else []
    templates = replace(given, notes=tuple(dict.fromkeys([*given.notes, *notes])), **columns)
    if templates.groups is not None:
        check_groups(templates.labels, templates.groups)
    check_finite(templates.values, templates.feature_names, source)
    check_resolved(templates.values, templates.feature_names, source)
    object.__setattr__(templates, "_checked", True)
    return templates


def _check_rows(rows: int, least: int) -> None:
    if rows < least:
        held = "a single vector" if rows == 1 else f"only {counted(rows, 'row')}"
        raise InputError(
            f"The embeddings are {held}, and this needs at least {least:,} rows. Give a matrix "
            "with one row a sample and one column a feature."
        )
