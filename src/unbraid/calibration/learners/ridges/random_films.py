"""Simulated films of dirt, of every kind that comes to mind, for the film gauge to learn from."""

import numpy as np
from scipy.ndimage import gaussian_filter

from unbraid.support.arrays import Reals, Singles

SIDE = 64
_OCTAVES = (0.7, 1.4, 2.8, 5.6)
# How often each kind is drawn. Dark lines are the hardest to tell from veins and creases.
_KINDS = {
    "haze": 0.2,
    "rough": 0.15,
    "spots": 0.15,
    "fibres": 0.15,
    "rings": 0.2,
    "patches": 0.07,
    "print": 0.08,
}


def random_film(rng: np.random.Generator) -> Singles:
    """A square of the logarithm of what a film lets through. Its strength is arbitrary."""
    # In pixels of the surface. A third of the films are wipe streaks, and half follow an axis.
    width = log_uniform(rng, 0.8, 8)
    stretch = log_uniform(rng, 3, 15) if rng.random() < 1 / 3 else log_uniform(rng, 1, 3)
    angle = rng.uniform(0, np.pi) if rng.random() < 1 / 2 else np.pi / 2 * rng.integers(2)

    def field(blur: float, ripple: float = 0) -> Reals:
        return _field(rng, blur, blur * stretch, angle, ripple)

    sign = -1 if rng.random() < 0.8 else 1
    match rng.choice(list(_KINDS), p=list(_KINDS.values())):
        case "haze":
            film = field(width)
        case "rough":
            octaves = [field(blur) * blur ** rng.uniform(0.3, 1) for blur in _OCTAVES]
            film = np.sum(octaves, axis=0)
        case "spots":
            film = sign * np.logaddexp(0, 3 * (field(width) - rng.uniform(0, 1.8)))
        case "fibres":
            # They run where a smooth field crosses zero.
            smooth = field(log_uniform(rng, 5, 14))
            slope = np.hypot(*np.gradient(smooth))
            distance = smooth / (slope + 0.2 * slope.mean())
            film = sign * gaussian_filter(np.exp(-(distance**2) / 2), log_uniform(rng, 0.3, 3))
        case "rings":
            # As dried drops leave them. The largest are all but straight, like scratches.
            down, across = np.indices((SIDE, SIDE))
            film, largest = np.zeros((SIDE, SIDE)), log_uniform(rng, 12, 150)
            for radius in largest * rng.uniform(0.3, 1, rng.integers(3, 14)):
                on_ring = rng.uniform(0, SIDE) + 1j * rng.uniform(0, SIDE)
                centre = on_ring + radius * np.exp(2j * np.pi * rng.random())
                distance = np.abs(down + 1j * across - centre) - radius
                film += sign * np.exp(-((distance / width**0.6) ** 2) / 2)
        case "patches":
            film = gaussian_filter(np.sign(field(log_uniform(rng, 3, 10))), rng.uniform(0.5, 2))
        case _:
            film = field(width, ripple=rng.uniform(1, 3))
    return np.asarray(film, np.float32)


def random_grime(rng: np.random.Generator) -> Singles:
    """A film with detail at every scale and in no one direction, as a palm's skin has too."""
    octaves = [_field(rng, blur, blur, 0, 0) * blur ** rng.uniform(0.3, 0.8) for blur in _OCTAVES]
    return np.asarray(np.sum(octaves, axis=0), np.float32)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _field(
    rng: np.random.Generator, width: float, length: float, angle: float, ripple: float
) -> Reals:
    """Blurred noise with a deviation of 1. With a `ripple`, it has one wavelength."""
    down, across = 2 * np.pi * np.fft.fftfreq(SIDE)[:, None], 2 * np.pi * np.fft.rfftfreq(SIDE)
    turned = (down + 1j * across) * np.exp(1j * angle)
    frequency = np.hypot(width * turned.real, length * turned.imag)
    gains = np.exp(-(((frequency - ripple) * (1 + ripple)) ** 2) / 2)
    gains[0, 0] = 0
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((SIDE, SIDE))) * gains)
    return np.asarray(field / (field.std() + 1e-300))
