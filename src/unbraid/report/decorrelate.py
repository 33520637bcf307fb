"""What `decorrelate` fitted, what it chose on the way, and what that did to unseen identities."""

from typing import Any

from unbraid.report.intervals import bits_within, eer_within
from unbraid.report.page import Axes, Chart, Fact, Page, Section, Table
from unbraid.report.wording import (
    EER_MEANING,
    joint_fact,
    key_text,
    method_name,
    nec_meaning,
    side_text,
)
from unbraid.studies.decorrelate.study import ALPHA, Check, Decorrelation, Figures
from unbraid.support.text import counted, listed


def page(result: Decorrelation) -> Page:
    settings = result.transform.settings()
    sections = [
        Section(
            "Transform",
            [Fact("Fitted on", side_text(result.fitted_on)), *_facts(result, settings)],
            _choices(settings),
        )
    ]
    if result.check is not None:
        sections.append(_check_section(result.check, result.transform.method))
    if result.candidates:
        sections.append(_auto_section(result))
    facts = [nec_meaning(1 - ALPHA), EER_MEANING] if result.check else []
    summary = Section("", [*facts, Fact("Fitted on", side_text(result.fitted_on))])
    advice = "Next, `unbraid transform` applies the transform, and `unbraid calibrate` takes it."
    return Page("Decorrelation", _verdict(result), summary, sections, result.warnings, advice)


def _verdict(result: Decorrelation) -> str:
    transform, check = result.transform, result.check
    verdict = (
        f"{'Chose' if result.candidates else 'Fitted'} {transform.method}: "
        f"{counted(transform.n_features_in_, 'feature')} in, {transform.n_components_:,} out."
    )
    if check is None or check.before.nec is None or check.after.nec is None:
        return verdict
    verdict += f" On unseen rows NEC goes from {check.before.nec:.3f} to {check.after.nec:.3f}"
    if check.before.eer is None or check.after.eer is None:
        return f"{verdict}; without repeated identities, the cost in recognition is unknown."
    return f"{verdict}, and EER from {eer_within(check.before)} to {eer_within(check.after)}."


def _facts(result: Decorrelation, settings: dict[str, Any]) -> list[Fact]:
    numbers = {
        "beta": "β",
        **({"rho": "ρ"} if result.transform.method == "kld" else {}),
        "reconstruction_loss": "Reconstruction loss",
        "shrinkage": "Shrinkage",
        "whitening": "Whitening power",
    }
    facts = [Fact(name, f"{settings[key]:.3g}") for key, name in numbers.items() if key in settings]
    if "converged" in settings:
        note = "converged" if settings["converged"] else "not converged, as is usual for embeddings"
        facts.append(Fact("Iterations", str(settings["n_iter"]), note))
    if "steps" in settings:
        why = "no clear gain on validation" if settings["validation"] else "not validated"
        note = "" if settings["steps"] else f"{why}: this is the linear map"
        facts.append(Fact("Training steps kept", str(settings["steps"]), note))
    if "features" in settings:
        facts.append(Fact("Columns kept, from 0", listed(settings["features"], 12)))
    return facts


def _choices(settings: dict[str, Any]) -> list[Table]:
    def outcome(trial: dict[str, Any]) -> list[str]:
        return [f"{trial['nec']:.3f}", f"{trial['eer']:.2%}"]

    if search := settings.get("search"):
        caption = f"Search: best NEC at an EER up to {search[0]['eer_cap']:.2%}"
        lines = [[f"{t['beta']:.3g}", f"{t['rho']:g}", *outcome(t)] for t in search]
        return [Table(caption, ["β", "ρ", "NEC", "EER"], lines)]
    if checkpoints := settings.get("validation"):
        lines = [[str(trial["steps"]), *outcome(trial)] for trial in checkpoints]
        return [Table("On validation identities", ["Training steps", "NEC", "EER"], lines)]
    return []


def _check_section(check: Check, method: str) -> Section:
    def line(name: str, figures: Figures) -> list[str]:
        numbers = (
            (figures.participation_ratio, ".1f"),
            (figures.nec, ".3f"),
            (figures.mean_effect_size, ".4f"),
        )
        cells = ["n/a" if value is None else format(value, shape) for value, shape in numbers]
        return [name, str(figures.width), *cells, eer_within(figures)]

    facts = [
        Fact("Held out", side_text(check.held_out)),
        Fact("Ideal NEC", f"{1 - ALPHA:.3f}", f"independent features, {check.null} null"),
    ]
    if check.joint_p_value is not None:
        facts.append(joint_fact(check.joint_p_value, ALPHA))
    header = ["", "Width", "Eff. dim.", "NEC", "Effect size", "EER"]
    lines = [line("Input", check.before), line(method_name(method), check.after)]
    text = (
        "The saved selection is the one tested here."
        if method == "select"
        else "These figures are of a fit without the held-out rows; the saved one has all rows."
    )
    return Section("Check on unseen rows", facts, [Table("", header, lines)], text=text)


def _auto_section(result: Decorrelation) -> Section:
    key = f"Key at {100 * result.frr:g}% FRR"
    lines = [
        [
            f"{c.method} (chosen)" if c.chosen else c.method,
            str(c.width),
            key_text(c.key_bits),
            bits_within(c.guessing_bits, c.guessing_interval),
            f"{c.nec:.3f}",
            f"{c.eer:.2%}",
        ]
        for c in result.candidates
    ]

    def plot(axes: Axes) -> None:
        for method in dict.fromkeys(candidate.method for candidate in result.candidates):
            points = sorted((c.width, c.key_bits) for c in result.candidates if c.method == method)
            axes.plot(*zip(*points, strict=True), marker="o", label=method)
        axes.set(xlabel="Width", ylabel=f"{key} (bits)", ylim=(0, None))

    return Section(
        "How auto chose",
        tables=[Table("", ["Method", "Width", key, "Protected bits", "NEC", "EER"], lines)],
        charts=[Chart.of_lines("key-length", "Key length on validation identities.", plot)],
        text="The winner was picked on these rows, so its figures here and in the check flatter "
        "it a little. Protected bits are an estimate: run `unbraid assess` on other persons.",
    )
