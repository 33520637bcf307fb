"""A differentiable penalty on the dependence between all pairs of features."""

import torch
from torch import Tensor, nn

from unbraid.support.errors import InputError

# The audit's bandwidth, the median squared distance, for a unit Gaussian: 2 × median of χ²₁.
_BANDWIDTH = 0.9099
_GRID_REACH = 3.3
_GRID_POINTS = 12
_TINY = 1e-12


class HSICPenalty(nn.Module):
    """The mean, over all pairs of features, of their normalised HSIC in a batch.

    It is near 0 for independent features (and may fall slightly below), and near 1 for copies of
    one feature. Each feature is standardised first, so shrinking it gains nothing. The kernel is
    the audit's `exp(−d²/σ²)`. Time and memory are linear in the number of features.

    Give `labels` where an identity has several rows in the batch. Pairs of rows from one identity
    are then left out; otherwise the penalty would reward pulling them apart.

    >>> features = torch.randn(128, 64, requires_grad=True)
    >>> HSICPenalty()(features, torch.arange(128) // 4).backward()
    """

    def forward(self, features: Tensor, labels: Tensor | None = None) -> Tensor:
        """`features` is batch × width, and `labels` has one integer for each row."""
        if features.ndim != 2:
            raise InputError(f"features must be batch × width, not {tuple(features.shape)}.")
        rows, width = features.shape
        identities = torch.arange(rows) if labels is None else torch.as_tensor(labels)
        if identities.shape != (rows,):
            raise InputError(
                f"labels must have the shape ({rows},), not {tuple(identities.shape)}."
            )
        blocks = _rows_by_identity(identities.to(features.device))
        row_pairs = rows**2 - sum(block.numel() * block.shape[1] for block in blocks)
        if width < 2 or row_pairs == 0:
            return features.sum() * 0
        # The result is a small difference of large sums, which half precision would lose.
        with torch.autocast(features.device.type, enabled=False):
            factors = _kernel_factors(features.to(torch.promote_types(features.dtype, torch.float)))
            total = _cross_products(factors[None])
            for block in blocks:
                total = total - _cross_products(factors[block])
        return total * rows**2 / (row_pairs * width * (width - 1))


def _kernel_factors(features: Tensor) -> Tensor:
    """Φ as rows × features × grid, where ΦᵢΦᵢᵀ is feature i's centred kernel at unit norm.

    A Gaussian kernel is the convolution of two narrower ones, here summed over a grid.
    """
    centred = features - features.mean(0)
    standard = centred * (centred.square().mean(0) + _TINY).rsqrt()
    grid = torch.linspace(-_GRID_REACH, _GRID_REACH, _GRID_POINTS).to(features)
    # Far tails would give subnormal numbers, on which a CPU is very slow.
    bumps = ((standard[..., None] - grid).square() * (-2 / _BANDWIDTH)).clamp(min=-16).exp()
    bumps = bumps - bumps.mean(0)
    norms = _squared_gram_norms(bumps.transpose(0, 1))
    return bumps * (norms[:, None] + _TINY) ** -0.25


def _cross_products(factors: Tensor) -> Tensor:
    """Σᵢ≠ⱼ trace(KᵢKⱼ) = ‖ΣᵢKᵢ‖² − Σᵢ‖Kᵢ‖², summed over blocks × rows × features × grid."""
    together = _squared_gram_norms(factors.flatten(2))
    return together.sum() - _squared_gram_norms(factors.transpose(1, 2)).sum()


def _squared_gram_norms(matrices: Tensor) -> Tensor:
    """‖AAᵀ‖²_F, which equals ‖AᵀA‖²_F, through whichever is smaller."""
    wide = matrices if matrices.shape[-2] <= matrices.shape[-1] else matrices.mT
    if wide.shape[-2] == 1:
        return wide.square().sum((-2, -1)).square()
    wide = wide.contiguous()
    return (wide @ wide.mT).square().sum((-2, -1))


def _rows_by_identity(identities: Tensor) -> list[Tensor]:
    """For each size that occurs, a matrix of row numbers with one line for each such identity."""
    _, codes, counts = identities.unique(return_inverse=True, return_counts=True)
    order = codes.argsort(stable=True)
    sizes = counts[codes[order]]
    return [order[sizes == size].view(-1, size) for size in counts.unique().tolist()]
