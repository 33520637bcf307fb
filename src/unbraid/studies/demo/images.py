"""The image half of the demonstration: synthetic veins through a tiny network."""

from pathlib import Path

import numpy as np

from unbraid.data.templates import Templates, as_templates
from unbraid.imaging.fingers.synthetic import write_veins
from unbraid.imaging.models.opening import load_extractor
from unbraid.imaging.sets.finding import find_images
from unbraid.networks.extractor.recipes import PRESETS
from unbraid.studies.train import fit_model

_TRAINING_PERSONS = 32
_SIZE = (48, 64)


def synthetic_vein_templates(root: Path, unseen_persons: int) -> Templates:
    """Embeddings of synthetic fingers, six a person, that the network was not trained on.

    The images go to `root`/veins and the model to `root`/model.safetensors; neither may exist.
    The network starts from random weights, so nothing is downloaded.
    """
    output = root / "model.safetensors"
    persons = unseen_persons + _TRAINING_PERSONS
    images = find_images(write_veins(root / "veins", persons=persons, size=_SIZE))
    fitting = images.persons("Training").astype(np.intp) > unseen_persons
    fit_model(images, fitting, PRESETS["tiny"], output, device="auto", seed=0, overwrite=False)
    unseen = images.take(~fitting)
    return as_templates(load_extractor(output).embed(unseen), unseen.labels, unseen.groups)
