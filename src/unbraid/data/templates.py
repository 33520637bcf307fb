"""Embeddings with their labels, checked once for every later step."""

from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from unbraid.data.contents import Contents, Extras
from unbraid.data.labels import as_labels, check_groups, doubts_about, encode
from unbraid.data.readers.frames import frame_contents, is_frame
from unbraid.data.values import as_matrix, check_finite
from unbraid.support.errors import InputError
from unbraid.support.text import counted

__all__ = ["Templates", "as_templates", "encode", "templates_of"]


@dataclass(frozen=True, eq=False)
class Templates:
    """One row a sample, one column a feature.

    `values` keeps its own real dtype and may be memory-mapped. `labels` name each row's identity
    (a finger), and `groups` the person that it belongs to. `sessions` name the sitting in
    which it was captured. `notes` tell what was done to the input that its owner should know,
    such as a column left out.
    """

    values: NDArray[Any] = field(repr=False)
    labels: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None
    feature_names: tuple[str, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()
    sessions: NDArray[Any] | None = None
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
        )

    def require_labels(self, purpose: str) -> NDArray[Any]:
        """The labels, or an error that says how to give them."""
        if self.labels is None:
            raise InputError(
                f"{purpose} needs identity labels. Give --labels FILE or --label-column NAME "
                "(labels= in Python)."
            )
        return self.labels


def as_templates(
    X: Any, labels: Any = None, groups: Any = None, *, sessions: Any = None, min_rows: int = 2
) -> Templates:
    """Check an array, data frame, tensor or `Templates`, with its labels, groups and sessions.

    With a data frame, `labels` and `groups` may be column names. An array is not copied.
    """
    if isinstance(X, Templates):
        templates = X
        if not X._checked or labels is not None or groups is not None:
            labels = X.labels if labels is None else labels
            groups = X.groups if groups is None else groups
            values = as_matrix(X.values, "X")
            templates = _checked(values, labels, groups, X.feature_names, X.notes, "X")
    elif is_frame(X):
        wanted = [name for name in (labels, groups) if isinstance(name, str)]
        templates = templates_of(frame_contents(X, wanted), labels, groups)
    else:
        if isinstance(labels, str) or isinstance(groups, str):
            raise InputError("Only a data frame has named columns; give labels as a list or array.")
        values = as_matrix(X, "X")
        _check_rows(len(values), min_rows)
        templates = templates_of(Contents(values, Extras("X")), labels, groups)
    _check_rows(len(templates.values), min_rows)
    if sessions is None and isinstance(X, Templates) and templates is not X:
        sessions = X.sessions
    if sessions is not None:
        sessions = as_labels(sessions, templates.values.shape, "sessions")
        templates = replace(templates, sessions=sessions)
        object.__setattr__(templates, "_checked", True)
    return templates


def templates_of(contents: Contents, labels: Any, groups: Any) -> Templates:
    """Settle what is what. `labels` and `groups` are each an array, a name, or None to look."""
    extras, shape = contents.extras, contents.values.shape
    label_name = contents.claim(labels) if isinstance(labels, str) else None
    group_name = contents.claim(groups) if isinstance(groups, str) else None
    if labels is None:
        label_name = extras.choose_labels(shape, group_name)
    if groups is None and (labels is not None or label_name):
        group_name = extras.choose_groups(shape, label_name)
    labels = extras.labels(label_name, shape) if label_name else labels
    groups = extras.labels(group_name, shape) if group_name else groups
    contents.set_aside_strays()
    # A column of ids that never repeat is taken for want of better, so the hint still helps.
    labelled = extras.repeats(label_name) if label_name else labels is not None
    contents.note_unused({label_name, group_name}, labelled=labelled)
    names, notes = tuple(contents.names), tuple(contents.notes)
    return _checked(contents.values, labels, groups, names, notes, extras.source)


def _checked(
    values: NDArray[Any],
    labels: Any,
    groups: Any,
    names: tuple[str, ...],
    notes: tuple[str, ...],
    source: str,
) -> Templates:
    if len(names) != values.shape[1]:
        names = tuple(map(str, range(values.shape[1])))
    if labels is not None:
        labels = as_labels(labels, values.shape, "labels")
        notes = tuple(dict.fromkeys([*notes, *doubts_about(labels)]))
    if groups is not None:
        groups = as_labels(groups, values.shape, "groups")
        check_groups(labels, groups)
    check_finite(values, names, source)
    templates = Templates(values, labels, groups, names, notes)
    object.__setattr__(templates, "_checked", True)
    return templates


def _check_rows(rows: int, least: int) -> None:
    if rows < least:
        held = "a single vector" if rows == 1 else f"only {counted(rows, 'row')}"
        raise InputError(
            f"The embeddings are {held}, and this needs at least {least:,} rows. Give a matrix "
            "with one row a sample and one column a feature."
        )
