"""The report of `unbraid assess`."""

import numpy as np

from unbraid.calibration.baselines import Baseline
from unbraid.report.assessment.error_rates import error_rates, key_lengths
from unbraid.report.charts import Curve
from unbraid.report.intervals import bits_within, rate_within, share_within
from unbraid.report.page import Axes, Chart, Fact, Figure, Page, Section, Table
from unbraid.report.wording import people_text
from unbraid.security.attacks.cost import Attack
from unbraid.studies.assess.result import Assessment
from unbraid.support.text import counted

# Twice what calibration aims for by default.
_HIGH_FRR = 0.2


def page(result: Assessment) -> Page:
    sections = [key_lengths, error_rates, _setting]
    if result.attacks:
        sections = [key_lengths, _guessing, _theft, error_rates, _baselines]
        sections += [_leakage, _linkability, *([_tradeoff] if result.tradeoff else []), _setting]
    summary = Section("", _key_facts(result), key_lengths(result).tables)
    parts = [each(result) for each in sections]
    return Page("Assessment", verdict(result), summary, parts, result.warnings, _advice(result))


def verdict(result: Assessment) -> str:
    attempts = "attempts from another session" if result.across_sessions else "attempts"
    rejected = (
        f"Verification rejects {share_within(result.frr, result.frr_interval)} of genuine "
        f"{attempts}, refusals included (the FRR)."
    )
    if result.several_records is None:
        return f"Too few could enrol for anything to be said of the key's security. {rejected}"
    protected = bits_within(result.security_bits, result.security_interval, " bits")
    return (
        f"The {result.key_bits}-bit key protects at most {protected}, an upper bound on security. "
        f"{_cheapest_in_words(result)} {rejected}"
    )


def _cheapest_in_words(result: Assessment) -> str:
    if (attack := _cheapest(result)) is None:
        return "No attack tried was cheaper than checking every secret."
    words = "uses other people's samples" if attack.uses_samples else "needs no sample"
    if attack.successes:
        words += ", and it opened records"
    if result.estimated:
        words += f"; its cost is {_basis(result)}"
    return f"The cheapest attack found {words}."


def _basis(result: Assessment) -> str:
    if result.extrapolated:
        return "extrapolated from a model"
    return "an estimate" if result.estimated else "observed"


def _key_facts(result: Assessment) -> list[Fact]:
    own = next(row for row in result.error_rates if row.key_bits == result.key_bits)
    facts = [Fact("Strangers accepted", rate_within(own.far))] if own.far else []
    if result.several_records and (least := result.several_records.least_records):
        opened = f"{least} of one person opened with no sample and no device key"
        facts.append(Fact("Stolen records", opened))
    return [
        *facts,
        Fact("Enrolments refused", rate_within(result.failure_to_enrol)),
        Fact("Captures refused", rate_within(result.failure_to_acquire)),
        Fact("Measured on", counted(result.n_persons, "person"), "brackets hold 95% intervals"),
    ]


def _advice(result: Assessment) -> str:
    if result.several_records is None or result.frr > _HIGH_FRR:
        return (
            "Next, check that this data is from the sensor and network that the scheme was "
            "calibrated on, or calibrate a shorter key."
        )
    return (
        "Next, make a device key with `unbraid device-key`, keep it apart from the records, and "
        "enrol with it."
    )


def _cheapest(result: Assessment) -> Attack | None:
    return next((each for each in result.attacks if each.name == result.cheapest_attack), None)


def _outcome(attack: Attack) -> str:
    identities = counted(attack.identities, "identity", "identities")
    if attack.successes:
        successes = counted(attack.successes, "success", "successes")
        run = f", {attack.decoded:,} of them run" if attack.decoded < attack.attempts else ""
        return f"{successes} in {attack.attempts:,} attempts on {identities}{run}"
    chosen = f", the closest of {attack.attempts:,}" if attack.decoded < attack.attempts else ""
    return f"no success in {attack.decoded:,} attempts on {identities}{chosen}"


def _guessing(result: Assessment) -> Section:
    def bits(cost: float | None) -> str:
        return "–" if cost is None else f"{min(cost, result.key_bits):.1f}"

    rows = [
        [attack.description, _outcome(attack), bits(attack.bits), bits(attack.estimated_bits)]
        for attack in result.attacks
        if not attack.extrapolated
    ]
    modelled = [
        [
            each.description,
            bits(each.estimated_bits),
            " to ".join(map(bits, each.interval or [None])),
        ]
        for each in result.attacks
        if each.extrapolated
    ]
    observed = (
        "none opened" if result.observed_bits is None else f"{bits(result.observed_bits)} bits"
    )
    guessed = max(attack.guessed_bits for attack in result.attacks)
    source = "checking every secret"
    if cheapest := _cheapest(result):
        source = f"{cheapest.description.lower()}; {_basis(result)}"
    return Section(
        "Guessing cost",
        [
            Fact(
                "Security",
                f"≤ {bits_within(result.security_bits, result.security_interval, ' bits')}",
                source,
            ),
            Fact("Key length", f"{result.key_bits} bits"),
            Fact("Observed", observed, "the least cost at which a record really opened"),
            Fact(
                "Could ever be shown",
                f"{result.showable_bits:.1f} bits",
                f"with {counted(result.n_persons, 'person')}, anything more rests on a model",
            ),
        ],
        [
            Table(
                "Run on the people tested",
                ["Attack", "With the real decoder", "Bits", "Estimate"],
                rows,
            ),
            Table("Extrapolated, not observed", ["Attack", "Bits", "95% interval"], modelled),
        ],
        text="Bits are log₂ of the key checks for each record opened, at the best list size and "
        "noise level, and capped at the key length. The estimate is for a list of any length, "
        "from the true secret's rank; even on ideal features the least falls one to three bits "
        f"below the key length. The finest level, each symbol's lowest bit, holds {guessed} bits "
        "of the secret, and the cost of guessing them is counted. No second factor is assumed.",
    )


def _theft(result: Assessment) -> Section:
    found = result.several_records
    assert found is not None
    rows = [
        [str(h.records), f"{h.opened_same} of {h.people}", f"{h.opened_fresh} of {h.people}"]
        for h in found.holdings
    ]
    least = str(found.least_records or f"over {found.holdings[-1].records}")
    return Section(
        "Several records of one person",
        [
            Fact(
                "Fewest that opened",
                least,
                "of the numbers tried, with no sample and no device key",
            )
        ],
        [Table("", ["Records held", "From the same captures", "From fresh captures"], rows)],
        text="With a device key that the thief lacks, none of these attacks can be run on stolen "
        "records: what is left is to try samples on the device, at the false-accept rate below, so "
        "count attempts. If the device key is stolen too, every figure here applies again.",
    )


def _baselines(result: Assessment) -> Section:
    if not result.baselines:
        return Section("Baselines")

    def line(name: str, found: Assessment | Baseline) -> list[str]:
        if not found.key_bits:
            return [name, "none", "–", "–"]
        protected = bits_within(found.security_bits, found.security_interval)
        return [name, f"{found.key_bits} bits", f"{found.frr:.1%}", protected]

    rows = [line("This scheme", result), *(line(x.description, x) for x in result.baselines)]
    return Section(
        "Baselines",
        tables=[Table("", ["Scheme", "Key", "FRR", "Guessing cost"], rows)],
        text="The last three have their longest key within this scheme's FRR, on the same people, "
        "with polar codes and the same thieves. They are for measurement only.",
    )


def _leakage(result: Assessment) -> Section:
    leaks = result.leakage
    assert leaks is not None
    rows = [
        [
            f"Symbols, {each.description}",
            f"{each.accuracy:.1%} ({each.interval[0]:.1%} to {each.interval[1]:.1%})",
            f"{each.chance:.1%}",
            "LEAKS" if each.fires else f"no excess of {100 * each.tolerance:g} points shown",
        ]
        for each in leaks.predictions
    ]
    uniform = "no departure detected" if leaks.uniform else "NOT uniform"
    return Section(
        "Leakage",
        [Fact("Uniform z", uniform, f"p = {leaks.uniformity_p_value:.2g}")],
        [Table("", ["Predicted from z", "Right", "Chance", "Verdict"], rows)],
        text="A record's helper data z should say nothing of the symbols that encode its secret. "
        f"Measured on {counted(leaks.n_records, 'record')}, with the rotation known and a "
        "population model fitted on the other people here. A thief with more data does better.",
    )


def _linkability(result: Assessment) -> Section:
    links = result.linkability
    assert links is not None
    rows = [[s.description, f"{s.d_sys:.3f}", f"{s.shuffled:.3f}"] for s in links.statistics]
    note = f"{links.shuffled:.3f} with owners shuffled"
    if links.linkable:
        note = f"LINKABLE; {note}"
    worst = next(each for each in links.statistics if each.name == links.statistic)

    def draw(figure: Figure) -> None:
        axes, curve = figure.subplots(), worst.curve
        widths = np.maximum(np.diff(curve.edges), 1e-12)
        same, others = (np.array(shares) / widths for shares in (curve.mated, curve.non_mated))
        # A fill, a line and dashes stay apart when printed in grey.
        axes.stairs(others, curve.edges, fill=True, color="#c9d3de", label="non-mated")
        axes.stairs(same, curve.edges, color="black", label="mated")
        axes.set(xlabel="Linkage score $s$ of two records", ylabel="Probability density")
        right = axes.twinx()
        label = rf"$D(s)$; $D_\mathrm{{sys}}$ = {links.d_sys:.3f}"
        right.stairs(curve.d, curve.edges, baseline=None, label=label, color="#9c2a00", ls="--")
        right.set(ylabel="Linkability $D(s)$", ylim=(0, 1))
        right.spines["right"].set_visible(True)
        figure.legend(loc="outside upper center", ncols=3, handlelength=1.5)

    caption = f"D(s) for the {worst.description}. Mated records are of one identity."
    return Section(
        "Linkability",
        [Fact("D_sys", f"{links.d_sys:.3f}", note)],
        [Table("", ["Statistic", "D_sys", "Shuffled"], rows)],
        [Chart("linkability", caption, draw)],
        text=f"0 is unlinkable and 1 fully linkable. From {links.n_mated_pairs:,} pairs of one "
        "identity's records, with the salts known.",
    )


def _tradeoff(result: Assessment) -> Section:
    curves = result.tradeoff
    assert curves is not None
    capacities = {"features as given": curves.capacity, "whitened": curves.capacity_whitened}
    privacies = {
        "paper's, of t(f)": curves.privacy,
        "of f, under the code": curves.feature_privacy,
        "finest level guessed": curves.guessed_privacy,
    }

    def chart(name: str, caption: str, label: str, lines: dict[str, Curve]) -> Chart:
        def plot(axes: Axes) -> None:
            for title, line in lines.items():
                axes.plot(curves.gammas, line, label=title)
            axes.axvline(result.gamma, color="grey", linestyle="--", label="this scheme")
            # Headroom, as privacy runs along 1 and would hide in the frame.
            top = 1.05 * max(np.max(line) for line in lines.values())
            axes.set(xlabel="Roll-off γ", ylabel=label, ylim=(0, max(top, 0.01)))

        return Chart.of_lines(name, caption, plot)

    shown = np.flatnonzero(np.isin(curves.gammas, [0, 0.5, 1, result.gamma]))
    lines = {f"Capacity, {name}": line for name, line in capacities.items()}
    lines |= {f"Privacy, {name}": line for name, line in privacies.items()}
    rows = [[name, *(f"{value:.3f}" for value in line[shown])] for name, line in lines.items()]
    return Section(
        "Capacity and privacy",
        [],
        [Table("", ["", *(f"γ = {gamma:g}" for gamma in curves.gammas[shown])], rows)],
        [
            chart(
                "capacity",
                "Mean capacity (the paper's Figure 5).",
                "Bits a coefficient",
                capacities,
            ),
            chart(
                "privacy", "The share of variance that z leaves unexplained.", "Privacy", privacies
            ),
        ],
        "Capacity is the paper's, between two single samples. It is no limit on key length: the "
        "decoder's likelihoods carry more. Privacy is of a bound coefficient f, or of its "
        "raised-cosine transform t(f).",
    )


def _setting(result: Assessment) -> Section:
    rotation = "rotated" if result.rotate else "not rotated"
    people = people_text(result.n_identities, result.n_persons)
    return Section(
        "Setting",
        [
            Fact("Scheme", result.fingerprint[:12], f"width {result.width}, {rotation}"),
            Fact("Data", counted(result.n_samples, "sample"), people),
            Fact("Effort", result.effort, f"seed {result.random_state}"),
        ],
    )
