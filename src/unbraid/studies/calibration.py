"""What calibration found, as a result that can be reported."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from unbraid.binding.formats import scheme_v2
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.ridges import Ridges
from unbraid.binding.parts import Parts
from unbraid.binding.scheme import Scheme
from unbraid.calibration.fitting import fit_parts
from unbraid.calibration.learners.ridges.examples import Examples
from unbraid.calibration.learners.ridges.fitting import fit_fingers
from unbraid.calibration.pictures import LabelledPictures
from unbraid.calibration.selection import reserved_rows
from unbraid.calibration.settings import Settings
from unbraid.calibration.traits import in_order_of, labelled_traits, transforms_by_trait
from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.imaging.fingers.settling import SensorHints
from unbraid.imaging.models.opening import as_extractor
from unbraid.imaging.ridges.extractor import FingerExtractor
from unbraid.studies.result import Result
from unbraid.support.errors import InputError, option

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Calibration(Result):
    kind: ClassVar[str] = "calibration"

    scheme: Scheme
    parts: Parts
    warnings: tuple[str, ...]
    examples: Examples | None = None

    def _figures(self) -> dict[str, Any]:
        scheme, parts = self.scheme, self.parts
        return {
            "fingerprint": scheme.fingerprint.hex(),
            "key_bits": scheme.key_bits,
            "frr": scheme.expected_frr[scheme.key_bits],
            "width": scheme.width,
            "gamma": scheme.gamma,
            "rotate": parts.codec.rotate,
            "psk_order": parts.codec.code.order,
            "enroll_samples": scheme.enroll_samples,
            "probe_samples": scheme.probe_samples,
            "extractor": scheme.extractor,
            "sensor": parts.front.sensor if isinstance(parts.front, Ridges) else None,
            "traits": scheme.traits,
            "transforms": [trait.transform and trait.transform.method for trait in parts.traits],
            "n_features": sum(trait.n_features for trait in parts.traits) or scheme.width,
            **{name: value for name, value in parts.findings.items() if name != "warnings"},
        }

    def to_frame(self) -> "pd.DataFrame":
        """The expected false-rejection rate, one row a key length."""
        import pandas as pd

        return pd.DataFrame({"frr": self.scheme.expected_frr}).rename_axis("key_bits")


def calibration(
    X: Any,
    labels: Any,
    groups: Any,
    transform: Any,
    extractor: Any = None,
    *,
    sessions: Any = None,
    enroll_session: Any = None,
    split: Any = None,
    **options: Any,
) -> Calibration:
    """The work of `Scheme.fit`, which documents the arguments."""
    if unknown := sorted(options.keys() - vars(Settings()).keys()):
        raise TypeError(f"Scheme.fit() got an unexpected keyword argument {unknown[0]!r}")
    settings, digests = Settings(**options), None
    extractor = None if extractor is None else as_extractor(extractor)
    if settings.sensor is not None and not isinstance(extractor, FingerExtractor):
        raise InputError(f"{option('sensor')} is for the extractor finger-vein.")
    if extractor is not None:
        pictures = LabelledPictures.of(X, labels, groups, sessions, "Calibration", extractor.depth)
        if isinstance(extractor, FingerExtractor):
            if transform not in (None, {}):
                raise InputError("The finger-vein extractor whitens by itself; give no transform.")
            protocol = Protocol.of(pictures.labelled, split=split, enroll_session=enroll_session)
            hints = (
                SensorHints.parse(settings.sensor, extractor.hints.preset)
                if settings.sensor
                else extractor.hints
            )
            parts, examples = fit_fingers(pictures, protocol, settings, hints)
            return Calibration(
                Scheme(scheme_v2.pack(parts)), parts, parts.findings["warnings"], examples
            )
        (X, digests), labels, groups, sessions = pictures.embedded(extractor), None, None, None
    given = labelled_traits(X, labels, groups, sessions, "Calibration")
    transforms, first = transforms_by_trait(transform, given), next(iter(given.values()))
    given = {name: in_order_of(transforms.get(name), each) for name, each in given.items()}
    protocol = Protocol.of(first, split=split, enroll_session=enroll_session)
    notes: list[str] = []
    for name in [name for name, each in transforms.items() if each == "auto"]:
        labelled = replace(given[name], labels=first.labels, groups=first.groups)
        fitting = labelled.take(~reserved_rows(first, protocol, settings))
        transforms[name], remarks = _best_transform(fitting, settings)
        notes += [f"{name}: {remark}" if name else remark for remark in remarks]
    parts = fit_parts(given, transforms, protocol, settings, digests)
    if extractor is not None and isinstance(parts.front, Embeddings):
        parts = replace(parts, front=replace(parts.front, extractor=extractor.description))
    scheme = Scheme(scheme_v2.pack(parts), extractor=extractor)
    return Calibration(scheme, parts, (*notes, *parts.findings["warnings"]))


def _best_transform(templates: Templates, settings: Settings) -> tuple[Any, tuple[str, ...]]:
    """The transform that gives the longest key, or None if that is the input's; and warnings."""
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
        return found.transform, found.warnings
    return None, (
        f"No transform is used: on validation identities the input as it is carries {without} "
        f"bits, and the best transform ({best.method}) {best.key_bits}.",
    )
