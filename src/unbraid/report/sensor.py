"""What calibration settled of a finger sensor, with pictures to check it by."""

from typing import TYPE_CHECKING

import numpy as np

from unbraid.calibration.examples import Example, Examples
from unbraid.imaging.fingers.unwrapping import unwrapped
from unbraid.imaging.pictures import grey
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.report.charts import literal
from unbraid.report.page import Chart, Fact, Section
from unbraid.support.errors import option

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STEPS = (
    "Each row shows the outline, the unwrapped finger, and its veins (green) on those of the "
    "enrolment (magenta); they are white where they meet."
)


def sensor_section(sensor: Sensor, examples: Examples) -> Section:
    facts = [
        Fact("Finger", "upright" if sensor.upright else "lying"),
        Fact("Images", "cropped" if sensor.cropped else "raw"),
    ]
    if not sensor.cropped:
        facts += [
            Fact("Against its background", "dark" if sensor.dark else "bright"),
            Fact("Span", "{:.2f}-{:.2f}".format(*sensor.span), "of the frame's length"),
        ]
    facts.append(Fact("Map", f"{sensor.geometry.rows}×{sensor.map_columns}"))
    charts = [
        _chart(name, f"{title} {_STEPS}", shown, sensor)
        for name, title, shown in (
            ("fingers", "Typical captures.", examples.typical),
            ("worst-captures", "The worst captures.", examples.worst),
        )
        if shown
    ]
    text = (
        f"The HTML report shows some fingers. If anything is wrong, say so with {option('sensor')}."
    )
    return Section("Sensor", facts, charts=charts, text=text)


def _chart(name: str, caption: str, examples: list[Example], sensor: Sensor) -> Chart:
    def draw(figure: "Figure") -> None:
        for row, example in zip(
            figure.subfigures(len(examples), squeeze=False)[:, 0], examples, strict=True
        ):
            row.suptitle(literal(f"{example.name}: {example.remark}"[:120]), fontsize="small")
            axes, frame = row.subplots(), sensor.frame(grey(example.picture))
            axes.imshow(frame, cmap="gray")
            if (outline := unwrapped(frame, sensor).outline) is not None:
                used = np.arange(*(round(end * len(outline.top)) for end in sensor.span))
                for edge in (outline.top, outline.bottom):
                    axes.plot(used, edge[used], "-", color="orange", linewidth=1)
            axes.set_axis_off()

    return Chart(name, caption, draw, (8.0, 1.7 * len(examples)))
