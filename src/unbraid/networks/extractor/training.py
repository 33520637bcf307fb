"""A whole training run: seeded, with progress and checkpoints."""

import hashlib
import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from unbraid.imaging.pixels import Pixels
from unbraid.networks.devices import memory_advice
from unbraid.networks.extractor.backbones import check_patches
from unbraid.networks.extractor.checkpoints import read_checkpoint, write_checkpoint
from unbraid.networks.extractor.head_whitening import whiten_head
from unbraid.networks.extractor.network import Network
from unbraid.networks.extractor.recipes import RANDOM, Recipe
from unbraid.networks.extractor.trainer import Trainer
from unbraid.support.arrays import Indices
from unbraid.support.progress import progress

CHECKPOINT_SECONDS = 15.0
# A large backbone's checkpoint is a gigabyte, and on a GPU takes longer to write than an epoch.
WORK_PER_WRITE = 10


def fingerprint_of(pixels: Pixels, labels: Indices, recipe: Recipe, seed: int) -> str:
    """Equal for two runs only if one may stand for the other."""
    total = hashlib.sha256(json.dumps([asdict(recipe), seed, labels.tolist()]).encode())
    for image in pixels:
        total.update(hashlib.sha256(image.tobytes()).digest()[:16])
    return total.hexdigest()


@memory_advice("Use a smaller batch size, input size or backbone.")
def fit_extractor(
    pixels: Pixels,
    labels: Indices,
    recipe: Recipe,
    *,
    device: torch.device,
    seed: int,
    checkpoint: Path,
    discard_other: bool = False,
) -> tuple[Network, dict[str, Any]]:
    """Train, or go on from `checkpoint`; return the extractor and a JSON record of the run."""
    fingerprint = fingerprint_of(pixels, labels, recipe, seed)
    saved = read_checkpoint(checkpoint, fingerprint, discard_other=discard_other)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        _seed(seed, 0)
        # A checkpoint holds every weight, so going on needs no download.
        trainer = Trainer(pixels, labels, recipe, RANDOM if saved else recipe.weights, device)
        check_patches(trainer.extractor.backbone, trainer.extractor.architecture)
        if saved:
            saved.restore(trainer)
        resumed = len(trainer.history)
        _run_epochs(trainer, seed, checkpoint, fingerprint)
        if trainer.best:
            trainer.extractor.load_state_dict(trainer.best)
        if recipe.whiten:
            _seed(seed, recipe.epochs + 1)
            whiten_head(trainer.extractor, pixels, labels, augmented=recipe.augment)
    return trainer.extractor.eval(), {
        "fingerprint": fingerprint,
        # A path would tell the model's users about its trainer's disk.
        "recipe": asdict(recipe) | {"weights": Path(recipe.weights).name},
        "seed": seed,
        "device": device.type,
        "precision": str(trainer.dtype).removeprefix("torch."),
        "resumed_after_epoch": resumed,
        "kept_epoch": trainer.best_epoch,
        "history": [asdict(epoch) for epoch in trainer.history],
    }


def _run_epochs(trainer: Trainer, seed: int, checkpoint: Path, fingerprint: str) -> None:
    first, last = len(trainer.history), trainer.recipe.epochs
    task = f"Training, resumed after epoch {first}" if first else "Training"
    due = time.monotonic() + CHECKPOINT_SECONDS
    with progress(task, (last - first) * trainer.batches) as advance:
        for epoch in range(first + 1, last + 1):
            _seed(seed, epoch)
            trainer.run_epoch(advance)
            if (start := time.monotonic()) >= due:
                write_checkpoint(checkpoint, trainer, fingerprint)
                end = time.monotonic()
                due = end + max(CHECKPOINT_SECONDS, WORK_PER_WRITE * (end - start))


def _seed(seed: int, epoch: int) -> None:
    """Each epoch has a stream of its own, so a checkpoint need hold no generator."""
    torch.manual_seed(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]))
