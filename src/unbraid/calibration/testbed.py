"""A calibrated scheme together with other people's samples, ready to be measured."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.ridges import Ridges
from unbraid.binding.front_ends.traits import by_trait, fused
from unbraid.binding.limits import MAX_FINGER_SAMPLES
from unbraid.binding.parts import Parts
from unbraid.binding.scheme import Scheme
from unbraid.calibration.learners.ridges.fitting import ONE_SITTING
from unbraid.calibration.learners.ridges.reading import VIEW_FEATURES, read_views
from unbraid.calibration.lengths import Design
from unbraid.calibration.pictures import LabelledPictures
from unbraid.calibration.row_digests import row_digests, seen_rows
from unbraid.calibration.search import design_for
from unbraid.calibration.selection import Selection, persons_of
from unbraid.calibration.settings import Settings
from unbraid.calibration.traits import labelled_traits
from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.imaging.ridges.extractor import COARSE_FEATURES, coarse_features
from unbraid.security.finger_trials import Captures, finger_trials
from unbraid.security.trials import Trials, trials_of
from unbraid.support.errors import InputError
from unbraid.support.text import counted

# Enrolments of one finger from different runs of its captures. Each costs an alignment.
_FINGER_RUNS = 4


@dataclass(frozen=True, eq=False)
class Testbed:
    """All that an assessment needs of a scheme, so that another kind can be measured too.

    `redesign(bits)` is the codec that calibration would have made for another key length.
    `features` are the samples as the scheme takes them, and `whitened` on its directions.
    """

    codec: Codec
    redesign: Design
    trials: Trials
    features: Templates
    whitened: Templates
    on_calibration_data: bool = False
    notes: tuple[str, ...] = ()


def make_testbed(
    scheme: Scheme,
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    sessions: Any = None,
    split: Any = None,
    enroll_session: Any = None,
    probe_samples: int | None = None,
    seed: int = 0,
    estimating: bool = False,
) -> Testbed:
    """Of the persons that calibration did not see; or of all, if it saw them all."""
    if not isinstance(scheme, Scheme):
        raise InputError(f"scheme must be a Scheme, not {type(scheme).__name__}; see Scheme.load.")
    parts, front, codec = scheme._parts, scheme._parts.front, scheme._parts.codec
    settings = Settings(
        enroll_samples=parts.enroll_samples,
        probe_samples=parts.probe_samples if probe_samples is None else probe_samples,
        gamma=codec.gamma,
        rotate=codec.rotate,
        random_state=seed,
    )
    if scheme.extractor is None:
        given = labelled_traits(X, labels, groups, sessions, "Assessment")
        labelled, traits = next(iter(given.values())), _in_order(parts, given)
        digests = row_digests(traits[0].values)
    else:
        pictures = LabelledPictures.of(X, labels, groups, sessions, "Assessment")
        labelled, digests = pictures.labelled, pictures.digests
        if (model := scheme._model_extractor) is not None:
            labelled, digests = pictures.embedded(model)
        traits = [labelled]
    protocol = Protocol.of(labelled, split=split, enroll_session=enroll_session)
    seen = seen_rows(digests, persons_of(labelled), parts.row_digests)
    asked = np.ones(len(seen), bool) if protocol.fitting is None else ~protocol.fitting
    all_seen = bool(seen[asked].all())
    rows = np.flatnonzero(asked & (all_seen | ~seen))
    notes = [note for trait in traits for note in trait.notes]
    if len(rows) not in (asked.sum(), parts.findings.get("n_reserved_samples")):
        notes.append(
            f"Left out: {counted(int(seen[asked].sum()), 'sample')} of persons that the scheme "
            "was calibrated on."
        )
    size = sum(trait.n_features for trait in parts.traits) or VIEW_FEATURES
    selection = Selection.of(labelled, protocol, rows, size, seed, "Assessment")
    if isinstance(front, Ridges):
        testbed = _of_fingers(front, codec, pictures, selection, settings, estimating)
    else:
        testbed = _of_embeddings(front, codec, traits, selection, settings)
    notes = list(dict.fromkeys([*notes, *testbed.notes]))
    return replace(testbed, on_calibration_data=all_seen, notes=tuple(notes))


def _in_order(parts: Parts, given: dict[str, Templates]) -> list[Templates]:
    pairs = zip(parts.traits, by_trait(parts.traits, given), strict=True)
    return [templates.in_order(trait.columns, "The scheme") for trait, templates in pairs]


def _of_embeddings(
    front: Embeddings,
    codec: Codec,
    traits: list[Templates],
    selection: Selection,
    settings: Settings,
) -> Testbed:
    selection = selection.distinct_in(traits)
    owners, rng = selection.owners, np.random.default_rng(settings.random_state)
    values = fused(front.traits, [trait.values[selection.rows] for trait in traits])
    whitened, plan = (
        front.model.whitened(values),
        owners.plan(settings.enroll_samples, settings.probe_samples),
    )
    return Testbed(
        codec=codec,
        redesign=design_for(front.model, settings),
        trials=trials_of(front.model, whitened, owners, plan, rng),
        features=Templates(values, owners.identities, owners.persons),
        whitened=Templates(whitened, owners.identities),
        notes=selection.notes,
    )


def _of_fingers(
    front: Ridges,
    codec: Codec,
    given: LabelledPictures,
    selection: Selection,
    settings: Settings,
    estimating: bool,
) -> Testbed:
    selection = selection.distinct(given.repeats(selection.rows))
    owners, rng = selection.owners, np.random.default_rng(settings.random_state)
    views, faults = read_views(given, selection.rows, front.sensor, front.pattern)
    captures = Captures(views, [front], np.zeros(len(views), np.intp))
    plan = owners.plan(settings.enroll_samples, min(settings.probe_samples, MAX_FINGER_SAMPLES))
    runs = [
        np.roll(own, -start)[: plan.samples]
        for own in plan.members
        for start in np.unique(np.arange(_FINGER_RUNS) * len(own) // _FINGER_RUNS)
    ]
    enrolments = zip(runs, captures.enrolments(runs), strict=True)
    features = {int(run[0]): found for run, found in enrolments if found is not None}
    trials = finger_trials(captures, owners, plan, features, rng, estimating=estimating)
    notes = [*selection.notes, *given.refusals(faults, "refused, and counted as rejections")]
    if refused := sum(int(row) not in features for row in trials.records):
        notes.append(f"{counted(refused, 'enrolment')} refused; their probes count as rejections.")
    if not trials.spans_sessions:
        notes.append(ONE_SITTING)
    blank = np.zeros(COARSE_FEATURES, np.float32)
    coarse = np.array([coarse_features(view) if view else blank for view in views], np.float64)
    return Testbed(
        codec=codec,
        redesign=design_for(front.model, settings, for_poses=True),
        trials=trials,
        features=Templates(coarse, owners.identities, owners.persons),
        whitened=Templates(trials.predicted, owners.identities),
        notes=tuple(notes),
    )
