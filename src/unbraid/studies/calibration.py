"""What calibration found, as a result that can be reported."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from unbraid.binding.scheme import Scheme, parts_of
from unbraid.binding.traits import labelled_traits
from unbraid.calibration.fitting import reserved_rows, transforms_by_trait
from unbraid.calibration.search import Findings
from unbraid.calibration.settings import Settings
from unbraid.data.templates import Templates
from unbraid.studies.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Calibration(Result):
    kind: ClassVar[str] = "calibration"

    scheme: Scheme
    findings: Findings
    warnings: tuple[str, ...]

    def _figures(self) -> dict[str, Any]:
        scheme, parts = self.scheme, parts_of(self.scheme)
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
            **{name: value for name, value in asdict(self.findings).items() if name != "warnings"},
        }

    def to_frame(self) -> "pd.DataFrame":
        """The expected false-rejection rate, one row a key length."""
        import pandas as pd

        return pd.DataFrame({"frr": self.scheme.expected_frr}).rename_axis("key_bits")


def calibration(traits: Mapping[str, Templates], transform: Any, settings: Settings) -> Calibration:
    """`Scheme.fit`, where a transform may also be "auto"."""
    transforms = transforms_by_trait(transform, traits)
    notes: list[str] = []
    if automatic := [name for name, given in transforms.items() if given == "auto"]:
        first = next(iter(labelled_traits(traits, None, None, "Calibration").values()))
        rows = ~reserved_rows(first, settings)
        for name in automatic:
            labelled = Templates(traits[name].values, first.labels, first.groups)
            transforms[name], remarks = _best_transform(labelled.take(rows), settings)
            notes += [f"{name}: {remark}" if name else remark for remark in remarks]
    scheme = Scheme.fit(traits, transform=transforms, **asdict(settings))
    findings = parts_of(scheme).findings
    return Calibration(scheme, findings, (*notes, *findings.warnings))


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
