"""The learner for embeddings, whether they are given or come from a network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from unbraid.binding.front_ends.embeddings import EmbeddingReader, Embeddings
from unbraid.binding.front_ends.traits import Vectors, as_doubles, matrices_of
from unbraid.binding.limits import MAX_FEATURES
from unbraid.calibration.learners.base import Learnt
from unbraid.calibration.learners.embeddings.fitting import Prepared, with_width
from unbraid.calibration.learners.embeddings.rehearsal import rehearse
from unbraid.calibration.learners.embeddings.whitening import fit_features, safe_directions_of
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import FEW_PERSONS, Split
from unbraid.data.splits import person_folds
from unbraid.data.templates import Templates
from unbraid.support.arrays import Reals
from unbraid.support.errors import InputError
from unbraid.support.progress import track

FOLDS = 10
# A transform is fitted again without each fold, which may take minutes each time.
_FOLDS_WITH_A_TRANSFORM = 5
# With few persons: how many splits are pooled, and into how many folds. One split's width can be
# off by half, so that takes more of them.
_SPLITS, _WIDTH_SPLITS, _FOLDS_OF_FEW = 7, 35, 4
# Samples of an identity that differ by less than this share of the variance are hardly captures.
_TOO_ALIKE = 0.01

# What "auto" stands for: from a trait's rows to an unfitted transform or None, and remarks.
ChooseTransform = Callable[[Templates, Settings], tuple[Any, tuple[str, ...]]]


@dataclass(frozen=True, eq=False)
class EmbeddingLearner(EmbeddingReader):
    """Its `traits` have only their names and columns as yet, and `transforms` are by trait."""

    transforms: Mapping[str, Any]
    choose_transform: ChooseTransform
    settings: Settings

    @property
    def most_folds(self) -> int:
        return _FOLDS_WITH_A_TRANSFORM if self.transforms else FOLDS

    def features(self, captures: Sequence[Vectors]) -> list[Reals]:
        if (count := sum(map(len, captures[0]))) > MAX_FEATURES:
            raise InputError(f"A scheme takes up to {MAX_FEATURES:,} features, not {count:,}.")
        return list(map(as_doubles, matrices_of(captures)))

    def learn(
        self, captures: Sequence[Vectors], split: Split, narrower: tuple[int, str] | None
    ) -> Learnt:
        settings, given = self.settings, self._templates(captures, split)
        transforms, notes = self._chosen_transforms(given)
        data, splits = Prepared.of(given, transforms, split, settings), _splits(split, settings)
        if narrower is None and len(splits) > 1:
            narrower = _cautious_width(data.values, splits, settings)
        splits = splits[:_SPLITS]
        rng = np.random.default_rng(settings.random_state)
        fitted = fit_features(data.values, splits[0], settings, rng, narrower)
        model = fitted.model
        same_width = replace(settings, width=model.width) if settings.whiten else settings

        if any(_is_fitted_here(transforms[name], given[name]) for name in transforms):
            safe = model.width, "it is the whole fit's"
            fronts = [
                _refitted(given, transforms, split, fold, settings, safe)
                for fold in track(np.unique(split.folds), "Fitting without each fold")
            ]
            held_out = [_by_row(fronts, split)]
        else:
            fits = [fitted, *(fit_features(data.values, x, same_width, rng) for x in splits[1:])]
            held_out = [
                _by_row(data.fronts_without(each, fit.without_fold), each)
                for each, fit in zip(splits, fits, strict=True)
            ]
            if transforms:
                notes.append(
                    "If the transform was fitted on these identities, the expected rates are "
                    "optimistic. Assess the scheme on identities that neither has seen."
                )
        if np.mean(model.within / (model.between + model.within)) < _TOO_ALIKE:
            notes.append(
                "An identity's samples hardly differ. If they are copies of one capture, with "
                "added noise or from one video, no real probe will open a record."
            )
        description = None if self.network is None else self.network.description
        return Learnt(
            replace(data.front(model), description=description, given=self.network),
            fitted.width,
            held_out,
            partial(rehearse, data.values, splits, settings, fitted.width.safe),
            tuple(notes),
        )

    def _templates(self, captures: Sequence[Vectors], split: Split) -> dict[str, Templates]:
        given = {}
        for trait, values in zip(self.traits, matrices_of(captures), strict=True):
            templates = Templates(values, split.identities, split.persons, trait.columns)
            given[trait.name] = templates if trait.columns else templates.with_values(values)
        return given

    def _chosen_transforms(
        self, given: Mapping[str, Templates]
    ) -> tuple[dict[str, Any], list[str]]:
        transforms, notes = dict(self.transforms), []
        for name in [name for name, each in transforms.items() if each == "auto"]:
            transforms[name], remarks = self.choose_transform(given[name], self.settings)
            notes += [f"{name}: {remark}" if name else remark for remark in remarks]
        return {name: each for name, each in transforms.items() if each is not None}, notes


def _is_fitted_here(transform: Any, templates: Templates) -> bool:
    from unbraid.transforms.own import is_fitted

    return isinstance(transform, str) or not is_fitted(transform, templates.values[:2])


def _refitted(
    given: Mapping[str, Templates],
    transforms: Mapping[str, Any],
    split: Split,
    fold: int,
    settings: Settings,
    safe: tuple[int, str],
) -> Embeddings:
    """All of the fit again without a `fold`, since a transform flatters those it was fitted on."""
    known = split.folds != fold
    others = {name: templates.take(known) for name, templates in given.items()}
    settings, rng = replace(settings, width=None), np.random.default_rng(settings.random_state)
    data = Prepared.of(others, transforms, split.take(known), settings)
    model = fit_features(data.values, split.take(known), settings, rng, safe).model
    return data.front(with_width(model, safe[0]))


def _by_row(fronts: Sequence[Embeddings], split: Split) -> list[Embeddings]:
    return [fronts[place] for place in np.unique(split.folds, return_inverse=True)[1]]


def _splits(split: Split, settings: Settings) -> list[Split]:
    if split.persons.max() + 1 >= FEW_PERSONS or not settings.whiten:
        return [split]
    seeds = (
        np.random.default_rng(settings.random_state).integers(2**32, size=_WIDTH_SPLITS).tolist()
    )
    folds = min(_FOLDS_OF_FEW, int(split.folds.max()) + 1)
    return [
        replace(split, folds=person_folds(split.persons, folds=folds, random_state=s))
        for s in seeds
    ]


def _cautious_width(values: Reals, splits: list[Split], settings: Settings) -> tuple[int, str]:
    """The lower quartile of the splits' safe widths, with what limits it."""
    if len(values) < values.shape[1]:
        # The same rows in fewer coordinates.
        values = values @ np.linalg.qr(values.T).Q
    widths = sorted(
        safe_directions_of(values, split, settings.enroll_samples)
        for split in track(splits, "Choosing the width")
    )
    return widths[len(widths) // 4]
