"""`unbraid reproduce`."""

from pathlib import Path
from typing import Annotated

from unbraid.cli.options.common import Seed, output_option, panel_flag, panel_option
from unbraid.cli.options.images import Device, Images, RecipeChanges, Unwrap, UnwrapSensor
from unbraid.cli.options.reports import Reports
from unbraid.support.files import check_folder, write_bytes


def reproduce(
    images: Images,
    changes: RecipeChanges,
    reports: Reports,
    output: Annotated[Path, output_option("FOLDER", "For the stages and the reports.")] = Path(
        "reproduction"
    ),
    preset: Annotated[
        str,
        panel_option(
            "Training",
            "NAME",
            "fast (for CPUs), paper (both networks), densenet161, resnext101 or tiny.",
        ),
    ] = "fast",
    unwrap: Unwrap = False,
    sensor: UnwrapSensor = None,
    ica_width: Annotated[
        int | None,
        panel_option(
            "Protocol", "N", "ICA's width; by default what holds 99% of the variance, up to 256."
        ),
    ] = None,
    exchange: Annotated[
        bool,
        panel_flag(
            "Protocol", "--exchange", "Train on the first half of the persons, test on the second."
        ),
    ] = False,
    finger_vein: Annotated[
        bool,
        panel_flag(
            "Protocol", "--finger-vein/--no-finger-vein", "Add a row for the finger-vein extractor."
        ),
    ] = True,
    device: Device = "auto",
    seed: Seed = 0,
    force: Annotated[
        bool, panel_flag("Output", "--force", "Replace kept stages of other images or settings.")
    ] = False,
) -> None:
    """Run the paper's protocol on images, beside its published values. A rerun continues.

    Example:
      unbraid reproduce fingers -o reproduction
    """
    from unbraid.report.reproduce import latex
    from unbraid.studies.reproduce import study

    check_folder(output, overwrite=True)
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
    reports.emit(result, f"Wrote {', '.join(texts)} in {folder}.")
