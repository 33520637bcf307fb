"""The DCCAE's losses: equations 9-14 of Musto et al. (2022)."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

_EDGE = 1e-6
_TINY = 1e-12


def reconstruction_loss(inputs: Tensor, reconstruction: Tensor) -> Tensor:
    """Equation 9: the batch mean of 1 − cos(f, f̂)."""
    return (1 - functional.cosine_similarity(inputs, reconstruction)).mean()


def kld_loss(activations: Iterable[Tensor], rho: float) -> Tensor:
    """Equation 10: Σ ρ ln(ρ/ρ̂) + (1−ρ) ln((1−ρ)/(1−ρ̂)), with ρ̂ a unit's mean over the batch."""
    means = torch.cat([layer.mean(0).flatten() for layer in activations]).clamp(_EDGE, 1 - _EDGE)
    return (rho * torch.log(rho / means) + (1 - rho) * torch.log((1 - rho) / (1 - means))).sum()


def srip_loss(weights: Iterable[Tensor]) -> Tensor:
    """Equation 11: Σ ‖WᵀW − I‖₂, with each layer's exact spectral norm.

    W is laid out tall. The other way round WᵀW is singular, and the norm could not fall below 1.
    """
    norms = []
    for weight in weights:
        matrix = weight.flatten(1)
        tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
        norms.append((torch.linalg.eigvalsh(tall.T @ tall) - 1).abs().max())
    return torch.stack(norms).sum()


def decov_loss(code: Tensor, *, standardize: bool = False) -> Tensor:
    """Equations 12-14: ½(‖C‖²_F − ‖diag C‖²), with C the code's covariance over the batch.

    A network can lower that by shrinking its code. `standardize` scales each unit to unit
    variance first, which closes that way out.
    """
    centred = code - code.mean(0)
    if standardize:
        centred = centred * (centred.square().mean(0) + _TINY).rsqrt()
    covariance = centred.T @ centred / len(code)
    return (covariance.square().sum() - covariance.diagonal().square().sum()) / 2
