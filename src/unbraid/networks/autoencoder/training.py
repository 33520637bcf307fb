"""Training the DCCAE, and running its encoder. Arrays go in and come out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unbraid.networks.autoencoder.dccae import DCCAE, Encoder
from unbraid.networks.autoencoder.losses import decov_loss, kld_loss, reconstruction_loss, srip_loss
from unbraid.networks.devices import pick_device
from unbraid.support.arrays import NamedArrays
from unbraid.support.errors import InputError
from unbraid.support.progress import track

_BATCH_SIZE = 128
_LARGEST_GRADIENT = 1.0
_ROWS_FOR_NORMS = 4096


@dataclass(frozen=True)
class Recipe:
    """Equation 8, L = L_R + β·L_S, and how to descend it. `penalty` names L_S."""

    penalty: str
    beta: float
    rho: float
    standardize: bool
    optimizer: str
    learning_rate: float
    steps: int
    seed: int


def train_encoder(
    inputs: NDArray[Any], offset: NDArray[Any], width: int, recipe: Recipe
) -> tuple[NamedArrays, float]:
    """The encoder's weights, and the last L_R. The embeddings are `inputs + offset`."""
    device = pick_device()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        network = DCCAE(inputs.shape[1], width, recipe.rho).to(device)
    rows, shift = (torch.tensor(a, dtype=torch.float32, device=device) for a in (inputs, offset))
    optimizer, schedule = _descent(network, recipe)
    rng = np.random.default_rng(recipe.seed)
    batches = _batches(len(rows), _BATCH_SIZE, rng)
    for _ in track(range(recipe.steps), f"Training the {recipe.penalty} autoencoder"):
        batch = rows[next(batches)]
        reconstruction, code, activations = network(batch)
        error = reconstruction_loss(batch + shift, reconstruction + shift)
        loss = error + recipe.beta * _penalty(network, code, activations, recipe)
        if not loss.isfinite():
            raise InputError(f"Training diverged at beta = {recipe.beta:g}. Lower beta.")
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _LARGEST_GRADIENT, foreach=True)
        optimizer.step()
        schedule.step()
    # Running averages lag behind the weights, most of all after a short training.
    sample = rows[rng.permutation(len(rows))[:_ROWS_FOR_NORMS]]
    torch.optim.swa_utils.update_bn([sample], network.encoder)
    weights = {name: value.cpu().numpy() for name, value in network.encoder.state_dict().items()}
    return weights, error.item()


def run_encoder(weights: NamedArrays, inputs: NDArray[np.float64]) -> NDArray[np.float64]:
    """The codes. Double precision keeps a row's code the same in any batch."""
    with torch.device("meta"):
        encoder = Encoder(inputs.shape[1], len(weights["code.norm.bias"]))
    encoder.load_state_dict({name: torch.tensor(a) for name, a in weights.items()}, assign=True)
    with torch.inference_mode():
        code: NDArray[np.float64] = encoder.double().eval()(torch.tensor(inputs))[1].numpy()
    return code


def _penalty(network: DCCAE, code: Tensor, activations: list[Tensor], recipe: Recipe) -> Tensor:
    if recipe.penalty == "kld":
        return kld_loss(activations, recipe.rho)
    if recipe.penalty == "srip":
        return srip_loss(network.weights())
    return decov_loss(code, standardize=recipe.standardize)


def _descent(
    network: DCCAE, recipe: Recipe
) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
    optimizer = (
        torch.optim.SGD(network.parameters(), recipe.learning_rate, momentum=0.9, fused=True)
        if recipe.optimizer == "sgd"
        else torch.optim.Adam(network.parameters(), recipe.learning_rate, fused=True)
    )
    warm_up = max(recipe.steps // 10, 1)
    return optimizer, torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warm_up, 1 - step / recipe.steps)
    )


def _batches(rows: int, size: int, rng: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    """Shuffled batches without end. An epoch's are of near-equal size, so none is one row."""
    while True:
        yield from np.array_split(rng.permutation(rows), max(round(rows / size), 1))
