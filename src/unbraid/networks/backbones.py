"""timm's networks, with weights from the hub, from a file, or random when that is asked for."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError, safe_open
from torch import nn

from unbraid.networks.recipes import PRETRAINED, RANDOM, Architecture
from unbraid.support.errors import InputError, require_file
from unbraid.support.text import listed

_EARLY_STRIDE = 4


def check_backbone(name: str, weights: str) -> None:
    """Refuse an unknown backbone, or weights that cannot be its own, before any long work."""
    if not timm.is_model(name):
        close = get_close_matches(name.lower(), timm.list_models(), 3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise InputError(f"timm has no backbone named {name!r}.{hint}")
    if weights not in (PRETRAINED, RANDOM):
        _check_weights_file(Path(weights))


def build_backbone(architecture: Architecture, weights: str) -> nn.Module:
    """The network without its classifier: a list of one feature map if it is cut, else a vector."""
    name = architecture.backbone
    check_backbone(name, weights)
    if weights == RANDOM:
        return _create(architecture, RANDOM)
    with torch.random.fork_rng([]):
        fresh = _create(architecture, RANDOM).state_dict()
    model = _create(architecture, weights)
    # timm quietly leaves at random the layers that a file lacks. Those equal the fresh twin's.
    unloaded = [
        key
        for key, value in model.named_parameters()
        if value.ndim > 1 and value.any() and torch.equal(value, fresh[key])
    ]
    if unloaded:
        raise InputError(_failure(name, weights, f"no values for {listed(unloaded, 2)}"))
    return model


def freeze_early_layers(backbone: Any) -> None:
    """Stop training the layers down to stride 4: they cost the most, and ImageNet's serve well."""
    stages = getattr(backbone, "feature_info", [])
    early = tuple(f"{stage['module']}." for stage in stages if stage["reduction"] <= _EARLY_STRIDE)
    reached = False
    for name, parameter in reversed(list(backbone.named_parameters())):
        reached = reached or name.startswith(early)
        parameter.requires_grad_(not reached)


def _create(architecture: Architecture, weights: str) -> nn.Module:
    name = architecture.backbone
    options: dict[str, Any] = {"num_classes": 0, "in_chans": architecture.channels}
    if architecture.cut:
        options |= {"features_only": True, "out_indices": (-2,)}
    if weights not in (PRETRAINED, RANDOM):
        # This route, unlike `checkpoint_path`, adapts the first layer to grey input.
        options["pretrained_cfg_overlay"] = {"file": weights, "custom_load": False}
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = architecture.size
        model: nn.Module = timm.create_model(name, pretrained=weights != RANDOM, **options)
    except Exception as error:
        # The hub's client, its HTTP library and timm share no base class of errors.
        raise InputError(_failure(name, weights, first_line(error))) from error
    return model


def first_line(error: Exception) -> str:
    """The gist of another library's error."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".:")


def _check_weights_file(path: Path) -> None:
    require_file(path)
    # timm unpickles a file of any other name.
    if path.suffix != ".safetensors":
        raise InputError(
            f"{path} is not a .safetensors file. Pickled weights (.pth, .bin) can run code, so "
            "they are not read; timm's hub pages offer model.safetensors."
        )
    try:
        with safe_open(path, "pt"):
            pass
    except SafetensorError as error:
        raise InputError(f"{path} is damaged, or is not a safetensors file.") from error


def _failure(name: str, weights: str, cause: str) -> str:
    if weights == RANDOM:
        return f"timm cannot build {name} ({cause})."
    if weights == PRETRAINED:
        return (
            f"The pretrained weights of {name} could not be had ({cause}). Give a local copy with "
            "--weights FILE.safetensors, or train from nothing with --weights random."
        )
    return f"{weights} does not hold the weights of {name} ({cause})."
