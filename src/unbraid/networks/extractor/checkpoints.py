"""A trainer's whole state on disk, so that a killed run goes on as if it had never stopped."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from unbraid.networks.extractor.tensor_files import read_tensors, write_tensors
from unbraid.networks.extractor.trainer import Epoch, Trainer
from unbraid.support.errors import InputError, option

_KIND = "extractor checkpoint"
_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """What `read_checkpoint` found."""

    path: Path
    description: dict[str, Any]
    tensors: dict[str, Tensor]

    def restore(self, trainer: Trainer) -> None:
        """Bring a new trainer of the same run to where this one stopped."""
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in self.tensors.items():
            part, _, name = key.partition("/")
            parts[part][name] = tensor
        try:
            trainer.learned.load_state_dict(parts.pop("learned"))
            trainer.best = parts.pop("best", {})
            states = {int(number): state for number, state in parts.items()}
            trainer.optimiser.load_state_dict({**trainer.optimiser.state_dict(), "state": states})
            if self.description["scaler"]:
                trainer.scaler.load_state_dict(self.description["scaler"])
            trainer.history = [Epoch(**epoch) for epoch in self.description["history"]]
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{self.path} is damaged. Delete it to start afresh.") from error
        _match_layouts(trainer)


def write_checkpoint(path: Path, trainer: Trainer, fingerprint: str) -> None:
    """Replace the last checkpoint. `fingerprint` names the run: its images, recipe and seed."""
    parts = {
        "learned": trainer.learned.state_dict(),
        "best": trainer.best,
        **trainer.optimiser.state_dict()["state"],
    }
    tensors = {f"{part}/{name}": parts[part][name] for part in parts for name in parts[part]}
    description = {
        "fingerprint": fingerprint,
        "history": [asdict(epoch) for epoch in trainer.history],
        "scaler": trainer.scaler.state_dict(),
    }
    write_tensors(path, _KIND, _VERSION, description, tensors, overwrite=True)


def read_checkpoint(path: Path, fingerprint: str, *, discard_other: bool) -> Checkpoint | None:
    """This run's checkpoint, if it has one. Another run's is an error unless it may be lost."""
    if not path.exists():
        return None
    try:
        description, tensors = read_tensors(path, _KIND, _VERSION)
        if description.get("fingerprint") != fingerprint:
            raise InputError(f"{path} is from a run with other images, settings or seed.")
    except InputError as error:
        if discard_other:
            return None
        raise InputError(f"{error} Use {option('overwrite=True')} to start afresh.") from error
    return Checkpoint(path, description, tensors)


def _match_layouts(trainer: Trainer) -> None:
    """The fused optimiser walks raw memory, so its state must lie as its parameter does."""
    for parameter, state in trainer.optimiser.state.items():
        for name, value in state.items():
            if value.shape == parameter.shape:
                state[name] = parameter.detach().clone().copy_(value)
