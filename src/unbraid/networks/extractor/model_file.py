"""A trained extractor on disk. docs/images.md specifies the format."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from unbraid.imaging.ridges.sensor import Sensor
from unbraid.networks.devices import is_out_of_memory, memory_advice
from unbraid.networks.extractor.network import Network
from unbraid.networks.extractor.recipes import Architecture
from unbraid.networks.extractor.tensor_files import read_tensors, write_tensors
from unbraid.support.errors import InputError

_KIND = "extractor"
# Version 2 adds the sensor, and is written only where there is one.
_VERSION = 2


@dataclass(frozen=True)
class Model:
    """An extractor, the persons that it was trained on, and a record of that training.

    With a `sensor`, it was trained on unwrapped fingers.
    """

    extractor: Network
    persons: tuple[str, ...]
    training: dict[str, Any]
    sensor: Sensor | None = None


def save_model(model: Model, path: Path, *, overwrite: bool = False) -> None:
    """Write the weights, with the preprocessing that they need."""
    description: dict[str, Any] = {
        "architecture": asdict(model.extractor.architecture),
        "persons": model.persons,
        "training": model.training,
    }
    tensors = model.extractor.state_dict()
    if model.sensor is not None:
        description["sensor"] = asdict(model.sensor)
    write_tensors(path, _KIND, 2 if model.sensor else 1, description, tensors, overwrite=overwrite)


@memory_advice("The model does not fit.")
def load_model(path: Path) -> Model:
    """Rebuild a model on the CPU, with no download."""
    description, tensors = read_tensors(path, _KIND, _VERSION)
    try:
        stored = description["architecture"]
        extractor = Network(Architecture(**{**stored, "size": tuple(stored["size"])}))
        extractor.load_state_dict(tensors)
        sensor = Sensor.stored(description["sensor"]) if description["version"] > 1 else None
        return Model(
            extractor.eval(), tuple(description["persons"]), description["training"], sensor
        )
    except InputError as error:
        raise InputError(f"{path} cannot be used: {error}") from error
    except (KeyError, TypeError, AttributeError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"{path} is damaged: its weights do not fit its description.") from error
