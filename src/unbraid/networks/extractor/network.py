"""The paper's feature extractor: a backbone and its head."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unbraid.imaging.pixels import WHITE, Pixels, with_channels
from unbraid.networks.devices import is_out_of_memory, memory_advice
from unbraid.networks.extractor.backbones import build_backbone
from unbraid.networks.extractor.recipes import RANDOM, Architecture
from unbraid.networks.extractor.weights import first_line
from unbraid.support.arrays import Singles
from unbraid.support.errors import InputError, option
from unbraid.support.precision import full_precision

_BATCH = 32
# Few enough that a large backbone ends a batch on a CPU before Ctrl-C feels ignored.
_BATCH_PIXELS = 2**19
# Keeps a blank image finite.
_SMALLEST_DEVIATION = 1e-4


class Network(nn.Module):
    """Images from 0 to 1 in, features out; `embed` scales those to unit length.

    The head is global average pooling, batch norm, dropout, a linear layer and batch norm.
    """

    def __init__(
        self, architecture: Architecture, weights: str = RANDOM, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone = build_backbone(architecture, weights)
        pooled = self._pooled_width()
        self.head = nn.Sequential(
            nn.BatchNorm1d(pooled),
            nn.Dropout(dropout),
            nn.Linear(pooled, architecture.width),
            nn.BatchNorm1d(architecture.width),
        )

    @property
    def batch_size(self) -> int:
        """How many images to take at a time outside training."""
        height, width = self.architecture.size
        return min(max(_BATCH_PIXELS // (height * width), 1), _BATCH)

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.head(self.pool(images))
        return features

    def pool(self, images: Tensor) -> Tensor:
        """What the backbone hands to the head."""
        if self.architecture.scaling == "range":
            scaled = 2 * images - 1
        else:
            deviation, mean = torch.std_mean(images, dim=(1, 2, 3), keepdim=True)
            scaled = (images - mean) / (deviation + _SMALLEST_DEVIATION)
        output = self.backbone(scaled.contiguous(memory_format=torch.channels_last))
        pooled: Tensor = output[0].mean((2, 3)) if self.architecture.cut else output
        return pooled

    def place(self, device: torch.device) -> "Network":
        """Move to `device`, in the memory layout that its convolutions prefer."""
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self

    @torch.inference_mode()
    @full_precision()
    @memory_advice("Free some, or embed on another device.")
    def embed(self, images: Iterable[Pixels]) -> Singles:
        """Unit-length embeddings, computed in float32 whatever the precision of training."""
        self.eval()
        device = next(self.parameters()).device
        remaining = (with_channels(image, self.architecture.channels) for image in images)
        parts = []
        while batch := list(islice(remaining, self.batch_size)):
            features = self(as_tensor(np.stack(batch), device))
            parts.append(functional.normalize(features).cpu().numpy())
        return np.concatenate(parts)

    @torch.no_grad()
    def _pooled_width(self) -> int:
        name, size = self.architecture.backbone, self.architecture.size
        self.backbone.eval()
        try:
            return self.pool(torch.zeros(1, self.architecture.channels, *size)).shape[1]
        except (RuntimeError, AssertionError) as error:
            if is_out_of_memory(error):
                raise
            raise InputError(
                f"{name} cannot take images of {size[0]} × {size[1]} ({first_line(error)}). "
                f"Choose another {option('size')}."
            ) from error
        finally:
            self.backbone.train()


def as_tensor(pixels: Pixels, device: torch.device) -> Tensor:
    """A batch of images, from 0 to 1."""
    return torch.from_numpy(pixels.astype(np.float32)).to(device) / WHITE
