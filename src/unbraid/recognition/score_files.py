"""Scores as text files that bob.measure and pyeer read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.recognition.evaluation import DEFAULT_MEMORY, all_pairs, can_evaluate
from unbraid.recognition.interval import ScoredPairs
from unbraid.recognition.protocols import protocol_scores
from unbraid.recognition.scores import SCALE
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
) -> None:
    """Write the cosine scores of `templates` over all pairs and under `protocol`.

    For each there is NAME.txt, whose lines are 1 or -1 and a score, for bob.measure; and
    NAME.genuine.txt and NAME.impostor.txt for pyeer. With the `random_state` and `memory` of an
    evaluation they hold the very pairs that it sampled. The files lie in `folder`, and replace
    others only with `overwrite`.
    """
    name = None
    for name, scored in _all_scores(templates, protocol, random_state, memory):
        ordered = scored.pairs.in_order()
        write_cosines(folder, name, ordered.genuine, ordered.impostor, overwrite, scale=SCALE)
    if name is None:
        raise InputError(
            f"There are no scores to write without identity labels or {option('trials')}."
        )


def _all_scores(
    templates: Templates, protocol: Protocol, seed: int | None, memory: int
) -> Iterator[tuple[str, ScoredPairs]]:
    if templates.labels is not None and can_evaluate(templates.labels):
        yield "all_pairs", all_pairs(templates, seed, memory)
    yield from protocol_scores(templates, protocol, seed, memory)


def write_cosines(
    folder: PathLike, name: str, genuine: Any, impostor: Any, overwrite: bool, scale: float = 1
) -> None:
    """The three files of one `name`, from arrays of cosines times `scale`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    with atomic_file(Path(folder, f"{name}.txt"), overwrite=overwrite) as labelled:
        for kind, label, scores in (("genuine", b"1 ", genuine), ("impostor", b"-1 ", impostor)):
            with atomic_file(Path(folder, f"{name}.{kind}.txt"), overwrite=overwrite) as bare:
                for start in track(range(0, len(scores), _LINES_AT_ONCE), "Writing scores"):
                    cosines = scores[start : start + _LINES_AT_ONCE] / scale
                    # Ten places keep distinct scores distinct.
                    lines = [b"%.10f\n" % cosine for cosine in cosines.tolist()]
                    bare.write(b"".join(lines))
                    labelled.write(label + label.join(lines))
