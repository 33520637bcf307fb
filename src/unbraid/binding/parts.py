"""What a scheme is made of, whatever the version of its file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from unbraid.binding.codec import Codec
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.ridges import Ridges
from unbraid.binding.front_ends.traits import Trait
from unbraid.imaging.models.extractor import FINGER_VEIN

ROW_DIGEST_BYTES = 8


@dataclass(frozen=True, eq=False)
class Parts:
    """`findings` are what calibration measured, as JSON values; all but the expected rates may be
    absent. `row_digests` recognise the identities that the scheme was calibrated on.
    """

    front: Embeddings | Ridges
    codec: Codec
    enroll_samples: int
    findings: Mapping[str, Any]
    row_digests: bytes
    probe_samples: int = 1

    @property
    def traits(self) -> tuple[Trait, ...]:
        return self.front.traits if isinstance(self.front, Embeddings) else ()

    @property
    def extractor(self) -> str | None:
        """Its name, or its file's, if the scheme takes pictures."""
        if isinstance(self.front, Ridges):
            return FINGER_VEIN
        return None if self.front.extractor is None else str(self.front.extractor["file"])

    @property
    def expected_frr(self) -> dict[int, float]:
        rates = zip(self.findings["key_lengths"], self.findings["expected_frr"], strict=True)
        return {int(bits): float(frr) for bits, frr in rates}
