"""What a learner does. It is all that differs between one calibration and another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from unbraid.binding.front_ends.base import Capture, FrontEnd, Reader
from unbraid.calibration.width import Split, Width


@dataclass(frozen=True)
class Rehearsal:
    """`excess` is the best predictor's share of symbols guessed, less chance."""

    records: int
    openings: int
    excess: float
    passed: bool


NOT_REHEARSED = Rehearsal(0, 0, 0.0, True)


@dataclass(frozen=True, eq=False)
class Learnt:
    """The `front` end from all rows, and what calibration needs to judge it fairly.

    Each of `held_out` gives every row a front end that never saw its person; there are several
    where few persons are split in several ways. `rehearse(key_bits)` attacks records with no
    sample. `notes` go to the user and never into the scheme.
    """

    front: FrontEnd
    width: Width
    held_out: Sequence[Sequence[FrontEnd]]
    rehearse: Callable[[int], Rehearsal] = lambda _: NOT_REHEARSED
    notes: tuple[str, ...] = ()


class Learner(Reader, Protocol):
    @property
    def most_folds(self) -> int:
        """Into how many the persons are worth splitting."""

    def learn(
        self, captures: Sequence[Capture], split: Split, narrower: tuple[int, str] | None
    ) -> Learnt:
        """After a failed rehearsal, `narrower` is the safe width and the reason for it."""
