"""`unbraid train`."""

from pathlib import Path
from typing import Annotated

from unbraid.cli.options.common import Force, Seed, output_option, panel_option, tell
from unbraid.cli.options.images import Device, Images, RecipeChanges, Unwrap, UnwrapSensor
from unbraid.cli.options.reports import Reports
from unbraid.cli.outputs import check_outputs


def train(
    images: Images,
    output: Annotated[Path, output_option("FILE", "The model to write (safetensors).")],
    changes: RecipeChanges,
    reports: Reports,
    preset: Annotated[
        str,
        panel_option(
            "Training", "NAME", "fast (for CPUs), the paper's densenet161 or resnext101, tiny."
        ),
    ] = "fast",
    train_share: Annotated[
        float,
        panel_option("Training", "SHARE", "Share of the persons to train on; the rest measure it."),
    ] = 0.5,
    unwrap: Unwrap = False,
    sensor: UnwrapSensor = None,
    device: Device = "auto",
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Train a feature extractor on images. The same command resumes a run that was stopped.

    Example:
      unbraid train fingers -o model.safetensors
    """
    from unbraid.studies import train as study

    check_outputs([output], [images.source, changes.weights], reports, overwrite=force)
    try:
        result = study.train(
            images.load(),
            output,
            preset=preset,
            unwrap=sensor or unwrap,
            **changes.given(),
            train_share=train_share,
            device=device,
            random_state=seed,
            overwrite=force,
        )
    except KeyboardInterrupt:
        if study.checkpoint_of(output).exists():
            tell(f"Stopped. The same command goes on from {study.checkpoint_of(output)}.")
        raise
    reports.emit(result)
