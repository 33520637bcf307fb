"""The additive angular margin penalty (Deng et al., 2019), the loss of the paper's extractors."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class AAMPLoss(nn.Module):
    """Cross-entropy over `scale · cos θ`, with a margin added to the angle θ of the true class."""

    def __init__(self, width: int, classes: int, scale: float) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.randn(classes, width) / math.sqrt(width))
        self.scale = scale

    def forward(self, features: Tensor, labels: Tensor, margin: float) -> Tensor:
        cosines = functional.normalize(features) @ functional.normalize(self.centres).T
        true = cosines.gather(1, labels[:, None])
        # The arc cosine's slope is infinite at ±1.
        angle = true.clamp(-1 + 1e-6, 1 - 1e-6).acos() + margin
        # Past π the cosine rises again, which would reward moving away from the centre.
        penalised = torch.where(angle < math.pi, angle.cos(), true - margin * math.sin(margin))
        logits = self.scale * cosines.scatter(1, labels[:, None], penalised)
        return functional.cross_entropy(logits, labels)
