"""From images to an embeddings file, through an extractor."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from unbraid.calibration.pictures import examine
from unbraid.imaging.decoding import survey
from unbraid.imaging.models.opening import as_extractor
from unbraid.imaging.pixels import note_duplicates
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.studies.result import Result
from unbraid.support.arrays import Singles
from unbraid.support.errors import BadCapture, InputError, warn_of
from unbraid.support.files import PathLike, atomic_file
from unbraid.support.text import counted, listed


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
        return self._fields_but("images") | {
            "layout": self.images.layout,
            "n_samples": census.images,
            "n_identities": census.identities,
            "n_persons": census.persons,
        }


def embed(
    found: ImageSet, extractor: Any, output: PathLike, *, unseen: bool, overwrite: bool
) -> EmbedResult:
    """Write the embeddings of the images; with `unseen`, only of persons new to the model."""
    extractor = as_extractor(extractor)
    labelled = unseen or found.labels is not None
    persons = found.persons("--unseen") if labelled else found.names
    if unseen:
        extractor.require_known_training()
    survey(found.paths)
    digests, faults = examine(found.paths, extractor.depth)
    known = extractor.trained_on(digests, persons)
    if unseen and known.all():
        raise InputError(f"{extractor.name} was trained on every person here, so none is unseen.")
    wanted = np.flatnonzero(~(known & unseen)).tolist()

    refused = {row: faults[row] for row in wanted if row in faults}
    shown, features = [row for row in wanted if row not in faults], {}
    results = extractor.rows(found.files[shown].tolist()) if shown else []
    for row, result in zip(shown, results, strict=True):
        if isinstance(result, BadCapture):
            refused[row] = result.reason
        else:
            features[row] = result
    notes = []
    if rows := sorted(refused):
        names = listed(found.names[rows].tolist(), 3)
        notes.append(f"{counted(len(rows), 'image')} left out: {names}. {refused[rows[0]]}")
    if not features:
        raise InputError(notes[0])
    kept, values = np.array(list(features)), np.array(list(features.values()))
    images = found.take(kept)
    write_embeddings(output, values, images, overwrite=overwrite)

    notes += note_duplicates(images.names, digests[kept])
    if trained_on := int(known[kept].sum()):
        notes.append(
            f"The model was trained on the persons in {counted(trained_on, 'image')} here. Those "
            "flatter error rates and key lengths; --unseen leaves them out."
        )
    left_out, warnings = int(known.sum()) * unseen, warn_of([*found.notes, *notes])
    return EmbedResult(str(output), images, values.shape[1], left_out, trained_on, warnings)


def write_embeddings(path: PathLike, values: Singles, images: ImageSet, *, overwrite: bool) -> None:
    """Write `embeddings` and `files`, with `labels`, `groups` and `sessions` where known."""
    columns = {"labels": images.labels, "groups": images.groups, "sessions": images.sessions}
    known: dict[str, Any] = {name: each for name, each in columns.items() if each is not None}
    with atomic_file(path, overwrite=overwrite, private=True) as stream:
        np.savez(stream, embeddings=values, files=images.names, **known)


def take_census(images: ImageSet) -> Census:
    """Count the images, and their identities and persons."""
    if images.labels is None:
        return Census(len(images), None, None)
    persons = images.persons("Counting")
    return Census(len(images), len(np.unique(images.labels)), len(np.unique(persons)))
