"""How an extractor is built and trained, and the presets. This module needs no PyTorch."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError, option

PRETRAINED = "pretrained"
RANDOM = "random"
MIN_SIDE, MAX_SIDE = 32, 1024

_SIDE_STEP = 16
_RANGES = {
    "width": (2, 16384),
    "epochs": (1, 100_000),
    "batch_size": (2, 65536),
    "learning_rate": (1e-8, 10.0),
    "hsic": (0.0, 1e6),
}


@dataclass(frozen=True)
class Architecture:
    """All that it takes to rebuild an extractor and feed it; the model file stores this.

    `cut` leaves out the backbone's last stage. `size` is (height, width). `scaling` is "range",
    black to white as −1 to 1, or "standard", zero mean and unit variance in each image.
    """

    backbone: str
    cut: bool
    size: tuple[int, int]
    channels: int
    scaling: Literal["range", "standard"]
    width: int

    def __post_init__(self) -> None:
        _check_size(self.size)
        _check_range("width", self.width)
        if self.channels not in (1, 3) or self.scaling not in ("range", "standard"):
            raise InputError("An extractor takes 1 or 3 channels, scaled by range or standard.")


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's.

    `size` is (height, width), or a number of pixels to be given the images' own shape. The
    "plateau" schedule is SGD, and holds back each identity's last image to set the rate and pick
    the best epoch; "one-cycle" is AdamW on every image. `margin_warmup` is the share of training
    over which the margin grows from 0. With `mirror`, a flipped image counts as another identity.
    With `whiten`, the head is fitted again after training, to whiten within identities.
    """

    backbone: str
    weights: str = PRETRAINED
    cut: bool = False
    freeze_early: bool = False
    size: tuple[int, int] | int = (228, 228)
    scaling: Literal["range", "standard"] = "range"
    width: int = 1024
    dropout: float = 0.5
    margin: float = 0.5
    margin_warmup: float = 0.0
    scale: float = 32.0
    schedule: Literal["plateau", "one-cycle"] = "plateau"
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    epochs: int = 120
    batch_size: int = 128
    augment: bool = False
    mirror: bool = False
    whiten: bool = False
    hsic: float = 0.0

    def __post_init__(self) -> None:
        for name in _RANGES:
            _check_range(name, getattr(self, name))
        if not isinstance(self.size, int):
            _check_size(self.size)

    def input_size(self, aspect: float) -> tuple[int, int]:
        """The network's input, for images whose height ÷ width is `aspect`."""
        if not isinstance(self.size, int):
            return self.size
        height, width = (
            min(max(round(side / _SIDE_STEP) * _SIDE_STEP, MIN_SIDE), MAX_SIDE)
            for side in (math.sqrt(self.size * aspect), math.sqrt(self.size / aspect))
        )
        return height, width

    def architecture(self, channels: int, height: int, width: int) -> Architecture:
        """The network for images of this shape."""
        size = (height, width)
        return Architecture(self.backbone, self.cut, size, channels, self.scaling, self.width)


def _check_range(name: str, value: float) -> None:
    low, high = _RANGES[name]
    check: Any = whole_number if isinstance(low, int) else real_number
    check(name, value, low, high)


def _check_size(size: tuple[int, int]) -> None:
    if len(size) != 2 or not all(MIN_SIDE <= side <= MAX_SIDE for side in size):
        raise InputError(
            f"{option('size')} must be a height and a width of {MIN_SIDE} to {MAX_SIDE} pixels, "
            f"not {' × '.join(map(str, size))}."
        )


_FAST = Recipe(
    "resnet18.a1_in1k",
    cut=True,
    freeze_early=True,
    size=112 * 128,
    scaling="standard",
    dropout=0.3,
    margin_warmup=0.25,
    schedule="one-cycle",
    learning_rate=4e-3,
    weight_decay=0.05,
    epochs=24,
    batch_size=32,
    augment=True,
    mirror=True,
    whiten=True,
)

PRESETS = {
    "fast": _FAST,
    "densenet161": Recipe("densenet161.tv_in1k"),
    "resnext101": Recipe("resnext101_32x8d.tv_in1k"),
    "tiny": replace(
        _FAST,
        backbone="test_resnet",
        weights=RANDOM,
        size=32 * 48,
        width=64,
        dropout=0.0,
        learning_rate=1e-2,
        epochs=12,
        augment=False,
        mirror=False,
    ),
}


def make_recipe(preset: str, **changes: Any) -> Recipe:
    """A preset, with the changes that are not None."""
    if preset not in PRESETS:
        raise InputError(f"{option('preset')} must be one of {', '.join(PRESETS)}, not {preset!r}.")
    if unknown := sorted(changes.keys() - vars(recipe := PRESETS[preset]).keys()):
        raise InputError(f"A preset has no setting {unknown[0]}.")
    given = {name: value for name, value in changes.items() if value is not None}
    if "weights" in given:
        given["weights"] = str(given["weights"])
    if given.get("backbone", recipe.backbone).split(".")[0] != recipe.backbone.split(".")[0]:
        # Not every backbone has a stage that can be left out.
        given.setdefault("cut", False)
    if given.get("hsic"):
        # Whitening would replace the very layer that the penalty trains.
        given.setdefault("whiten", False)
    return replace(recipe, **given)
