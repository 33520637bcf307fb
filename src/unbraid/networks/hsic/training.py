"""Training the small residual network of the method `hsic`. Arrays go in and come out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from unbraid.networks.devices import pick_device
from unbraid.networks.hsic.penalty import HSICPenalty
from unbraid.support.arrays import Indices, NamedArrays

_HIDDEN = 96
_IDENTITIES_IN_BATCH = 256
_WEIGHT_DECAY = 0.05
_AVERAGING = 0.05
_SHARPNESS = 2.25
_FASTEST_RATE = 4e-3
_RATE_TIMES_INPUTS = 0.04


@dataclass(frozen=True)
class Problem:
    """The network sees `inputs`, and adds its output, times `deviations`, to `start`."""

    inputs: NDArray[np.float64]
    start: NDArray[np.float64]
    deviations: NDArray[np.float64]
    identities: Indices


class Correction(nn.Module):
    """A linear map beside two hidden layers. It starts at zero, which is the linear map."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, _HIDDEN)
        self.second = nn.Linear(_HIDDEN, _HIDDEN)
        self.last = nn.Linear(inputs + _HIDDEN, outputs)
        for layer in (self.first, self.second):
            nn.init.kaiming_normal_(layer.weight)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = functional.silu(self.second(functional.silu(self.first(inputs))))
        correction: Tensor = self.last(torch.cat([inputs, hidden], dim=1))
        return correction


def descend(problem: Problem, *, beta: float, seed: int) -> Iterator[NamedArrays]:
    """Take steps without end, yielding a running average of the weights after each.

    The loss is `identity_loss` plus β times the HSIC that a feature shares with all the others.
    """
    device = pick_device()
    inputs, start, deviations = (
        torch.tensor(array, dtype=torch.float32, device=device)
        for array in (problem.inputs, problem.start, problem.deviations)
    )
    identities = torch.tensor(problem.identities, device=device)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Correction(inputs.shape[1], start.shape[1]).to(device)
    # Adam moves every weight at once, so an output moves in proportion to the number of inputs.
    learning_rate = min(_FASTEST_RATE, _RATE_TIMES_INPUTS / inputs.shape[1])
    optimizer = torch.optim.AdamW(
        network.parameters(), learning_rate, weight_decay=_WEIGHT_DECAY, fused=True
    )
    penalty, others = HSICPenalty(), start.shape[1] - 1
    average = {name: value.clone() for name, value in network.state_dict().items()}
    for rows in _batches(problem.identities, np.random.default_rng(seed)):
        features = start[rows] + deviations * network(inputs[rows])
        features = features - features.mean(0)
        loss = identity_loss(features) + beta * others * penalty(features, identities[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for name, value in network.state_dict().items():
            average[name] = average[name].lerp(value, _AVERAGING)
        yield {name: value.cpu().numpy() for name, value in average.items()}


def identity_loss(features: Tensor) -> Tensor:
    """The cross-entropy of finding, by cosine, each row's partner: rows 2i and 2i + 1 are a pair.

    Cosines of strangers shrink with the root of the width, so the scale grows with it.
    """
    unit = functional.normalize(features)
    logits = _SHARPNESS * features.shape[1] ** 0.5 * unit @ unit.T
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    partners = torch.arange(len(unit), device=unit.device) ^ 1
    return functional.cross_entropy(logits.masked_fill(itself, -torch.inf), partners)


def _batches(identities: Indices, rng: np.random.Generator) -> Iterator[Indices]:
    """Two adjacent rows from each of many identities: dependence shows across identities."""
    order = np.argsort(identities, kind="stable")
    sizes = np.bincount(identities)
    firsts = np.cumsum(sizes) - sizes
    repeated = np.flatnonzero(sizes > 1)
    while True:
        chosen = rng.choice(repeated, min(len(repeated), _IDENTITIES_IN_BATCH), replace=False)
        one = rng.integers(sizes[chosen])
        other = (one + rng.integers(1, sizes[chosen])) % sizes[chosen]
        yield order[(firsts[chosen, None] + np.column_stack([one, other])).ravel()]
