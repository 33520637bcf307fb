"""Fit one transform, and check what it does on identities that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from unbraid.data.splits import split_by_person
from unbraid.data.templates import Templates, as_templates
from unbraid.independence.dimension import effective_dimension
from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.recognition.evaluation import can_evaluate, evaluate
from unbraid.studies.compare.result import Side
from unbraid.studies.compare.rows import affordable, joint_p_value, key_settings, transformed
from unbraid.studies.decorrelate.auto import Candidate, Trials, choose
from unbraid.studies.result import Result
from unbraid.support.checks import as_seed
from unbraid.support.errors import InputError, kept_warnings, option, warn, warn_of
from unbraid.transforms.autoencoder import Autoencoder
from unbraid.transforms.base import Transform
from unbraid.transforms.factory import METHODS
from unbraid.transforms.fitting import as_transform

AUTO = "auto"
ALPHA = 0.025
_CHECK_FIT_SHARE = 0.7
_FEWEST_HELD_OUT = 10
_MOST_HELD_OUT_ROWS = 5000


@dataclass(frozen=True)
class Figures:
    """One representation of the held-out rows. `eer` is None without repeated labels."""

    width: int
    nec: float | None
    mean_effect_size: float | None
    participation_ratio: float
    eer: float | None
    eer_interval: tuple[float, float] | None


@dataclass(frozen=True)
class Check:
    """What the method did to held-out persons, when fitted on the others."""

    held_out: Side
    null: str
    before: Figures
    after: Figures
    joint_p_value: float | None


@dataclass(frozen=True, eq=False)
class Decorrelation(Result):
    """`transform` is the product. `candidates` are what the method "auto" tried, at `frr`."""

    kind = "decorrelate"

    transform: Transform = field(repr=False)
    fitted_on: Side
    check: Check | None
    candidates: tuple[Candidate, ...]
    frr: float
    random_state: int
    warnings: tuple[str, ...] = ()

    def _figures(self) -> dict[str, Any]:
        return self._fields_but("transform", "candidates", "frr") | {
            "method": self.transform.method,
            "n_features": self.transform.n_features_in_,
            "n_components": self.transform.n_components_,
            "settings": self.transform.settings(),
            "alpha": ALPHA,
            "auto": {"frr": self.frr, "candidates": self.candidates} if self.candidates else None,
        }

    def to_frame(self) -> pd.DataFrame:
        """The held-out figures before and after the transform; empty without a check."""
        if self.check is None:
            return pd.DataFrame()
        return pd.DataFrame([self.check.before, self.check.after], index=["before", "after"])


def decorrelate(
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    method: Any = AUTO,
    n_components: int | None = None,
    among: Sequence[str] | None = None,
    check: bool = True,
    frr: float = 0.10,
    enroll_samples: int = 3,
    random_state: int | None = 0,
    **options: Any,
) -> Decorrelation:
    """Fit a transform on all rows; `check` first measures the method on 30% of the persons.

    `X`, `labels` and `groups` are as in `audit`. `method` is a name, with `n_components` and
    `options` as in `make_transform`, or any scikit-learn transformer, of which a copy is fitted.
    "auto" picks, `among` methods, the one and the width that give the longest key at `frr` with
    `enroll_samples`. `random_state` seeds the splits and the method.
    A selection is not fitted again after its check, so the joint test is of the features kept.
    Of a very large set, a sample of identities is used.
    """
    random_state = as_seed(random_state)
    templates = as_templates(X, labels, groups)
    chosen, sampled = affordable(templates, templates.values.shape[1], random_state)
    templates = templates.take(chosen) if sampled else templates
    if isinstance(method, str) and method not in (AUTO, *METHODS):
        raise InputError(f"There is no method {method!r}. Choose from: auto, {', '.join(METHODS)}.")
    if among is not None and method != AUTO:
        raise InputError(
            f"{option('among')} lists the methods that auto tries; leave out it or "
            f"{option('method')}."
        )
    candidates: tuple[Candidate, ...] = ()
    with kept_warnings() as notes:
        if method == AUTO:
            if options:
                raise InputError(f"The method auto has no option {min(options)}; name a method.")
            trials = Trials(templates, key_settings(frr, enroll_samples, random_state))
            candidates = choose(trials, among, n_components)
            best = next(candidate for candidate in candidates if candidate.chosen)
            method = best.method
            n_components = n_components if method == "select" else best.width
        transform = as_transform(method, None, n_components, random_state, **options)
        if check:
            transform, fitted_on, checked = _fit_with_check(transform, templates, random_state)
        else:
            transform, fitted_on, checked = transform.fit(templates), templates, None
    kept = warn_of([*templates.notes, *sampled, *notes])
    return Decorrelation(
        transform, Side.of(fitted_on), checked, candidates, frr, random_state, kept
    )


def _fit_with_check(
    transform: Transform, templates: Templates, random_state: int
) -> tuple[Transform, Templates, Check | None]:
    """The fitted transform, the rows that it was fitted on, and the check."""
    sides = _split(templates, random_state)
    try:
        trial = None if sides is None else clone(transform).fit(sides[0])
    except InputError:
        # Fitting on all rows either raises this again, or shows that a part was too few.
        trial = None
    if sides is None or trial is None:
        transform.fit(templates)
        warn(
            "The transform was not checked on unseen identities: there are too few persons to "
            "hold some out."
        )
        return transform, templates, None
    checked = _check(trial, sides[1], random_state)
    if trial.method == "select":
        return trial, sides[0], checked
    if isinstance(trial, Autoencoder):
        return trial.train_again(templates), templates, checked
    return transform.fit(templates), templates, checked


def _split(templates: Templates, random_state: int) -> tuple[Templates, Templates] | None:
    rows = len(templates.values)
    if Side.of(templates).persons * (1 - _CHECK_FIT_SHARE) < _FEWEST_HELD_OUT:
        return None
    fitting = split_by_person(
        np.arange(rows) if templates.labels is None else templates.labels,
        templates.groups,
        fit_share=max(_CHECK_FIT_SHARE, 1 - _MOST_HELD_OUT_ROWS / rows),
        random_state=random_state,
    )
    return templates.take(fitting), templates.take(~fitting)


def _check(transform: Transform, held_out: Templates, random_state: int) -> Check:
    after = transformed(transform, held_out)
    repeats = held_out.labels is not None and can_evaluate(held_out.labels)
    null = "grouped" if repeats else "gamma"
    joint = joint_p_value(transform, after, random_state)
    figures = _figures(held_out, null, random_state), _figures(after, null, random_state)
    return Check(Side.of(held_out), null, *figures, joint)


def _figures(rows: Templates, null: str, seed: int) -> Figures:
    values, tests = rows.values, None
    if values.shape[1] > 1:
        tests = pairwise_hsic(values, rows.labels, groups=rows.groups, null=null, alpha=ALPHA)
    found = (
        evaluate(values, rows.labels, rows.groups, random_state=seed) if null == "grouped" else None
    )
    return Figures(
        width=values.shape[1],
        nec=None if tests is None else tests.nec,
        mean_effect_size=None if tests is None else tests.mean_effect_size,
        participation_ratio=effective_dimension(values).participation_ratio,
        eer=None if found is None else found.eer,
        eer_interval=None if found is None else found.eer_interval,
    )
