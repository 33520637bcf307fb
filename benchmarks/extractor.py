"""The fast preset against raw pixels, on the half of the identities that it never saw.

Usage: python benchmarks/extractor.py [SET ...] [--seeds N ...] [--change NAME=VALUE ...]

A change is to a field of the recipe, with its value in JSON: `--change mirror=false hsic=100`.
"""

import argparse
import json
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from common import DATA, machine

from unbraid.imaging.pixels import read_images
from unbraid.imaging.sets.finding import find_images
from unbraid.independence.dimension import effective_dimension
from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.recognition.evaluation import cosine_eer
from unbraid.studies.embed import embed
from unbraid.studies.train import train


def raw_pixel_eers(images, size):
    """The cosine EER of the pixels, under each of the usual ways to centre them."""
    pixels = read_images(images.paths, size).reshape(len(images), -1).astype(float)
    own = pixels - pixels.mean(1, keepdims=True)
    own /= own.std(1, keepdims=True)
    ways = {
        "as they are": pixels,
        "less the mean image": pixels - pixels.mean(0),
        "standardised": own,
        "standardised, less the mean image": own - own.mean(0),
    }
    return {way: cosine_eer(values, images.labels) for way, values in ways.items()}


def measure(name, seed, changes, scratch):
    folder, model, output = DATA / "images" / name, scratch / "model", scratch / "unseen.npz"
    start = time.process_time()
    result = train(folder, model, random_state=seed, **changes)
    cpu = time.process_time() - start
    unseen = embed(find_images(folder), model, output, unseen=True, overwrite=False).images
    raw = raw_pixel_eers(unseen, result.input_shape[1:])
    eer, (low, high) = result.recognition.eer, result.recognition.eer_interval
    print(f"{name}, seed {seed}, {len(unseen)} of {len(find_images(folder))} images held out")
    print(f"  trained in {result.seconds:.0f} s, {cpu:.0f} s of CPU, at {result.input_shape}")
    print(f"  EER {eer:.3%} ({low:.2%} to {high:.2%}), against")
    for way, value in raw.items():
        print(f"    {value:.3%} on pixels {way}")
    with np.load(output) as stored:
        tests = pairwise_hsic(stored["embeddings"], stored["labels"])
        ratio = effective_dimension(stored["embeddings"]).participation_ratio
    print(
        f"  grouped NEC {tests.nec:.3f}, mean effect size {tests.mean_effect_size:.4f}, "
        f"participation ratio {ratio:.1f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["finger_veins_64", "faces_orl"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--change", nargs="+", default=[])
    given = parser.parse_args()
    print(machine())
    changes = {name: json.loads(value) for name, value in (c.split("=") for c in given.change)}
    for name, seed in product(given.sets, given.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            measure(name, seed, changes, Path(scratch))
