import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from unbraid import InputError
from unbraid.imaging.pictures import as_pictures, grey, is_pictures

RAMP = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5
COLOUR = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def test_a_picture_is_the_same_in_every_form(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "a.png")
    forms = [
        *(tmp_path / "a.png", str(tmp_path / "a.png"), Image.fromarray(RAMP).convert("RGB")),
        *(RAMP, RAMP[..., None], np.dstack([RAMP] * 3), np.dstack([RAMP] * 3 + [0 * RAMP])),
        *(RAMP.astype(np.uint16) * 257, (RAMP.astype(np.uint16) * 257).astype(">u2"), RAMP / 255),
    ]
    for form in forms:
        assert grey(form).dtype == np.float32
        assert np.array_equal(grey(form), (RAMP / 255).astype(np.float32))


def test_colour_is_weighed_as_pillow_weighs_it():
    expected = np.asarray(Image.fromarray(COLOUR).convert("F")) / 255
    assert grey(COLOUR) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (RAMP.astype(float), "divide it by 255"),
        (np.full((6, 8), np.nan), "NaN"),
        (RAMP.astype(int), "which value is white"),
        (RAMP[0], r"shape \(8,\)"),
        (RAMP[:0], r"shape \(0, 8\)"),
        (np.stack([RAMP] * 3), "height × width × channels"),
        (None, "not NoneType"),
        ("gone.png", "gone.png .missing"),
    ],
)
def test_what_is_no_picture_is_refused(picture, message):
    with pytest.raises(InputError, match=message):
        grey(picture)


@pytest.mark.parametrize(
    ("given", "count"),
    [
        ("a.png", 1),
        (Image.fromarray(RAMP), 1),
        (COLOUR, 1),
        ([RAMP, "a.png"], 2),
        (np.stack([RAMP] * 3), 3),
        (np.stack([COLOUR] * 2), 2),
        (np.array(["a.png", "b.png"]), 2),
        (pd.Series(["a.png", "b.png"]), 2),
    ],
)
def test_pictures_are_counted(given, count):
    assert is_pictures(given)
    assert len(as_pictures(given)) == count


def test_a_stack_may_have_its_channels_first():
    assert np.array_equal(as_pictures(np.moveaxis(COLOUR, 2, 0)[None])[0], COLOUR)


@pytest.mark.parametrize(
    "given", [RAMP, RAMP[0], list(RAMP), RAMP.tolist(), [], None, pd.DataFrame({"a": [1.0]})]
)
def test_embeddings_are_not_pictures(given):
    assert not is_pictures(given)


def test_lists_of_other_things_are_refused(tmp_path):
    for given, message in [([], "No pictures"), ([1.5], "not float"), (tmp_path, "load_images")]:
        with pytest.raises(InputError, match=message):
            as_pictures(given)


def test_arrays_need_no_other_library():
    program = (
        "import sys, numpy; from unbraid.imaging.pictures import *;"
        "a = [numpy.eye(8)]; is_pictures(a); grey(as_pictures(a)[0]);"
        "assert not {'PIL', 'pandas', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
