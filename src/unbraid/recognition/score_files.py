"""Scores as text files that bob.measure and pyeer read."""

from collections.abc import Iterator
from pathlib import Path

from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.recognition.evaluation import DEFAULT_MEMORY, all_pairs, can_evaluate
from unbraid.recognition.interval import ScoredPairs
from unbraid.recognition.protocols import protocol_scores
from unbraid.recognition.scores import SCALE, Scores
from unbraid.support.arrays import Reals
from unbraid.support.errors import InputError, option
from unbraid.support.files import PathLike, atomic_file
from unbraid.support.progress import track

_LINES_AT_ONCE = 2**16
_Lines = Iterator[list[bytes]]


def write_scores(
    folder: PathLike,
    templates: Templates,
    protocol: Protocol,
    *,
    random_state: int | None = 0,
    memory: int = DEFAULT_MEMORY,
    overwrite: bool = False,
) -> list[Path]:
    """Write the cosine scores of `templates` over all pairs and under `protocol`.

    For each there is NAME.txt, whose lines are 1 or -1 and a score, for bob.measure; and
    NAME.genuine.txt and NAME.impostor.txt for pyeer. With the `random_state` and `memory` of an
    evaluation they hold the very pairs that it sampled. Returns the files, which lie in `folder`
    and replace others only with `overwrite`.
    """
    written = []
    for name, scored in _all_scores(templates, protocol, random_state, memory):
        ordered = scored.pairs.in_order()
        sides = (_lines(ordered.genuine, SCALE), _lines(ordered.impostor, SCALE))
        written += _write(folder, name, *sides, overwrite)
    if not written:
        raise InputError(
            f"There are no scores to write without identity labels or {option('trials')}."
        )
    return written


def _all_scores(
    templates: Templates, protocol: Protocol, seed: int | None, memory: int
) -> Iterator[tuple[str, ScoredPairs]]:
    if templates.labels is not None and can_evaluate(templates.labels):
        yield "all_pairs", all_pairs(templates, seed, memory)
    yield from protocol_scores(templates, protocol, seed, memory)


def write_cosines(
    folder: PathLike, name: str, genuine: Reals, impostor: Reals, *, overwrite: bool
) -> list[Path]:
    """The three files of `write_scores`, for pairs that were scored elsewhere."""
    return _write(folder, name, _lines(genuine, 1), _lines(impostor, 1), overwrite)


def _write(
    folder: PathLike, name: str, genuine: _Lines, impostor: _Lines, overwrite: bool
) -> list[Path]:
    Path(folder).mkdir(parents=True, exist_ok=True)
    written, both = [], Path(folder, f"{name}.txt")
    with atomic_file(both, overwrite=overwrite) as labelled:
        for kind, label, blocks in (("genuine", b"1 ", genuine), ("impostor", b"-1 ", impostor)):
            written.append(Path(folder, f"{name}.{kind}.txt"))
            with atomic_file(written[-1], overwrite=overwrite) as bare:
                for lines in blocks:
                    bare.write(b"".join(lines))
                    labelled.write(label + label.join(lines))
    return [*written, both]


def _lines(scores: Scores | Reals, scale: float) -> _Lines:
    for start in track(range(0, len(scores), _LINES_AT_ONCE), "Writing scores"):
        # Ten places keep distinct scores distinct.
        yield [b"%.10f\n" % s for s in (scores[start : start + _LINES_AT_ONCE] / scale).tolist()]
