"""The part of a scheme's file that holds the embeddings front end."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np

from unbraid.binding import limits
from unbraid.binding.features import KNOT_TARGETS, FeatureModel
from unbraid.binding.formats.blocks import LARGEST, Blocks, packed, require
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.profile import Profile, Ranges, band_starts
from unbraid.binding.front_ends.traits import Trait
from unbraid.imaging.models.extractor import name_in
from unbraid.support.checks import real_number, whole_number
from unbraid.transforms.stored import StoredTransform


def written(front: Embeddings) -> tuple[dict[str, Any], list[bytes]]:
    entries, blocks, model = [], [], front.model
    for trait in front.traits:
        transform, profile = trait.transform.data if trait.transform else b"", trait.profile
        assert profile is not None
        assert profile.ranges is not None
        entries.append(
            {
                "axes": profile.axes.shape[1],
                "columns": trait.columns,
                "features": trait.n_features,
                "length": trait.length,
                "name": trait.name,
                "transform": len(transform),
            }
        )
        blocks += [
            transform,
            packed("<f8", profile.mean, profile.axes, profile.centres, profile.margins),
            packed("<f8", *map(np.asarray, astuple(profile.ranges))),
        ]
    blocks += [
        packed("<f8", model.mean, model.projection, model.knots, model.between, model.within)
    ]
    return {"extractor": front.description, "traits": entries}, blocks


def read(blocks: Blocks, header: dict[str, Any], width: int, version: int) -> Embeddings:
    require(0 < len(header["traits"]) <= limits.MAX_TRAITS, "the number of traits")
    traits = tuple(_trait(blocks, entry, version) for entry in header["traits"])
    require(len({trait.name for trait in traits}) == len(traits), "a repeated trait")
    if (extractor := header["extractor"]) is not None:
        named = isinstance(extractor["kind"], str) and name_in(extractor)
        require(named and len(traits) == 1, "its extractor")

    features = sum(trait.n_outputs for trait in traits)
    mean, projection = blocks.reals(features), blocks.reals(features, width)
    knots = blocks.reals(width, len(KNOT_TARGETS))
    require((np.diff(knots) > 0).all(), "a feature's distribution")
    between, within = blocks.scales(width), blocks.scales(width)
    return Embeddings(traits, FeatureModel(between, within, mean, projection, knots), extractor)


def _trait(blocks: Blocks, entry: dict[str, Any], version: int) -> Trait:
    features = whole_number("features", entry["features"], 1, limits.MAX_FEATURES)
    transform = None
    if stored := blocks.take(entry["transform"]):
        transform = StoredTransform(stored, "What it holds")
        require(transform.n_features == features, "its transform's input")
    require(isinstance(entry["name"], str), "a trait's name")
    length = real_number("length", entry["length"], 0, LARGEST)
    trait = Trait(entry["name"], features, length, transform)
    if version == 1:
        return replace(trait, columns=transform.columns if transform else ())

    columns = entry["columns"]
    named = isinstance(columns, list) and all(isinstance(name, str) for name in columns)
    require(named and len(set(columns)) == len(columns) in (0, features), "a column")
    count = whole_number("axes", entry["axes"], 1, features)
    mean, axes = blocks.reals(features), blocks.reals(features, count)
    require(np.abs(axes).max() <= 1.001, "a profile")
    bands = len(band_starts(count)) + 1
    centres, margins = blocks.reals(bands), blocks.scales(bands)
    low, high = blocks.reals(2, features)
    profile = Profile(mean, axes, centres, margins, Ranges(low, high, blocks.scales(1).item()))
    return replace(trait, columns=tuple(columns), profile=profile)
