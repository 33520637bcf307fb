"""What calibration found, as a result that can be reported."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from unbraid.binding.formats import scheme_v1
from unbraid.binding.parts import Parts
from unbraid.binding.scheme import Scheme
from unbraid.calibration.fitting import fit_parts, reserved_rows
from unbraid.calibration.settings import Settings
from unbraid.calibration.traits import labelled_traits, transforms_by_trait
from unbraid.data.templates import Templates
from unbraid.studies.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Calibration(Result):
    kind: ClassVar[str] = "calibration"

    scheme: Scheme
    parts: Parts
    warnings: tuple[str, ...]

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
            "traits": scheme.traits,
            "transforms": [trait.transform and trait.transform.method for trait in parts.traits],
            "n_features": sum(trait.n_features for trait in parts.traits),
            **{name: value for name, value in parts.findings.items() if name != "warnings"},
        }

    def to_frame(self) -> "pd.DataFrame":
        """The expected false-rejection rate, one row a key length."""
        import pandas as pd

        return pd.DataFrame({"frr": self.scheme.expected_frr}).rename_axis("key_bits")


def calibration(X: Any, labels: Any, groups: Any, transform: Any, **options: Any) -> Calibration:
    """The work of `Scheme.fit`, which documents the arguments."""
    settings = Settings(**options)
    given = labelled_traits(X, labels, groups, "Calibration")
    transforms, first = transforms_by_trait(transform, given), next(iter(given.values()))
    notes: list[str] = []
    for name in [name for name, each in transforms.items() if each == "auto"]:
        labelled = Templates(given[name].values, first.labels, first.groups)
        fitting = labelled.take(~reserved_rows(first, settings))
        transforms[name], remarks = _best_transform(fitting, settings)
        notes += [f"{name}: {remark}" if name else remark for remark in remarks]
    parts = fit_parts(given, transforms, settings)
    return Calibration(Scheme(scheme_v1.pack(parts)), parts, (*notes, *parts.findings["warnings"]))


def _best_transform(templates: Templates, settings: Settings) -> tuple[Any, tuple[str, ...]]:
    """The transform that gives the longest key, or None if that is the input's; and warnings."""
    from unbraid.studies.compare.study import BASELINE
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
