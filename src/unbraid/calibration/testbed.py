"""A calibrated scheme together with other people's samples, ready to be measured."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.scheme import Scheme
from unbraid.binding.traits import by_trait, fused
from unbraid.calibration.code_design import design_codec
from unbraid.calibration.fitting import affordable_rows, persons_of
from unbraid.calibration.row_digests import seen_rows
from unbraid.calibration.traits import labelled_traits
from unbraid.data.templates import Templates, encode
from unbraid.security.trials import Trials, spare_samples, trials_of
from unbraid.support.errors import InputError
from unbraid.support.text import counted


@dataclass(frozen=True, eq=False)
class Testbed:
    """`redesign(bits)` is the codec that calibration would have made for another key length.

    `features` are the samples as the scheme takes them, and `whitened` on its directions.
    """

    codec: Codec
    redesign: Callable[[int], Codec | None]
    trials: Trials
    features: Templates
    whitened: Templates
    on_calibration_data: bool
    notes: tuple[str, ...]


def make_testbed(scheme: Scheme, X: Any, labels: Any, groups: Any, seed: int) -> Testbed:
    """Of the persons that calibration did not see; or of all, if it saw them all."""
    if not isinstance(scheme, Scheme):
        raise InputError(f"scheme must be a Scheme, not {type(scheme).__name__}; see Scheme.load.")
    parts, given = scheme._parts, labelled_traits(X, labels, groups, "Assessment")
    traits: list[Templates] = by_trait(parts.traits, given)
    labelled = next(iter(given.values()))
    notes = [note for trait in traits for note in trait.notes]
    seen = seen_rows(traits[0].values, persons_of(labelled), parts.row_digests)
    rows = np.flatnonzero(seen if seen.all() else ~seen)
    if len(rows) not in (len(seen), parts.findings.get("n_reserved_samples")):
        notes.append(
            f"Left out: {counted(int(seen.sum()), 'sample')} of persons that the scheme was "
            "calibrated on."
        )
    available = len(rows)
    rows = affordable_rows(labelled, rows, sum(trait.n_features for trait in parts.traits), seed)
    if len(rows) < available:
        notes.append(
            f"Assessment used {len(rows):,} rows of {available:,}. The others may hold closer "
            "look-alikes."
        )
    labelled, codec = labelled.take(rows), parts.codec
    values = fused(parts.traits, [trait.values[rows] for trait in traits])
    whitened, identities = parts.model.whitened(values), encode(labelled.require_labels("It"))
    samples, rng = spare_samples(identities, parts.enroll_samples), np.random.default_rng(seed)
    correlations = parts.model.correlations(parts.enroll_samples)
    return Testbed(
        codec=codec,
        redesign=partial(design_codec, correlations, gamma=codec.gamma, rotate=codec.rotate),
        trials=trials_of(parts.model, whitened, identities, persons_of(labelled), samples, rng),
        features=Templates(values, labelled.labels, labelled.groups),
        whitened=Templates(whitened, labelled.labels),
        on_calibration_data=bool(seen.all()),
        notes=tuple(dict.fromkeys(notes)),
    )
