"""Options that the commands on images share."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from unbraid.support.errors import InputError

Images = Annotated[
    Path,
    Argument(metavar="IMAGES", help="A folder per identity, SDUMLA-HMT, or a manifest CSV."),
]
Device = Annotated[
    str, Option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N; auto prefers a GPU.")
]


def _option(metavar: str | None, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel="Changes to the preset")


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
    mirror: Annotated[bool | None, _option(None, "Train on flips as further identities.")] = None
    whiten: Annotated[
        bool | None, _option(None, "Fit the head again after training, to suit new identities.")
    ] = None
    hsic: Annotated[
        float | None, _option("WEIGHT", "Add the HSIC penalty on dependent features; try 100.")
    ] = None

    def given(self) -> dict[str, Any]:
        """Keyword arguments for `make_recipe`."""
        changes = {name: value for name, value in asdict(self).items() if value is not None}
        if self.size is not None:
            sides = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×]\s*(\d{1,9})\s*)?", self.size)
            if sides is None:
                raise InputError(f"--size must be HEIGHTxWIDTH, like 128x160, not {self.size!r}.")
            changes["size"] = (int(sides[1]), int(sides[2] or sides[1]))
        return changes
