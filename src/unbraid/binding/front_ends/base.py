"""The seam between captures and the codec. docs/architecture.md tells how to add a front end.

Enrolment, verification, calibration and assessment all go through these methods and no others, so
what is measured is what is deployed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from unbraid.binding.codec import Codec
from unbraid.binding.features import Directions
from unbraid.support.arrays import Bytes, Reals
from unbraid.support.errors import BadCapture

if TYPE_CHECKING:
    from unbraid.binding.front_ends.traits import Trait
    from unbraid.imaging.models.extractor import LoadedExtractor
    from unbraid.imaging.ridges.sensor import Sensor

# One sample as its front end has read it. Nothing else looks inside.
Capture: TypeAlias = Any

# From a codec, helper data and the rotation's seed to lists of packed secrets, likeliest first.
Search = Callable[[Codec, Bytes, bytes], Iterator[Bytes]]


class Probe(Protocol):
    """Captures of one identity, ready to meet records made from `enrolled_samples` captures."""

    @property
    def count(self) -> int:
        """How many distinct captures it uses."""

    def search(self, enrolled_samples: int) -> Search:
        """How verification looks for a record's secret."""

    def predicted(self, enrolled_samples: int, toward: Reals | None) -> Reals:
        """Where it expects the enrolled vector to point, with a mean square of 1.

        Only trials know that vector. Where they give it as `toward`, the probe takes its best pose.
        """


@dataclass(frozen=True, eq=False)
class Enrolment:
    """The `vector` to bind, from `count` distinct captures.

    A record must open for those captures `together`, and should for each one `alone`. Where that
    is slow to try, `agreements` give each capture's correlation with the others.
    """

    vector: Reals
    count: int
    warnings: tuple[str, ...]
    together: Search
    alone: dict[int, Search] = field(default_factory=dict)
    agreements: dict[int, float] = field(default_factory=dict)

    def try_own_captures(
        self, codec: Codec, opens: Callable[[Search], bool], *, singly: bool
    ) -> list[str]:
        """Refuse a record that its own captures do not open, and warn of each weak capture.

        Each is tried alone only if probes will come `singly`.
        """
        alone = self.alone if singly and self.count > 1 else {}
        weak = [index for index, search in alone.items() if not opens(search)]
        if not opens(self.together) or 2 * len(weak) > len(alone):
            raise BadCapture(
                "The record would not open even for its own captures. Take them again.",
                code="unreliable",
            )
        weak += [index for index, agreement in self.agreements.items() if agreement < codec.edge]
        return [
            f"Capture {index + 1} agrees poorly with the others, so more genuine probes will be "
            "rejected. Take it again."
            for index in weak
        ]


@dataclass(frozen=True)
class Demands:
    """What a front end needs of its code, and what its work costs."""

    # In one enrolment or probe.
    most_captures: int
    # The longest key is sought among these, and none may be shorter than the first.
    key_lengths: range
    # Of every symbol, where the search relies on that; otherwise calibration chooses.
    symbol_bits: int | None
    # How many secrets a rejection tries.
    checks: Callable[[Codec], int]
    # In how many poses a thief tries each sample.
    poses: int
    # About how many verifications of an embedding one of its own is worth. Trials are cut to suit.
    slowness: int

    def affordable(self, trials: int, least: int) -> int:
        """How many to run in place of this many `trials` of embeddings."""
        return max(trials // self.slowness, min(trials, least))


class Reader(Protocol):
    """Turning users' samples into captures. A front end and its learner inherit the same one."""

    @property
    def demands(self) -> Demands: ...

    @property
    def capture_size(self) -> int:
        """The memory that a capture takes, in features. It caps how many are read at once."""

    @property
    def network(self) -> "LoadedExtractor | None":
        """The model that embeds its pictures, if one does."""

    @property
    def sensor(self) -> "Sensor | None":
        """How its pictures show a finger or a palm, if it knows."""

    def read(self, samples: Any) -> list[Capture | BadCapture]:
        """Each of `samples` as a capture, or why it cannot be one."""

    def features(self, captures: Sequence[Capture]) -> list[Reals]:
        """For each trait, one plain row a capture, before anything is whitened or aligned."""


class FrontEnd(Reader, Protocol):
    """All of a scheme that lies before the codec."""

    @property
    def model(self) -> Directions:
        """The white directions that a record binds."""

    @property
    def depth(self) -> int | None:
        """If it takes pictures, the depth at which it reads them."""

    @property
    def extractor(self) -> str | None:
        """Its name, if the samples are pictures."""

    @property
    def traits(self) -> tuple["Trait", ...]:
        """The embeddings that it takes, if any."""

    def with_extractor(self, given: Any, folder: Path) -> "FrontEnd":
        """With the extractor that the user has `given`, or else one in `folder` if it needs one."""

    def enrolment(self, captures: Sequence[Capture], seed: bytes) -> Enrolment:
        """Or `BadCapture`. The secret `seed` gives whatever noise is added."""

    def probe(self, captures: Sequence[Capture]) -> Probe:
        """The captures of one attempt, joined."""

    def likeness(self, vectors: Reals, probes: Sequence[Probe], enrolled_samples: int) -> Reals:
        """The cosine of each enrolled vector (row) with each probe, cheaply, to rank strangers."""


def usable_of(captures: Sequence[Capture | BadCapture]) -> list[Capture]:
    """A probe leaves out what could not be read."""
    return [each for each in captures if not isinstance(each, BadCapture)]


def all_of(captures: Sequence[Capture | BadCapture]) -> list[Capture]:
    """An enrolment needs every capture."""
    for each in captures:
        if isinstance(each, BadCapture):
            raise each
    return list(captures)


def repeat_warnings(firsts: Sequence[int]) -> tuple[str, ...]:
    """`firsts` has for each capture the first one that it all but equals."""
    return tuple(
        f"Capture {index + 1} repeats capture {first + 1}, so it counts once. Take each capture "
        "afresh."
        for index, first in enumerate(firsts)
        if index != first
    )


# Refusals of an enrolment, for a finger, a palm or an identity.
DIFFERENT = "The captures are not all of one {0}, or are too poor to tell. Take them again."
STRANGER = "It is not of the same {0} as the others, or is too poor to tell. Take it again."
