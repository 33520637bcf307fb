"""The white directions of ridge maps in which two captures of an identity agree best.

A few dozen fingers cannot give a covariance of thousands of features. But veins look the same
when shifted along the finger or mirrored, and nearly so when shifted across it. The first makes
the covariance one small block for each frequency, and the second makes each block nearly diagonal.
A palm's lines do the same, once its main creases count no more than the others.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from unbraid.binding.limits import MAX_WIDTH
from unbraid.imaging.ridges.geometry import Geometry
from unbraid.imaging.ridges.waves import spectra, waves
from unbraid.support.arrays import Indices, Reals, Singles

# Fainter directions than the strongest of this share follow from the others.
_STRONG_SHARE = 0.45
# Over how many frequencies the variances and the correlations are smoothed, with 32 identities.
_VARIANCE_BLUR, _CORRELATION_BLUR = 0.8, 2.5
_BAND = 3.0
_IDENTITIES = 32


@dataclass(frozen=True, eq=False)
class WaveDirections:
    """As `Projection` takes them, best first, with each one's `correlations`
    between captures.
    """

    frequencies: Indices
    profiles: Singles
    correlations: Reals

    def first(self, width: int | None) -> "WaveDirections":
        return WaveDirections(*(values[:width] for values in vars(self).values()))


def fit_directions(
    first: Singles,
    second: Singles,
    geometry: Geometry,
    identities: int,
    strongest: int | None = None,
) -> WaveDirections:
    """From aligned pairs of features, rows of `first` and `second`, of this many `identities`.

    They are chosen among the `strongest` principal axes.
    """
    across = waves(geometry.grid_rows, geometry.directions)
    one, other = (
        np.einsum("nkrd,djr->knjd", spectra(each, geometry), across, optimize=True)
        for each in (first, second)
    )
    scarcity = min(_IDENTITIES / identities, 2) ** 0.25
    variances = (one**2 + other**2).mean(axis=1) / 2
    scales = 1 / np.sqrt(_smoothed(variances, _VARIANCE_BLUR * scarcity))
    one, other = ((x * scales[:, None]).reshape(*x.shape[:2], -1) for x in (one, other))
    present = (variances > 0).reshape(len(variances), -1)
    total, between = (
        _steadied(products / (2 * len(first)), present, scarcity, geometry)
        for products in (one.mT @ one + other.mT @ other, one.mT @ other + other.mT @ one)
    )
    deviations = 1 / scales.reshape(present.shape)
    total, between = (x * deviations[:, :, None] * deviations[:, None] for x in (total, between))
    strengths, axes = np.linalg.eigh(total)
    faintest = np.quantile(
        strengths, 1 - (strongest / strengths.size if strongest else _STRONG_SHARE)
    )
    found = []
    for frequency, strong in enumerate(strengths > faintest):
        whitening = axes[frequency][:, strong] / np.sqrt(strengths[frequency, strong])
        correlations, turns = np.linalg.eigh(whitening.T @ between[frequency] @ whitening)
        found.append((np.full(strong.sum(), frequency), (whitening @ turns).T, correlations))
    frequencies, profiles, correlations = map(np.concatenate, zip(*found, strict=True))
    best = np.argsort(-correlations, kind="stable")[:MAX_WIDTH]
    profiles = profiles[best].reshape(-1, geometry.grid_rows, geometry.directions)
    profiles = np.einsum("wjd,djr->wrd", profiles, across)
    return WaveDirections(
        frequencies[best],
        profiles.reshape(-1, geometry.profile_size).astype(np.float32),
        correlations[best].clip(0.02, 0.98),
    )


def _smoothed(variances: Singles, blur: float) -> Reals:
    """Over neighbouring frequencies, in the logarithm, since spectra fall steeply."""
    present = variances > 0
    logs = np.log(np.where(present, variances, 1.0))
    total, weight = (
        gaussian_filter(x, blur, axes=(0, 1), mode="nearest") for x in (logs, present * 1.0)
    )
    # What is constant along the finger differs from its neighbours, and keeps its own variance.
    total[0] = gaussian_filter1d(logs[0], blur, axis=0, mode="nearest")
    weight[0] = gaussian_filter1d(present[0] * 1.0, blur, axis=0, mode="nearest")
    smooth: Reals = np.exp(total / np.maximum(weight, 1e-9))
    return smooth


def _steadied(
    blocks: Singles, present: NDArray[np.bool_], scarcity: float, geometry: Geometry
) -> Reals:
    """Averaged with their neighbours, and tapered between distant frequencies across the finger."""
    apart = np.subtract.outer(*[np.arange(geometry.profile_size) // geometry.directions] * 2)
    # Frequencies of unlike parity do not correlate, as a mirror image shows.
    taper = np.exp(-0.5 * (apart * scarcity / _BAND) ** 2) * (apart % 2 == 0)
    both = present[:, :, None] * present[:, None] * 1.0
    total, weight = (
        gaussian_filter1d(x, _CORRELATION_BLUR * scarcity, axis=0, mode="mirror")
        for x in (blocks * 1.0, both)
    )
    steady: Reals = total / np.maximum(weight, 1e-9) * both * taper
    return steady
