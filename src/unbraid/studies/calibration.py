"""Choosing a learner for the user's samples, and what calibration found as a result to report."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from unbraid.binding.formats import schemes
from unbraid.binding.front_ends.traits import UNNAMED, Trait
from unbraid.binding.scheme import Scheme
from unbraid.calibration.driver import Observations, calibrate
from unbraid.calibration.embeddings import LabelledEmbeddings, labelled_traits, transforms_by_trait
from unbraid.calibration.examples import Examples, examples_of
from unbraid.calibration.learners.base import Learner
from unbraid.calibration.learners.embeddings.learner import EmbeddingLearner
from unbraid.calibration.learners.ridges.learner import RidgeLearner
from unbraid.calibration.pictures import LabelledPictures
from unbraid.calibration.samples import Samples
from unbraid.calibration.selection import reserved_rows
from unbraid.calibration.settings import Settings
from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.imaging.fingers.settling import SensorHints
from unbraid.imaging.models.opening import as_extractor
from unbraid.imaging.ridges.extractor import RidgeExtractor
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.security.attacks.cost import Protection
from unbraid.studies.result import Result
from unbraid.support.arrays import Indices
from unbraid.support.errors import InputError, option
from unbraid.support.progress import track

# A network's features are not known before it has run. This many are allowed for.
_USUAL_FEATURES = 1024


@dataclass(frozen=True, eq=False)
class Calibration(Result):
    """What was `seen`. After a `failure` there is no scheme, and perhaps little else."""

    kind: ClassVar[str] = "calibration"

    seen: Observations
    sensor: Sensor | None
    failure: str | None = None

    @property
    def warnings(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(filter(None, self.seen.notes)))

    @cached_property
    def scheme(self) -> Scheme:
        parts = self.seen.parts
        assert parts is not None
        return Scheme(schemes.pack(parts), extractor=parts.front.network)

    @cached_property
    def protections(self) -> dict[int, Protection]:
        """At each key length whose FRR was measured, if a code can hold it."""
        parts, lengths, protection = self.seen.parts, self.seen.lengths, self.seen.protection
        if parts is None or lengths is None or protection is None:
            return {}
        shown = track(parts.expected_frr, "Estimating protected bits")
        return {bits: protection(codec) for bits in shown if (codec := lengths.codec(bits))}

    @property
    def examples(self) -> Examples | None:
        if self.sensor is None or self.seen.data is None:
            return None
        return examples_of(self.seen.data, self.seen.lengths)

    def _figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {
            "sensor": self.sensor,
            "closest_strangers": self.seen.closest,
        }
        if self.failure is not None:
            figures |= {"code": "bad_input", "message": self.failure}
        if (parts := self.seen.parts) is None:
            return figures
        scheme, traits = self.scheme, parts.front.traits
        return figures | {
            "fingerprint": None if self.failure else scheme.fingerprint.hex(),
            "key_bits": scheme.key_bits,
            "frr": scheme.expected_frr[scheme.key_bits],
            "width": scheme.width,
            "gamma": scheme.gamma,
            "rotate": parts.codec.rotate,
            "psk_order": parts.codec.code.order,
            "enroll_samples": scheme.enroll_samples,
            "probe_samples": scheme.probe_samples,
            "extractor": scheme.extractor,
            "traits": scheme.traits,
            "transforms": [trait.transform and trait.transform.method for trait in traits],
            "n_features": sum(trait.n_features for trait in traits) or scheme.width,
            **{name: value for name, value in parts.findings.items() if name != "warnings"},
            "expected_protection": [
                {"key_bits": bits, "protected_bits": each.bits, "interval": each.interval}
                for bits, each in self.protections.items()
            ],
        }


class CalibrationFailed(InputError):
    """The data gave no scheme. The `result` can still be reported."""

    def __init__(self, message: str, result: Calibration | None = None) -> None:
        super().__init__(message)
        self.result = result


def calibration(
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    sessions: Any = None,
    enroll_session: Any = None,
    split: Any = None,
    transform: Any = None,
    extractor: Any = None,
    **options: Any,
) -> Calibration:
    """The work of `Scheme.fit`, which documents the arguments. `options` are `Settings`."""
    settings = Settings(**options)
    extractor = None if extractor is None else as_extractor(extractor)
    samples: Samples
    if extractor is None:
        given = labelled_traits(X, labels, groups, sessions, "Calibration")
        transforms = transforms_by_trait(transform, given)
        # A fitted transform knows the order of its columns.
        ordered = {
            name: each.in_order(getattr(transforms.get(name), "feature_names_in_", ()))
            for name, each in given.items()
        }
        samples = LabelledEmbeddings(ordered)
        inputs = tuple(
            Trait(name, each.values.shape[1], 0, columns=each.column_names)
            for name, each in ordered.items()
        )
    else:
        samples = LabelledPictures.of(X, labels, groups, sessions, "Calibration", extractor.depth)
        extractor.settle_on(samples.shown)
        transforms = transforms_by_trait(transform, {UNNAMED: samples.labelled})
        inputs = (Trait(UNNAMED, _USUAL_FEATURES, 0),)
    protocol = Protocol.of(samples.labelled, split=split, enroll_session=enroll_session)
    rows = np.flatnonzero(~reserved_rows(samples.labelled, protocol, settings))

    seen, sensor = Observations(), None
    try:
        learner = _learner(extractor, samples, rows, inputs, transforms, settings)
        sensor = learner.sensor
        calibrate(learner, samples, protocol, rows, settings, seen)
    except InputError as error:
        raise CalibrationFailed(str(error), Calibration(seen, sensor, str(error))) from None
    if sensor is not None and sensor.follows_old_outline:
        seen.notes.append(
            "The model was trained on the old outline, so this scheme can be assessed but cannot "
            "enrol. Train the model again."
        )
    return Calibration(seen, sensor)


def _learner(
    extractor: Any,
    samples: Any,
    rows: Indices,
    inputs: tuple[Trait, ...],
    transforms: dict[str, Any],
    settings: Settings,
) -> Learner:
    """The one place where the user's choice of extractor becomes a kind of front end."""
    if not isinstance(extractor, RidgeExtractor):
        if settings.sensor is not None:
            raise InputError(f"{option('sensor')} is for the extractor finger-vein.")
        return EmbeddingLearner(inputs, transforms, _best_transform, settings, given=extractor)
    if transforms:
        raise InputError(f"The {extractor.name} extractor whitens by itself; give no transform.")
    hints = extractor.hints
    if settings.sensor:
        hints = SensorHints.parse(settings.sensor, hints.preset)
    return RidgeLearner.settled_on(samples, rows, hints, settings)


def _best_transform(templates: Templates, settings: Settings) -> tuple[Any, tuple[str, ...]]:
    """The unfitted transform that gives the longest key, or None if the input does; and remarks."""
    from sklearn.base import clone

    from unbraid.studies.compare.result import BASELINE
    from unbraid.studies.decorrelate.study import decorrelate

    found = decorrelate(
        templates,
        check=False,
        frr=settings.max_frr,
        enroll_samples=settings.enroll_samples,
        random_state=settings.random_state,
    )
    without = next(each.key_bits for each in found.candidates if each.method == BASELINE)
    best = next(each for each in found.candidates if each.chosen)
    if without <= best.key_bits:
        return clone(found.transform), found.warnings
    return None, (
        "No transform is used: on validation identities the input as it is carries a longer key "
        f"than the best transform ({best.method}).",
    )
