"""`unbraid export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unbraid.cli.options.common import Force, tell
from unbraid.support.errors import InputError, require_extra, require_file
from unbraid.support.files import check_target, write_bytes


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model that `unbraid train` wrote.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .onnx to write.")],
    force: Force = False,
) -> None:
    """Write a trained model as ONNX, which runs without PyTorch and opens the same records."""
    require_extra("deep", "Exporting a model")
    from unbraid.networks.extractor.trained import TrainedExtractor

    if output.suffix.lower() != ".onnx":
        raise InputError(f"The model is written as ONNX, so {output} must end in .onnx.")
    require_file(model)
    check_target(output, overwrite=force)
    write_bytes(output, TrainedExtractor(model, "cpu").to_onnx(), overwrite=force)
    tell(f"Wrote {output}.")
