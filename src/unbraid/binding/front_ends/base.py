"""What stands between a person's captures and the codec: embeddings, or finger images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from unbraid.binding.codec import Codec
from unbraid.support.arrays import Bytes, Reals

# From a codec, helper data and the rotation's seed to lists of packed secrets, likeliest first.
Search = Callable[[Codec, Bytes, bytes], Iterator[Bytes]]


@dataclass(frozen=True, eq=False)
class Probe:
    """Captures that have been read and checked, ready to meet a record."""

    count: int
    search: Search
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Enrolment:
    """The `vector` to bind, from `count` distinct captures.

    A record must open for those captures `together`, and should for each one `alone`.
    """

    vector: Reals
    count: int
    doubts: tuple[str, ...]
    together: Search
    alone: dict[int, Search] = field(default_factory=dict)


def repeated(index: int, earlier: int) -> str:
    return (
        f"Capture {index + 1} repeats capture {earlier + 1}, so it counts once. Take each capture "
        "afresh."
    )


def poor(index: int) -> str:
    return (
        f"Capture {index + 1} agrees poorly with the others, so more genuine probes will be "
        "rejected. Take it again."
    )


DIFFERENT = "The captures are not all of one {0}, or are too poor to tell. Take them again."
STRANGER = "It is not of the same {0} as the others, or is too poor to tell. Take it again."
