"""One row of a comparison: every figure of one representation, on held-out identities."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.limits import MAX_SAMPLES
from unbraid.calibration.key_length import Key, longest_key
from unbraid.calibration.selection import affordable_rows
from unbraid.calibration.settings import Settings
from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.independence.dimension import effective_dimension
from unbraid.independence.graph.clique.search import max_clique
from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.independence.joint import joint_test
from unbraid.recognition.evaluation import Recognition, evaluate
from unbraid.recognition.protocols import evaluate_protocol
from unbraid.security.capacity import capacity_curve
from unbraid.support.arrays import Indices, Reals
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError, kept_warnings, warn
from unbraid.transforms.base import Transform

GAMMAS = tuple(step / 10 for step in range(11))


@dataclass(frozen=True)
class Criteria:
    """How every row is measured."""

    alpha: float
    frr: float
    enroll_samples: int
    clique_seconds: float
    random_state: int

    def __post_init__(self) -> None:
        real_number("alpha", self.alpha, 1e-12, 0.5)
        real_number("clique_seconds", self.clique_seconds, 0)
        key_settings(self.frr, self.enroll_samples, self.random_state)


@dataclass(frozen=True, eq=False)
class Independence:
    """The graph's figures under one null. `nmcs` is `clique_size` over the varying features."""

    nec: float
    nmcs: float
    clique_size: int
    clique_proven: bool
    ndc: Reals
    mean_effect_size: float


@dataclass(frozen=True, eq=False)
class Row:
    """`paper` uses the gamma null, which takes rows as independent; `grouped` respects identities.

    `capacity` is in mean bits a feature, for each of `GAMMAS`. `key_bits` is the longest key at
    the protocol's FRR: 0 if there is none, None if the data are too few to tell. `joint_p_value`
    is given for a selection. `settings` are what the method fixed or chose. `guessing_bits` is
    what that key protects against a few quick attacks, within `guessing_interval`. `protocols` has
    the recognition within a session, across sessions and on a trial list, where there are any.
    """

    method: str
    width: int
    paper: Independence
    grouped: Independence
    participation_ratio: float
    components_99: int
    recognition: Recognition
    capacity: NDArray[np.float64]
    key_bits: int | None
    joint_p_value: float | None
    settings: dict[str, Any]
    notes: tuple[str, ...] = ()
    guessing_bits: float | None = None
    guessing_interval: tuple[float, float] | None = None
    protocols: dict[str, Recognition] = field(default_factory=dict)


def measure_row(
    method: str,
    fitting: Templates,
    measuring: Templates,
    transform: Transform | None,
    criteria: Criteria,
    protocol: Protocol,
    settings: dict[str, Any],
) -> Row:
    """Both sides are as they were before `transform`; `fitting` calibrates the binding."""
    seed = criteria.random_state
    with kept_warnings() as notes:
        wanted = key_settings(criteria.frr, criteria.enroll_samples, seed)
        key = key_of(fitting, measuring, transform, wanted, protocol=protocol, attack=True)
    if transform is not None:
        fitting, measuring = transformed(transform, fitting), transformed(transform, measuring)
    values = measuring.values
    dimension = effective_dimension(values)
    return Row(
        method=method,
        width=values.shape[1],
        paper=_independence(measuring, "gamma", criteria),
        grouped=_independence(measuring, "grouped", criteria),
        participation_ratio=dimension.participation_ratio,
        components_99=dimension.components_99,
        recognition=evaluate(values, measuring.labels, measuring.groups, random_state=seed),
        capacity=np.asarray(capacity_curve(fitting, measuring, GAMMAS)),
        key_bits=key.bits,
        guessing_bits=key.guessing_bits,
        guessing_interval=key.guessing_interval,
        protocols=evaluate_protocol(measuring, protocol, random_state=seed),
        joint_p_value=joint_p_value(transform, measuring, seed),
        settings=settings,
        notes=tuple(notes),
    )


def key_settings(frr: float, enroll_samples: int, seed: int) -> Settings:
    real_number("frr", frr, 0.001, 0.9)
    samples = min(whole_number("enroll_samples", enroll_samples, 1), MAX_SAMPLES)
    settings = Settings(enroll_samples=samples, random_state=seed)
    # A comparison may ask for a rate at which no scheme would be calibrated.
    object.__setattr__(settings, "max_frr", frr)
    return settings


def key_of(
    fitting: Templates,
    measuring: Templates,
    transform: Transform | None,
    settings: Settings,
    **options: Any,
) -> Key:
    """The longest key, or one of no length and a warning where no scheme can be calibrated."""
    try:
        return longest_key(fitting, measuring, settings, transform=transform, **options)
    except InputError as error:
        warn(f"No key length was measured. {error}")
        return Key(None)


def joint_p_value(transform: Transform | None, unseen: Templates, seed: int) -> float | None:
    """The joint test of the `unseen` output, if `transform` selected two or more features."""
    if transform is None or transform.method != "select" or unseen.values.shape[1] < 2:
        return None
    return joint_test(unseen, random_state=seed).p_value


def affordable(templates: Templates, features: int, seed: int) -> tuple[Indices, list[str]]:
    """All rows or, if there are very many, those of a sample of identities with a note of that."""
    rows = np.arange(len(templates.values))
    labelled = replace(templates, labels=rows) if templates.labels is None else templates
    chosen = affordable_rows(labelled, rows, features, seed)
    note = f"A random sample of {len(chosen):,} of the {len(rows):,} rows was used."
    return chosen, [note] if len(chosen) < len(rows) else []


def transformed(transform: Transform, templates: Templates) -> Templates:
    return templates.with_values(transform.features(templates))


def _independence(measuring: Templates, null: str, criteria: Criteria) -> Independence:
    tests = pairwise_hsic(
        measuring.values, measuring.labels, groups=measuring.groups, null=null, alpha=criteria.alpha
    )
    clique = max_clique(
        tests.adjacency, seconds=criteria.clique_seconds, random_state=criteria.random_state
    )
    nmcs = clique.size / len(tests.ndc)
    return Independence(
        tests.nec, nmcs, clique.size, clique.proven, tests.ndc, tests.mean_effect_size
    )
