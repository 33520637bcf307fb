"""Options that the commands on images share."""

import re
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from unbraid.cli.options.common import panel_flag, panel_option, tell
from unbraid.imaging.sets.patterns import LAYOUTS
from unbraid.support.errors import InputError

if TYPE_CHECKING:
    from unbraid.imaging.models.extractor import Extractor
    from unbraid.imaging.sets.image_set import ImageSet

Device = Annotated[
    str,
    panel_option("Computing", "NAME", "auto, cpu, cuda or cuda:N; auto prefers a GPU.", "--device"),
]


Unwrap = Annotated[
    bool,
    panel_flag(
        "Images", "--unwrap", "Find each finger's outline, and train on its unwrapped surface."
    ),
]
UnwrapSensor = Annotated[
    str | None,
    panel_option(
        "Images", "WORDS", "Unwrap, and override what is settled, as in `calibrate`.", "--sensor"
    ),
]
Model = Annotated[
    str | None,
    panel_option("Images", "FILE", "The scheme's model, unless it lies beside it.", "--extractor"),
]


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """Whose the images in a folder are."""

    layout: Annotated[
        str | None,
        panel_option("Images", "NAME", f"A published set's layout: folders, {', '.join(LAYOUTS)}."),
    ] = None
    pattern: Annotated[
        str | None,
        panel_option(
            "Images", "TEXT", "What the paths mean, as in {person}/{finger}_{sample}.png."
        ),
    ] = None

    def find(self, source: Path) -> "ImageSet":
        """Also show the grouping, before any long work rests on it."""
        from unbraid.imaging.sets.finding import find_images

        images = find_images(source, layout=self.layout, pattern=self.pattern)
        tell(" ".join([f"Found {images.grouping}", *images.notes]))
        return images


@dataclass(frozen=True, kw_only=True)
class Images(Grouping):
    """One set of images."""

    source: Annotated[
        Path, Argument(metavar="IMAGES", help="A folder of images, or a manifest that lists them.")
    ]

    def load(self) -> "ImageSet":
        return self.find(self.source)


@dataclass(frozen=True, kw_only=True)
class OnnxInput:
    """How an ONNX model is fed, where it does not say."""

    size: Annotated[str | None, panel_option("ONNX model", "HxW", "Its input's size.")] = None
    channels: Annotated[str | None, panel_option("ONNX model", "NAME", "rgb, bgr or grey.")] = None
    scaling: Annotated[
        str | None, panel_option("ONNX model", "NAME", "0..1, -1..1, 0..255 or imagenet.")
    ] = None
    onnx_output: Annotated[
        str | None, panel_option("ONNX model", "NAME", "The embedding, of several outputs.")
    ] = None
    depth: Annotated[
        int | None,
        panel_option("ONNX model", "BITS", "How many bits 16-bit images fill. Default: settled."),
    ] = None

    def open(self, name: str | None, **options: Any) -> "Extractor | None":
        """The extractor with this `name`, if one was given."""
        from unbraid.imaging.models.opening import load_extractor

        if name is None:
            if any(vars(self).values()):
                raise InputError("The options of an ONNX model, and --depth, need an --extractor.")
            return None
        size = None if self.size is None else _sides(self.size)
        return load_extractor(
            name,
            size=size,
            channels=self.channels,
            scaling=self.scaling,
            output=self.onnx_output,
            depth=self.depth,
            **options,
        )


def _sides(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×]\s*(\d{1,9})\s*)?", text)
    if sides is None:
        raise InputError(f"--size must be HEIGHTxWIDTH, like 128x160, not {text!r}.")
    return int(sides[1]), int(sides[2] or sides[1])


_option = partial(panel_option, "Changes to the preset")


@dataclass(frozen=True)
class RecipeChanges:
    """What a user may change in a preset; None keeps the preset's own."""

    backbone: Annotated[str | None, _option("NAME", "Any timm model, such as resnet50.")] = None
    weights: Annotated[
        str | None, _option("SOURCE", "pretrained (from the hub), random, or a .safetensors file.")
    ] = None
    size: Annotated[str | None, _option("HxW", "The network's input, such as 128x160.")] = None
    width: Annotated[int | None, _option("N", "Features in an embedding.")] = None
    epochs: Annotated[int | None, _option("N", "Passes over the training images.")] = None
    batch_size: Annotated[int | None, _option("N", "Most images in a step.")] = None
    learning_rate: Annotated[float | None, _option("RATE", "The first or peak rate.")] = None
    mirror: Annotated[bool | None, _option("", "Train on flips as further identities.")] = None
    whiten: Annotated[
        bool | None, _option("", "Fit the head again after training, to suit new identities.")
    ] = None
    hsic: Annotated[
        float | None, _option("WEIGHT", "Add the HSIC penalty on dependent features; try 100.")
    ] = None

    def given(self) -> dict[str, Any]:
        """Keyword arguments for `make_recipe`."""
        changes = {name: value for name, value in asdict(self).items() if value is not None}
        if self.size is not None:
            changes["size"] = _sides(self.size)
        return changes
