"""The paper's whole protocol on a folder of images, beside its published values."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from unbraid.imaging.decoding import survey
from unbraid.imaging.pixels import note_duplicates
from unbraid.imaging.ridges.presets import FINGER
from unbraid.imaging.sets.finding import find_images
from unbraid.imaging.sets.image_set import ImageSet, natural_order
from unbraid.networks.extractor.recipes import PRESETS, PRETRAINED, RANDOM, Recipe, make_recipe
from unbraid.studies.compare.result import BASELINE, Comparison
from unbraid.studies.compare.study import check_sides, compare
from unbraid.studies.reproduce import paper
from unbraid.studies.reproduce.fingers import FingerRow, finger_row
from unbraid.studies.reproduce.stages import Stages, content_digest, file_digests
from unbraid.studies.result import Result
from unbraid.studies.train import check_weights, note_random_weights
from unbraid.support.arrays import Singles
from unbraid.support.errors import InputError, require_extra, warn_of
from unbraid.support.files import PathLike
from unbraid.transforms.factory import AUTOENCODERS
from unbraid.transforms.principal import principal_axes

_TINY_STEPS = 20


@dataclass(frozen=True, eq=False)
class Network:
    """One extractor's results. `authors_eer` is by method, over the authors' counts of pairs."""

    recipe: Recipe
    comparison: Comparison
    authors_eer: dict[str, float]


@dataclass(frozen=True, eq=False)
class Reproduction(Result):
    """`networks` is by preset. `authors_pairs` counts the genuine pairs, then the impostor ones."""

    kind: ClassVar[str] = "reproduce"

    layout: str
    test_persons: tuple[str, ...]
    training_persons: tuple[str, ...]
    authors_pairs: tuple[int, int]
    networks: dict[str, Network]
    finger_vein: FingerRow | None
    warnings: tuple[str, ...]

    def _figures(self) -> dict[str, Any]:
        return self._fields_but() | {
            "authors_pairs": dict(zip(("genuine", "impostor"), self.authors_pairs, strict=True)),
            "networks": {
                name: vars(network) | {"ica_width": network.comparison.rows["ica"].width}
                for name, network in self.networks.items()
            },
            "published": paper.PUBLISHED,
        }

    def to_frame(self) -> pd.DataFrame:
        """One line for each network and method, with the paper's values. Rates are fractions."""
        frames = {}
        for name, network in self.networks.items():
            frame = network.comparison.to_frame()
            frame["eer_authors_pairs"] = pd.Series(network.authors_eer)
            for source, rows in paper.PUBLISHED.items():
                values = pd.DataFrame(map(asdict, rows.values()), list(rows))
                frame = frame.join(values.add_prefix(f"published_{source}_"))
            frames[name] = frame
        if self.finger_vein is not None:
            row = pd.DataFrame([self.finger_vein], pd.Index([BASELINE], name="method"))
            frames[FINGER.name] = row.astype({"key_bits": "Int64"})
        return pd.concat(frames, names=["network"])


def reproduce(
    source: PathLike | ImageSet,
    output: PathLike,
    *,
    preset: str = "fast",
    changes: Mapping[str, Any] | None = None,
    unwrap: bool | str = False,
    ica_width: int | None = None,
    exchange: bool = False,
    finger_vein: bool = True,
    device: str = "auto",
    random_state: int = 0,
    overwrite: bool = False,
) -> Reproduction:
    """Train on the second half of the persons, and compare the paper's methods on the first.

    `exchange` exchanges the halves, and `finger_vein` adds that extractor's row. `unwrap` is as
    in `train`.
    The preset "paper" runs both of its networks. `changes` go to `make_recipe`. Finished stages
    are kept under `output`; `overwrite` lets them be lost if they are of another run.
    """
    require_extra("deep", "Reproducing the paper")
    recipes = _recipes(preset, changes or {})
    if ica_width is not None and not 2 <= ica_width <= min(r.width for r in recipes.values()):
        raise InputError(f"--ica-width must be from 2 to the embedding's width, not {ica_width}.")
    images = find_images(source)
    test, training = _halves(images)[:: -1 if exchange else 1]
    fitting = np.isin(images.persons("Reproducing"), training)
    check_sides(images.identities("Reproducing"), fitting)
    stages = {
        name: Stages(Path(output) / name, r, random_state, unwrap) for name, r in recipes.items()
    }
    _check_networks(stages.values(), device)
    survey(images.paths)

    digests = file_digests(images)
    for kept in stages.values():
        kept.claim(content_digest(images, digests, exchanged=exchange), overwrite=overwrite)
    pairs = paper.authors_pairs(images.identities("Reproducing")[~fitting], random_state)
    notes = [*images.notes, *note_duplicates(images.names, digests), *_note_other_data(images)]
    networks = {}
    for name, kept in stages.items():
        embeddings = kept.embed(images, fitting, device)
        if ica_width is not None:
            _check_ica_width(ica_width, embeddings[fitting])
        comparison = compare(
            embeddings,
            images.labels,
            groups=images.groups,
            methods=paper.METHODS,
            n_components={"ica": ica_width},
            preset="paper" if name in paper.NETWORKS else "fast",
            options={m: {"steps": _TINY_STEPS} for m in AUTOENCODERS if name == "tiny"},
            fit_rows=fitting,
            keep=kept.methods,
            random_state=random_state,
        )
        eers = {method: pairs.eer(values) for method, values in comparison.features.items()}
        networks[name] = Network(kept.recipe, comparison, eers)
        prefix = f"{name}: " if len(stages) > 1 else ""
        notes += [prefix + n for n in (*note_random_weights(kept.recipe), *comparison.warnings)]
    fingers = None
    try:
        fingers = finger_row(images, fitting, random_state) if finger_vein else None
    except InputError as error:
        notes.append(f"There is no row for {FINGER.name}. {error}")
    counts = (len(pairs.genuine), len(pairs.impostor))
    return Reproduction(images.layout, test, training, counts, networks, fingers, warn_of(notes))


def _recipes(preset: str, changes: Mapping[str, Any]) -> dict[str, Recipe]:
    if preset not in ("paper", *PRESETS):
        raise InputError(f"--preset must be one of paper, {', '.join(PRESETS)}, not {preset!r}.")
    if preset != "paper":
        return {preset: make_recipe(preset, **changes)}
    if "backbone" in changes or changes.get("weights", RANDOM) not in (PRETRAINED, RANDOM):
        raise InputError(
            "--preset paper trains two networks, so one backbone or weights file cannot serve. "
            f"Run --preset {' and --preset '.join(paper.NETWORKS)}, each with its own."
        )
    return {name: make_recipe(name, **changes) for name in paper.NETWORKS}


def _halves(images: ImageSet) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """On SDUMLA-HMT these are the authors' 001-053 and 054-106."""
    persons = tuple(sorted(set(images.persons("Reproducing").tolist()), key=natural_order))
    return persons[: len(persons) // 2], persons[len(persons) // 2 :]


def _check_networks(stages: Iterable[Stages], device: str) -> None:
    from unbraid.networks.devices import pick_device

    pick_device(device)
    for kept in stages:
        if not kept.model.exists():
            check_weights(kept.recipe, kept.model)


def _check_ica_width(width: int, fitting: Singles) -> None:
    """ICA's own error advises `--width`, which here would train the network again."""
    rank = len(principal_axes(fitting.astype(np.float64)).variances)
    if width > rank:
        raise InputError(
            f"The training half's embeddings vary in only {rank:,} directions. Run again with an "
            "--ica-width of that or less; the finished stages are kept."
        )


def _note_other_data(images: ImageSet) -> tuple[str, ...]:
    shape = (images.layout, len(np.unique(images.persons("Reproducing"))), len(images))
    if shape == ("sdumla", paper.SDUMLA_PERSONS, paper.SDUMLA_IMAGES):
        return ()
    return (
        f"These are not SDUMLA-HMT's {paper.SDUMLA_IMAGES:,} images of {paper.SDUMLA_PERSONS} "
        "persons, so the published values are for orientation only.",
    )
