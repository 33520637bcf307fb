"""False rejections and false accepts of the real enrolment and verification, by key length."""

from dataclasses import dataclass

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.security.experiment import Effort, Experiment, Stream
from unbraid.security.intervals import Rate, clustered_rate
from unbraid.security.trials import Trials
from unbraid.support.arrays import Indices, Reals

# However slow they are, this many genuine probes are run at another key length, and this many
# strangers from each band of ranks.
_LEAST_PROBES, _LEAST_FROM_A_BAND = 100, 8
# Of the impostor pairs that may be run, each band of ranks gets this share.
_BAND_SHARE = 1 / 16
# Strangers have clearly stopped opening after this many bands in a row without one that did.
_QUIET_BANDS = 2


@dataclass(frozen=True)
class ErrorRates:
    """At one key length. Where there are sessions, `frr` and `fnmr` are across them.

    `frr` counts failures to enrol and to acquire as rejections, and `fnmr` leaves them out. Of the
    impostor pairs, `impostor_pairs_run` went through verification, and `far` estimates the others.
    At a length other than the scheme's, `security_bits` is from fewer attacks.
    """

    key_bits: int
    frr: Rate
    fnmr: Rate | None
    within_session_frr: Rate | None
    far: Rate | None = None
    all_impostor_pairs: bool = False
    attacked_identities: int = 0
    impostor_pairs_run: int = 0
    security_bits: float | None = None
    security_interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class FalseAccepts:
    """Among the impostor pairs that were screened, of which `pairs_run` went through verification.

    The events of `far` are those that opened, and its rate also estimates the pairs not run.
    """

    far: Rate
    pairs_run: int


def failure_rates(trials: Trials) -> tuple[Rate, Rate]:
    """The rates of failure to enrol, and of failure to acquire a probe."""
    refused = ~np.isin(trials.applicants, trials.records)
    spare = np.concatenate([rows[trials.plan.samples :] for rows in trials.plan.members])
    return (
        clustered_rate(refused, trials.persons[trials.applicants]),
        clustered_rate(~trials.acquired[spare], trials.persons[spare]),
    )


def rejections(
    trials: Trials, codec: Codec, effort: Effort, seed: int, scheduler: str | None, *, own: bool
) -> ErrorRates:
    """A length other than the scheme's `own` gets fewer probes, where those are slow."""
    most = effort.genuine_probes
    if not own:
        most = trials.demands.affordable(most, least=max(_LEAST_PROBES, most // 8))

    def rates(*, within_session: bool) -> tuple[Rate | None, Rate | None]:
        rng = np.random.default_rng([seed, Stream.GENUINE])
        records, rows = trials.genuine_pairs(most, rng, within_session=within_session)
        seeds = [seed, Stream.RECORDS]
        rejected = ~trials.opened(codec, records, rows, seeds, "Verifying owners", scheduler)
        persons, compared = trials.persons[rows], np.isin(records, trials.records)
        compared &= trials.acquired[rows]
        return (
            clustered_rate(rejected, persons) if len(rows) else None,
            clustered_rate(rejected[compared], persons[compared]) if compared.any() else None,
        )

    frr, fnmr = rates(within_session=False)
    assert frr is not None
    within = rates(within_session=True)[0] if trials.spans_sessions else None
    return ErrorRates(codec.code.secret_bits, frr, fnmr, within)


def false_accepts(experiment: Experiment, codec: Codec) -> FalseAccepts:
    """Run the closest pairs of strangers until they clearly stop opening, and estimate the rest.

    The pairs are ranked by likeness and cut into bands that double in size. A random sample of
    each band is run and stands for it. Once bands stay quiet, all that is left is one last band.
    """
    trials, effort, screening = experiment.trials, experiment.effort, experiment.screening
    places, columns = np.divmod(screening.closest_first, len(screening.pool))
    records, rows = screening.records[places], screening.pool[columns]

    wanted = effort.impostor_pairs if codec is experiment.codec else effort.impostor_pairs_elsewhere
    budget = trials.demands.affordable(wanted, least=1)
    sample_size = max(round(_BAND_SHARE * budget), _LEAST_FROM_A_BAND)
    if budget >= len(rows):
        sample_size = len(rows)
    rng, seeds = experiment.rng(Stream.IMPOSTOR), [experiment.seed, Stream.RECORDS]

    chances = np.zeros(len(rows))
    start = run = opened = quiet = 0
    sampling_variance = 0.0
    while start < len(rows):
        stop, size = min(start + max(start, sample_size), len(rows)), sample_size
        if quiet == _QUIET_BANDS:
            stop, size = len(rows), max(budget - run, sample_size)
        chosen = start + rng.choice(stop - start, min(size, stop - start), replace=False)
        opens = trials.opened(
            codec, records[chosen], rows[chosen], seeds, "Verifying strangers", experiment.scheduler
        )
        chances[start:stop] = opens.mean()
        chances[chosen] = opens
        sampling_variance += _variance_of_total(opens * 1.0, stop - start) / len(rows) ** 2
        start, run, opened = stop, run + len(chosen), opened + int(opens.sum())
        quiet = 0 if opens.any() else quiet + 1

    owners: Indices = trials.persons[records]
    far = clustered_rate(chances, owners, trials.persons[rows], added_variance=sampling_variance)
    return FalseAccepts(Rate(far.rate, far.interval, opened, len(rows)), run)


def _variance_of_total(sample: Reals, size: int) -> float:
    """Of a band's estimated count, from a `sample` of its `size` pairs drawn without return."""
    return float(size * (size - len(sample)) * sample.var() / max(len(sample) - 1, 1))
