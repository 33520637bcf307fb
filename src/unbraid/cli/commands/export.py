"""`unbraid export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from unbraid.cli.options.common import Force, output_option
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError, require_extra, require_file
from unbraid.support.files import write_bytes


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model that `unbraid train` wrote.")],
    output: Annotated[Path, output_option("FILE", "The .onnx to write.")],
    reports: JsonReport,
    force: Force = False,
) -> None:
    """Write a trained model as ONNX, which runs without PyTorch and opens the same records.

    Example:
      unbraid export model.safetensors -o model.onnx
    """
    require_extra("deep", "Exporting a model")
    from unbraid.networks.extractor.trained import TrainedExtractor

    if output.suffix.lower() != ".onnx":
        raise InputError(f"The model is written as ONNX, so {output} must end in .onnx.")
    require_file(model)
    check_outputs([output], [model], reports, overwrite=force)
    write_bytes(output, TrainedExtractor(model, "cpu").to_onnx(), overwrite=force)
    message = f"Wrote {output}. Give it to other commands as --extractor."
    reports.conclude("export", message, output=str(output))
