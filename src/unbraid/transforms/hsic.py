"""The method `hsic`: the linear map, and a trained correction where validation supports one."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from unbraid.data.templates import Templates, encode
from unbraid.support.arrays import NamedArrays
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import require_torch, warn
from unbraid.support.progress import track
from unbraid.transforms.base import Matrix
from unbraid.transforms.linear import LinearMap, LinearTransform, fit_linear_map
from unbraid.transforms.principal import principal_axes
from unbraid.transforms.validation import MIN_VALIDATION_IDENTITIES, Quality, hold_out, quality

_INPUTS_PER_OUTPUT = 2
_FAINTEST_INPUT = 0.1
_FIRST_CHECK = 20
_PATIENCE = 2
# In the merit of a checkpoint, an EER 10% lower is worth 0.01 of NEC.
_NEC_PER_LOG_EER = 0.1
_CLEAR_GAIN = 0.015
_ROWS_FOR_MEAN = 20_000
_DEVIATIONS = "spread"  # The file's name for the outputs' standard deviations.


@dataclass(frozen=True)
class _Stage:
    """The linear map and the network's weights after some steps."""

    linear: LinearMap
    weights: NamedArrays

    def features(self, values: Matrix) -> Matrix:
        linear = self.linear
        projected = (values - linear.mean) @ linear.projection
        return projected[:, : linear.width] + _correction(self.weights, projected)


@dataclass(eq=False, repr=False, kw_only=True)
class HSICTransform(LinearTransform):
    """The linear map plus a small network, trained on HSIC and a term that preserves identity.

    `beta` weighs the HSIC penalty. The network is first trained on part of the identities, for at
    most `max_steps`, and checked on the others. If a checkpoint is clearly better than that in
    NEC and EER together, with an EER within `max_eer_ratio` times the linear map's, it is trained
    again on all for that many steps. Otherwise `steps_` is 0, and the output is that of "linear".
    Fitting needs PyTorch; applying does not.
    """

    method = "hsic"
    _stored = (*LinearTransform._stored, "weights_", "steps_", "validation_")

    beta: float = 8.0
    max_steps: int = 1280
    max_eer_ratio: float = 1.25

    def _fit(self, templates: Templates) -> None:
        real_number("beta", self.beta, 0)
        whole_number("max_steps", self.max_steps, 1)
        real_number("max_eer_ratio", self.max_eer_ratio, 0)
        require_torch("The method hsic (unlike its untrained part, linear)")
        linear = self._fit_map(templates)
        self.weights_: NamedArrays = {}
        self.validation_: list[dict[str, Any]] = []
        self.steps_ = self._useful_steps(templates, linear.width) if linear.width > 1 else 0
        if self.steps_:
            stages = itertools.islice(self._stages(templates, linear), self.steps_)
            (stage,) = deque(track(stages, "Training hsic on all identities", self.steps_), 1)
            stage = _centred(stage, templates.values)
            self.projection_, self.weights_ = stage.linear.projection, stage.weights

    def _apply(self, values: Matrix) -> Matrix:
        projected = super()._apply(values)
        if not self.weights_:
            return projected
        correction = _correction(self.weights_, projected)
        return projected[:, : correction.shape[1]] + correction

    def _useful_steps(self, templates: Templates, width: int) -> int:
        sides = hold_out(templates, self.random_state)
        if sides is None:
            warn(
                f"hsic needs about {4 * MIN_VALIDATION_IDENTITIES} identities with two or more "
                "rows to validate its training, so it keeps its linear map.",
                stacklevel=4,
            )
            return 0
        training, validation = sides
        principal = principal_axes(training.values)
        width = min(width, len(principal.variances))
        linear = fit_linear_map(training, width, self.shrinkage_, self.whitening_, principal)
        untrained = (validation.values - linear.mean) @ linear.projection[:, :width]
        origin = self._noted(0, quality(untrained, validation))
        # A few errors' worth keeps the ratio of two tiny EERs from meaning much.
        floor = 1 / len(validation.values)
        best_steps, best_merit, misses = 0, _CLEAR_GAIN, 0
        for steps, stage in self._checkpoints(training, linear):
            features = _centred(stage, training.values).features(validation.values)
            found = self._noted(steps, quality(features, validation))
            ratio = (found.eer + floor) / (origin.eer + floor)
            merit = found.nec - origin.nec - _NEC_PER_LOG_EER * math.log(ratio)
            misses += 1
            if merit > best_merit and ratio <= self.max_eer_ratio:
                best_steps, best_merit, misses = steps, merit, 0
            if misses > _PATIENCE:
                break
        return best_steps

    def _noted(self, steps: int, found: Quality) -> Quality:
        self.validation_.append({"steps": steps, "nec": found.nec, "eer": found.eer})
        return found

    def _checkpoints(self, training: Templates, linear: LinearMap) -> Iterator[tuple[int, _Stage]]:
        """The stages after 20, 40, 80 steps and so on, and the last."""
        due = _FIRST_CHECK
        steps = track(range(1, self.max_steps + 1), "Training hsic, until it stops helping")
        for step, stage in zip(steps, self._stages(training, linear), strict=False):
            if step in (due, self.max_steps):
                due *= 2
                yield step, stage

    def _stages(self, templates: Templates, linear: LinearMap) -> Iterator[_Stage]:
        from unbraid.networks.hsic.training import Problem, descend

        inputs = slice(_INPUTS_PER_OUTPUT * linear.width)
        linear = replace(linear, projection=linear.projection[:, inputs].copy())
        projected = (templates.values - linear.mean) @ linear.projection
        # Faint directions are not blown up to the size of the others.
        gain = 1 / np.sqrt(linear.variances[inputs] + _FAINTEST_INPUT)
        deviations = np.sqrt(linear.variances[: linear.width])
        identities = encode(templates.require_labels("The method hsic"))
        problem = Problem(projected * gain, projected[:, : linear.width], deviations, identities)
        seed = int(np.random.default_rng(self.random_state).integers(2**32))
        for weights in descend(problem, beta=self.beta, seed=seed):
            yield _Stage(linear, {**weights, "gain": gain, _DEVIATIONS: deviations})


def _centred(stage: _Stage, values: Matrix) -> _Stage:
    """Training centres each batch, so the last bias is left for the end."""
    linear, sample = stage.linear, values[:: len(values) // _ROWS_FOR_MEAN + 1]
    offset = _correction(stage.weights, (sample - linear.mean) @ linear.projection).mean(axis=0)
    bias = stage.weights["last.bias"] - offset / stage.weights[_DEVIATIONS]
    return _Stage(linear, {**stage.weights, "last.bias": bias})


def _correction(weights: NamedArrays, projected: Matrix) -> Matrix:
    """`networks.hsic.training.Correction` in NumPy, so that a saved transform needs no PyTorch."""
    hidden = inputs = projected * weights["gain"]
    for layer in ("first", "second"):
        hidden = hidden @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
        hidden = hidden * expit(hidden)
    last = np.hstack([inputs, hidden]) @ weights["last.weight"].T + weights["last.bias"]
    return weights[_DEVIATIONS] * last
