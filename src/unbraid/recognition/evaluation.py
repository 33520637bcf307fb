"""Recognition figures of labelled embeddings under the cosine score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import row_chunks
from unbraid.data.templates import Templates, as_templates, encode
from unbraid.recognition.interval import ScoredPairs, crossed_pairs, eer_interval
from unbraid.recognition.rates import EER_DEFINITION, Rates, SortedScores
from unbraid.recognition.scores import LEAST_MEMORY, SCALE, PairScores, score_pairs
from unbraid.support.errors import InputError, option

DEFAULT_MEMORY = 200 * 2**20

_FIXED_FARS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
_FEWEST_FALSE_ACCEPTS = 3
_HISTOGRAM_BINS = 80


@dataclass(frozen=True, eq=False)
class Recognition:
    """Rates are fractions. `sampled` is true when not every pair was scored.

    `eer_interval` is a 95% interval, and None with fewer than five persons. `frr_at_far` holds
    only the rates that the impostor pairs can resolve. `det_far` falls as `det_frr` rises. The
    histograms count the pairs between `score_edges`. A zero vector scores 0 against any row.
    """

    eer: float
    eer_threshold: float
    eer_interval: tuple[float, float] | None
    eer_definition: str
    frr_at_far: dict[float, float]
    det_far: Rates
    det_frr: Rates
    n_genuine: int
    n_impostor: int
    sampled: bool
    score_edges: NDArray[np.float64]
    genuine_histogram: NDArray[np.intp]
    impostor_histogram: NDArray[np.intp]
    n_zero_vectors: int


def can_evaluate(labels: NDArray[Any]) -> bool:
    """Whether these labels make both a genuine and an impostor pair."""
    return 1 < len(np.unique(labels)) < len(labels)


def evaluate(
    values: Any,
    labels: Any,
    groups: Any = None,
    *,
    random_state: int | None = 0,
    memory: int = DEFAULT_MEMORY,
) -> Recognition:
    """Score all pairs of rows, or a uniform sample where they would not fit in `memory` bytes.

    The interval resamples `groups` where given, else identities. The budget leaves out `values`,
    which is never copied whole, some 60 bytes of indices a row, and 2 MB of tallies.
    """
    return recognition_of(
        all_pairs(as_templates(values, labels, groups), random_state, memory), memory
    )


def all_pairs(templates: Templates, random_state: int | None, memory: int) -> ScoredPairs:
    """The scores behind `evaluate`."""
    labels = templates.require_labels("Measuring recognition")
    if not can_evaluate(labels):
        raise InputError(
            "Measuring recognition needs at least two identities, and two samples of one of them."
        )
    identities, rng = encode(labels), np.random.default_rng(random_state)
    persons = identities if templates.groups is None else encode(templates.groups)
    rows, everyone = len(identities), np.ones(len(identities), bool)
    return ScoredPairs(
        score_pairs(templates.values, identities, memory, rng),
        templates.values,
        persons,
        crossed_pairs(identities, persons, everyone, everyone),
        n_pairs=rows * (rows - 1) // 2,
        independent_genuine=rows - int(identities.max()) - 1,
        rng=rng,
    )


def recognition_of(scored: ScoredPairs, memory: int) -> Recognition:
    """The figures of the `scored` pairs."""
    ordered = _in_order(scored.pairs)
    eer, threshold = ordered.equal_error()
    n_genuine, n_impostor = len(ordered.genuine), len(ordered.impostor)
    det_far, det_frr = ordered.det()
    edges = _histogram_edges(ordered)
    return Recognition(
        eer=eer,
        eer_threshold=threshold / SCALE,
        eer_interval=eer_interval(scored, ordered, max(memory, LEAST_MEMORY) // 8),
        eer_definition=EER_DEFINITION,
        frr_at_far={
            far: ordered.frr_at(far)
            for far in _FIXED_FARS
            if far * n_impostor >= _FEWEST_FALSE_ACCEPTS
        },
        det_far=det_far,
        det_frr=det_frr,
        n_genuine=n_genuine,
        n_impostor=n_impostor,
        sampled=n_genuine + n_impostor < scored.n_pairs,
        score_edges=edges / SCALE,
        genuine_histogram=np.diff(ordered.genuine.searchsorted(edges)),
        impostor_histogram=np.diff(ordered.impostor.searchsorted(edges)),
        n_zero_vectors=sum(int((~rows.any(1)).sum()) for _, rows in row_chunks(scored.values)),
    )


def cosine_eer(values: Any, labels: Any) -> float:
    """The EER of `evaluate`, without the rest."""
    scored = all_pairs(as_templates(values, labels), 0, DEFAULT_MEMORY)
    return _in_order(scored.pairs).equal_error()[0]


def _in_order(pairs: PairScores) -> SortedScores:
    ordered = pairs.in_order()
    if not len(ordered.impostor):
        raise InputError(
            "Nearly all rows have one label, so the sampled pairs hold no impostor. "
            f"Check the labels, or raise {option('memory')}."
        )
    return ordered


def _histogram_edges(ordered: SortedScores) -> NDArray[np.int32]:
    low = int(min(ordered.genuine[0], ordered.impostor[0]))
    high = int(max(ordered.genuine[-1], ordered.impostor[-1])) + 1
    edges = np.linspace(low, max(high, low + _HISTOGRAM_BINS), _HISTOGRAM_BINS + 1)
    return np.rint(edges).astype(np.int32)
