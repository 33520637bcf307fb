"""The front end for embeddings: one trait, several that are fused, or a network's pictures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.features import FeatureModel
from unbraid.binding.front_ends import embedding_checks as checks
from unbraid.binding.front_ends.base import Demands, Enrolment, Probe, Search, repeat_warnings
from unbraid.binding.front_ends.profile import Profile
from unbraid.binding.front_ends.traits import Trait, Vectors, fused, matrices_of, read_vectors
from unbraid.binding.limits import MAX_KEY_BITS, MAX_SAMPLES, MIN_KEY_BITS
from unbraid.binding.rotation import normals
from unbraid.imaging.models.extractor import LoadedExtractor, name_in
from unbraid.imaging.pictures import as_pictures
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.support.arrays import Bytes, Reals, with_length
from unbraid.support.errors import BadCapture, InputError

# Past this share of a profile's margin, samples get a warning; past the margin they are refused.
_STRANGE = 0.8


def _most_checks(codec: Codec) -> int:
    return sum(list_size for _, list_size in codec.attempts)


@dataclass(frozen=True, eq=False)
class EmbeddingReader:
    """From samples to a vector of each trait. An extractor, if one is `given`, embeds pictures."""

    traits: tuple[Trait, ...]
    given: Any = field(default=None, kw_only=True)

    demands: ClassVar[Demands] = Demands(
        most_captures=MAX_SAMPLES,
        key_lengths=range(MIN_KEY_BITS, MAX_KEY_BITS + 1, 2),
        symbol_bits=None,
        checks=_most_checks,
        poses=1,
        slowness=1,
    )

    @property
    def capture_size(self) -> int:
        return sum(trait.n_features for trait in self.traits)

    @cached_property
    def network(self) -> LoadedExtractor | None:
        return cast(LoadedExtractor | None, self.given)

    @property
    def sensor(self) -> Sensor | None:
        return None if self.network is None else self.network.sensor

    def read(self, samples: Any) -> list[Vectors | BadCapture]:
        if (network := self.network) is None:
            return list(read_vectors(self.traits, samples))
        if len(pictures := as_pictures(samples)) > MAX_SAMPLES:
            raise InputError(f"Give up to {MAX_SAMPLES} captures, not {len(pictures):,}.")
        # A blank picture is refused, since its embedding is alike for everybody.
        faults = [network.fault_in(picture, index) for index, picture in enumerate(pictures)]
        shown = [picture for picture, fault in zip(pictures, faults, strict=True) if not fault]
        rows = iter(network.embed(shown) if shown else ())
        return [fault or (next(rows),) for fault in faults]


@dataclass(frozen=True, eq=False)
class EmbeddingProbe:
    """The `mean` of the coordinates of `count` captures."""

    model: FeatureModel
    mean: Reals
    count: int

    def predicted(self, enrolled_samples: int, toward: Reals | None = None) -> Reals:
        return self.model.predicted(self.mean, self.count, enrolled_samples)

    def search(self, enrolled_samples: int) -> Search:
        def candidates(codec: Codec, helper: Bytes, seed: bytes) -> Iterator[Bytes]:
            return codec.candidates(helper, codec.rotated(self.predicted(enrolled_samples), seed))

        return candidates


@dataclass(frozen=True, eq=False)
class Embeddings(EmbeddingReader):
    """If an extractor turns pictures into the one trait, the scheme holds its `description`.

    The extractor itself is the one `given`, or is looked for in `folder` when first needed.
    """

    model: FeatureModel
    description: Mapping[str, Any] | None = None
    folder: Path = Path()
    # Whether the model judges the samples' source too, besides each trait's profile.
    model_judges_source: bool = True

    @cached_property
    def network(self) -> LoadedExtractor | None:
        if self.description is None:
            return None
        from unbraid.imaging.models.opening import reopen

        return reopen(self.description, self.given, self.folder)

    @property
    def depth(self) -> int | None:
        return None if self.network is None else self.network.depth

    @property
    def extractor(self) -> str | None:
        return None if self.description is None else name_in(self.description)

    def with_extractor(self, given: Any, folder: Path) -> "Embeddings":
        front = replace(self, given=given, folder=folder)
        if given is not None and front.network is None:
            raise InputError("This scheme was calibrated with no extractor, and takes none.")
        return front

    def features(self, captures: Sequence[Vectors]) -> list[Reals]:
        pairs = zip(self.traits, matrices_of(captures), strict=True)
        return [trait.features(rows) for trait, rows in pairs]

    def probe(self, captures: Sequence[Vectors]) -> EmbeddingProbe:
        coordinates = self.model.coordinates(self._whitened(matrices_of(captures)))
        if len(coordinates) > 1:
            firsts = checks.first_copies(self.model, coordinates)
            coordinates = coordinates[firsts == np.arange(len(firsts))]
        return self._probe_at(coordinates)

    def enrolment(self, captures: Sequence[Vectors], seed: bytes) -> Enrolment:
        model, matrices = self.model, matrices_of(captures)
        whitened = self._whitened(matrices)
        checks.check_each(matrices, whitened)
        warnings = self._check_source(matrices)

        coordinates = model.coordinates(whitened)
        firsts = checks.first_copies(model, coordinates).tolist()
        distinct = [index for index, first in enumerate(firsts) if index == first]
        checks.check_one_identity(model, coordinates[distinct], np.array(distinct))

        count = len(distinct)
        return Enrolment(
            self._vector(whitened[distinct], seed),
            count,
            (*warnings, *repeat_warnings(firsts)),
            together=self._probe_at(coordinates[distinct]).search(count),
            alone={row: self._probe_at(coordinates[[row]]).search(count) for row in distinct},
        )

    @staticmethod
    def likeness(vectors: Reals, probes: Sequence[Probe], enrolled_samples: int) -> Reals:
        predictions = np.array([probe.predicted(enrolled_samples, None) for probe in probes])
        return with_length(vectors, 1.0) @ with_length(predictions, 1.0).T

    def _vector(self, whitened: Reals, seed: bytes) -> Reals:
        # The first row of noise gives the vector its length, and the others dither the captures.
        noise = normals(seed, whitened.size + self.model.width).reshape(-1, self.model.width)
        dithered = self.model.coordinates(whitened, noise[1:])
        return self.model.enrolled(dithered.mean(axis=0), len(whitened), noise[0])

    def _probe_at(self, coordinates: Reals) -> EmbeddingProbe:
        return EmbeddingProbe(self.model, coordinates.mean(axis=0), len(coordinates))

    def _whitened(self, matrices: list[Reals]) -> Reals:
        whitened = self.model.whitened(fused(self.traits, matrices))
        if not (np.abs(whitened) < 1e150).all():
            raise InputError("A sample's values are too large for this scheme.")
        return whitened

    def _check_source(self, matrices: list[Reals]) -> list[str]:
        """Refuse or warn of samples from another network or scale. `profile.py` says why."""
        strangeness = 0.0
        if self.model_judges_source:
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
                code="foreign",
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
