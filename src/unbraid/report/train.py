"""The layout of a training run's report."""

from typing import TYPE_CHECKING, Any

from unbraid.report.charts import det_chart
from unbraid.report.embed import described
from unbraid.report.page import Chart, Fact, Page, Section
from unbraid.studies.train import TrainResult
from unbraid.support.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def page(result: TrainResult) -> Page:
    verdict = f"Wrote the model to {result.model}."
    if result.recognition is not None:
        persons = counted(result.held_out.persons or 0, "person")
        verdict += f" Its EER is {result.recognition.eer:.2%} on {persons} that it never saw."
    sections = [_training(result), *_recognition(result)]
    return Page("Extractor training", verdict, sections, result.warnings)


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
    interval = measured.eer_interval
    spread = f"95% interval {interval[0]:.2%} to {interval[1]:.2%}" if interval else ""
    pairs = f"{measured.n_genuine:,} genuine, {measured.n_impostor:,} impostor"
    facts = [
        Fact("Images", described(result.held_out)),
        Fact("EER", f"{measured.eer:.2%}", spread),
        Fact("Pairs", pairs, "a sample" if measured.sampled else "all"),
    ]
    chart = det_chart({"held-out persons": (measured.det_far, measured.det_frr)})
    advice = "`unbraid embed --unseen` writes these persons' embeddings, to audit and calibrate on."
    return [Section("Held-out persons", facts, charts=[chart], text=advice)]


def _loss_chart(history: list[dict[str, Any]]) -> Chart:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for key, name in (("loss", "training"), ("validation_loss", "validation")):
            if history[0][key] is not None:
                losses = [epoch[key] for epoch in history]
                axes.plot(range(1, len(losses) + 1), losses, marker=".", label=name)
        axes.set(xlabel="Epoch", ylabel="AAMP loss", ylim=(0, None))
        axes.locator_params("x", integer=True)
        axes.grid()
        axes.legend()

    return Chart(
        "loss", "Loss by epoch. It can rise at first, where the margin is still growing.", draw
    )
