"""`unbraid reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from unbraid.cli.options.common import Seed, tell
from unbraid.cli.options.images import Device, Images, RecipeChanges, Unwrap, UnwrapSensor
from unbraid.cli.options.reports import Reports
from unbraid.support.errors import InputError
from unbraid.support.files import write_bytes


def reproduce(
    images: Images,
    changes: RecipeChanges,
    reports: Reports,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="For the stages and the reports.")
    ] = Path("reproduction"),
    preset: Annotated[
        str,
        Option(
            metavar="NAME",
            help="fast (for CPUs), paper (both networks), densenet161, resnext101 or tiny.",
        ),
    ] = "fast",
    unwrap: Unwrap = False,
    sensor: UnwrapSensor = None,
    ica_width: Annotated[
        int | None, Option(metavar="N", help="Default: what holds 99% of the variance, up to 256.")
    ] = None,
    exchange: Annotated[
        bool,
        Option("--exchange", help="Train on the first half of the persons, test on the second."),
    ] = False,
    finger_vein: Annotated[bool, Option(help="Add a row for the finger-vein extractor.")] = True,
    device: Device = "auto",
    seed: Seed = 0,
    force: Annotated[
        bool, Option("--force", help="Replace kept stages of other images or settings.")
    ] = False,
) -> None:
    """Run the paper's protocol on images, beside its published values. A rerun continues."""
    from unbraid.report.reproduce import latex
    from unbraid.studies.reproduce import study

    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is not a folder; --output names one for this command.")
    result = study.reproduce(
        images.load(),
        output,
        preset=preset,
        changes=changes.given(),
        unwrap=sensor or unwrap,
        ica_width=ica_width,
        exchange=exchange,
        finger_vein=finger_vein,
        device=device,
        random_state=seed,
        overwrite=force,
    )
    folder = output / preset
    folder.mkdir(exist_ok=True)
    texts = {
        "report.html": result.to_html(),
        "tables.csv": result.to_frame().to_csv(float_format="%.6g", lineterminator="\n"),
        "tables.tex": latex(result),
    }
    for name, text in texts.items():
        write_bytes(folder / name, text.encode(), overwrite=True)
    reports.emit(result)
    tell(f"Wrote {', '.join(texts)} in {folder}.")
