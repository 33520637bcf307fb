"""timm's networks, without their classifiers."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from unbraid.networks.devices import is_out_of_memory
from unbraid.networks.extractor.recipes import Architecture
from unbraid.networks.extractor.weights import find_weights, first_line
from unbraid.support.errors import InputError, option
from unbraid.support.text import listed

_EARLY_STRIDE = 4


def build_backbone(architecture: Architecture, weights: str) -> nn.Module:
    """Its output is a list of one feature map if it is cut, else a vector."""
    file = find_weights(architecture.backbone, weights)
    if file is None:
        return _create(architecture, None)
    with torch.random.fork_rng([]):
        fresh = _create(architecture, None).state_dict()
    model = _create(architecture, file)
    # timm quietly leaves at random the layers that a file lacks. Those equal the fresh twin's.
    unloaded = [
        key
        for key, value in model.named_parameters()
        if value.ndim > 1 and value.any() and torch.equal(value, fresh[key])
    ]
    if unloaded:
        raise _failure(architecture.backbone, file, f"no values for {listed(unloaded, 2)}")
    return model


def check_patches(backbone: nn.Module, architecture: Architecture) -> None:
    """Refuse a size whose last rows or columns a backbone that cuts patches would never see."""
    first = next((each for each in backbone.modules() if isinstance(each, nn.Conv2d)), None)
    if first is None or first.kernel_size != first.stride or any(first.padding):
        return
    sides = list(zip(architecture.size, first.stride, strict=True))
    if any(side % patch for side, patch in sides):
        whole = "x".join(str(max(round(side / patch), 1) * patch) for side, patch in sides)
        raise InputError(
            f"{architecture.backbone} cuts patches of {first.stride[0]} pixels, and would drop the "
            f"rest of {' × '.join(map(str, architecture.size))}. Give {option('size')} {whole}."
        )


def freeze_early_layers(backbone: Any) -> None:
    """Stop training the layers down to stride 4: they cost the most, and ImageNet's serve well."""
    stages = getattr(backbone, "feature_info", [])
    early = tuple(f"{stage['module']}." for stage in stages if stage["reduction"] <= _EARLY_STRIDE)
    reached = False
    for name, parameter in reversed(list(backbone.named_parameters())):
        reached = reached or name.startswith(early)
        parameter.requires_grad_(not reached)


def _create(architecture: Architecture, file: Path | None) -> nn.Module:
    name = architecture.backbone
    options: dict[str, Any] = {"num_classes": 0, "in_chans": architecture.channels}
    if architecture.cut:
        options |= {"features_only": True, "out_indices": (-2,)}
    if file is not None:
        # This route, unlike `checkpoint_path`, adapts the first layer to grey input.
        options["pretrained_cfg_overlay"] = {"file": str(file), "custom_load": False}
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = architecture.size
        model: nn.Module = timm.create_model(name, pretrained=file is not None, **options)
    except Exception as error:
        # Each family of timm's models fails in its own way.
        if is_out_of_memory(error):
            raise
        raise _failure(name, file, first_line(error)) from error
    return model


def _failure(name: str, file: Path | None, cause: str) -> InputError:
    if file is None:
        return InputError(f"timm cannot build {name} ({cause}).")
    return InputError(f"{file} does not hold the weights of {name} ({cause}).")
