"""The 55-layer densely connected convolutional autoencoder (DCCAE), reconstructed.

The paper gives its depth, its widths, and that layers 26-29 make and expand the code. The rest is
ours:

    1       strided convolution           28      full-length transposed convolution
    2-25    3 × (7 dense, 1 strided)      29      pointwise convolution
    26      pointwise convolution         30-53   3 × (1 transposed, 7 dense)
    27      full-length one: the code     54, 55  pointwise and transposed convolution

An embedding's features have no order, so only layers 27 and 28, which see all of them at once,
can undo a dependence between distant ones. Each stride keeps the number of units, so the code is
the only bottleneck.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from unbraid.networks.autoencoder.convolutions import Convolution, Sliding, Strided, Transposed

_PATCH = 16
_BLOCKS = 3
_BLOCK_DEPTH = 7
_GROWTH = 4
_GROWN = _BLOCK_DEPTH * _GROWTH
_DEEPEST: int = _PATCH * 2**_BLOCKS
# Small enough for the sigmoids to start out nearly linear.
_INITIAL_DEVIATION = 0.5


class DenseBlock(nn.Module):
    """Each layer sees the input and every earlier layer's output, and adds a few channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            Sliding(channels + depth * _GROWTH, _GROWTH) for depth in range(_BLOCK_DEPTH)
        )

    def forward(self, signal: Tensor) -> Tensor:
        for layer in self.layers:
            signal = torch.cat([signal, functional.relu(layer(signal))])
        return signal


class UnitNorm(nn.BatchNorm1d):
    """Batch normalisation of each unit on its own."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, 1)[None]).view(input.shape)


class CodeLayer(nn.Module):
    """One of layers 26-29. Its sigmoid keeps activations in (0, 1), as equation 10 requires."""

    def __init__(self, convolution: Convolution, units: int, activation: float) -> None:
        super().__init__()
        self.convolution = convolution
        self.norm = UnitNorm(units)
        nn.init.constant_(self.norm.weight, _INITIAL_DEVIATION)
        nn.init.constant_(self.norm.bias, math.log(activation / (1 - activation)))

    def forward(self, signal: Tensor) -> Tensor:
        return torch.sigmoid(self.norm(self.convolution(signal)))


class Encoder(nn.Module):
    """Layers 1-27. Saved transforms hold its weights by name, so its layout is fixed."""

    def __init__(self, features: int, width: int, activation: float = 0.5) -> None:
        super().__init__()
        self.padding = -features % _DEEPEST
        units = features + self.padding
        stages: list[nn.Module] = [Strided(1, _PATCH, _PATCH)]
        for block in range(_BLOCKS):
            channels = _PATCH * 2**block
            stages += [DenseBlock(channels), Strided(channels + _GROWN, 2 * channels, 2)]
        self.stages = nn.Sequential(*stages)
        self.mix = CodeLayer(Strided(_DEEPEST, _DEEPEST, 1), units, activation)
        self.code = CodeLayer(Strided(_DEEPEST, width, units // _DEEPEST), width, activation)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The activations of layer 26, and the code, each with one row a sample."""
        mixed = self.mix(self.stages(functional.pad(inputs, (0, self.padding)).T[None]))
        return _as_rows(mixed), _as_rows(self.code(mixed))


class Decoder(nn.Module):
    """Layers 28-55."""

    def __init__(self, features: int, width: int, activation: float = 0.5) -> None:
        super().__init__()
        self.features = features
        units = features + -features % _DEEPEST
        self.expand = CodeLayer(Transposed(width, _DEEPEST, units // _DEEPEST), units, activation)
        self.mix = CodeLayer(Strided(_DEEPEST, _DEEPEST, 1), units, activation)
        stages: list[nn.Module] = [UnitNorm(units, affine=False)]
        incoming = _DEEPEST
        for block in reversed(range(_BLOCKS)):
            channels = _PATCH * 2**block
            stages += [Transposed(incoming, channels, 2), DenseBlock(channels)]
            incoming = channels + _GROWN
        stages += [Strided(incoming, _PATCH, 1), Transposed(_PATCH, 1, _PATCH)]
        self.stages = nn.Sequential(*stages)

    def forward(self, code: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The activations of layers 28 and 29, and the reconstruction."""
        expanded = self.expand(code.T[:, None])
        mixed = self.mix(expanded)
        return _as_rows(expanded), _as_rows(mixed), _as_rows(self.stages(mixed))[:, : self.features]


class DCCAE(nn.Module):
    """`features` → `width` → `features`. `activation` is where the sigmoids' means start."""

    def __init__(self, features: int, width: int, activation: float = 0.5) -> None:
        super().__init__()
        self.encoder = Encoder(features, width, activation)
        self.decoder = Decoder(features, width, activation)
        for stages in (self.encoder.stages, self.decoder.stages):
            for block, layer in pairwise(stages):
                if isinstance(block, DenseBlock) and isinstance(layer, Convolution):
                    _start_without_new_channels(layer)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The reconstruction, the code, and the activations of layers 26-29."""
        mixed, code = self.encoder(inputs)
        *expanded, reconstruction = self.decoder(code)
        return reconstruction, code, [mixed, code, *expanded]

    def weights(self) -> list[Tensor]:
        """The 55 layers' weights, in order."""
        return [layer.weight for layer in self.modules() if isinstance(layer, Convolution)]


@torch.no_grad()
def _start_without_new_channels(layer: Convolution) -> None:
    """Make the layer after a dense block start as a rotation of the block's input.

    The network then loses nothing outside the code, and 55 layers train in a few hundred steps.
    """
    weight = layer.weight.zero_()
    passed = weight[:-_GROWN] if isinstance(layer, Transposed) else weight[:, :-_GROWN]
    passed.copy_(nn.init.orthogonal_(torch.empty(passed.shape)))


def _as_rows(signal: Tensor) -> Tensor:
    return signal.flatten(0, 1).T
