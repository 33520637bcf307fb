"""`unbraid embed`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from unbraid.cli.options.common import Force
from unbraid.cli.options.images import Device, Images
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import check_outputs


def embed(
    images: Images,
    model: Annotated[Path, Option(metavar="FILE", help="A model that `unbraid train` wrote.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The embeddings to write (.npz).")
    ],
    reports: JsonReport,
    unseen: Annotated[
        bool, Option("--unseen", help="Only the persons that the model was not trained on.")
    ] = False,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Turn images, or one image, into embeddings with a trained extractor."""
    from unbraid.studies import embed as study

    check_outputs([output], [images, model], reports, overwrite=force)
    reports.emit(study.embed(images, model, output, unseen=unseen, device=device, overwrite=force))
