"""The method "auto": the transform and width that give the longest key on validation identities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from unbraid.calibration.settings import Settings
from unbraid.data.templates import Templates
from unbraid.studies.compare.entries import installed_methods
from unbraid.studies.compare.result import BASELINE
from unbraid.studies.compare.rows import key_of
from unbraid.support.errors import InputError, kept_warnings, warn
from unbraid.support.progress import progress
from unbraid.transforms.base import Transform
from unbraid.transforms.factory import make_transform, transform_class
from unbraid.transforms.principal import principal_axes
from unbraid.transforms.validation import (
    MIN_VALIDATION_IDENTITIES,
    hold_out,
    quality,
    repeated_identities,
)

# A scheme whitens its input, which undoes ICA's rotation, and an autoencoder would need PyTorch
# at every verification. So those are tried only on request.
USUAL_METHODS = ("linear", "pca", "select", "hsic")
_QUICK_METHODS = ("linear", "pca")
_VARIANCE_SHARES = (0.9, 0.99, 0.999, 0.9999)
_WIDEST = 1024
# Training slows with the width, and has more to learn from the same few identities.
_WIDEST_TRAINED = 256
# The key length of a few dozen identities is noisy, and the best of many is partly luck.
_CLEAR_GAIN = 1.1
# Decompositions this small gain nothing from threads, which stall them on a busy machine.
_NARROW = 512


@dataclass(frozen=True)
class Candidate:
    """A method at one width, on the validation identities. `key_bits` is 0 if no key is had.

    `guessing_bits` is what that key protects, by calibration's estimate. The method "baseline" is
    the input as it is, for comparison; it is never chosen.
    """

    method: str
    width: int
    key_bits: int
    nec: float
    eer: float
    guessing_bits: float | None = None
    guessing_interval: tuple[float, float] | None = None
    chosen: bool = False


def choose(
    trials: "Trials", methods: Sequence[str] | None, width: int | None
) -> tuple[Candidate, ...]:
    """Try the quick methods at several widths, then the others at the best one."""
    features = trials.templates.values.shape[1]
    # With fewer identities than wide features, training takes longest and validation discards it.
    scarce = features > max(_NARROW, repeated_identities(trials.templates))
    names, notes = installed_methods(
        methods, [m for m in USUAL_METHODS if not (scarce and m == "hsic")]
    )
    if not [transform_class(name) for name in names]:
        raise InputError("Name at least one method for auto to choose among.")
    widths = [width] if width else trials.widths()
    quick = [name for name in _QUICK_METHODS if name in names] or names[:1]
    others = [name for name in names if name not in quick]
    # A wide candidate costs as much as all narrow ones, and a scheme narrows it again.
    narrow = [each for each in widths if each <= _NARROW] or widths[:1]
    first = [(quick[0], each) for each in widths[: len(narrow) + 1]]
    tries = first + [(name, each) for name in quick[1:] for each in narrow]
    with (
        threadpool_limits(1 if features <= _NARROW else None, user_api="blas"),
        progress("Choosing a method", len(tries) + len(others)) as advance,
    ):
        for name, each in tries:
            trials.add(name, each)
            advance(1)
        best_width = min(best_of(trials.candidates).width, _WIDEST_TRAINED)
        for name in others:
            trials.add(name, width or (None if name == "select" else best_width))
            advance(1)
    best = best_of(trials.candidates)
    baseline = trials.measure(None)
    if baseline.key_bits > _CLEAR_GAIN * best.key_bits:
        notes.append(
            "The input as it is carries a longer key than any transform tried. To bind keys, "
            "calibrate without a transform."
        )
    elif not best.key_bits:
        notes += [
            f"No method reached any key at {trials.settings.max_frr:.0%} FRR on the validation "
            "identities, so the lowest EER decided. More identities, or more enrolment samples, "
            "may help.",
            *trials.notes[:1],
        ]
    for note in notes:
        warn(note)
    return tuple(replace(c, chosen=c is best) for c in (baseline, *trials.candidates))


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    """The longest key; of equals, the narrowest, then the lowest EER.

    Other methods must beat "linear" clearly, since it keeps recognition best. Where no key is had,
    the EER decides.
    """

    def merit(candidate: Candidate) -> tuple[float, ...]:
        handicap = 1 if candidate.method == "linear" else _CLEAR_GAIN
        width = candidate.width if candidate.key_bits else 0
        return candidate.key_bits / handicap, -width, -candidate.eer * handicap

    return max(candidates, key=merit)


class Trials:
    """Methods fitted on some of the identities, and measured on the others."""

    def __init__(self, templates: Templates, settings: Settings) -> None:
        templates.require_labels("The method auto (unlike pca)")
        sides = hold_out(templates, settings.random_state)
        if sides is None:
            raise InputError(
                f"The method auto needs about {4 * MIN_VALIDATION_IDENTITIES} identities with "
                "two or more rows each, to validate on. With fewer, use the method linear."
            )
        self._training, self._validation = sides
        self.templates, self.settings = templates, settings
        self.candidates: list[Candidate] = []
        self.notes: list[str] = []

    def widths(self) -> list[int]:
        variances = principal_axes(np.asarray(self._training.values, np.float64)).variances
        counts = np.searchsorted(np.cumsum(variances) / variances.sum(), _VARIANCE_SHARES) + 1
        return sorted({int(min(count, _WIDEST)) for count in counts})

    def add(self, method: str, width: int | None) -> None:
        transform = make_transform(method, width, self.settings.random_state)
        with kept_warnings() as notes:
            transform.fit(self._training)
        self.notes += notes
        self.candidates.append(self.measure(transform))

    def measure(self, transform: Transform | None) -> Candidate:
        training, validation = self._training, self._validation
        with kept_warnings() as notes:
            key = key_of(training, validation, transform, self.settings)
        self.notes += notes
        features = validation.values if transform is None else transform.features(validation)
        found = quality(features, validation)
        method = BASELINE if transform is None else transform.method
        figures = found.nec, found.eer, key.guessing_bits, key.guessing_interval
        return Candidate(method, features.shape[1], key.bits or 0, *figures)
