"""The report of `unbraid assess`."""

from typing import TYPE_CHECKING

import numpy as np

from unbraid.report.charts import Curve
from unbraid.report.page import Chart, Fact, Page, Section, Table
from unbraid.support.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from unbraid.security.attacks.guessing import Attack
    from unbraid.security.intervals import Rate
    from unbraid.studies.assess.study import Assessment


def page(result: "Assessment") -> Page:
    sections = [_guessing, _error_rates, _leakage, _linkability, _tradeoff, _setting]
    return Page("Assessment", verdict(result), [each(result) for each in sections], result.warnings)


def verdict(result: "Assessment") -> str:
    found = "No attack tried was cheaper than checking every secret."
    if attack := _cheapest(result):
        means = "uses other people's samples" if attack.uses_samples else "needs no sample"
        found = (
            f"The cheapest attack found {means}{', and it opened records' * (attack.successes > 0)}"
            f"{'; its cost is an estimate' * result.estimated}."
        )
    return (
        f"The {result.key_bits}-bit key protects at most {result.security_bits:.1f} bits, an "
        f"upper bound on security. {found} Verification rejects {result.frr:.1%} of genuine probes."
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
    ]
    guessed = max(attack.guessed_bits for attack in result.attacks)
    source = "checking every secret"
    if cheapest := _cheapest(result):
        source = cheapest.description.lower() + "; estimated" * result.estimated
    return Section(
        "Guessing cost",
        [
            Fact("Security", f"≤ {result.security_bits:.1f} bits", source),
            Fact("Key length", f"{result.key_bits} bits"),
        ],
        [Table("", ["Attack", "With the real decoder", "Bits", "Estimate"], rows)],
        text="Bits are log₂ of the key checks for each record opened, at the best list size and "
        "noise level, and capped at the key length. The estimate is for a list of any length, "
        "from the true secret's rank; even on ideal features the least falls one to three bits "
        f"below the key length. The finest level, each symbol's lowest bit, holds {guessed} bits "
        "of the secret, and the cost of guessing them is counted. No passphrase is assumed.",
    )


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share >= 1e-6 or share == 0 else "<0.0001%"


def _rate(rate: "Rate") -> str:
    return f"{_percent(rate.rate)} ({_percent(rate.interval[0])} to {_percent(rate.interval[1])})"


def _error_rates(result: "Assessment") -> Section:
    rows = [
        [
            f"{row.key_bits} bits{' (this scheme)' * (row.key_bits == result.key_bits)}",
            _rate(row.frr),
            _rate(row.far),
            f"{row.far.events:,} of {'all ' * row.all_impostor_pairs}{row.far.trials:,}",
        ]
        for row in result.error_rates
    ]

    def draw(figure: "Figure") -> None:
        axes, frame = figure.subplots(), 100 * result.to_frame()
        for name, label in (("frr", "false rejects"), ("far", "false accepts")):
            axes.plot(frame.index, frame[name], "o-", label=label)
            axes.fill_between(frame.index, frame[f"{name}_low"], frame[f"{name}_high"], alpha=0.2)
        axes.axvline(result.key_bits, color="grey", linestyle="--", label="this scheme")
        axes.set(xlabel="Key length (bits)", ylabel="Rate (%)")
        axes.grid()
        axes.legend()

    return Section(
        "Error rates",
        tables=[Table("", ["Key", "FRR", "FAR", "False accepts"], rows)],
        charts=[Chart("Error rates of the real decoder, with 95% intervals.", draw)],
        text=f"{counted(result.error_rates[0].frr.trials, 'genuine probe')}, after enrolment from "
        f"{counted(result.enroll_samples, 'sample')}. The 95% intervals count by person.",
    )


def _leakage(result: "Assessment") -> Section:
    leaks = result.leakage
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
            Fact(
                "Dependence",
                f"{leaks.dependence_bits:.1f} bits",
                "found by the population model; about what it saves a typical search",
            ),
        ],
        [Table("", ["Predicted from z", "Right", "Chance", "Verdict"], rows)],
        text="A record's helper data z should say nothing of the symbols that encode its secret. "
        f"Measured on {counted(leaks.n_records, 'record')}, with the rotation known and a "
        "population model fitted on the other people here. A thief with more data does better.",
    )


def _linkability(result: "Assessment") -> Section:
    links = result.linkability
    rows = [[s.description, f"{s.d_sys:.3f}", f"{s.shuffled:.3f}"] for s in links.statistics]
    note = f"{'LINKABLE; ' * links.linkable}{links.shuffled:.3f} with owners shuffled"
    return Section(
        "Linkability",
        [Fact("D_sys", f"{links.d_sys:.3f}", note)],
        [Table("", ["Statistic", "D_sys", "Shuffled"], rows)],
        text=f"0 is unlinkable and 1 fully linkable. From {links.n_mated_pairs:,} pairs of one "
        "identity's records, with the salts known.",
    )


def _tradeoff(result: "Assessment") -> Section:
    curves = result.tradeoff
    capacities = {"features as given": curves.capacity, "whitened": curves.capacity_whitened}
    privacies = {
        "paper's, of t(f)": curves.privacy,
        "of f, under the code": curves.feature_privacy,
        "finest level guessed": curves.guessed_privacy,
    }

    def chart(caption: str, label: str, lines: dict[str, Curve]) -> Chart:
        def draw(figure: "Figure") -> None:
            axes = figure.subplots()
            for name, line in lines.items():
                axes.plot(curves.gammas, line, label=name)
            axes.axvline(result.gamma, color="grey", linestyle="--", label="this scheme")
            # Headroom, as privacy runs along 1 and would hide in the frame.
            top = 1.05 * max(np.max(line) for line in lines.values())
            axes.set(xlabel="Roll-off γ", ylabel=label, ylim=(0, max(top, 0.01)))
            axes.grid()
            axes.legend()

        return Chart(caption, draw)

    shown = np.flatnonzero(np.isin(curves.gammas, [0, 0.5, 1, result.gamma]))
    lines = {f"Capacity, {name}": line for name, line in capacities.items()}
    lines |= {f"Privacy, {name}": line for name, line in privacies.items()}
    rows = [[name, *(f"{value:.3f}" for value in line[shown])] for name, line in lines.items()]
    return Section(
        "Capacity and privacy",
        [
            Fact("Sum over features", f"{curves.summed_bits:.0f} bits", "as if independent"),
            Fact("Joint estimate", f"{curves.joint_bits:.0f} bits", "over whitened directions"),
        ],
        [Table("", ["", *(f"γ = {gamma:g}" for gamma in curves.gammas[shown])], rows)],
        [
            chart("Mean capacity (the paper's Figure 5).", "Bits a coefficient", capacities),
            chart("The share of variance that z leaves unexplained.", "Privacy", privacies),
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
