"""The folder in which one network's finished stages are kept, so that a rerun continues."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from unbraid.data.loading import load
from unbraid.imaging.models.opening import load_extractor
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.networks.extractor.recipes import Recipe
from unbraid.studies.embed import write_embeddings
from unbraid.studies.train import checkpoint_of, fit_model
from unbraid.support.arrays import Mask, Singles
from unbraid.support.errors import InputError
from unbraid.support.files import write_bytes
from unbraid.support.progress import track


class Stages:
    """A stamp names the images, recipe and seed that the files beside it came from."""

    def __init__(self, folder: Path, recipe: Recipe, seed: int, unwrap: bool | str) -> None:
        self.folder, self.recipe, self.seed, self.unwrap = folder, recipe, seed, unwrap
        self.model = folder / "model.safetensors"
        self.embeddings = folder / "embeddings.npz"
        self.methods = folder / "methods"

    def claim(self, content: str, *, overwrite: bool) -> None:
        """Make the folder this run's. `content` is from `content_digest`."""
        stamp = self.folder / "stamp.json"
        settings = {"images": content, "recipe": asdict(self.recipe), "seed": self.seed}
        run = json.dumps({**settings, "unwrap": self.unwrap} if self.unwrap else settings)
        if stamp.is_file() and stamp.read_bytes() == run.encode():
            return
        stale = [p for p in (self.embeddings, self.model, checkpoint_of(self.model)) if p.exists()]
        if stale and not overwrite:
            raise InputError(
                f"{self.folder} holds a run with other images, settings or seed. Choose another "
                "--output, or replace that run with --force."
            )
        for path in stale:
            path.unlink()
        self.folder.mkdir(parents=True, exist_ok=True)
        write_bytes(stamp, run.encode(), overwrite=True)

    def embed(self, images: ImageSet, fitting: Mask, device: str) -> Singles:
        """Every image's embedding, after whichever of training and embedding is still to do."""
        if not self.embeddings.exists():
            if not self.model.exists():
                fit_model(
                    images,
                    fitting,
                    self.recipe,
                    self.model,
                    device=device,
                    seed=self.seed,
                    unwrap=self.unwrap,
                    overwrite=False,
                )
            values = load_extractor(self.model, device=device).embed(images)
            write_embeddings(self.embeddings, values, images, overwrite=False)
        return np.asarray(load(self.embeddings).values)


def file_digests(images: ImageSet) -> list[bytes]:
    """One for each image file's bytes."""
    digests = []
    for path in track(images.paths, "Fingerprinting images"):
        with path.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").digest())
    return digests


def content_digest(images: ImageSet, digests: list[bytes], *, exchanged: bool) -> str:
    """Names the images and whose they are, wherever their folder has moved to."""
    owners = [images.identities("Reproducing").tolist(), images.persons("Reproducing").tolist()]
    return hashlib.sha256(
        b"".join([json.dumps(owners).encode(), *digests, b"x" * exchanged])
    ).hexdigest()
