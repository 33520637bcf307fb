"""A model from `train` as an extractor, and its export to ONNX."""

import io
import json
import warnings
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from unbraid.imaging.models.network_file import NetworkFile
from unbraid.imaging.models.onnx import METADATA_KEY
from unbraid.imaging.pixels import Pixels
from unbraid.networks.devices import pick_device
from unbraid.networks.extractor.model_file import load_model
from unbraid.networks.extractor.weights import first_line
from unbraid.support.arrays import Singles
from unbraid.support.errors import InputError

_OPSET = 18


class TrainedExtractor(NetworkFile):
    kind = "model"

    def __init__(self, path: Path, device: str, depth: int | None = None) -> None:
        place, model = pick_device(device), load_model(path)
        super().__init__(path, model.training_set, depth)
        self.network = model.extractor.place(place)
        self.size = self.network.architecture.size

    def to_onnx(self) -> bytes:
        """One file, which says how to feed it and which model it came from."""
        import onnx

        channels, stream = self.network.architecture.channels, io.BytesIO()
        example = torch.rand(2, channels, *self.size, device=next(self.network.parameters()).device)
        try:
            with warnings.catch_warnings(action="ignore"):
                # The newer exporter needs a further package.
                torch.onnx.export(
                    _Normalised(self.network).eval(),
                    (example,),
                    stream,  # type: ignore[arg-type]
                    dynamo=False,
                    opset_version=_OPSET,
                    input_names=["images"],
                    output_names=["embeddings"],
                    dynamic_axes={"images": {0: "batch"}, "embeddings": {0: "batch"}},
                )
        except RuntimeError as error:
            raise InputError(f"{self.name} cannot be exported: {first_line(error)}") from error
        own = {
            "channels": "rgb" if channels == 3 else "grey",
            "scaling": "0..1",
            "source": self.sha256,
            **self.training_set.to_json(),
        }
        exported = onnx.load_from_string(stream.getvalue())
        onnx.helper.set_model_props(exported, {METADATA_KEY: json.dumps(own)})
        return bytes(exported.SerializeToString())

    def _features(self, images: Iterator[Pixels]) -> Singles:
        return self.network.embed(images)


class _Normalised(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return nn.functional.normalize(self.network(images))
