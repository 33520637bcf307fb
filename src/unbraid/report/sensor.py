"""What calibration settled of a sensor, with outlines to check it by.

Reports are passed around, so no picture here may hold veins or creases: they would open records.
"""

from math import ceil
from textwrap import fill

import numpy as np

from unbraid.calibration.examples import Example, Examples
from unbraid.imaging.fingers.presence import shows_finger
from unbraid.imaging.fingers.silhouette import silhouette
from unbraid.imaging.fingers.unwrapping import unwrapped
from unbraid.imaging.pictures import grey
from unbraid.imaging.ridges.sensor import Sensor, logarithm
from unbraid.report.charts import literal
from unbraid.report.page import Axes, Chart, Fact, Figure, Section, Table
from unbraid.support.errors import option

_HOW_TO_READ = "The outline should follow the finger's edges. The veins are removed."
_IN_A_ROW, _TITLE_WIDTH = 3, 42


def sensor_section(sensor: Sensor, examples: Examples) -> Section:
    facts, text = [Fact("Images", "cropped" if sensor.cropped else "raw")], ""
    if sensor.preset.takes_raw_frames:
        facts.insert(0, Fact("Finger", "upright" if sensor.upright else "lying"))
        text = f"If any of this is wrong, say so with {option('sensor')}."
    if not sensor.cropped:
        facts += [
            Fact("Against its background", "dark" if sensor.dark else "bright"),
            Fact("Span", "{:.2f}-{:.2f}".format(*sensor.span), "of the frame's length"),
        ]
    facts.append(Fact("Map", f"{sensor.geometry.rows}×{sensor.map_columns}"))
    if sensor.cropped:
        # Without its lines, nothing would be left of a cropped image to show.
        rows = [(example.name, example.remark) for example in examples.worst]
        tables = [Table("The worst captures", ("Capture", "Why"), rows)] if rows else []
        return Section("Sensor", facts, tables, text=text)
    charts = [
        _chart(name, f"{title} {_HOW_TO_READ}", shown, sensor)
        for name, title, shown in (
            ("fingers", "Typical captures.", examples.typical),
            ("worst-captures", "The worst captures.", examples.worst),
        )
        if shown
    ]
    return Section("Sensor", facts, charts=charts, text=f"The HTML report shows outlines. {text}")


def _chart(name: str, caption: str, examples: list[Example], sensor: Sensor) -> Chart:
    rows = ceil(len(examples) / _IN_A_ROW)

    def draw(figure: Figure) -> None:
        for place, example in enumerate(examples, 1):
            _draw_outline(figure.add_subplot(rows, _IN_A_ROW, place), example, sensor)

    return Chart(name, caption, draw, (8.0, 2.6 * rows))


def _draw_outline(axes: Axes, example: Example, sensor: Sensor) -> None:
    lines = (fill(text, _TITLE_WIDTH, max_lines=2) for text in (example.name, example.remark))
    axes.set_title(literal("\n".join(lines)), fontsize="small")
    axes.set_axis_off()
    frame = sensor.frame(grey(example.picture, sensor.depth))
    surface = unwrapped(frame, sensor)
    outline = surface.outline
    assert outline is not None
    axes.imshow(silhouette(logarithm(frame), outline, shows_finger(surface, sensor)), cmap="gray")
    used = np.arange(*(round(end * len(outline.top)) for end in sensor.span))
    for edge in (outline.top, outline.bottom):
        axes.plot(used, edge[used], "-", color="orange", linewidth=1)
