"""What a scheme really does for people that it was not calibrated on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.limits import MAX_KEY_BITS, MIN_KEY_BITS
from unbraid.binding.scheme import Scheme
from unbraid.calibration.baselines import measure_baselines
from unbraid.calibration.lengths import lengths_around
from unbraid.calibration.testbed import Testbed, make_testbed
from unbraid.recognition.score_files import write_cosines
from unbraid.security.attacks.cost import cheapest
from unbraid.security.attacks.gallery import DEFAULT_GALLERY
from unbraid.security.attacks.guessing import attacks, extrapolated_attacks, plain_verification
from unbraid.security.attacks.no_sample import no_sample_trials
from unbraid.security.attacks.several_records import several_records
from unbraid.security.error_rates import failure_rates, false_accepts, rejections
from unbraid.security.experiment import EFFORTS, LEAST_PERSONS, Experiment
from unbraid.security.leakage import leakage
from unbraid.security.linkability import linkability
from unbraid.security.tradeoff import tradeoff
from unbraid.studies.assess.result import Assessment
from unbraid.studies.audit.warnings import MIN_TRUSTED_IDENTITIES
from unbraid.support.checks import as_seed, whole_number
from unbraid.support.errors import InputError, option, warn_of
from unbraid.support.files import PathLike, check_folder
from unbraid.support.text import counted

_MOST_KEY_LENGTHS = 16


class TooFewIdentities(InputError):
    """There is not enough data to assess at all."""


def assess(
    scheme: Scheme,
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    key_lengths: Sequence[int] | None = None,
    effort: str = "standard",
    probe_samples: int | None = None,
    gallery: int = DEFAULT_GALLERY,
    baselines: bool = False,
    sessions: Any = None,
    enroll_session: Any = None,
    split: Any = None,
    scores: PathLike | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    random_state: int = 0,
) -> Assessment:
    """Enrol, verify and attack on identities that the scheme was not calibrated on.

    `X`, `labels` and `groups` are as in `Scheme.fit`: pictures, if `scheme` has an extractor.
    Each identity is enrolled from its first samples and probed with the rest, `probe_samples` at
    a time. Persons whose rows the scheme was calibrated on are left out, so after `hold_out` give
    the same data. `sessions`, `enroll_session` and `split` are as in `audit`.
    `gallery` is how many samples a well-stocked thief has. `baselines` adds the paper's plain
    scheme and a fuzzy commitment, at the same FRR. `random_state` seeds all trials.
    `key_lengths` are other lengths at which to measure error rates. `effort` is "quick",
    "standard" or "full"; the last tries all impostor pairs, up to a million. `scheduler` is a
    Dask address, and does not change the result. `scores` is a folder for the cosines of records
    with probes, as in `audit`; its files are replaced only with `overwrite`.
    """
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise InputError(f"effort must be one of {', '.join(EFFORTS)}, not {effort!r}.")
    seed = as_seed(random_state)
    gallery = whole_number("gallery", gallery, 100, 10**12)
    check_folder(scores, "*.txt", overwrite=overwrite)
    testbed = make_testbed(
        scheme,
        X,
        labels,
        groups=groups,
        sessions=sessions,
        split=split,
        enroll_session=enroll_session,
        probe_samples=probe_samples,
        seed=seed,
    )
    codecs, notes = _codecs(testbed, key_lengths, EFFORTS[effort].key_lengths)
    trials, work = testbed.trials, EFFORTS[effort]
    if (persons := len(np.unique(trials.persons[trials.applicants]))) < LEAST_PERSONS:
        raise TooFewIdentities(
            f"Assessment needs at least {LEAST_PERSONS} new persons with a sample to spare after "
            f"enrolment, and better hundreds; it has {persons}."
        )
    rows = [rejections(trials, x, work, seed, scheduler, own=x is testbed.codec) for x in codecs]
    frr = rows[codecs.index(testbed.codec)].frr
    to_enrol, to_acquire = failure_rates(trials)
    result = Assessment(
        key_bits=scheme.key_bits,
        frr=frr.rate,
        frr_interval=frr.interval,
        failure_to_enrol=to_enrol,
        failure_to_acquire=to_acquire,
        error_rates=tuple(rows),
        fingerprint=scheme.fingerprint.hex(),
        width=scheme.width,
        gamma=scheme.gamma,
        rotate=testbed.codec.rotate,
        enroll_samples=trials.plan.samples,
        probe_samples=trials.plan.probe_samples,
        across_sessions=trials.spans_sessions,
        n_samples=len(trials.identities),
        n_identities=int(trials.identities.max()) + 1,
        n_persons=int(trials.persons.max()) + 1,
        n_enrolled_persons=trials.enrolled_persons,
        on_calibration_data=testbed.on_calibration_data,
        effort=effort,
        random_state=seed,
        warnings=(),
    )
    if result.n_enrolled_persons >= LEAST_PERSONS:
        experiment = Experiment.prepare(testbed.codec, trials, work, seed, scheduler)
        if scores is not None:
            _write_scores(scores, experiment, overwrite)
        result = _attacked(result, experiment, codecs, gallery)
    # These learn from pairs of an identity's captures, and there are none if every probe failed.
    if result.attacks and rows[0].fnmr is not None:
        curves = tradeoff(testbed.codec, testbed.features, testbed.whitened)
        result = replace(result, tradeoff=curves)
        if baselines:
            older = measure_baselines(testbed, result.frr, scheme.gamma, work, seed, gallery)
            result = replace(result, baselines=older)
    wanted = scheme.enroll_samples, probe_samples or scheme.probe_samples
    notes = [*_warnings(result, testbed, wanted), *testbed.notes, *notes]
    return replace(result, warnings=warn_of(notes))


def _attacked(
    result: Assessment, experiment: Experiment, codecs: list[Codec], gallery: int
) -> Assessment:
    """`result` with all that a thief can do to the records."""
    trials, screening = experiment.trials, experiment.screening
    sizes = np.bincount(trials.identities[trials.acquired], minlength=result.n_identities)
    impostor_pairs = int((sizes.sum() - sizes[trials.identities[trials.records]]).sum())
    no_sample, rows = no_sample_trials(experiment), []
    for codec, row in zip(codecs, result.error_rates, strict=True):
        accepts = false_accepts(experiment, codec)
        tried = [plain_verification(experiment, codec, accepts)]
        if codec is experiment.codec:
            tried += attacks(experiment, no_sample, gallery)
            own, far = tried, accepts.far.rate
        else:
            tried += extrapolated_attacks(experiment, codec, gallery)
        protection = cheapest(tried, row.key_bits)
        rows.append(
            replace(
                row,
                far=accepts.far,
                all_impostor_pairs=accepts.far.trials == impostor_pairs,
                attacked_identities=len(screening.records),
                impostor_pairs_run=accepts.pairs_run,
                security_bits=protection.bits,
                security_interval=protection.interval,
            )
        )
    headline = cheapest(own, result.key_bits)
    return replace(
        result,
        security_bits=headline.bits,
        security_interval=headline.interval,
        cheapest_attack=None if headline.attack is None else headline.attack.name,
        estimated=headline.estimated,
        extrapolated=headline.attack is not None and headline.attack.extrapolated,
        observed_bits=min((each.bits for each in own if each.bits is not None), default=None),
        attacks=tuple(each.within(result.key_bits) for each in own),
        far=far,
        error_rates=tuple(rows),
        showable_bits=float(np.log2(impostor_pairs)),
        several_records=several_records(experiment),
        leakage=leakage(experiment, no_sample),
        linkability=linkability(experiment),
    )


def _write_scores(folder: PathLike, experiment: Experiment, overwrite: bool) -> None:
    """Owners and strangers alike as the front end screens them. No enrolled capture is a probe."""
    trials, screening = experiment.trials, experiment.screening
    enrolled = np.concatenate([rows[: trials.plan.samples] for rows in trials.plan.members])
    mated = ~screening.foreign & ~np.isin(screening.pool, enrolled)
    probes = {"all_pairs": np.ones(len(screening.pool), bool)}
    if trials.owners.later is not None and trials.spans_sessions:
        later = trials.owners.later[screening.pool]
        probes |= {"within_session": ~later, "across_sessions": later}
    for name, chosen in probes.items():
        genuine, impostor = (screening.cosines[x & chosen] for x in (mated, screening.foreign))
        if len(genuine):
            write_cosines(folder, name, genuine, impostor, overwrite)


def _codecs(
    testbed: Testbed, asked: Sequence[int] | None, count: int
) -> tuple[list[Codec], list[str]]:
    """The scheme's codec, and the codecs that calibration would have made for other lengths."""
    own = testbed.codec
    if asked is not None and not np.iterable(asked):
        raise InputError(f"key_lengths must be a list of whole numbers, not {asked!r}.")
    usual = lengths_around([own.code.secret_bits], count, testbed.front.demands.key_lengths)
    lengths = usual if asked is None else list(asked)
    if len(lengths) > _MOST_KEY_LENGTHS:
        raise InputError(f"Give up to {_MOST_KEY_LENGTHS} key lengths, not {len(lengths):,}.")
    lengths = [whole_number("A key length", bits, MIN_KEY_BITS, MAX_KEY_BITS) for bits in lengths]
    codecs, notes = [own], []
    for bits in sorted(set(lengths) - {own.code.secret_bits}):
        if codec := testbed.redesign(bits):
            codecs.append(codec)
        elif asked is not None:
            notes.append(f"{len(own.strengths)} coefficients cannot hold {bits} bits.")
    return sorted(codecs, key=lambda codec: codec.code.secret_bits), notes


def _warnings(result: Assessment, testbed: Testbed, wanted: tuple[int, int]) -> Iterator[str]:
    """The gravest first, since a terminal may have room for no other."""
    plan, persons = testbed.trials.plan, result.n_enrolled_persons
    if testbed.on_calibration_data:
        yield (
            "The scheme was calibrated on this very data, so every figure is too good. Assess on "
            f"other people, or calibrate with {option('hold_out')}."
        )
    if result.leakage and result.leakage.fires:
        yield (
            "The helper data leaks the symbols. Calibrate with whitening, a narrower width or more "
            "identities, and on data from the same sensor and network as this."
        )
    if result.linkability and result.linkability.linkable:
        yield "Two records of one person can be linked, unless they were made with a device key."
    if LEAST_PERSONS <= persons < MIN_TRUSTED_IDENTITIES:
        yield (
            f"With {counted(persons, 'person')} enrolled, rare look-alikes go unseen and the "
            "figures are rough."
        )
    if (plan.samples, plan.probe_samples) != wanted:
        lack = testbed.trials.owners.lack(*wanted)
        yield (
            f"Too few identities have {lack}, so each was enrolled "
            f"from {plan.samples} and probed with {plan.probe_samples} at a time."
        )
