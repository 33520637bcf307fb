"""The pictures in a calibration's report open no record."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from finger_schemes import CURRENT
from PIL import Image
from scipy.ndimage import binary_opening, find_objects, label

from unbraid import BadCapture, NoMatch
from unbraid.calibration.examples import Example, Examples
from unbraid.imaging.fingers.outline import Outline
from unbraid.imaging.fingers.silhouette import silhouette
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.pictures import grey
from unbraid.imaging.ridges.sensor import logarithm
from unbraid.report import sensor as report
from unbraid.report.html import render
from unbraid.report.page import Page

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")

SENSOR = CURRENT._parts.front.sensor
FRAMES = list(SimulatedSensor((120, 160), roll=5).captures(200, 3))
EXAMPLES = Examples([Example("a.png", "typical", FRAMES[0])], [Example("$b", "poor", FRAMES[1])])


@pytest.fixture(scope="module")
def opens():
    _, record = CURRENT.enroll(FRAMES, device_key=False)

    def opens(picture):
        try:
            return bool(CURRENT.verify(record, picture))
        except (NoMatch, BadCapture):
            return False

    return opens


def page(sensor):
    section = report.sensor_section(sensor, EXAMPLES)
    return render(Page("Calibration", "", section, [section]))


def frames_cut_from(html):
    for encoded in re.findall(r'data:image/png;base64,([^"]+)', html):
        chart = np.array(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("L"))
        (frame,) = find_objects(label(binary_opening(chart < 255, np.ones((40, 40))))[0])
        yield np.array(Image.fromarray(chart[frame]).resize((160, 120)))


def test_the_reports_pictures_open_nothing_but_would_with_their_veins(opens, monkeypatch):
    assert list(map(opens, frames_cut_from(page(SENSOR)))) == [False, False]
    monkeypatch.setattr(report, "silhouette", lambda logs, *_: np.exp(logs))
    assert list(map(opens, frames_cut_from(page(SENSOR)))) == [True, True]


@pytest.mark.parametrize("holds_finger", [True, False])
def test_a_wrong_outline_bares_no_veins(opens, holds_finger):
    nowhere = Outline(*np.zeros((3, SENSOR.frame_columns)))
    logs = silhouette(logarithm(SENSOR.frame(grey(FRAMES[0]))), nowhere, holds_finger)
    assert not opens(np.exp(logs - logs.max() - 0.1))


def test_cropped_images_are_named_and_not_shown():
    html = page(replace(SENSOR, cropped=True))
    assert "data:image" not in html
    assert "$b" in html
