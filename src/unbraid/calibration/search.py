"""Calibration: the feature model, the key length that it can carry, and a check of its safety."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.features import FeatureModel
from unbraid.binding.limits import MAX_KEY_BITS, MIN_KEY_BITS, MIN_WIDTH
from unbraid.calibration.code_design import design_codec
from unbraid.calibration.rehearsal import Rehearsal, rehearse
from unbraid.calibration.settings import Settings
from unbraid.calibration.whitening import FittedFeatures, dependence_bits, fit_features
from unbraid.calibration.width import Split
from unbraid.security.trials import Trials, longest_key, make_trials, run_pairs, spare_samples
from unbraid.support.arrays import Reals
from unbraid.support.errors import InputError
from unbraid.support.progress import track

ADVISED_KEY_BITS = 64

_PROBES = 600
_REFUSED_FRR = 0.5
_FEW_PERSONS = 50
_SHOWN_LENGTHS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)


@dataclass(frozen=True)
class Findings:
    """What calibration measured, on persons left out of each fit. The scheme file keeps it."""

    n_samples: int
    n_identities: int
    n_persons: int
    whitened: bool
    safe_width: int
    width_limit: str
    evenness: float
    dependence_bits: float
    max_frr: float
    feasible_key_bits: int
    key_lengths: tuple[int, ...]
    expected_frr: tuple[float, ...]
    n_probes: int
    blind_records: int
    blind_openings: int
    blind_prediction_excess: float
    n_reserved_samples: int = 0
    warnings: tuple[str, ...] = ()


class KeyLengths:
    """Codecs for any key length, and their false rejections on one set of genuine probes."""

    def __init__(self, model: FeatureModel, trials: Trials, settings: Settings) -> None:
        self._correlations = model.correlations(settings.enroll_samples)
        self._trials, self._settings = trials, settings
        self._pairs = trials.genuine_pairs(_PROBES, np.random.default_rng(settings.random_state))
        self.n_probes = len(self._pairs[0])
        self.codec, self.frr = cache(self._codec), cache(self._frr)

    def longest(self) -> int:
        """The longest key within the settings' `max_frr`, or 0."""
        information = self._trials.information(*self._pairs)
        return longest_key(information, self._settings.max_frr, self.frr)

    def _codec(self, bits: int) -> Codec | None:
        return design_codec(self._correlations, bits, self._settings.gamma, self._settings.rotate)

    def _frr(self, bits: int) -> float:
        if (codec := self.codec(bits)) is None:
            return 1.0
        opened = run_pairs(codec, self._trials, *self._pairs, self._settings.random_state)
        return opened.count(False) / len(opened)


def lengths_around(*centres: int, count: int = 5) -> list[int]:
    """The given key lengths, and the customary ones nearest to the first."""
    nearest = sorted(_SHOWN_LENGTHS, key=lambda bits: abs(np.log(bits / centres[0])))
    chosen = dict.fromkeys(bits for bits in (*centres, *nearest) if bits >= MIN_KEY_BITS)
    return sorted(bits for bits in list(chosen)[:count] if bits <= MAX_KEY_BITS)


def calibrate(
    values: Reals, split: Split, settings: Settings
) -> tuple[FeatureModel, Codec, Findings]:
    """Fit, and narrow an automatic width until no record opens without a sample."""
    samples = spare_samples(split.identities, settings.enroll_samples)
    narrowed = None
    while True:
        rng = np.random.default_rng(settings.random_state)
        fitted = fit_features(values, split, settings, rng, narrowed)
        held_out, model = fitted.held_out, fitted.model
        trials = make_trials(
            model, held_out, held_out, split.identities, split.persons, samples, rng
        )
        lengths = KeyLengths(model, trials, settings)
        feasible = lengths.longest()
        codec = _chosen_lock(lengths, feasible, fitted, settings)
        check = rehearse(values, split, settings, fitted.safe_width, codec.code.secret_bits)
        if check.passed or settings.width or not settings.whiten:
            break
        if (narrowed := int(0.75 * fitted.safe_width)) < MIN_WIDTH:
            raise InputError("Records of this data open without a sample, at every width.")
    shown = lengths_around(codec.code.secret_bits, feasible, count=6)
    findings = Findings(
        n_samples=len(values),
        n_identities=int(split.identities.max()) + 1,
        n_persons=int(split.persons.max()) + 1,
        whitened=bool(settings.whiten),
        safe_width=fitted.safe_width,
        width_limit=fitted.width_limit,
        evenness=fitted.evenness,
        dependence_bits=dependence_bits(model.width, fitted.evenness),
        max_frr=settings.max_frr,
        feasible_key_bits=feasible,
        key_lengths=tuple(shown),
        expected_frr=tuple(lengths.frr(bits) for bits in track(shown, "Trying key lengths")),
        n_probes=lengths.n_probes,
        blind_records=check.records,
        blind_openings=check.openings,
        blind_prediction_excess=check.excess,
    )
    notes = _warnings(findings, fitted, codec, check, settings, samples)
    return model, codec, replace(findings, warnings=tuple(notes))


def _chosen_lock(
    lengths: KeyLengths, feasible: int, fitted: FittedFeatures, settings: Settings
) -> Codec:
    bits = settings.key_bits or feasible
    if bits and lengths.frr(bits) <= _REFUSED_FRR and (codec := lengths.codec(bits)):
        return codec
    asked = (
        f"a key of {bits} bits: about {lengths.frr(bits):.0%} of genuine probes would be rejected"
        if bits
        else "a key"
    )
    width = f"Its width is {fitted.model.width}"
    if settings.whiten and not settings.width:
        width += f", as {fitted.width_limit}"
    raise InputError(
        f"This data cannot carry {asked}. {width}. {_advice(feasible, settings.max_frr)}"
    )


def _advice(feasible: int, max_frr: float) -> str:
    within = f"at {100 * max_frr:g}% false rejections"
    more = "enrol from more samples, fuse traits, or calibrate on more identities"
    if feasible:
        return f"The feasible length is {feasible} bits {within}. For more, {more}."
    return f"No length of {MIN_KEY_BITS} bits or more is feasible {within}. To get one, {more}."


def _warnings(
    findings: Findings,
    fitted: FittedFeatures,
    codec: Codec,
    check: Rehearsal,
    settings: Settings,
    samples: int,
) -> Iterator[str]:
    bits, width = codec.code.secret_bits, fitted.model.width
    frr = findings.expected_frr[findings.key_lengths.index(bits)]
    if not check.passed:
        yield (
            f"This scheme is unsafe: with no sample at all, {check.openings} of {check.records} "
            f"trial records opened, and symbols were guessed {100 * check.excess:.1f} points above "
            "chance. Let calibration whiten and choose the width."
        )
    if width > fitted.safe_width:
        yield (
            f"The width {width} is past the safe width of {fitted.safe_width}. It may reject fewer "
            "genuine probes, and protect less."
        )
    if frr > settings.max_frr:
        advice = _advice(findings.feasible_key_bits, settings.max_frr)
        yield f"The {bits}-bit key is expected to reject {frr:.1%} of genuine probes. {advice}"
    if bits < ADVISED_KEY_BITS:
        yield (
            f"The {bits}-bit key is below {ADVISED_KEY_BITS} bits, so whoever steals a record can "
            "try every secret. Add a passphrase, or fuse traits."
        )
    if findings.dependence_bits > bits / 2:
        yield (
            f"Whitening leaves about {findings.dependence_bits:.0f} bits of dependence, which a "
            "thief with many people's samples may turn against the key. Calibrating on more "
            "identities lessens it."
        )
    if not settings.rotate:
        yield "Without the rotation, two records of one person are easy to link."
    elif settings.gamma < 0.2:
        yield (
            f"At γ = {settings.gamma:g}, below 0.2, two records of one person can be linked even "
            "when rotated."
        )
    if samples < settings.enroll_samples:
        yield (
            f"Too few identities have more than {settings.enroll_samples} samples, so the rates "
            f"are for enrolment from {samples}, and pessimistic."
        )
    if findings.n_persons < _FEW_PERSONS:
        yield (
            f"With only {findings.n_persons} persons, the whitening and the expected rates are "
            "rough."
        )
