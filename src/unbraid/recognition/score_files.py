"""Scores as text files that bob.measure and pyeer read."""

from collections.abc import Iterator
from pathlib import Path

from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.recognition.evaluation import DEFAULT_MEMORY, all_pairs, can_evaluate
from unbraid.recognition.interval import ScoredPairs
from unbraid.recognition.protocols import protocol_scores
from unbraid.recognition.scores import SCALE, Scores
from unbraid.support.errors import InputError, option
from unbraid.support.files import PathLike, atomic_file
from unbraid.support.progress import track

_LINES_AT_ONCE = 2**16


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
        Path(folder).mkdir(parents=True, exist_ok=True)
        ordered, both = scored.pairs.in_order(), Path(folder, f"{name}.txt")
        sides = (("genuine", b"1 ", ordered.genuine), ("impostor", b"-1 ", ordered.impostor))
        with atomic_file(both, overwrite=overwrite) as labelled:
            for kind, label, scores in sides:
                written.append(both.with_suffix(f".{kind}.txt"))
                with atomic_file(written[-1], overwrite=overwrite) as bare:
                    for lines in _lines(scores, f"Writing {written[-1].name}"):
                        bare.write(b"".join(lines))
                        labelled.write(label + label.join(lines))
        written.append(both)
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


def _lines(scores: Scores, task: str) -> Iterator[list[bytes]]:
    for start in track(range(0, len(scores), _LINES_AT_ONCE), task):
        # Ten places keep distinct scores distinct.
        yield [b"%.10f\n" % s for s in (scores[start : start + _LINES_AT_ONCE] / SCALE).tolist()]
