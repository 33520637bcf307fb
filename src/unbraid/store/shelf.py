"""The schemes that a store holds, each with its extractor, and reading captures with them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from unbraid.binding.front_ends.base import Probe
from unbraid.binding.scheme import Scheme
from unbraid.store.database import Database
from unbraid.store.tables import records, schemes
from unbraid.store.turn import Turn
from unbraid.support.errors import BadCapture, InputError


def check_scheme(scheme: object) -> None:
    if not isinstance(scheme, Scheme):
        raise InputError(f"scheme must be a Scheme, not {type(scheme).__name__}; see Scheme.load.")
    scheme._check_can_enrol()
    if not scheme._parts.codec.rotate:
        raise InputError("A store needs a scheme with the rotation: no other takes a device key.")


def fingerprints_in_use(turn: Turn) -> list[bytes]:
    """Of the scheme that enrols, and then of those that records still need."""
    needed = sa.exists().where(records.c.scheme == schemes.c.fingerprint)
    found = turn.execute(sa.select(schemes.c.fingerprint).where(needed)).scalars()
    return [turn.scheme, *sorted(set(found) - {turn.scheme})]


@dataclass
class Reading:
    """What some schemes made of a set of captures.

    `refusals` blame the captures, and `faults` the door: it lacks a model, say.
    """

    probes: dict[bytes, Probe] = field(default_factory=dict)
    refusals: list[InputError] = field(default_factory=list)
    faults: list[InputError] = field(default_factory=list)

    @property
    def refusal(self) -> InputError:
        """A scheme that says `BadCapture` at least takes this kind of input, so it knows best."""
        reasons = [*self.refusals, *self.faults]
        return next((x for x in reasons if isinstance(x, BadCapture)), reasons[0])


class Shelf:
    """Each scheme is read once, when it is first needed. Recovery needs none."""

    def __init__(self, database: Database, extractor: Any) -> None:
        given = extractor if isinstance(extractor, list | tuple) else [extractor]
        self._database, self._extractors = database, [x for x in given if x is not None]
        self.known: dict[bytes, Scheme] = {}

    def __getitem__(self, fingerprint: bytes) -> Scheme:
        if fingerprint not in self.known:
            with self._database.transaction() as connection:
                data = connection.scalar(
                    sa.select(schemes.c.data).filter_by(fingerprint=fingerprint)
                )
            self.known[fingerprint] = self._with_extractor(data)
        return self.known[fingerprint]

    def _with_extractor(self, data: Any) -> Scheme:
        name, faults = "What the store holds", []
        for extractor in (*self._extractors, None):
            try:
                scheme = Scheme(data, name, extractor, self._database.folder)
                # A missing model is the door's fault, and must not pass for a bad capture.
                scheme._parts.front.network  # noqa: B018
                return scheme
            except InputError as fault:
                faults.append(fault)
        raise faults[0]

    def read(self, fingerprints: Iterable[bytes], captures: Any) -> Reading:
        reading = Reading()
        for fingerprint in dict.fromkeys(fingerprints):
            try:
                reading.probes[fingerprint] = self[fingerprint]._probe(captures)
            except InputError as error:
                (reading.refusals if fingerprint in self.known else reading.faults).append(error)
        return reading
