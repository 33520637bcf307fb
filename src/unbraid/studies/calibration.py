"""What calibration found, as a result that can be reported."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from unbraid.binding.calibration import Findings
from unbraid.binding.scheme import Scheme, parts_of
from unbraid.studies.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Calibration(Result):
    kind: ClassVar[str] = "calibration"

    scheme: Scheme
    findings: Findings
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, scheme: Scheme) -> "Calibration":
        findings = parts_of(scheme).findings
        return cls(scheme, findings, findings.warnings)

    def _figures(self) -> dict[str, Any]:
        scheme, parts = self.scheme, parts_of(self.scheme)
        return {
            "fingerprint": scheme.fingerprint.hex(),
            "key_bits": scheme.key_bits,
            "frr": scheme.expected_frr[scheme.key_bits],
            "width": scheme.width,
            "gamma": scheme.gamma,
            "rotate": parts.lock.rotate,
            "psk_order": parts.lock.code.order,
            "enroll_samples": scheme.enroll_samples,
            "traits": scheme.traits,
            "n_features": sum(trait.n_features for trait in parts.traits),
            "n_reserved_samples": int.from_bytes(parts.reserved_rows).bit_count(),
            **{name: value for name, value in asdict(self.findings).items() if name != "warnings"},
        }

    def to_frame(self) -> "pd.DataFrame":
        """The expected false-rejection rate, one row a key length."""
        import pandas as pd

        return pd.DataFrame({"frr": self.scheme.expected_frr}).rename_axis("key_bits")
