"""The layout of a training run's report."""

from typing import Any

from unbraid.report.charts import det_chart
from unbraid.report.embed import described
from unbraid.report.intervals import eer_within
from unbraid.report.page import Axes, Chart, Fact, Page, Section
from unbraid.studies.train import TrainResult
from unbraid.support.text import counted


def page(result: TrainResult) -> Page:
    verdict, advice = f"Wrote the model to {result.model}.", "Next, run `unbraid embed` with it."
    if result.recognition is not None:
        eer, persons = (
            eer_within(result.recognition),
            counted(result.held_out.persons or 0, "person"),
        )
        verdict += f" Its equal error rate (EER) is {eer} on {persons} that it never saw."
        advice = (
            "Next, `unbraid embed --unseen` writes their embeddings, to audit and calibrate on."
        )
    training = _training(result)
    sections = [training, *_recognition(result)]
    return Page("Extractor training", verdict, training, sections, result.warnings, advice)


def _training(result: TrainResult) -> Section:
    record = result.training
    recipe, history, kept = record["recipe"], record["history"], record["kept_epoch"]
    channels, height, width = result.input_shape
    resumed = record["resumed_after_epoch"]
    backbone = recipe["backbone"] + (" without its last stage" if recipe["cut"] else "")
    head = "head fitted again after training" if recipe["whiten"] else ""
    facts = [
        Fact("Images", described(result.trained_on), f"layout: {result.layout}"),
        Fact("Backbone", backbone, f"weights: {recipe['weights']}"),
        Fact("Input", f"{height} × {width}", "grey" if channels == 1 else "colour"),
        Fact("Embedding", counted(recipe["width"], "feature"), head),
        Fact("Epoch kept", f"{kept} of {len(history)}", f"loss {history[kept - 1]['loss']:.3f}"),
        Fact(
            "Time",
            f"{result.seconds:,.0f} s",
            f"{record['device']}, {record['precision']}"
            + (f", resumed after epoch {resumed}" if resumed else ""),
        ),
    ]
    if recipe["hsic"]:
        penalty = history[kept - 1]["hsic"]
        facts.append(Fact("HSIC penalty", f"{penalty:.4f}", f"weight {recipe['hsic']:g}"))
    return Section("Training", facts, charts=[_loss_chart(history)])


def _recognition(result: TrainResult) -> list[Section]:
    measured = result.recognition
    if measured is None:
        return []
    pairs = f"{measured.n_genuine:,} genuine, {measured.n_impostor:,} impostor"
    facts = [
        Fact("Images", described(result.held_out)),
        Fact("EER", eer_within(measured)),
        Fact("Pairs", pairs, "a sample" if measured.sampled else "all"),
    ]
    chart = det_chart({"held-out persons": (measured.det_far, measured.det_frr)})
    return [Section("Held-out persons", facts, charts=[chart])]


def _loss_chart(history: list[dict[str, Any]]) -> Chart:
    def plot(axes: Axes) -> None:
        for key, name in (("loss", "training"), ("validation_loss", "validation")):
            if history[0][key] is not None:
                losses = [epoch[key] for epoch in history]
                axes.plot(range(1, len(losses) + 1), losses, marker=".", label=name)
        axes.set(xlabel="Epoch", ylabel="AAMP loss", ylim=(0, None))
        axes.locator_params("x", integer=True)

    return Chart.of_lines(
        "loss", "Loss by epoch. It can rise at first, where the margin is still growing.", plot
    )
