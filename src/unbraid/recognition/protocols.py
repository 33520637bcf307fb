"""Recognition within a session, across sessions, and on a trial list."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from unbraid.data.protocols import Mask, Protocol
from unbraid.data.templates import Templates, encode
from unbraid.data.trial_lists import TrialList
from unbraid.recognition.evaluation import (
    DEFAULT_MEMORY,
    LEAST_MEMORY,
    Recognition,
    can_evaluate,
    evaluate,
    recognition_of,
)
from unbraid.recognition.interval import crossed_pairs, listed_pairs
from unbraid.recognition.scores import PairScores, Rows, score_across, score_pairs, score_trials

ALL_PAIRS = "all_pairs"
WITHIN_SESSION = "within_session"
ACROSS_SESSIONS = "across_sessions"
TRIAL_LIST = "trial_list"


class _Parts(NamedTuple):
    """What of a protocol makes both genuine and impostor pairs in these rows."""

    session: Templates | None
    enrolling: Mask | None
    trials: TrialList | None


def evaluate_protocol(
    templates: Templates,
    protocol: Protocol,
    *,
    random_state: int | None = 0,
    memory: int = DEFAULT_MEMORY,
) -> dict[str, Recognition]:
    """The figures of `templates` under each part of `protocol` that applies.

    "within_session" is of all pairs in the enrolment session, "across_sessions" of those rows
    against the others, and "trial_list" of the list. `random_state` and `memory` are `evaluate`'s.
    """
    (session, enrolling, trials), found = _parts(templates, protocol), {}
    memory = max(memory, LEAST_MEMORY)
    if session is not None:
        found[WITHIN_SESSION] = evaluate(session, None, random_state=random_state, memory=memory)
    if enrolling is not None:
        found[ACROSS_SESSIONS] = _across(templates, enrolling, random_state, memory)
    if trials is not None:
        found[TRIAL_LIST] = _listed(templates, trials, random_state, memory)
    return found


def protocol_scores(
    templates: Templates, protocol: Protocol, random_state: int | None, memory: int = DEFAULT_MEMORY
) -> Iterator[tuple[str, PairScores]]:
    """The scores behind `evaluate` ("all_pairs") and `evaluate_protocol`, given their arguments."""
    session, enrolling, trials = _parts(templates, protocol)
    memory = max(memory, LEAST_MEMORY)
    for name, rows in ((ALL_PAIRS, templates), (WITHIN_SESSION, session)):
        if rows is not None and rows.labels is not None and can_evaluate(rows.labels):
            rng = np.random.default_rng(random_state)
            yield name, score_pairs(rows.values, encode(rows.labels), memory, rng)
    if enrolling is not None:
        identities, rng = _identities(templates), np.random.default_rng(random_state)
        yield ACROSS_SESSIONS, score_across(templates.values, identities, enrolling, memory, rng)
    if trials is not None:
        yield TRIAL_LIST, score_trials(templates.values, trials)


def _parts(templates: Templates, protocol: Protocol) -> _Parts:
    session, enrolling, trials = None, protocol.enrolling, protocol.trials
    if enrolling is not None:
        identities = _identities(templates)
        if can_evaluate(identities[enrolling]):
            session = templates.take(enrolling)
        if not (identities.any() and np.isin(identities[~enrolling], identities[enrolling]).any()):
            enrolling = None
    if trials is not None and len(np.unique(trials.genuine)) < 2:
        trials = None
    return _Parts(session, enrolling, trials)


def _identities(templates: Templates) -> Rows:
    return encode(templates.require_labels("Measuring by session"))


def _across(templates: Templates, enrolling: Mask, seed: int | None, memory: int) -> Recognition:
    identities, rng = _identities(templates), np.random.default_rng(seed)
    persons = identities if templates.groups is None else encode(templates.groups)
    pairs = score_across(templates.values, identities, enrolling, memory, rng)
    return recognition_of(
        pairs,
        templates.values,
        persons,
        crossed_pairs(identities, persons, enrolling, ~enrolling),
        n_pairs=int(enrolling.sum()) * int((~enrolling).sum()),
        independent_genuine=len(np.unique(pairs.genuine_rows)),
        memory=memory,
        rng=rng,
    )


def _listed(templates: Templates, trials: TrialList, seed: int | None, memory: int) -> Recognition:
    references, probes, mated = trials.reference_rows, trials.probes, trials.genuine
    owners = templates.labels if templates.groups is None else templates.groups
    if owners is None:
        # Samples that genuine trials join are one person's.
        links = coo_array((mated[mated], (references[mated], probes[mated])), (trials.n_rows,) * 2)
        owners = connected_components(links, directed=False)[1]
    # Only persons in the list are resampled; the others' rows are never looked up.
    named, persons = np.union1d(references, probes), np.zeros(trials.n_rows, np.intp)
    persons[named] = encode(owners[named])
    return recognition_of(
        score_trials(templates.values, trials),
        templates.values,
        persons,
        listed_pairs(persons[references[~mated]], persons[probes[~mated]], int(persons.max()) + 1),
        n_pairs=len(trials),
        independent_genuine=len(np.unique(probes[mated])),
        memory=memory,
        rng=np.random.default_rng(seed),
    )
