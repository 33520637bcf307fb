"""Random changes to a batch of training images, like those between two captures."""

import math

import torch
from torch import Tensor
from torch.nn import functional

MIRRORS = 4

_TURN = math.radians(5)
_STRETCH = 0.08
_SHIFT = 0.06
_LOG_GAMMA = 0.3
_UNEVEN_LIGHT = 0.15


def augment(images: Tensor) -> Tensor:
    """Turn, stretch and shift each image a little, and change its contrast and lighting."""
    count, _, height, width = images.shape

    def uniform(limit: float, *shape: int) -> Tensor:
        return limit * (2 * torch.rand(count, *shape, device=images.device) - 1)

    # The grid spans −1 to 1 on both axes, so a true rotation has to undo the aspect ratio.
    turn, stretch, shift = uniform(_TURN), 1 + uniform(_STRETCH, 2), uniform(2 * _SHIFT, 2)
    across = [turn.cos() * stretch[:, 0], -turn.sin() * height / width, shift[:, 0]]
    down = [turn.sin() * width / height, turn.cos() * stretch[:, 1], shift[:, 1]]
    matrices = torch.stack(across + down, 1).view(count, 2, 3)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    moved = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)

    light = functional.interpolate(
        1 + uniform(_UNEVEN_LIGHT, 1, 3, 3), (height, width), mode="bilinear", align_corners=True
    )
    lit: Tensor = moved.clamp(min=0) ** uniform(_LOG_GAMMA, 1, 1, 1).exp() * light
    return lit.clamp(max=1)


def mirror(images: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Flip images at random, and count each kind of flip as a new identity.

    A mirrored vein pattern is as good as another person's, and identities are what is scarce.
    """
    for bit, axis in enumerate((2, 3)):
        flipped = torch.rand(len(images), device=images.device) < 0.5
        images = torch.where(flipped[:, None, None, None], images.flip(axis), images)
        labels = labels + flipped * (classes << bit)
    return images, labels
