"""Where a backbone's first weights come from: always a safetensors file, never a pickle."""

from difflib import get_close_matches
from pathlib import Path

import timm
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open

from unbraid.networks.extractor.recipes import PRETRAINED, RANDOM
from unbraid.support.errors import InputError, option, require_file


def find_weights(backbone: str, weights: str) -> Path | None:
    """The file that `weights` stands for, downloaded if need be; None for random weights."""
    if not timm.is_model(backbone):
        close = get_close_matches(backbone.lower(), timm.list_models(), 3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise InputError(f"timm has no backbone named {backbone!r}.{hint}")
    if weights == RANDOM:
        return None
    path = _download(backbone) if weights == PRETRAINED else Path(weights)
    _check_file(path)
    return path


def first_line(error: Exception) -> str:
    """The gist of another library's error."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".:")


def _download(backbone: str) -> Path:
    # timm's own download falls back on pickled files.
    cure = (
        f"Give {option('weights')} a .safetensors copy, or the word random to train from nothing."
    )
    try:
        repository = getattr(timm.get_pretrained_cfg(backbone), "hf_hub_id", None)
    except RuntimeError:
        repository = None
    if not repository:
        known = timm.list_pretrained(f"{backbone.split('.')[0]}.*")[:3]
        hint = f" It has {', '.join(known)}." if known else ""
        raise InputError(
            f"timm has no pretrained weights named {backbone} on the hub.{hint} {cure}"
        )
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:
        # The hub's client and its HTTP library share no base class of errors.
        raise InputError(
            f"The pretrained weights of {backbone} could not be had from "
            f"https://huggingface.co/{repository} ({first_line(error).split('. ')[0]}). {cure}"
        ) from error


def _check_file(path: Path) -> None:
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
