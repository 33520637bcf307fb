"""The front end for embeddings: one trait, or several that are fused."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.features import FeatureModel
from unbraid.binding.front_ends import embedding_checks as checks
from unbraid.binding.front_ends.base import Enrolment, Probe, Search, repeated
from unbraid.binding.front_ends.profile import Profile
from unbraid.binding.front_ends.traits import Trait, captures, fused
from unbraid.binding.rotation import normals
from unbraid.support.arrays import Bytes, Reals
from unbraid.support.errors import BadCapture, InputError

# Of a profile's margin.
_STRANGE = 0.8


@dataclass(frozen=True, eq=False)
class Embeddings:
    """`extractor` describes the model that turns pictures into the one trait, if there is one."""

    traits: tuple[Trait, ...]
    model: FeatureModel
    extractor: Mapping[str, Any] | None = None

    def probe(self, samples: Any, enrolled_samples: int) -> Probe:
        coordinates = self.model.coordinates(self._whitened(captures(self.traits, samples)))
        if len(coordinates) > 1:
            firsts = checks.first_copies(self.model, coordinates)
            coordinates = coordinates[firsts == np.arange(len(firsts))]
        return Probe(len(coordinates), self._search(coordinates, enrolled_samples))

    def enrolment(self, samples: Any, seed: bytes, codec: Codec) -> Enrolment:
        model, matrices = self.model, captures(self.traits, samples)
        whitened = self._whitened(matrices)
        checks.check_each(matrices, whitened)
        doubts = self._check_source(matrices)
        coordinates = model.coordinates(whitened)
        firsts = checks.first_copies(model, coordinates)
        doubts += [repeated(*pair) for pair in enumerate(firsts.tolist()) if pair[0] != pair[1]]
        distinct = np.flatnonzero(firsts == np.arange(len(firsts)))
        checks.check_one_identity(model, coordinates[distinct], distinct)
        count = len(distinct)
        noise = normals(seed, (count + 1) * model.width).reshape(count + 1, -1)
        dithered = model.coordinates(whitened[distinct], noise[1:])
        return Enrolment(
            model.enrolled(dithered.mean(axis=0), count, noise[0]),
            count,
            tuple(doubts),
            together=self._search(coordinates[distinct], count),
            alone={row: self._search(coordinates[[row]], count) for row in distinct.tolist()},
        )

    def _search(self, coordinates: Reals, enrolled_samples: int) -> Search:
        mean, count = coordinates.mean(axis=0), len(coordinates)

        def search(codec: Codec, helper: Bytes, seed: bytes) -> Iterator[Bytes]:
            predicted = self.model.predicted(mean, count, enrolled_samples)
            return codec.candidates(helper, codec.rotated(predicted, seed))

        return search

    def _whitened(self, matrices: list[Reals]) -> Reals:
        whitened = self.model.whitened(fused(self.traits, matrices))
        if not (np.abs(whitened) < 1e150).all():
            raise InputError("A sample's values are too large for this scheme.")
        return whitened

    def _check_source(self, matrices: list[Reals]) -> list[str]:
        strangeness = self._implied_profile.strangeness(fused(self.traits, matrices))
        for trait, rows in zip(self.traits, matrices, strict=True):
            if trait.profile is not None:
                strangeness = max(strangeness, trait.profile.strangeness(trait.normalised(rows)))
        rescaled = any(map(checks.has_another_length, self.traits, matrices))
        limit = _STRANGE if rescaled else 1
        if strangeness > limit or checks.resembles_a_constant(self.traits, self.model, matrices):
            raise BadCapture(
                "The scale, offset or network is not that of the calibration data, so the record "
                f"would open for other people. {checks.SAME_SOURCE}",
                0 if len(matrices[0]) == 1 else None,
            )
        if rescaled:
            return [
                "The samples were scaled to the one length that the calibration's had. If more "
                f"than their scale differs, this record may open for others. {checks.SAME_SOURCE}"
            ]
        if strangeness > _STRANGE:
            return [
                "The samples lie at the edge of the calibration data, so this record may open "
                f"for other people. {checks.SAME_SOURCE}"
            ]
        return []

    @cached_property
    def _implied_profile(self) -> Profile:
        """It sees the directions that are bound, and is all that a version 1 scheme has."""
        first, *others = self.traits
        return Profile.implied_by(self.model, 0 if others or first.transform else first.length)
