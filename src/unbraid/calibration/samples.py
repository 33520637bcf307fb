"""A user's labelled samples, read by a front end or a learner just as a sensor's would be."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from unbraid.binding.front_ends.base import Capture, Reader, usable_of
from unbraid.calibration.row_digests import Digests
from unbraid.calibration.selection import Selection
from unbraid.data.protocols import Protocol as DataProtocol
from unbraid.data.templates import Templates
from unbraid.imaging.models.extractor import LoadedExtractor
from unbraid.security.trials import Trials
from unbraid.support.arrays import Indices
from unbraid.support.errors import BadCapture
from unbraid.support.text import counted, listed
from unbraid.support.workers import in_parallel


class Samples(Protocol):
    """Embeddings or pictures, one a row."""

    @property
    def labelled(self) -> Templates:
        """Has each row's identity, person and session."""

    @property
    def digests(self) -> Digests: ...

    def take(self, rows: Indices) -> Any:
        """These rows, as `Scheme.enroll` would be given them."""

    def name(self, row: int) -> str: ...

    def notes(self, network: LoadedExtractor | None) -> list[str]:
        """What the user should know of them."""


@dataclass(frozen=True, eq=False)
class CaptureSet:
    """For each row of the `selection` of `samples`, its capture or why it has none."""

    samples: Samples
    selection: Selection
    captures: list[Capture | BadCapture]

    @classmethod
    def read(
        cls,
        reader: Reader,
        samples: Samples,
        protocol: DataProtocol,
        rows: Indices,
        seed: int,
        job: str,
    ) -> "CaptureSet":
        """As many of `rows` as `job` can afford, less those that repeat another."""
        chosen = Selection.of(samples.labelled, protocol, rows, reader.capture_size, seed, job)
        step = reader.demands.most_captures
        pieces = [chosen.rows[start : start + step] for start in range(0, len(chosen.rows), step)]
        found = in_parallel(
            lambda _, piece: reader.read(samples.take(piece)), None, pieces, "Reading"
        )
        every = cls(samples, chosen, [capture for piece in found for capture in piece])
        usable = usable_of(every.captures)
        kept, notes = chosen.distinct(reader.features(usable) if usable else [], every.usable)
        return cls(samples, chosen.take(kept, notes), [every.captures[place] for place in kept])

    @property
    def faults(self) -> dict[int, BadCapture]:
        """By place."""
        return {n: each for n, each in enumerate(self.captures) if isinstance(each, BadCapture)}

    @property
    def usable(self) -> Indices:
        """The places of the captures that could be read."""
        return np.delete(np.arange(len(self.captures)), list(self.faults))

    def name(self, place: int) -> str:
        return self.samples.name(int(self.selection.rows[place]))

    @property
    def fault_note(self) -> str:
        """How many samples were refused and why, in words; empty if none was."""
        if not (faults := self.faults):
            return ""
        reason, count = Counter(fault.reason for fault in faults.values()).most_common(1)[0]
        names = [self.name(place) for place, fault in faults.items() if fault.reason == reason]
        return (
            f"{len(faults):,} of {counted(len(self.captures), 'image')} could not be used, which "
            f"counts as rejecting them. For {count:,} ({listed(names, 3)}): {reason}"
        )

    def notes(self, network: LoadedExtractor | None) -> list[str]:
        return [*self.samples.notes(network), *self.selection.notes, self.fault_note]


def sitting_note(reader: Reader, trials: Trials) -> str:
    """A warning where a hand's pictures span no sessions; otherwise empty."""
    if reader.sensor is None or trials.spans_sessions:
        return ""
    return (
        "These rates come from captures of one sitting, and are optimistic: a "
        f"{reader.sensor.preset.part} is placed less alike on another day. Give each image's "
        "session to measure that."
    )
