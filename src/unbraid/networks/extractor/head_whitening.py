"""Fitting the head again after training, so that it serves identities that it never saw.

A head that is trained on few identities keeps little but the directions that part those. This one
keeps all of the backbone's, and damps the ones along which one identity's images differ.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unbraid.imaging.pixels import Pixels
from unbraid.networks.extractor.augmentation import augment
from unbraid.networks.extractor.network import Network, as_tensor
from unbraid.support.arrays import Indices
from unbraid.support.progress import track

# Added to every within-identity variance, as a share of their mean.
_SHRINKAGE = 0.3
_TINY = 1e-8


@torch.no_grad()
def whiten_head(extractor: Network, pixels: Pixels, labels: Indices, *, augmented: bool) -> None:
    """Replace the head's values in place; its layers stay the paper's."""
    extractor.eval()
    views = (False, True) if augmented else (False,)
    pooled = _pooled(extractor, pixels, views)
    deviation, mean = torch.std_mean(pooled, 0)
    # A unit that is all but dead here may wake on other images, and must not drown the rest.
    deviation = deviation.clamp(min=deviation.mean() / 100 + _TINY)
    identities = torch.from_numpy(np.tile(labels, len(views))).long()
    weight = whitening((pooled - mean) / deviation, identities, extractor.architecture.width)

    layers: list[Any] = list(extractor.head)
    first, _, linear, last = layers
    first.reset_parameters()
    first.running_mean.copy_(mean)
    first.running_var.copy_(deviation.square())
    linear.weight.copy_(weight)
    linear.bias.zero_()
    last.reset_parameters()


def whitening(centred: Tensor, identities: Tensor, width: int) -> Tensor:
    """A width × features matrix. A narrow one keeps the directions that best part identities."""
    counts = identities.bincount().clamp(min=1)[:, None]
    means = centred.new_zeros(len(counts), centred.shape[1]).index_add_(0, identities, centred)
    variances, axes = torch.linalg.eigh((centred - (means / counts)[identities]).T.cov().double())
    white = axes * (variances + _SHRINKAGE * variances.mean() + _TINY).rsqrt()
    _, principal = torch.linalg.eigh(white.T @ centred.T.cov().double() @ white)
    weight: Tensor = (white @ principal.flip(1)[:, :width]).T.float()
    if width > len(weight):
        # Orthonormal columns fill the width and change no cosine.
        weight = nn.init.orthogonal_(torch.empty(width, len(weight))) @ weight
    return weight


def _pooled(extractor: Network, pixels: Pixels, views: tuple[bool, ...]) -> Tensor:
    device = next(extractor.parameters()).device
    batches = np.array_split(pixels, math.ceil(len(pixels) / extractor.batch_size))
    parts = []
    for changed, batch in track([(v, b) for v in views for b in batches], "Fitting the head"):
        images = as_tensor(batch, device)
        parts.append(extractor.pool(augment(images) if changed else images).cpu())
    return torch.cat(parts)
