"""Every scheme that takes pictures reads them at its set's depth, or as it always did."""

from pathlib import Path

import imagecodecs
import numpy as np
from finger_schemes import OLD
from PIL import Image

from unbraid import load_extractor
from unbraid.calibration.pictures import examine

FRAME = np.asarray(Image.open(Path(__file__).parents[1] / "frozen/fingers-v2/1.png").convert("L"))


def colour_png(path, levels):
    path.write_bytes(imagecodecs.png_encode(np.dstack([levels] * 3).astype(np.uint16)))
    return path


def test_ten_bits_in_a_colour_file_give_a_fingers_features(tmp_path):
    extractor = load_extractor("finger-vein")
    found = extractor.embed(colour_png(tmp_path / "a.png", np.rint(FRAME * (1023 / 255))))
    assert extractor.sensor.depth == 10
    assert found[0] @ load_extractor("finger-vein").embed(FRAME)[0] > 0.99


def test_an_old_finger_scheme_reads_the_top_byte_of_colour(tmp_path):
    low_byte = np.random.default_rng(0).integers(0, 256, FRAME.shape)
    front, path = (
        OLD._parts.front,
        colour_png(tmp_path / "a.png", 256 * FRAME.astype(int) + low_byte),
    )
    deep, plain = front.read([path, FRAME])
    assert np.array_equal(deep.ridges, plain.ridges)
    assert len(set(examine([path, FRAME], front.depth)[0])) == 1
    assert len(set(examine([path, FRAME])[0])) == 2
