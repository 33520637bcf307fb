"""Training an extractor on some persons' images, and measuring it on the others'."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from unbraid.calibration.pictures import examine
from unbraid.data.splits import split_by_person
from unbraid.data.templates import encode
from unbraid.imaging.decoding import survey
from unbraid.imaging.depth import FULL_DEPTH
from unbraid.imaging.fingers.settling import SensorHints, settle_on
from unbraid.imaging.models.network_file import TrainingSet, depth_for_model
from unbraid.imaging.models.opening import load_extractor
from unbraid.imaging.pixels import note_duplicates, read_images
from unbraid.imaging.sets.finding import find_images
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.networks.extractor.recipes import RANDOM, Recipe, make_recipe
from unbraid.recognition.evaluation import Recognition, can_evaluate, evaluate
from unbraid.studies.embed import Census, take_census
from unbraid.studies.result import Result
from unbraid.support.arrays import Mask
from unbraid.support.checks import as_seed, real_number
from unbraid.support.errors import InputError, option, require_extra, warn, warn_of
from unbraid.support.files import PathLike, check_target
from unbraid.support.text import counted

if TYPE_CHECKING:
    from unbraid.networks.extractor.model_file import Model

# A batch this large costs the paper's backbones tens of gigabytes.
_HEAVY_BATCH_PIXELS = 4_000_000


@dataclass(frozen=True, eq=False)
class TrainResult(Result):
    """`training` is the model file's own record. `recognition` is of the held-out persons."""

    kind: ClassVar[str] = "train"

    model: str
    layout: str
    input_shape: tuple[int, int, int]
    trained_on: Census
    held_out: Census
    training: dict[str, Any]
    recognition: Recognition | None
    seconds: float
    warnings: tuple[str, ...]

    def _figures(self) -> dict[str, Any]:
        measured = self.recognition
        return self._fields_but("training", "recognition") | {
            "eer": measured and measured.eer,
            "eer_interval": measured and measured.eer_interval,
            **{key: value for key, value in self.training.items() if key != "fingerprint"},
        }

    def to_frame(self) -> pd.DataFrame:
        """One row an epoch."""
        history = self.training["history"]
        return pd.DataFrame(history, pd.RangeIndex(1, len(history) + 1, name="epoch"))


def train(
    images: PathLike | ImageSet,
    output: PathLike,
    *,
    preset: str = "fast",
    train_share: float = 0.5,
    unwrap: bool | str = False,
    device: str = "auto",
    random_state: int | None = 0,
    overwrite: bool = False,
    **changes: Any,
) -> TrainResult:
    """Train an extractor on a random `train_share` of the persons, and measure it on the rest.

    Args:
        images: A folder, a manifest, or what `load_images` returned.
        output: The model to write, for `load_extractor`. A stopped run goes on from beside it.
        preset: "fast", "densenet161", "resnext101" or "tiny".
        unwrap: Train on each finger's unwrapped surface. Text is `sensor` as in `Scheme.fit`.
        device: "auto", "cpu", "cuda" or "cuda:N".
        random_state: Seeds the split and the training.
        overwrite: Replace the model, and a checkpoint of another run.
        changes: To the preset, named as the options of `unbraid train`, such as `epochs`.
    """
    recipe, random_state = make_recipe(preset, **changes), as_seed(random_state)
    require_extra("deep", "Training")
    start = time.monotonic()
    if not real_number("train_share", train_share, 0, 1):
        raise InputError(f"{option('train_share')} must be above 0 and at most 1, not 0.")
    check_target(output, overwrite=overwrite)
    images = find_images(images)
    fitting = np.ones(len(images), bool)
    if train_share < 1:
        persons = images.persons("Training")
        fitting = split_by_person(persons, fit_share=train_share, random_state=random_state)

    model, notes = fit_model(
        images,
        fitting,
        recipe,
        Path(output),
        unwrap=unwrap,
        device=device,
        seed=random_state,
        overwrite=overwrite,
    )
    held_out, recognition = images.take(~fitting), None
    if can_evaluate(held_out.identities("Training")):
        values = load_extractor(output, device=device).embed(held_out)
        recognition = evaluate(values, held_out.labels, held_out.groups, random_state=random_state)
    else:
        notes += ("Too few persons were held out to measure recognition, or to calibrate on.",)
    architecture = model.extractor.architecture
    return TrainResult(
        model=str(output),
        layout=images.layout,
        input_shape=(architecture.channels, *architecture.size),
        trained_on=take_census(images.take(fitting)),
        held_out=take_census(held_out),
        training=model.training,
        recognition=recognition,
        seconds=time.monotonic() - start,
        warnings=warn_of((*images.notes, *notes, *note_random_weights(recipe))),
    )


def fit_model(
    images: ImageSet,
    fitting: Mask,
    recipe: Recipe,
    output: Path,
    *,
    device: str,
    seed: int,
    unwrap: bool | str = False,
    overwrite: bool,
) -> tuple["Model", tuple[str, ...]]:
    """Train on the `fitting` images and save the model. Also return notes on the images."""
    chosen = images.take(fitting)
    labels = encode(chosen.identities("Training"))
    if not can_evaluate(labels):
        census = take_census(chosen)
        raise InputError(
            "Training needs at least two identities, and two images of one of them; its share of "
            f"the persons has {counted(census.identities or 0, 'identity', 'identities')} and "
            f"{counted(census.images, 'image')}. Add images, or raise "
            f"{option('train_share')}."
        )

    from unbraid.networks.devices import pick_device
    from unbraid.networks.extractor.model_file import Model, save_model
    from unbraid.networks.extractor.training import fit_extractor

    place = pick_device(device)
    check_weights(recipe, output)
    aspect, sensor = float(np.median(survey(images.paths)[fitting])), None
    if unwrap:
        sensor = settle_on(chosen.paths, SensorHints.parse(None if unwrap is True else unwrap))
        aspect = sensor.geometry.rows / sensor.map_columns
    # Reading the other images now also names a damaged one before the training, not after it.
    digests, faults = examine(images.paths)
    depth, size = depth_for_model(images.paths), recipe.input_size(aspect)
    pixels = read_images(chosen.paths, size, sensor, depth or FULL_DEPTH)
    if place.type == "cpu":
        _warn_of_heavy_batches(min(recipe.batch_size, len(pixels)), size)

    checkpoint = checkpoint_of(output)
    extractor, record = fit_extractor(
        pixels,
        labels,
        recipe,
        device=place,
        seed=seed,
        checkpoint=checkpoint,
        discard_other=overwrite,
    )
    # A blank frame is the same for everybody, so it tells nothing of who was trained on.
    telling = np.setdiff1d(np.flatnonzero(fitting), list(faults))
    model = Model(extractor, TrainingSet(tuple(digests[telling].tolist()), depth, sensor), record)
    save_model(model, output, overwrite=overwrite)
    checkpoint.unlink(missing_ok=True)
    return model, note_duplicates(images.names, digests)


def check_weights(recipe: Recipe, model: Path) -> None:
    """Refuse, before any long work, first weights that are needed and cannot be had."""
    from unbraid.networks.extractor.weights import find_weights

    if not checkpoint_of(model).exists():
        find_weights(recipe.backbone, recipe.weights)


def checkpoint_of(model: Path) -> Path:
    """Where an unfinished run for this model keeps its state."""
    return model.with_name(f"{model.name}.checkpoint")


def note_random_weights(recipe: Recipe) -> tuple[str, ...]:
    """Random weights are never a silent matter, even when a preset chose them."""
    if recipe.weights != RANDOM:
        return ()
    return ("The backbone started from random weights; pretrained ones recognise far better.",)


def _warn_of_heavy_batches(batch: int, size: tuple[int, int]) -> None:
    if batch * size[0] * size[1] > _HEAVY_BATCH_PIXELS:
        warn(
            f"On a CPU, batches of {batch} images of {size[0]} × {size[1]} can take tens of "
            "gigabytes, and days in all. Consider a GPU, a batch size of 16, or the preset fast."
        )
