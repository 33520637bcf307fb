"""Where a null's p-values cannot be taken at face value."""

from collections.abc import Sequence
from dataclasses import dataclass

from unbraid.independence.hsic.design import Design, Shuffler
from unbraid.independence.hsic.features import Feature
from unbraid.independence.hsic.kernels import MAX_RANK

# The grouped null's error rate was measured up to 90% zeros, and tails as heavy as Student's t₃.
SPARSEST = 0.94
LEAST_MOVABLE_SHARE = 0.5
_FAR_SHARE = 0.02


@dataclass(frozen=True)
class Caveats:
    """The columns that are too `sparse`, `heavy_tailed` or `truncated`, and what the design lacks.

    `units` are the independent ones: persons, else identities, else rows.
    """

    sparse: tuple[int, ...]
    heavy_tailed: tuple[int, ...]
    truncated: tuple[int, ...]
    repeats: bool
    units: int
    effective_units: float
    movable_share: float


def caveats_of(features: Sequence[Feature], design: Design, shuffler: Shuffler | None) -> Caveats:
    # One outlying unit is no tail.
    far = max(_FAR_SHARE, 1.5 / len(design.unit_sizes))
    return Caveats(
        tuple(own.column for own in features if own.tied_share > SPARSEST),
        tuple(own.column for own in features if own.far_share > far),
        tuple(own.column for own in features if len(own.spectrum) == MAX_RANK),
        design.repeats,
        len(design.unit_sizes),
        design.effective_units,
        shuffler.movable_share if shuffler else 1.0,
    )
