"""Recognition figures of labelled embeddings under the cosine score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import row_chunks
from unbraid.data.templates import as_templates, encode
from unbraid.recognition.interval import PairCount, crossed_pairs, eer_interval
from unbraid.recognition.rates import EER_DEFINITION, Rates, SortedScores
from unbraid.recognition.scores import SCALE, PairScores, Rows, pairs_among, score_pairs
from unbraid.support.errors import InputError, option

DEFAULT_MEMORY = 200 * 2**20
LEAST_MEMORY = 2**20
RESAMPLES = 200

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
    resamples: int = RESAMPLES,
    random_state: int | None = 0,
    memory: int = DEFAULT_MEMORY,
) -> Recognition:
    """Score all pairs of rows, or a uniform sample where they would not fit in `memory` bytes.

    The interval resamples `groups` where given, else identities. The budget leaves out `values`,
    which is never copied whole, some 60 bytes of indices a row, and 2 MB of tallies.
    """
    templates = as_templates(values, labels, groups)
    identities = _identities(templates.require_labels("Measuring recognition"))
    persons = identities if templates.groups is None else encode(templates.groups)
    rng = np.random.default_rng(random_state)
    memory = max(memory, LEAST_MEMORY)
    pairs = score_pairs(templates.values, identities, memory, rng)
    everyone = np.ones(len(identities), bool)
    return recognition_of(
        pairs,
        templates.values,
        persons,
        crossed_pairs(identities, persons, everyone, everyone),
        n_pairs=int(pairs_among(np.array(len(identities)))),
        independent_genuine=len(identities) - int(identities.max()) - 1,
        resamples=resamples,
        memory=memory,
        rng=rng,
    )


def recognition_of(
    pairs: PairScores,
    values: NDArray[Any],
    persons: Rows,
    impostor_pairs: PairCount,
    *,
    n_pairs: int,
    independent_genuine: int,
    memory: int,
    rng: np.random.Generator,
    resamples: int = RESAMPLES,
) -> Recognition:
    """The figures of `pairs` of rows of `values`, out of `n_pairs`; see `eer_interval`."""
    ordered = _in_order(pairs)
    eer, threshold = ordered.equal_error()
    n_genuine, n_impostor = len(ordered.genuine), len(ordered.impostor)
    det_far, det_frr = ordered.det()
    edges = _histogram_edges(ordered)
    return Recognition(
        eer=eer,
        eer_threshold=threshold / SCALE,
        eer_interval=eer_interval(
            pairs,
            ordered,
            persons,
            impostor_pairs,
            independent_genuine=independent_genuine,
            resamples=resamples,
            memory=memory // 8,
            rng=rng,
        ),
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
        sampled=n_genuine + n_impostor < n_pairs,
        score_edges=edges / SCALE,
        genuine_histogram=np.diff(ordered.genuine.searchsorted(edges)),
        impostor_histogram=np.diff(ordered.impostor.searchsorted(edges)),
        n_zero_vectors=sum(int((~rows.any(1)).sum()) for _, rows in row_chunks(values)),
    )


def cosine_eer(values: Any, labels: Any) -> float:
    """The EER of `evaluate`, without the rest."""
    templates = as_templates(values, labels)
    identities = _identities(templates.require_labels("Measuring recognition"))
    pairs = score_pairs(templates.values, identities, DEFAULT_MEMORY, np.random.default_rng(0))
    return _in_order(pairs).equal_error()[0]


def _identities(labels: NDArray[Any]) -> Rows:
    if not can_evaluate(labels):
        raise InputError(
            "Measuring recognition needs at least two identities, and two samples of one of them."
        )
    return encode(labels)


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
