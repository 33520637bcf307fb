"""From images to an embeddings file, through a trained extractor."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from unbraid.imaging.decoding import Pixels, digest, note_duplicates, stream_images, survey
from unbraid.imaging.sets.finding import ImageSet, find_images
from unbraid.studies.result import Result
from unbraid.support.errors import InputError, require_extra, warn_of
from unbraid.support.files import PathLike, atomic_file, check_target
from unbraid.support.text import counted

if TYPE_CHECKING:
    import pandas as pd

    from unbraid.networks.extractor.model_file import Model


@dataclass(frozen=True)
class Census:
    """How many of each a set of images holds; None where it has no labels."""

    images: int
    identities: int | None
    persons: int | None


@dataclass(frozen=True, eq=False)
class EmbedResult(Result):
    """`n_trained_on` counts the embedded images of persons that the model was trained on."""

    kind: ClassVar[str] = "embed"

    output: str
    images: ImageSet
    n_features: int
    n_left_out: int
    n_trained_on: int
    warnings: tuple[str, ...]

    def _figures(self) -> dict[str, Any]:
        census = take_census(self.images)
        return {
            "output": self.output,
            "layout": self.images.layout,
            "n_samples": census.images,
            "n_features": self.n_features,
            "n_identities": census.identities,
            "n_persons": census.persons,
            "n_left_out": self.n_left_out,
            "n_trained_on": self.n_trained_on,
        }

    def to_frame(self) -> "pd.DataFrame":
        """One row an image, in the order of the embeddings."""
        import pandas as pd

        return pd.DataFrame(_columns(self.images))


def embed(
    source: PathLike,
    model: PathLike,
    output: PathLike,
    *,
    unseen: bool = False,
    device: str = "auto",
    overwrite: bool = False,
) -> EmbedResult:
    """Write the embeddings of the images; with `unseen`, only of persons new to the model."""
    require_extra("deep", "Embedding images")
    if Path(output).suffix.lower() != ".npz":
        raise InputError(f"The embeddings are written as .npz, so {output} needs that ending.")
    check_target(output, overwrite=overwrite)
    found = find_images(source)
    loaded = open_model(Path(model), device)

    known = np.zeros(len(found), bool)
    if unseen or found.labels is not None:
        known = np.isin(found.persons("--unseen"), loaded.persons)
    images = found.take(~known) if unseen else found
    if not len(images):
        raise InputError(f"{model} was trained on every person in {source}, so none is unseen.")
    survey(images.paths)
    values, notes = embed_images(loaded, images)
    write_embeddings(output, values, images, overwrite=overwrite)

    trained_on = 0 if unseen else int(known.sum())
    if trained_on:
        notes += (
            f"The model was trained on persons with the names of {counted(trained_on, 'image')} "
            "here. Those flatter error rates and key lengths; --unseen leaves them out.",
        )
    left_out = len(found) - len(images)
    warnings = warn_of(found.notes + notes)
    return EmbedResult(str(output), images, values.shape[1], left_out, trained_on, warnings)


def open_model(path: Path, device: str) -> "Model":
    """Load a model onto a device."""
    from unbraid.networks.devices import pick_device
    from unbraid.networks.extractor.model_file import load_model

    place = pick_device(device)
    model = load_model(path)
    model.extractor.place(place)
    return model


def embed_images(model: "Model", images: ImageSet) -> tuple[NDArray[np.float32], tuple[str, ...]]:
    """One row an image, and notes on the images. Only a few are in memory at a time."""
    digests = []

    def decoded() -> Iterator[Pixels]:
        for image in stream_images(images.paths, model.extractor.architecture.size, "Embedding"):
            digests.append(digest(image))
            yield image

    values = model.extractor.embed(decoded())
    if not np.isfinite(values).all():
        raise InputError("The model gives values that are not finite, so it is damaged.")
    return values, note_duplicates(images.names, digests)


def write_embeddings(
    path: PathLike, values: NDArray[np.float32], images: ImageSet, *, overwrite: bool
) -> None:
    """Write `embeddings` and `files`, with `labels` and `groups` where they are known."""
    with atomic_file(path, overwrite=overwrite, private=True) as stream:
        np.savez(stream, embeddings=values, **_columns(images))


def take_census(images: ImageSet) -> Census:
    """Count the images, and their identities and persons."""
    if images.labels is None:
        return Census(len(images), None, None)
    persons = images.persons("Counting")
    return Census(len(images), len(np.unique(images.labels)), len(np.unique(persons)))


def _columns(images: ImageSet) -> dict[str, Any]:
    columns = {"files": images.names, "labels": images.labels, "groups": images.groups}
    return {name: column for name, column in columns.items() if column is not None}
