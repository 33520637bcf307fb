"""One-dimensional convolutions on signals laid out channels × length × batch.

In that layout each is a single matrix product. With as few channels as the DCCAE has, that is
several times faster on a CPU than `torch.nn.Conv1d`, whose results these equal.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Convolution(nn.Module):
    """Starts orthogonal. `weight` has PyTorch's shape for the same kind of convolution."""

    def __init__(self, shape: tuple[int, int, int], outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(shape)))
        self.bias = nn.Parameter(torch.zeros(outputs))


class Sliding(Convolution):
    """Three taps, padded with zeros to keep the length."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__((outputs, inputs, 3), outputs)

    def forward(self, signal: Tensor) -> Tensor:
        _, length, batch = signal.shape
        taps = self.weight.permute(2, 0, 1).flatten(0, 1) @ signal.flatten(1)
        before, here, after = taps.chunk(3)
        neighbours = functional.pad(before, (batch, -batch)) + functional.pad(
            after, (-batch, batch)
        )
        return (here + neighbours + self.bias[:, None]).view(-1, length, batch)


class Strided(Convolution):
    """Shortens the signal by `stride`, which is also the kernel's size; 1 is pointwise."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__((outputs, inputs, stride), outputs)

    def forward(self, signal: Tensor) -> Tensor:
        outputs, inputs, stride = self.weight.shape
        batch = signal.shape[2]
        patches = signal.unflatten(1, (-1, stride)).transpose(1, 2).reshape(inputs * stride, -1)
        result = torch.addmm(self.bias[:, None], self.weight.flatten(1), patches)
        return result.view(outputs, -1, batch)


class Transposed(Convolution):
    """Lengthens the signal by `stride`, which is also the kernel's size."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__((inputs, outputs, stride), outputs)

    def forward(self, signal: Tensor) -> Tensor:
        _, outputs, stride = self.weight.shape
        _, length, batch = signal.shape
        patches = (self.weight.flatten(1).T @ signal.flatten(1)).view(-1, stride, length, batch)
        return patches.transpose(1, 2).reshape(outputs, -1, batch) + self.bias[:, None, None]
