"""Recognition within a session, across sessions, and on a trial list."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates, encode
from unbraid.data.trial_lists import TrialList
from unbraid.recognition.evaluation import (
    DEFAULT_MEMORY,
    Recognition,
    all_pairs,
    can_evaluate,
    recognition_of,
)
from unbraid.recognition.interval import ScoredPairs, crossed_pairs, listed_pairs
from unbraid.recognition.scores import Rows, score_across, score_trials
from unbraid.support.arrays import Mask


def evaluate_protocol(
    templates: Templates, protocol: Protocol, random_state: int | None, memory: int = DEFAULT_MEMORY
) -> dict[str, Recognition]:
    """The figures of `templates` under each part of `protocol` that applies.

    "within_session" is of all pairs in the enrolment session, "across_sessions" of those rows
    against the others, and "trial_list" of the list. `random_state` and `memory` are `evaluate`'s.
    """
    found = protocol_scores(templates, protocol, random_state, memory)
    return {name: recognition_of(scored, memory) for name, scored in found}


def protocol_scores(
    templates: Templates, protocol: Protocol, seed: int | None, memory: int
) -> Iterator[tuple[str, ScoredPairs]]:
    """The scores of each part of `protocol` that makes both genuine and impostor pairs here."""
    if (enrolling := protocol.enrolling) is not None:
        identities = encode(templates.require_labels("Measuring by session"))
        if can_evaluate(identities[enrolling]):
            yield "within_session", all_pairs(templates.take(enrolling), seed, memory)
        if identities.any() and np.isin(identities[~enrolling], identities[enrolling]).any():
            yield "across_sessions", _across(templates, identities, enrolling, seed, memory)
    if protocol.trials is not None and len(np.unique(protocol.trials.genuine)) > 1:
        yield "trial_list", _listed(templates, protocol.trials, seed)


def _across(
    templates: Templates, identities: Rows, enrolling: Mask, seed: int | None, memory: int
) -> ScoredPairs:
    persons = identities if templates.groups is None else encode(templates.groups)
    rng = np.random.default_rng(seed)
    pairs = score_across(templates.values, identities, enrolling, memory, rng)
    return ScoredPairs(
        pairs,
        templates.values,
        persons,
        crossed_pairs(identities, persons, enrolling, ~enrolling),
        n_pairs=int(enrolling.sum()) * int((~enrolling).sum()),
        independent_genuine=len(np.unique(pairs.genuine_rows)),
        rng=rng,
    )


def _listed(templates: Templates, trials: TrialList, seed: int | None) -> ScoredPairs:
    references, probes, mated = trials.reference_rows, trials.probes, trials.genuine
    owners = templates.labels if templates.groups is None else templates.groups
    if owners is None:
        # Samples that genuine trials join are one person's.
        links = coo_array((mated[mated], (references[mated], probes[mated])), (trials.n_rows,) * 2)
        owners = connected_components(links, directed=False)[1]
    # Only persons in the list are resampled; the others' rows are never looked up.
    named, persons = np.union1d(references, probes), np.zeros(trials.n_rows, np.intp)
    persons[named] = encode(owners[named])
    return ScoredPairs(
        score_trials(templates.values, trials),
        templates.values,
        persons,
        listed_pairs(persons[references[~mated]], persons[probes[~mated]], int(persons.max()) + 1),
        n_pairs=len(trials),
        independent_genuine=len(np.unique(probes[mated])),
        rng=np.random.default_rng(seed),
    )
