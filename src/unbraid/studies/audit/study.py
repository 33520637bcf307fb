"""The audit: how dependent are these features, and how well do they recognise?"""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import duplicate_rows
from unbraid.data.protocols import Protocol
from unbraid.data.templates import as_templates
from unbraid.independence.dimension import effective_dimension
from unbraid.independence.graph.metrics import (
    Pair,
    best_clique,
    evidence_centrality,
    false_discovery_level,
    ideal_scores,
    worst_pairs,
)
from unbraid.independence.hsic.budget import MEGABYTE, parse_size
from unbraid.independence.hsic.pairwise import MIN_ROWS, pairwise_hsic
from unbraid.recognition.evaluation import DEFAULT_MEMORY, can_evaluate, evaluate
from unbraid.recognition.protocols import evaluate_protocol
from unbraid.recognition.score_files import write_scores
from unbraid.studies.audit.result import AuditResult
from unbraid.studies.audit.warnings import audit_warnings, has_too_few
from unbraid.support.checks import as_seed
from unbraid.support.errors import InputError, warn_of
from unbraid.support.files import PathLike, check_folder

_LISTED = 10
_SCATTER_PAIRS = 6
_SCATTER_ROWS = 1000


def audit(
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    null: str = "auto",
    alpha: float = 0.025,
    fdr: float | None = None,
    permutations: int | None = None,
    clique_seconds: float = 2.0,
    random_state: int | None = 0,
    memory: int | str | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    sessions: Any = None,
    enroll_session: Any = None,
    split: Any = None,
    trials: Any = None,
    scores: PathLike | None = None,
    overwrite: bool = False,
) -> AuditResult:
    """Test every pair of features for dependence with HSIC, and measure the resulting graph.

    Args:
        X: One row a sample: an array, data frame, tensor, or what `unbraid.load` returns.
        labels: Each row's identity, such as a finger.
        groups: Each row's person, where one has several identities.
        null: "grouped" (needs labels), "gamma" (the paper's) or "permutation". "auto" is grouped
            when labels repeat, else gamma.
        alpha: The share of independent pairs that may fail by chance.
        fdr: Control the false discovery rate at this level, in place of `alpha`.
        permutations: For the permutation null; by default 199, or more for a small `alpha`.
        clique_seconds: The time limit of the clique search; 0 gives a greedy answer.
        random_state: Seeds permutations, intervals and the clique search; None draws a seed.
        memory: A budget in bytes, or text such as "2GB". It leaves out `X` itself.
        device: "cpu", or "cuda", "cuda:N" or "torch:cpu" to multiply through PyTorch.
        scheduler: The address of a Dask scheduler. `X` travels to its workers.
        sessions: Each row's sitting. Recognition is then also shown within and across sessions.
        enroll_session: The session to enrol in; by default each identity's first.
        split: A column's name, a file or one entry a row, saying "train" or "test". Only the test
            rows are measured.
        trials: A trial list as LFW, VoxCeleb or Kaldi write it, or triples (sample, sample, match).
        scores: A folder for the scores, as bob.measure and pyeer read them.
        overwrite: Replace score files that exist.

    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> X[:, 2] = X[:, 0] ** 2
    >>> audit(X).adjacency[0]
    array([False,  True, False])
    """
    templates = as_templates(X, labels, groups, sessions=sessions, min_rows=MIN_ROWS)
    protocol = Protocol.of(templates, split=split, enroll_session=enroll_session, trials=trials)
    templates, protocol = protocol.held_out(templates)
    _check(fdr, clique_seconds)
    check_folder(scores, "*.txt", overwrite=overwrite)
    seed = as_seed(random_state)
    values = templates.values
    test_at = partial(
        pairwise_hsic,
        values,
        templates.labels,
        groups=templates.groups,
        null=null,
        random_state=seed,
        memory=memory,
        device=str(device),
        scheduler=scheduler,
    )
    tests = test_at(alpha=alpha if fdr is None else fdr, permutations=permutations)
    notes = list(protocol.notes)
    if fdr is not None:
        level, count = false_discovery_level(tests.p_values, tests.active, fdr), tests.permutations
        if count is not None and level < 1 / (count + 1):
            notes.append(
                f"With {count:,} permutations no p-value can be small enough for this false "
                "discovery rate. Give more permutations, or use the grouped null."
            )
        if tests.null == "gamma":
            notes.append(
                "The gamma null's smallest p-values are too small, so it gives more false "
                "discoveries than this rate. Give labels and use the grouped null; if every row is "
                "another person, any labels that never repeat will do."
            )
        # The thresholds, and which pairs are near enough to need full precision, follow the level.
        del tests
        tests = test_at(alpha=level, permutations=count, allow_powerless=True)
    if memory is not None and tests.budget.total > parse_size(memory):
        notes.append(
            f"With the libraries that it loads, this audit needs about "
            f"{tests.budget.total / MEGABYTE:,.0f} MB, which is above the memory budget."
        )

    room = min(DEFAULT_MEMORY, tests.budget.work // 2)
    recognition = None
    if templates.labels is not None and can_evaluate(templates.labels):
        recognition = evaluate(templates, None, random_state=seed, memory=room)
    if scores is not None:
        write_scores(
            scores, templates, protocol, random_state=seed, memory=room, overwrite=overwrite
        )
    duplicates = duplicate_rows(values)
    clique = best_clique(tests, clique_seconds, seed)
    varying = np.flatnonzero(tests.active)
    pairs = worst_pairs(tests, _LISTED)
    worst_first = varying[np.argsort(-tests.feature_effect_size[varying])]
    return AuditResult(
        **vars(tests),
        n_samples=values.shape[0],
        n_features=values.shape[1],
        n_identities=_count(templates.labels),
        n_groups=_count(templates.groups),
        feature_names=templates.feature_names,
        constant_features=tuple(np.flatnonzero(~tests.active).tolist()),
        duplicate_rows=len(duplicates),
        too_few_identities=has_too_few(tests.caveats),
        alpha=alpha,
        fdr=fdr,
        random_state=seed,
        nmcs=clique.size / len(varying),
        clique=clique,
        evidence_centrality=evidence_centrality(tests),
        ideal=ideal_scores(len(varying), tests.level, clique_seconds, seed),
        worst_pairs=pairs,
        worst_features=tuple(worst_first[:_LISTED].tolist()),
        effective_dimension=effective_dimension(values),
        recognition=recognition,
        protocols=evaluate_protocol(templates, protocol, random_state=seed, memory=room),
        warnings=warn_of([*audit_warnings(templates, tests, duplicates, recognition), *notes]),
        _scatter=_scatter(values, pairs[:_SCATTER_PAIRS], seed),
    )


def _check(fdr: object, clique_seconds: object) -> None:
    """Refuse bad options before the long work."""
    if fdr is not None and not (isinstance(fdr, float | np.floating) and 0 < fdr < 1):
        raise InputError(f"fdr must lie between 0 and 1 (5% is 0.05), not {fdr!r}.")
    if not (isinstance(clique_seconds, Real) and float(clique_seconds) >= 0):
        raise InputError(f"clique_seconds must be 0 or more, not {clique_seconds!r}.")


def _count(names: NDArray[Any] | None) -> int | None:
    return None if names is None else len(np.unique(names))


def _scatter(values: NDArray[Any], pairs: Sequence[Pair], seed: int) -> NDArray[np.float64]:
    count = min(len(values), _SCATTER_ROWS)
    rows = np.sort(np.random.default_rng(seed).choice(len(values), count, replace=False))
    return np.array([[values[rows, p.first], values[rows, p.second]] for p in pairs], np.float64)
