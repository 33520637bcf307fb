"""`unbraid embed`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unbraid.cli.options.common import Force, output_option, panel_flag, panel_option
from unbraid.cli.options.images import Device, Grouping, OnnxInput
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError


def embed(
    sources: Annotated[
        list[Path],
        Argument(metavar="IMAGES...", help="A folder of images, a manifest, or image files."),
    ],
    extractor: Annotated[
        str,
        Option(
            "--extractor",
            metavar="NAME|FILE",
            help="finger-vein, palm, a model that `unbraid train` wrote, or an ONNX model.",
        ),
    ],
    output: Annotated[Path, output_option("FILE", "The embeddings to write (.npz).")],
    reports: JsonReport,
    grouping: Grouping,
    onnx: OnnxInput,
    sensor: Annotated[
        str | None,
        panel_option("Images", "WORDS", "Overrides what finger-vein settles, as in `calibrate`."),
    ] = None,
    unseen: Annotated[
        bool,
        panel_flag("Images", "--unseen", "Only the persons that the model was not trained on."),
    ] = False,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Turn images into embeddings.

    Example:
      unbraid embed fingers --extractor finger-vein -o fingers.npz
    """
    from unbraid.imaging.sets.finding import of_files
    from unbraid.studies import embed as study

    check_outputs([output], [*sources, extractor], reports, overwrite=force)
    if output.suffix.lower() != ".npz":
        raise InputError(f"The embeddings are written as .npz, so {output} needs that ending.")
    if len(sources) > 1 and (grouping.layout or grouping.pattern):
        raise InputError("--layout and --pattern are for a folder of images.")
    images = grouping.find(sources[0]) if len(sources) == 1 else of_files(sources)
    opened = onnx.open(extractor, sensor=sensor, device=device)
    reports.emit(study.embed(images, opened, output, unseen=unseen, overwrite=force))
