"""One extractor in training: its loss, its optimiser, and an epoch of work."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from unbraid.imaging.pixels import Pixels
from unbraid.networks.devices import training_dtype
from unbraid.networks.extractor.aamp import AAMPLoss
from unbraid.networks.extractor.augmentation import MIRRORS, augment, mirror
from unbraid.networks.extractor.backbones import freeze_early_layers
from unbraid.networks.extractor.network import Network, as_tensor
from unbraid.networks.extractor.recipes import RANDOM, Recipe
from unbraid.networks.extractor.schedules import after_plateaus, one_cycle
from unbraid.networks.hsic.penalty import HSICPenalty
from unbraid.support.arrays import Indices, Mask
from unbraid.support.errors import InputError, option

_MOMENTUM = 0.9


@dataclass(frozen=True)
class Epoch:
    """Mean losses of one pass, and the learning rate at its end."""

    loss: float
    hsic: float | None
    validation_loss: float | None
    learning_rate: float


class Trainer:
    """`labels` number the identities from 0. `weights` is where the backbone starts from."""

    def __init__(
        self,
        pixels: Pixels,
        labels: Indices,
        recipe: Recipe,
        weights: str,
        device: torch.device,
    ) -> None:
        self.pixels, self.labels, self.recipe, self.device = pixels, labels, recipe, device
        self.classes = int(labels.max()) + 1
        validating = last_images(labels) & (recipe.schedule == "plateau")
        self.training_rows = np.flatnonzero(~validating)
        self.validation_rows = np.flatnonzero(validating)
        # Even batches of two or more, which batch norm needs.
        count = len(self.training_rows)
        self.batches = min(math.ceil(count / recipe.batch_size), count // 2)

        architecture = recipe.architecture(*pixels.shape[1:])
        self.extractor = Network(architecture, weights, recipe.dropout).place(device)
        if recipe.freeze_early and recipe.weights != RANDOM:
            freeze_early_layers(self.extractor.backbone)
        outputs = self.classes * (MIRRORS if recipe.mirror else 1)
        self.aamp = AAMPLoss(recipe.width, outputs, recipe.scale).to(device)
        self.learned = nn.ModuleDict({"extractor": self.extractor, "aamp": self.aamp})
        self.optimiser = _optimiser(self.learned, recipe)
        if device.type == "cpu":
            _hear_interrupts(self.extractor)
        self.dtype = training_dtype(device)
        self.scaler = torch.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self.history: list[Epoch] = []
        self.best: dict[str, Tensor] = {}

    @property
    def best_epoch(self) -> int:
        """The epoch to keep, from 1: that of the least validation loss, or else the last."""
        losses = self._validation_losses()
        return int(np.argmin(losses)) + 1 if losses else len(self.history)

    def run_epoch(self, advance: Callable[[int], None]) -> None:
        """Pass once over the training images, drawing from PyTorch's global generator."""
        self.extractor.train()
        order = self.training_rows[torch.randperm(len(self.training_rows)).numpy()]
        losses = []
        for number, rows in enumerate(np.array_split(order, self.batches)):
            done = (len(self.history) + number / self.batches) / self.recipe.epochs
            rate = self._set_rate(done)
            losses.append(self._step(rows, done))
            advance(1)
        loss, penalty = torch.stack(losses).mean(0).tolist()
        validation = self._validate()
        if not math.isfinite(loss + penalty + (validation or 0)):
            raise InputError(
                f"Training diverged in epoch {len(self.history) + 1}. Use a smaller "
                f"{option('learning_rate')} than {self.recipe.learning_rate:g}."
            )
        self.history.append(Epoch(loss, penalty if self.recipe.hsic else None, validation, rate))
        if validation is not None and self.best_epoch == len(self.history):
            self.best = {name: value.clone() for name, value in self.extractor.state_dict().items()}

    def _step(self, rows: Indices, done: float) -> Tensor:
        recipe = self.recipe
        images, identities = self._batch(rows)
        labels = identities
        if recipe.augment:
            images = augment(images)
        if recipe.mirror:
            images, labels = mirror(images, identities, self.classes)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            features = self.extractor(images)
        # Angles are too fine for 16 bits.
        features = features.float()
        grown = done / recipe.margin_warmup if done < recipe.margin_warmup else 1.0
        loss = self.aamp(features, labels, grown * recipe.margin)
        penalty = torch.zeros_like(loss)
        if recipe.hsic:
            penalty = HSICPenalty()(nn.functional.normalize(features), identities)

        self.optimiser.zero_grad()
        self.scaler.scale(loss + recipe.hsic * penalty).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return torch.stack([loss, penalty]).detach()

    @torch.no_grad()
    def _validate(self) -> float | None:
        count = len(self.validation_rows)
        if not count:
            return None
        self.extractor.eval()
        total = 0.0
        for rows in np.array_split(self.validation_rows, math.ceil(count / self.recipe.batch_size)):
            images, labels = self._batch(rows)
            loss = self.aamp(self.extractor(images), labels, self.recipe.margin)
            total += len(rows) * float(loss)
        return total / count

    def _batch(self, rows: Indices) -> tuple[Tensor, Tensor]:
        labels = torch.as_tensor(self.labels[rows], dtype=torch.long, device=self.device)
        return as_tensor(self.pixels[rows], self.device), labels

    def _set_rate(self, done: float) -> float:
        plateau = self.recipe.schedule == "plateau"
        share = after_plateaus(self._validation_losses()) if plateau else one_cycle(done)
        for group in self.optimiser.param_groups:
            group["lr"] = share * self.recipe.learning_rate
        return share * self.recipe.learning_rate

    def _validation_losses(self) -> list[float]:
        return [past.validation_loss for past in self.history if past.validation_loss is not None]


def last_images(labels: Indices) -> Mask:
    """Mark the last row of each identity that has more than one: image 6 in SDUMLA-HMT."""
    _, from_end, counts = np.unique(labels[::-1], return_index=True, return_counts=True)
    last = np.zeros(len(labels), bool)
    last[len(labels) - 1 - from_end[counts > 1]] = True
    return last


def _optimiser(learned: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    trained = [parameter for parameter in learned.parameters() if parameter.requires_grad]
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.schedule == "plateau":
        return torch.optim.SGD(trained, rate, momentum=_MOMENTUM, weight_decay=decay)
    return torch.optim.AdamW(trained, rate, weight_decay=decay, fused=True)


def _hear_interrupts(network: nn.Module) -> None:
    """A backward pass is one long call, deaf to Ctrl-C unless it runs some Python on its way."""
    for parameter in network.parameters():
        if parameter.requires_grad:
            parameter.register_hook(lambda _: None)
