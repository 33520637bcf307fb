"""`unbraid transform`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from unbraid.cli.options.common import Force, output_option
from unbraid.cli.options.reading import Source
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError
from unbraid.support.text import counted


def transform(
    source: Source,
    saved: Annotated[
        Path,
        Option(
            "--transform",
            "-t",
            metavar="FILE",
            help="A transform that `unbraid decorrelate` wrote.",
        ),
    ],
    output: Annotated[Path, output_option("FILE", "The features to write: .npz or .csv.")],
    reports: JsonReport,
    force: Force = False,
) -> None:
    """Apply a saved transform to embeddings, keeping their labels and groups.

    Example:
      unbraid transform embeddings.npz -t my.transform -o features.npz
    """
    from unbraid.transforms.output import check_format, write_features
    from unbraid.transforms.storage import load_transform

    check_outputs([output], [*source.paths, saved], reports, overwrite=force)
    check_format(output)
    fitted = load_transform(saved)
    templates = source.load()
    rows, features = templates.values.shape
    if features != fitted.n_features_in_:
        raise InputError(
            f"{saved} was fitted on {counted(fitted.n_features_in_, 'feature')}, but "
            f"{source.file} has {features:,}. Use embeddings from the same extractor."
        )
    write_features(output, fitted.features(templates), templates, overwrite=force)
    figures = {
        "method": fitted.method,
        "n_samples": rows,
        "n_features": features,
        "n_components": fitted.n_components_,
        "output": str(output),
    }
    shape = f"{counted(rows, 'row')} of {counted(fitted.n_components_, 'feature')}"
    message = f"Wrote {output}: {shape}. `unbraid audit` tells how dependent they still are."
    reports.conclude("transform", message, templates.notes, **figures)
