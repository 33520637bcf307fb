"""The report of `unbraid assess`."""

from typing import TYPE_CHECKING

import numpy as np

from unbraid.report.assessment.error_rates import error_rates, key_lengths
from unbraid.report.charts import Curve
from unbraid.report.intervals import bits_within, share_within
from unbraid.report.page import Chart, Fact, Page, Section, Table
from unbraid.support.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from unbraid.security.attacks.cost import Attack
    from unbraid.studies.assess.result import Assessment


def page(result: "Assessment") -> Page:
    sections = [key_lengths, error_rates, _setting]
    if result.attacks:
        sections = [key_lengths, _guessing, _theft, error_rates, _baselines]
        sections += [_leakage, _linkability, _tradeoff, _setting]
    return Page("Assessment", verdict(result), [each(result) for each in sections], result.warnings)


def verdict(result: "Assessment") -> str:
    rejected = (
        f"Verification rejects {share_within(result.frr, result.frr_interval)} of genuine probes"
        f"{' from another session' * result.across_sessions}, refusals included."
    )
    if result.several_records is None:
        return f"Too few could enrol for anything to be said of the key's security. {rejected}"
    protected = bits_within(result.security_bits, result.security_interval, " bits")
    found = "No attack tried was cheaper than checking every secret."
    if attack := _cheapest(result):
        means = "uses other people's samples" if attack.uses_samples else "needs no sample"
        cost = "extrapolated from a model" if result.extrapolated else "an estimate"
        found = (
            f"The cheapest attack found {means}{', and it opened records' * (attack.successes > 0)}"
            f"{f'; its cost is {cost}' * result.estimated}."
        )
    if least := result.several_records.least_records:
        found += f" Without a device key, {least} records of one person opened with no sample."
    return (
        f"The {result.key_bits}-bit key protects at most {protected}, an upper bound on security. "
        f"{found} {rejected}"
    )


def _cheapest(result: "Assessment") -> "Attack | None":
    return next((each for each in result.attacks if each.name == result.cheapest_attack), None)


def _outcome(attack: "Attack") -> str:
    identities = counted(attack.identities, "identity", "identities")
    if attack.successes:
        successes = counted(attack.successes, "success", "successes")
        run = f", {attack.decoded:,} of them run" if attack.decoded < attack.attempts else ""
        return f"{successes} in {attack.attempts:,} attempts on {identities}{run}"
    chosen = f", the closest of {attack.attempts:,}" if attack.decoded < attack.attempts else ""
    return f"no success in {attack.decoded:,} attempts on {identities}{chosen}"


def _guessing(result: "Assessment") -> Section:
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
        source = cheapest.description.lower() + (
            "; extrapolated" if result.extrapolated else "; estimated" * result.estimated
        )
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
                f"by {counted(result.n_persons, 'person')}; anything more rests on a model",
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


def _theft(result: "Assessment") -> Section:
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


def _baselines(result: "Assessment") -> Section:
    if not result.baselines:
        return Section("Baselines")
    rows = [
        [
            "This scheme",
            f"{result.key_bits} bits",
            f"{result.frr:.1%}",
            bits_within(result.security_bits, result.security_interval),
        ]
    ]
    rows += [
        [
            each.description,
            f"{each.key_bits} bits",
            f"{each.frr:.1%}",
            bits_within(each.security_bits, each.security_interval),
        ]
        if each.key_bits
        else [each.description, "none", "–", "–"]
        for each in result.baselines
    ]
    return Section(
        "Baselines",
        tables=[Table("", ["Scheme", "Key", "FRR", "Guessing cost"], rows)],
        text="The last three have their longest key within this scheme's FRR, on the same people, "
        "with polar codes and the same thieves. They are for measurement only.",
    )


def _leakage(result: "Assessment") -> Section:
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
        [
            Fact("Uniform z", uniform, f"p = {leaks.uniformity_p_value:.2g}"),
        ],
        [Table("", ["Predicted from z", "Right", "Chance", "Verdict"], rows)],
        text="A record's helper data z should say nothing of the symbols that encode its secret. "
        f"Measured on {counted(leaks.n_records, 'record')}, with the rotation known and a "
        "population model fitted on the other people here. A thief with more data does better.",
    )


def _linkability(result: "Assessment") -> Section:
    links = result.linkability
    assert links is not None
    rows = [[s.description, f"{s.d_sys:.3f}", f"{s.shuffled:.3f}"] for s in links.statistics]
    note = f"{'LINKABLE; ' * links.linkable}{links.shuffled:.3f} with owners shuffled"
    worst = next(each for each in links.statistics if each.name == links.statistic)

    def draw(figure: "Figure") -> None:
        axes, curve = figure.subplots(), worst.curve
        widths = np.maximum(np.diff(curve.edges), 1e-12)
        for label, shares in (("one person", curve.mated), ("two people", curve.non_mated)):
            axes.stairs(np.array(shares) / widths, curve.edges, label=label)
        axes.set(xlabel="Score s of two records", ylabel="Density")
        right = axes.twinx()
        right.stairs(
            curve.d, curve.edges, baseline=None, color="black", linestyle=":", label="D(s)"
        )
        right.set(ylabel="D(s)", ylim=(-0.02, 1.02))
        figure.legend(loc="outside upper center", ncols=3)

    return Section(
        "Linkability",
        [Fact("D_sys", f"{links.d_sys:.3f}", note)],
        [Table("", ["Statistic", "D_sys", "Shuffled"], rows)],
        [Chart("linkability", f"D(s) behind D_sys, for the {worst.description}.", draw)],
        text=f"0 is unlinkable and 1 fully linkable. From {links.n_mated_pairs:,} pairs of one "
        "identity's records, with the salts known.",
    )


def _tradeoff(result: "Assessment") -> Section:
    curves = result.tradeoff
    assert curves is not None
    capacities = {"features as given": curves.capacity, "whitened": curves.capacity_whitened}
    privacies = {
        "paper's, of t(f)": curves.privacy,
        "of f, under the code": curves.feature_privacy,
        "finest level guessed": curves.guessed_privacy,
    }

    def chart(name: str, caption: str, label: str, lines: dict[str, Curve]) -> Chart:
        def draw(figure: "Figure") -> None:
            axes = figure.subplots()
            for title, line in lines.items():
                axes.plot(curves.gammas, line, label=title)
            axes.axvline(result.gamma, color="grey", linestyle="--", label="this scheme")
            # Headroom, as privacy runs along 1 and would hide in the frame.
            top = 1.05 * max(np.max(line) for line in lines.values())
            axes.set(xlabel="Roll-off γ", ylabel=label, ylim=(0, max(top, 0.01)))
            axes.grid()
            axes.legend()

        return Chart(name, caption, draw)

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


def _setting(result: "Assessment") -> Section:
    rotation = "rotated" if result.rotate else "not rotated"
    people = (
        f"{counted(result.n_identities, 'identity', 'identities')} of "
        f"{counted(result.n_persons, 'person')}"
    )
    return Section(
        "Setting",
        [
            Fact("Scheme", result.fingerprint[:12], f"width {result.width}, {rotation}"),
            Fact("Data", counted(result.n_samples, "sample"), people),
            Fact("Effort", result.effort, f"seed {result.random_state}"),
        ],
    )
