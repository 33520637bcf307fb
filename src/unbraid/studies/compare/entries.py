"""What a comparison sets side by side: one or several embeddings, and the methods on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from unbraid.data.labels import same_division
from unbraid.data.templates import Templates, as_templates, encode
from unbraid.studies.compare.result import BASELINE, NOISE
from unbraid.support.checks import whole_number
from unbraid.support.errors import InputError, MissingExtra, require_torch
from unbraid.support.text import listed
from unbraid.transforms.autoencoder import check_preset
from unbraid.transforms.base import Transform
from unbraid.transforms.factory import AUTOENCODERS, DEEP_METHODS, METHODS
from unbraid.transforms.fitting import as_transform


@dataclass(frozen=True, eq=False)
class Entry:
    """The row `name`: the embeddings of `source`, behind an unfitted `transform`, if any."""

    name: str
    source: str
    transform: Transform | None = None


def sources_of(X: Any, labels: Any, groups: Any, sessions: Any) -> dict[str, Templates]:
    """By name, all with the same labels. A bare `X` is the baseline."""
    given = X if isinstance(X, Mapping) else {BASELINE: X}
    _check_names(list(given), {NOISE})
    found = {name: as_templates(x, labels, groups, sessions=sessions) for name, x in given.items()}
    main = next((name for name, x in found.items() if x.labels is not None), next(iter(found)))
    identities = encode(found[main].require_labels("A comparison"))
    for name, each in found.items():
        own = identities if each.labels is None else encode(each.labels)
        if len(each.values) != len(identities) or not np.array_equal(own, identities):
            raise InputError(
                f"{name} and {main} must hold the same samples in the same order, but their "
                f"{'labels' if len(each.values) == len(identities) else 'numbers of rows'} differ."
            )
    for (one, first), (other, second) in combinations(found.items(), 2):
        if fault := _disagreement(first, second):
            raise InputError(
                f"{one} and {other} must hold the same samples in the same order, but {fault}."
            )
    shared: dict[str, Any] = {
        key: next((getattr(x, key) for x in found.values() if getattr(x, key) is not None), None)
        for key in ("labels", "groups", "sessions")
    }
    columns = {key: column for x in found.values() for key, column in x.columns.items()}
    return {name: as_templates(replace(x, columns=columns, **shared)) for name, x in found.items()}


def _disagreement(first: Templates, second: Templates) -> str | None:
    for key in ("groups", "sessions"):
        ours, theirs = getattr(first, key), getattr(second, key)
        if ours is not None and theirs is not None and not same_division(ours, theirs):
            return f"their {key} differ"
    for name in first.columns.keys() & second.columns.keys():
        ours, theirs = (each.columns[name].astype(str) for each in (first, second))
        if (ours != theirs).any() and (np.sort(ours) == np.sort(theirs)).all():
            return f"their '{name}' is in another order"
    return None


def planned_methods(
    methods: Any,
    n_components: int | Mapping[str, int | None] | None,
    preset: str,
    options: Mapping[str, Mapping[str, Any]],
    seed: int,
) -> tuple[dict[str, Transform], list[str]]:
    """Unfitted transforms by name, and a warning if some of the default ones cannot run."""
    check_preset(preset)
    notes: list[str] = []
    if methods is None:
        methods, notes = installed_methods(None, METHODS)
    if not isinstance(methods, Mapping):
        methods = _by_own_names(methods)
    if methods:
        _check_names(list(methods), {BASELINE, NOISE})
    installed_methods([method for method in methods.values() if isinstance(method, str)], ())
    ours = [name for name, method in methods.items() if isinstance(method, str | Transform)]
    widths = (
        n_components if isinstance(n_components, Mapping) else dict.fromkeys(ours, n_components)
    )
    if unknown := sorted({*widths, *options} - {*METHODS, *methods}):
        raise InputError(f"There is no method {unknown[0]!r}. Choose from: {', '.join(METHODS)}.")
    planned = {}
    for name, method in methods.items():
        if (width := widths.get(name)) is not None:
            whole_number("n_components", width, 2)
        own = {**({"preset": preset} if method in AUTOENCODERS else {}), **options.get(name, {})}
        planned[name] = as_transform(method, name, width, seed, **own)
    return planned, notes


def entries_of(
    sources: Sequence[str], planned: Mapping[str, Transform], noise: bool
) -> list[Entry]:
    entries = [Entry(source, source) for source in sources]
    for source in sources:
        prefix = f"{source} + " if len(sources) > 1 else ""
        entries += [Entry(prefix + name, source, method) for name, method in planned.items()]
    if len({entry.name for entry in entries}) < len(entries):
        raise InputError("Embeddings and a method have the same name; give each its own.")
    return [*entries, Entry(NOISE, sources[0])] if noise else entries


def installed_methods(
    methods: Sequence[str] | None, default: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The methods to run, and a warning if some of the default ones cannot."""
    if methods is None:
        deep = [name for name in default if name in DEEP_METHODS]
        try:
            require_torch("Training")
        except MissingExtra as error:
            return [m for m in default if m not in deep], [f"Left out: {listed(deep)}. {error}"]
        return list(default), []
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    for name in set(names) & set(DEEP_METHODS):
        require_torch(f"The method {name}")
    return [name for name in names if name not in (BASELINE, NOISE)], []


def _by_own_names(methods: Any) -> dict[str, Any]:
    """One method, or a list of them."""
    is_one = isinstance(methods, str) or hasattr(methods, "fit") or not np.iterable(methods)
    named: dict[str, Any] = {}
    for method in [methods] if is_one else methods:
        own_name = method.method if isinstance(method, Transform) else type(method).__name__
        name = method if isinstance(method, str) else own_name
        if named.setdefault(name, method) != method:
            raise InputError(
                f"Two methods are called {name}. Name them: give methods as a mapping."
            )
    return {name: method for name, method in named.items() if name not in (BASELINE, NOISE)}


def _check_names(names: list[Any], reserved: set[str]) -> None:
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError("Embeddings and methods must be named by text.")
    if taken := reserved & set(names):
        raise InputError(f"The name {min(taken)} is taken by a row of every comparison.")
