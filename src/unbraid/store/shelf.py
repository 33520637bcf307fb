"""The schemes that a store holds, each with its extractor, and reading captures with them."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from unbraid.binding.front_ends.base import Probe
from unbraid.binding.scheme import Scheme
from unbraid.store.database import Database
from unbraid.store.tables import header, records, schemes
from unbraid.store.turn import Turn
from unbraid.support.errors import BadCapture, InputError, UnbraidWarning


class Shelf(dict[bytes, Scheme]):
    """By fingerprint. Each is read when it is first needed, so recovery needs no extractor."""

    def __init__(self, database: Database, extractor: Any) -> None:
        self._database = database
        self._extractors = extractor if isinstance(extractor, list | tuple) else [extractor]

    def __missing__(self, fingerprint: bytes) -> Scheme:
        with self._database.transaction() as connection:
            query = sa.select(schemes.c.data).filter_by(fingerprint=fingerprint)
            data, faults = connection.execute(query).scalar_one(), []
        folder = (self._database.path or Path()).parent
        for extractor in (*self._extractors, None):
            try:
                scheme = Scheme(data, "What the store holds", extractor, folder)
                scheme._parts.front.network  # noqa: B018  A missing model is found now.
                return self.setdefault(fingerprint, scheme)
            except InputError as fault:
                faults.append(fault)
        raise faults[0]

    def put(self, turn: Turn, scheme: Scheme) -> None:
        """Make it the one under which users enrol."""
        if not isinstance(scheme, Scheme) or not scheme._parts.codec.rotate:
            raise InputError("A store needs a Scheme, and one with the rotation. See Scheme.load.")
        scheme._check_can_enrol()
        row = {"fingerprint": scheme.fingerprint, "data": scheme.to_bytes()}
        turn.execute(schemes.delete().filter_by(fingerprint=scheme.fingerprint))
        turn.execute(schemes.insert(), row)
        turn.execute(header.update().values(scheme=scheme.fingerprint))
        turn.finish("done", scheme.fingerprint.hex())
        self[scheme.fingerprint] = scheme

    def in_use(self) -> list[bytes]:
        """The scheme that enrols, and then those that records still need."""
        needed = sa.exists().where(records.c.scheme == schemes.c.fingerprint)
        query = sa.select(schemes.c.fingerprint).where(needed).order_by("fingerprint")
        with self._database.transaction() as connection:
            return [*connection.scalars(sa.select(header.c.scheme)), *connection.scalars(query)]

    def read(
        self, fingerprints: Iterable[bytes], captures: Any
    ) -> tuple[dict[bytes, Probe], dict[bytes, InputError]]:
        """What each scheme makes of the captures: a probe, or why there is none."""
        probes, errors = {}, {}
        for fingerprint in dict.fromkeys(fingerprints):
            try:
                probes[fingerprint] = self[fingerprint]._probe(captures)
            except InputError as error:
                errors[fingerprint] = error
                if fingerprint not in self:
                    warnings.warn(f"Some records are not tried. {error}", UnbraidWarning, 3)
        return probes, errors

    def read_attempt(self, fingerprints: Iterable[bytes], captures: Any) -> dict[bytes, Probe]:
        """A refusal must not tell which scheme a name has, so it takes all that are in use."""
        probes, errors = self.read(fingerprints, captures)
        if not probes:
            # A missing model is the door's fault, and must not pass for a wrong finger.
            for fingerprint in errors.keys() - self.keys():
                raise errors[fingerprint]
            others, errors = self.read(self.in_use(), captures)
            if not others:
                # A scheme that says BadCapture at least takes this kind of input.
                raise max(errors.values(), key=lambda error: isinstance(error, BadCapture))
        return probes
