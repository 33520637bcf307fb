"""Which rows a calibration or an assessment uses, so that all persons count alike."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from unbraid.calibration.settings import Settings
from unbraid.calibration.width import Split
from unbraid.data.identities import rows_by_code
from unbraid.data.protocols import Protocol
from unbraid.data.splits import person_folds, split_by_person
from unbraid.data.templates import Templates, encode
from unbraid.security.plans import Owners
from unbraid.support.arrays import Indices, Mask, Reals
from unbraid.support.errors import InputError, option
from unbraid.support.text import counted

MIN_PERSONS = 10

_FOLDS_WHEN_LARGE, _LARGE_CELLS = 5, 2**21
_MOST_ROWS, _MOST_CELLS = 40_000, 2**25
_MOST_ROWS_AN_IDENTITY, _EXAMINED_ROWS_AN_IDENTITY = 50, 200
# A row repeats another within these shares of the usual squared distance: between identities, and
# within one.
_REPEAT_OF_BETWEEN, _REPEAT_OF_WITHIN = 1e-3, 0.05


@dataclass(frozen=True, eq=False)
class Selection:
    """`rows` of `labelled`, each identity's enrolment session first.

    `notes` say what is left out.
    """

    labelled: Templates
    protocol: Protocol
    rows: Indices
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        labelled: Templates,
        protocol: Protocol,
        rows: Indices,
        features: int,
        seed: int,
        job: str,
    ) -> "Selection":
        """As many of `rows` as `job` can afford, at this many `features` each."""
        chosen, notes = affordable_rows(labelled, rows, features, seed), protocol.notes
        if len(chosen) < len(rows):
            notes += (f"{job} used {len(chosen):,} rows of {len(rows):,}, across the identities.",)
        if protocol.enrolling is not None:
            chosen = chosen[np.argsort(~protocol.enrolling[chosen], kind="stable")]
        return cls(labelled, protocol, chosen, notes)

    @property
    def owners(self) -> Owners:
        enrolling, labels = self.protocol.enrolling, self.labelled.require_labels("Key binding")
        later = None if enrolling is None else ~enrolling[self.rows]
        return Owners(
            encode(labels[self.rows]), encode(persons_of(self.labelled)[self.rows]), later
        )

    def take(self, places: Indices, notes: tuple[str, ...] = ()) -> "Selection":
        return Selection(self.labelled, self.protocol, self.rows[places], (*self.notes, *notes))

    def distinct(self, traits: list[Reals], usable: Indices) -> tuple[Indices, tuple[str, ...]]:
        """The places of the rows to keep, and a note: no repeats, and not too many of one identity.

        `traits` have the features of the rows at the `usable` places.
        """
        identities, repeats = self.owners.identities, np.zeros(len(self.rows), bool)
        for values in traits:
            repeats[usable] |= _repeats(values, encode(identities[usable]))
        kept = np.flatnonzero(~repeats)
        kept = kept[_thinned(encode(identities[kept]), _MOST_ROWS_AN_IDENTITY)]
        note = (
            f"Left out: {counted(int(repeats.sum()), 'sample')} that all but repeat another of "
            "their identity, and would flatter every rate."
        )
        return kept, (note,) if repeats.any() else ()

    def split(self, features: int, seed: int, folds: int) -> Split:
        """Up to this many `folds` of persons for cross-fitting, if there are enough persons."""
        owners = self.owners
        identities, persons = owners.identities, owners.persons
        repeated = len(np.unique(persons[np.bincount(identities)[identities] > 1]))
        if repeated < MIN_PERSONS:
            need = (
                f"Calibration needs at least {MIN_PERSONS} persons with two or more distinct "
                f"samples of an identity, and better hundreds; it has {repeated}."
            )
            raise InputError(" ".join(filter(None, [need, *self.notes])))
        if len(persons) * features > _LARGE_CELLS:
            folds = min(folds, _FOLDS_WHEN_LARGE)
        # Each fold needs several persons, whose likeness shows the dependence that is left.
        folds = min(folds, max((int(persons.max()) + 1) // 4, 3))
        return Split(
            identities,
            persons,
            owners.later,
            folds=person_folds(persons, folds=folds, random_state=seed),
        )


def persons_of(templates: Templates) -> Indices:
    labels = templates.require_labels("Key binding")
    return encode(labels if templates.groups is None else templates.groups)


def reserved_rows(templates: Templates, protocol: Protocol, settings: Settings) -> Mask:
    """Marks the rows that `hold_out`, or the protocol's split, keeps back."""
    if protocol.fitting is not None:
        if settings.hold_out:
            raise InputError(f"Give {option('split')} or {option('hold_out')}, not both.")
        return ~protocol.fitting
    if not settings.hold_out:
        return np.zeros(len(templates.values), bool)
    share, seed = 1 - settings.hold_out, settings.random_state
    return ~split_by_person(persons_of(templates), fit_share=share, random_state=seed)


def affordable_rows(templates: Templates, rows: Indices, features: int, seed: int) -> Indices:
    """`rows`, or of a very large set some samples of as many random identities as fit."""
    labels, most = templates.require_labels("Key binding"), min(_MOST_ROWS, _MOST_CELLS // features)
    rows = rows[_thinned(encode(labels[rows]), _EXAMINED_ROWS_AN_IDENTITY)]
    if len(rows) <= most:
        return rows
    identities = encode(labels[rows])
    each = int(np.clip(most // (identities.max() + 1), 6, _MOST_ROWS_AN_IDENTITY))
    rows = rows[_thinned(identities, each)]
    members = rows_by_code(encode(labels[rows]))
    order = np.random.default_rng(seed).permutation(len(members))
    order = order[np.argsort([len(members[index]) < 2 for index in order], kind="stable")]
    return rows.take(np.sort(np.concatenate([members[index] for index in order[:most]])[:most]))


def _thinned(identities: Indices, most: int) -> Indices:
    """Up to `most` rows of each identity, evenly spaced, so that every session keeps some."""
    kept = [
        own if len(own) <= most else own[np.arange(most) * len(own) // most]
        for own in rows_by_code(identities)
    ]
    return np.sort(np.concatenate(kept))


def _repeats(values: Reals, identities: Indices) -> Mask:
    values = values / max(float(np.abs(values).max()), 1e-300)
    values = values - values.mean(axis=0)
    members = [own for own in rows_by_code(identities) if len(own) > 1]
    distances = []
    for own in members:
        products = values[own] @ values[own].T
        distances.append(np.add.outer(products.diagonal(), products.diagonal()) - 2 * products)
    variances = (values**2).mean(axis=0)
    within = np.median([each.sum() / (each.size - len(each)) for each in distances] or [0])
    # With few features, distinct samples too can come close.
    chance = chdtri(values.shape[1], 1 - 1e-5) / values.shape[1]
    limit = max(
        min(_REPEAT_OF_BETWEEN, chance) * 2 * variances.sum(),
        min(_REPEAT_OF_WITHIN, chance) * within,
    )
    repeats = np.zeros(len(values), bool)
    for own, each in zip(members, distances, strict=True):
        repeats[own] = np.tril(each < limit, -1).any(axis=1)
    return repeats
