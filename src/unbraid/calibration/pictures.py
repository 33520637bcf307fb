"""Labelled pictures, for calibration and assessment. No template of them touches the disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unbraid.calibration.row_digests import Digests, picture_digest
from unbraid.data.templates import Templates, as_templates
from unbraid.imaging.depth import FULL_DEPTH, OLD_READING
from unbraid.imaging.models.extractor import LoadedExtractor
from unbraid.imaging.pictures import Picture, as_pictures, fault_in, grey, is_pictures
from unbraid.imaging.quality import fault_of
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.support.arrays import Indices
from unbraid.support.errors import InputError
from unbraid.support.text import counted
from unbraid.support.workers import in_parallel


@dataclass(frozen=True, eq=False)
class LabelledPictures:
    """The one feature of `labelled` is each picture's number. `faults` are of blank ones."""

    pictures: list[Picture]
    labelled: Templates
    digests: Digests
    faults: dict[int, str]

    @classmethod
    def of(
        cls, X: Any, labels: Any, groups: Any, sessions: Any, purpose: str, depth: int | None = None
    ) -> "LabelledPictures":
        """Read every picture once, so that a damaged one is named before the long work."""
        notes: tuple[str, ...] = ()
        if isinstance(X, ImageSet):
            if labels is None:
                labels, groups = X.identities(purpose), X.groups if groups is None else groups
            sessions, notes = X.sessions if sessions is None else sessions, X.notes
        elif not is_pictures(X):
            forms = "paths, PIL images or arrays of pixels"
            raise InputError(f"{purpose} with an extractor takes pictures: {forms}.")
        pictures = as_pictures(X)
        numbers = Templates(np.arange(len(pictures), dtype=float)[:, None], notes=notes)
        labelled = as_templates(numbers, labels, groups, sessions=sessions)
        labelled.require_labels(purpose)

        return cls(pictures, labelled, *examine(pictures, depth))

    @property
    def shown(self) -> list[Picture]:
        """Those that are not blank, or all if all are."""
        rows = np.delete(np.arange(len(self.pictures)), list(self.faults))
        return self.take(rows) or self.pictures

    def name(self, row: int) -> str:
        if isinstance(picture := self.pictures[row], str | Path):
            return "/".join(Path(picture).parts[-3:])
        return f"picture {row + 1}"

    def take(self, rows: Indices) -> list[Picture]:
        return [self.pictures[row] for row in rows]

    def notes(self, network: LoadedExtractor | None) -> list[str]:
        labelled, notes = self.labelled, list(self.labelled.notes)
        persons = labelled.require_labels("It") if labelled.groups is None else labelled.groups
        if network and (known := int(network.trained_on(self.digests, persons).sum())):
            notes.append(
                f"The model was trained on the persons in {counted(known, 'image')} here. "
                "Those flatter error rates and key lengths."
            )
        return notes


def examine(
    pictures: Sequence[Picture], depth: int | None = None
) -> tuple[Digests, dict[int, str]]:
    """Each picture's digest, and the fault of each one that shows nothing.

    A digest does not depend on the `depth`, unless that is the old reading.
    """
    reading = OLD_READING if depth == OLD_READING else FULL_DEPTH

    def examined(_: None, picture: Picture) -> tuple[int, str | None]:
        pixels = grey(picture, reading)
        fault = fault_of(pixels) if depth is None or depth == reading else fault_in(picture, depth)
        return picture_digest(pixels), fault.reason if fault else None

    digests, faults = zip(*in_parallel(examined, None, pictures, "Reading images"), strict=True)
    return np.array(digests, np.uint64), {row: why for row, why in enumerate(faults) if why}
