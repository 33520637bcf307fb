"""The input and each method side by side, on identities that no method was fitted on."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from unbraid.data.checks import constant_columns
from unbraid.data.protocols import Protocol
from unbraid.data.splits import check_persons_apart, split_by_person
from unbraid.data.templates import Templates
from unbraid.recognition.score_files import write_scores
from unbraid.studies.audit.warnings import MIN_TRUSTED_IDENTITIES
from unbraid.studies.compare.entries import Entry, entries_of, planned_methods, sources_of
from unbraid.studies.compare.kept import Cache
from unbraid.studies.compare.repeats import differences_of, over_splits
from unbraid.studies.compare.result import NOISE, NOISE_LEVEL, Comparison, Side
from unbraid.studies.compare.rows import Criteria, Row, affordable, measure_row
from unbraid.support.arrays import Mask
from unbraid.support.checks import as_seed, real_number, whole_number
from unbraid.support.errors import InputError, kept_warnings, option, warn_of
from unbraid.support.files import PathLike, check_folder
from unbraid.support.progress import track
from unbraid.transforms.base import Transform

_MIN_IDENTITIES_A_SIDE = 4
_MOST_REPEATS = 100


def compare(
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    methods: Any = None,
    n_components: int | Mapping[str, int | None] | None = None,
    preset: str = "fast",
    options: Mapping[str, Mapping[str, Any]] | None = None,
    fit_rows: Any = None,
    fit_share: float = 0.6,
    noise_control: bool = True,
    alpha: float = 0.025,
    frr: float = 0.10,
    enroll_samples: int = 3,
    clique_seconds: float = 1.0,
    keep: PathLike | None = None,
    random_state: int | None = 0,
    repeats: int = 1,
    split: Any = None,
    sessions: Any = None,
    enroll_session: Any = None,
    trials: Any = None,
    scores: PathLike | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Fit each method on some persons, and measure it on the others.

    Args:
        X: As in `audit`; or a mapping of names to several embeddings of the same samples.
        labels, groups, sessions, enroll_session, trials: As in `audit`.
        methods: Names or scikit-learn transformers, or a mapping of your own names to either.
            None is all that are installed, or for several embeddings none.
        n_components, options: The width of our methods, and their options; both may go by method.
        preset: For the autoencoders, "fast" or "paper".
        split, fit_rows: Which rows fit, as in `audit` or as a mask. By default it is a random
            `fit_share` of the persons, out of a sample if the set is very large.
        repeats: How many random splits. Only with several is a winner named.
        noise_control: Add a row of the first embeddings with added noise.
        alpha, clique_seconds: As in `audit`.
        frr, enroll_samples: What key length is measured at.
        keep: A folder in which finished methods are kept, to be used again.
        scores, overwrite: A folder for the first split's scores, and whether to replace them.
        random_state: Seeds the splits and our methods; None draws a seed.
    """
    seed = as_seed(random_state)
    criteria = Criteria(alpha, frr, enroll_samples, clique_seconds, seed)
    whole_number("repeats", repeats, 1, _MOST_REPEATS)
    if (repeats > 1) + (split is not None) + (fit_rows is not None) > 1:
        raise InputError(
            f"Give one fixed {option('split')}, or {option('repeats')} of random ones."
        )
    check_folder(scores, "*.txt", overwrite=overwrite)
    sources = sources_of(X, labels, groups, sessions)
    named = methods is not None or len(sources) > 1
    planned, notes = planned_methods(
        () if methods is None and named else methods, n_components, preset, options or {}, seed
    )
    entries, first = entries_of(list(sources), planned, noise_control), next(iter(sources.values()))
    protocol = Protocol.of(first, split=split, enroll_session=enroll_session, trials=trials)
    fit_rows = protocol.fitting if fit_rows is None else fit_rows
    notes = [*(note for each in sources.values() for note in each.notes), *notes]
    if fit_rows is None:
        chosen, sampled = affordable(first, max(x.values.shape[1] for x in sources.values()), seed)
        if sampled:
            sources = {name: each.take(chosen) for name, each in sources.items()}
            first, protocol, notes = first.take(chosen), protocol.take(chosen), notes + sampled

    runs = [
        _Run(sources, _fitting_mask(first, fit_rows, fit_share, seed + n), protocol, criteria, keep)
        for n in range(repeats)
    ]
    for run, entry in track([(run, entry) for run in runs for entry in entries], "Comparing"):
        if not run.add(entry, keeping_features=run is runs[0]):
            fault = f"{entry.name} gives no two features that vary, so there are no pairs to test."
            if named:
                raise InputError(f"The method {fault} Give {option('n_components')}.")
            notes.append(f"Left out, because {fault}")

    main, held_out = runs[0], first.take(~runs[0].mask)
    fitting, measuring = Side.of(first.take(main.mask)), Side.of(held_out)
    if scores is not None:
        for name, features in main.features.items():
            folder = Path(scores, quote(name, safe=" +").replace(".", "%2E"))
            rows = held_out.with_values(features)
            write_scores(folder, rows, main.protocol, random_state=seed, overwrite=overwrite)
    notes += [*main.protocol.notes, *_row_warnings(main.rows)]
    if measuring.persons < MIN_TRUSTED_IDENTITIES:
        notes.append(
            f"Only {measuring.persons} persons were held out. The grouped test then detects "
            "little, so NEC flatters every row, and small differences between rows mean nothing."
        )
    spreads = over_splits([run.rows for run in runs])
    return Comparison(
        main.rows,
        fitting,
        measuring,
        criteria,
        preset,
        main.features,
        main.transforms,
        warnings=warn_of(dict.fromkeys(notes)),
        repeats=repeats,
        spreads=spreads,
        differences=differences_of(spreads, measuring.persons / fitting.persons),
    )


def _fitting_mask(templates: Templates, fit_rows: Any, fit_share: float, random_state: int) -> Mask:
    labels = templates.require_labels("A comparison")
    if fit_rows is None:
        real_number("fit_share", fit_share, 0.01, 0.99)
        fit_rows = split_by_person(
            labels, templates.groups, fit_share=fit_share, random_state=random_state
        )
    mask = np.asarray(fit_rows)
    if mask.dtype != bool or mask.shape != labels.shape:
        raise InputError(f"fit_rows must be {len(labels):,} booleans, one for each row.")
    check_persons_apart(templates, mask, "fit_rows")
    check_sides(labels, mask)
    return mask


def check_sides(labels: NDArray[Any], fitting: Mask) -> None:
    """Refuse a split that leaves too little to fit on, or to measure on."""
    for side, rows in (("fitting", fitting), ("measuring", ~fitting)):
        count = int((np.unique(labels[rows], return_counts=True)[1] > 1).sum())
        if count < _MIN_IDENTITIES_A_SIDE:
            raise InputError(
                f"A comparison needs at least {_MIN_IDENTITIES_A_SIDE} identities with two or more "
                f"samples on each side of the split; the {side} side has {count}."
            )


class _Run:
    """The rows of one split. `mask` marks its fitting side, and `protocol` is of the other."""

    def __init__(
        self,
        sources: dict[str, Templates],
        mask: Mask,
        protocol: Protocol,
        criteria: Criteria,
        keep: PathLike | None,
    ) -> None:
        self.mask, self.protocol = mask, protocol.take(~mask)
        self._sources, self._criteria = sources, criteria
        self._caches = {name: Cache(keep, each, mask) for name, each in sources.items()}
        self.rows: dict[str, Row] = {}
        self.features: dict[str, NDArray[Any]] = {}
        self.transforms: dict[str, Transform] = {}

    def add(self, entry: Entry, *, keeping_features: bool) -> bool:
        """False if the entry's features have no pairs to test."""
        source, cache = self._sources[entry.source], self._caches[entry.source]
        fitting, measuring, transform = source.take(self.mask), source.take(~self.mask), None
        settings: dict[str, Any] = {}
        with kept_warnings() as raised:
            if entry.transform is not None:
                transform = cache.fitted(clone(entry.transform), fitting)
                settings = transform.settings()
        if entry.name == NOISE:
            rng = np.random.default_rng([self._criteria.random_state, 1])
            scale = NOISE_LEVEL * fitting.values.std(axis=0, dtype=np.float64)
            fitting, measuring = (
                side.with_values(side.values + scale * rng.standard_normal(side.values.shape))
                for side in (fitting, measuring)
            )
            settings = {"noise_level": NOISE_LEVEL}
        features = measuring.values if transform is None else transform.features(measuring)
        if transform is not None and features.shape[1] - len(constant_columns(features)) < 2:
            return False

        def measure() -> Row:
            row = measure_row(
                entry.name, fitting, measuring, transform, self._criteria, self.protocol, settings
            )
            return dataclasses.replace(row, notes=(*raised, *row.notes))

        # The features stand for the method, whose settings may be anything.
        output = hashlib.sha256(np.ascontiguousarray(features).data).hexdigest()
        recipe = [dataclasses.asdict(self._criteria), dataclasses.asdict(self.protocol), output]
        self.rows[entry.name] = cache.row(entry.name, recipe, measure)
        if keeping_features:
            self.features[entry.name] = features
            self.transforms |= {} if transform is None else {entry.name: transform}
        return True


def _row_warnings(rows: dict[str, Row]) -> list[str]:
    """Each note once, with the rows that it concerns."""
    concerned: dict[str, list[str]] = {}
    for row in rows.values():
        for note in row.notes:
            concerned.setdefault(note, []).append(row.method)
    return [f"{', '.join(methods)}: {note}" for note, methods in concerned.items()]
