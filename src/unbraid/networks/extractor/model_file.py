"""A trained extractor on disk. docs/images.md specifies the format."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from unbraid.imaging.models.network_file import TrainingSet
from unbraid.networks.devices import is_out_of_memory, memory_advice
from unbraid.networks.extractor.network import Network
from unbraid.networks.extractor.recipes import Architecture
from unbraid.networks.extractor.tensor_files import read_tensors, write_tensors
from unbraid.support.errors import InputError

_KIND = "extractor"
# Version 2 adds the sensor. Version 3 adds the depth, and has digests in place of names.
_VERSION = 3


@dataclass(frozen=True)
class Model:
    """An extractor, what it was trained on, and a record of that training."""

    extractor: Network
    training_set: TrainingSet
    training: dict[str, Any]


def save_model(model: Model, path: Path, *, overwrite: bool = False) -> None:
    """Write the weights, with the preprocessing that they need."""
    description: dict[str, Any] = {
        "architecture": asdict(model.extractor.architecture),
        **model.training_set.to_json(),
        "training": model.training,
    }
    tensors = model.extractor.state_dict()
    write_tensors(path, _KIND, _VERSION, description, tensors, overwrite=overwrite)


@memory_advice("The model does not fit.")
def load_model(path: Path) -> Model:
    """Rebuild a model on the CPU, with no download."""
    description, tensors = read_tensors(path, _KIND, _VERSION)
    try:
        stored = description["architecture"]
        extractor = Network(Architecture(**{**stored, "size": tuple(stored["size"])}))
        extractor.load_state_dict(tensors)
        return Model(extractor.eval(), TrainingSet.stored(description), description["training"])
    except InputError as error:
        raise InputError(f"{path} cannot be used: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"{path} is damaged: its weights do not fit its description.") from error
