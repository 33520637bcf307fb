"""What a scheme is made of, whatever the version of its file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from unbraid.binding.codec import Codec
from unbraid.binding.front_ends.base import FrontEnd

ROW_DIGEST_BYTES = 8


@dataclass(frozen=True, eq=False)
class Parts:
    """`findings` are what calibration measured, as JSON values; all but the expected rates may be
    absent. `row_digests` recognise the identities that the scheme was calibrated on.
    """

    front: FrontEnd
    codec: Codec
    enroll_samples: int
    probe_samples: int
    findings: Mapping[str, Any]
    row_digests: bytes
    # Why a scheme of this version may no longer enrol.
    retired: str | None = None

    @property
    def expected_frr(self) -> dict[int, float]:
        rates = zip(self.findings["key_lengths"], self.findings["expected_frr"], strict=True)
        return {int(bits): float(frr) for bits, frr in rates}
