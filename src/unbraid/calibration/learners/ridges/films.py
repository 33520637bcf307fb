"""Training the film gauge: a sensor's clean captures, with simulated films laid over them.

The constants were set on the films of benchmarks/marks.py, for fingers and palms at once.
"""

from collections.abc import Sequence
from types import EllipsisType

import numpy as np
from scipy.ndimage import affine_transform, gaussian_filter

from unbraid.calibration.learners.ridges.random_films import (
    SIDE,
    log_uniform,
    random_film,
    random_grime,
)
from unbraid.data.labels import encode
from unbraid.imaging.fingers.unwrapping import Surface
from unbraid.imaging.ridges.films import (
    LAYER_WIDTHS,
    STEP,
    TILE,
    FilmGauge,
    curvatures,
    hessians,
    textures,
)
from unbraid.imaging.ridges.ridge_map import blurring
from unbraid.support.arrays import Indices, Singles
from unbraid.support.workers import in_parallel

_SKINS, _TILES_A_SKIN, _FILMS, _GRIMES = 400, 24, 300, 40
_NETWORKS, _EPOCHS = 4, 25
# The middle one of the scales at which marks are sought is nearest to what a record binds.
_BOUND_SCALE = 1
# A film is from a quarter as strong as the skin to this many times.
_FAINTEST, _STRONGEST = 0.25, 3.0
# How often a tile has no film, a film on skin, one that also dims the skin, or one on no skin.
# Grime on no skin must be rare: more of it made clean palms pass for dirty.
_SCENES = {"clean": 0.33, "filmed": 0.5, "fogged": 0.1, "empty": 0.062, "grime alone": 0.008}
# Fainter directions of the textures than this variance are not raised any further.
_LEAST_VARIANCE = 0.03
# Where a sensor's skin looks more like dirt, the limit lies this many deviations above its median.
# Past the highest limit, many films would let strangers in.
_DEVIATIONS, _HIGHEST_LIMIT = 3.0, 0.22


def film_gauge(surfaces: Sequence[Surface], persons: Indices, least_limit: float) -> FilmGauge:
    """Each network learns without one fold of the `persons`, and the limit is set on those."""
    rng, folds = np.random.default_rng(0), encode(persons) % _NETWORKS
    films = _of_unit_power([random_film(rng) for _ in range(_FILMS)])
    grimes = _of_unit_power([random_grime(rng) for _ in range(_GRIMES)])

    def examples(_: None, number: int) -> tuple[Singles, Singles]:
        surface = surfaces[number % len(surfaces)]
        return _examples(surface, films, grimes, np.random.default_rng(number))

    made = in_parallel(examples, None, range(_SKINS), "Simulating dirt")
    inputs, shares = map(np.concatenate, zip(*made, strict=True))
    fold_of_tile = np.repeat(np.resize(folds, _SKINS), _TILES_A_SKIN)

    def network(_: None, fold: int) -> list[Singles]:
        # One person alone cannot be left out.
        known = (fold_of_tile != fold) | (folds.max() == 0)
        return _trained(inputs[known], shares[known], fold)

    networks = in_parallel(network, None, range(_NETWORKS), "Learning what dirt is")
    layers = tuple(np.array(layer, np.float32) for layer in zip(*networks, strict=True))
    unseen = [
        FilmGauge(layers, 1).shares(surface.logs, surface.weights)[fold]
        for surface, fold in zip(surfaces, folds, strict=True)
    ]
    # Quantiles, so that a few dirty pictures cannot loosen the limit.
    middle, high = np.quantile(unseen, [0.5, 0.84])
    limit = np.clip(middle + _DEVIATIONS * (high - middle), least_limit, _HIGHEST_LIMIT)
    return FilmGauge(layers, float(limit))


def _of_unit_power(films: list[Singles]) -> Singles:
    derivatives = np.array([hessians(film) for film in films])
    levels = np.sqrt(_power(derivatives).mean(axis=(1, 2)) + 1e-30)
    scaled: Singles = derivatives / levels[:, None, None, None, None]
    return scaled


def _examples(
    surface: Surface, films: Singles, grimes: Singles, rng: np.random.Generator
) -> tuple[Singles, Singles]:
    """The textures of some tiles of `surface`, each under one of `films`, and the film's shares."""
    logs, weights = _varied(surface, rng)
    skin, weights = hessians(logs), weights[::STEP, ::STEP] ** 2
    noise = hessians(rng.standard_normal((SIDE, SIDE), np.float32))
    level = float(np.sqrt(np.median(_power(skin))))
    skins, dirt, shown = [], [], []
    for _ in range(_TILES_A_SKIN):
        # Of two places, the one that shows more.
        place = max((_place(skin, rng) for _ in range(2)), key=lambda at: weights[at].sum())
        tile, film = skin[place], films[rng.integers(len(films))][_place(films, rng)]
        film = film * level * log_uniform(rng, _FAINTEST, _STRONGEST)
        blank = noise[_place(noise, rng)] * log_uniform(rng, 0.001, 0.02)
        match rng.choice(list(_SCENES), p=list(_SCENES.values())):
            case "clean":
                film = np.zeros_like(film)
            case "fogged":
                contrast = log_uniform(rng, 0.15, 0.8)
                tile, film = tile * contrast, film * contrast**0.5
            case "empty":
                tile = blank
            case "grime alone":
                grime = grimes[rng.integers(len(grimes))][_place(grimes, rng)]
                tile, film = blank, grime * level * log_uniform(rng, 0.4, 2)
        skins.append(tile)
        dirt.append(film)
        shown.append(weights[place])

    under, over, seen = np.array(skins), np.array(dirt), np.array(shown)
    return textures(under + over, seen), _share(over, under, seen)


def _varied(surface: Surface, rng: np.random.Generator) -> tuple[Singles, Singles]:
    """As other people, or another day, might look: mirrored, turned, scaled, softer or noisier."""
    logs, weights = surface.logs * log_uniform(rng, 0.65, 1.55), surface.weights
    if rng.random() < 0.7:
        angle, scales = rng.normal(0, 0.2), rng.lognormal(0, 0.2, 2) * rng.choice([-1, 1], 2)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * scales
        centre = (np.array(logs.shape) - 1) / 2
        logs = affine_transform(logs, turn, centre - turn @ centre, mode="nearest")
        weights = affine_transform(weights, turn, centre - turn @ centre, order=0)
    if rng.random() < 0.3:
        logs = gaussian_filter(logs, rng.uniform(0, 1.4))
    if rng.random() < 0.3:
        grain = gaussian_filter(rng.standard_normal(logs.shape, np.float32), rng.uniform(0, 0.6))
        logs = logs + grain * np.median(np.abs(np.diff(logs, 2))) * rng.uniform(0, 4)
    return logs, weights


def _place(maps: Singles, rng: np.random.Generator) -> tuple[EllipsisType, slice, slice]:
    row, column = (rng.integers(side - TILE + 1) for side in maps.shape[-2:])
    return ..., slice(row, row + TILE), slice(column, column + TILE)


def _power(derivatives: Singles) -> Singles:
    power: Singles = (derivatives[..., _BOUND_SCALE, :, :, :] ** 2).sum(axis=-3)
    return power


def _share(film: Singles, skin: Singles, weights: Singles) -> Singles:
    """For each tile. A ridge map evens out contrast, so every patch and direction counts alike."""
    patch = blurring(TILE, 2.0)
    of_film, of_skin = (patch @ curvatures(x[:, _BOUND_SCALE]) ** 2 @ patch.T for x in (film, skin))
    shares = (of_film / (of_film + of_skin + 1e-14)).mean(axis=1)
    means: Singles = np.average(shares, axis=(1, 2), weights=weights + 1e-6)
    return means


def _trained(inputs: Singles, shares: Singles, seed: int) -> list[Singles]:
    """One network's layers, with the biases as last rows."""
    from sklearn.neural_network import MLPRegressor

    # Films show in small differences between textures that go together, which whitening brings out.
    mean = inputs.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(inputs.T))
    whitening = np.float32(axes / np.sqrt(variances + _LEAST_VARIANCE) @ axes.T)
    white = (inputs - mean) @ whitening
    model = MLPRegressor(
        hidden_layer_sizes=LAYER_WIDTHS[1:-1],
        alpha=0.1,
        learning_rate_init=0.003,
        random_state=np.random.RandomState(seed),
    )
    for _ in range(_EPOCHS):
        model.partial_fit(white, shares)
    matrices, biases = model.coefs_, model.intercepts_
    matrices[0] = whitening @ matrices[0]
    biases[0] -= mean @ matrices[0]
    return [np.vstack(layer) for layer in zip(matrices, biases, strict=True)]
