import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from unbraid import InputError
from unbraid.imaging import pixels as images_pixels
from unbraid.imaging.decoding import survey
from unbraid.imaging.depth import OLD_READING
from unbraid.imaging.pictures import depth_of, grey, planes_of
from unbraid.imaging.pixels import note_duplicates, read_image, read_images, with_channels

RAMP = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5


def saved(path, values, mode=None, **options):
    image = Image.fromarray(values)
    (image.convert(mode) if mode else image).save(path, **options)
    return path


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "L"), ("a.bmp", "RGB"), ("a.png", "RGBA"), ("a.png", "LA"), ("a.gif", "P")],
)
def test_grey_is_the_same_however_it_is_stored(tmp_path, name, mode):
    pixels = read_image(saved(tmp_path / name, RAMP, mode), (6, 8))
    assert np.array_equal(pixels, 257 * RAMP[None].astype(int))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_all_sixteen_bits_are_kept(tmp_path, name):
    values = np.random.default_rng(0).integers(0, 2**16, (6, 8)).astype(np.uint16)
    assert np.array_equal(read_image(saved(tmp_path / name, values), (6, 8))[0], values)


def test_real_sixteen_bit_images_are_not_clipped(real_data):
    path = next((real_data / "images" / "hand_veins_16bit").rglob("*.png"))
    with Image.open(path) as image:
        assert read_image(path, (106, 128)).mean() == pytest.approx(np.mean(image), rel=0.01)


def test_floats_must_lie_between_zero_and_one(tmp_path):
    half = np.full((6, 8), 0.5, np.float32)
    assert read_image(saved(tmp_path / "a.tif", half), (3, 4)).max() == 32768
    with pytest.raises(InputError, match="outside 0 to 1"):
        read_image(saved(tmp_path / "b.tif", 9 * half), (3, 4))


def test_one_colour_image_makes_a_mixed_set_colour(tmp_path):
    red = np.full((20, 9, 3), (255, 0, 0), np.uint8)
    paths = [saved(tmp_path / f"{n}.png", values) for n, values in enumerate([RAMP, red, RAMP])]
    pixels = read_images(paths, (6, 8))
    assert pixels.shape == (3, 3, 6, 8)
    assert (pixels[[0, 2]] == 257 * RAMP.astype(int)).all()
    assert pixels[1, :, 0, 0].tolist() == [65535, 0, 0]
    assert with_channels(pixels[1], 1)[0, 0, 0] == round(0.299 * 65535)


def test_a_cameras_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(tmp_path / "a.png", RAMP, exif=exif)
    assert np.array_equal(read_image(path, (8, 6))[0] // 257, np.rot90(RAMP, -1))
    assert survey([path]).tolist() == pytest.approx([8 / 6])


def test_every_unreadable_image_is_named(tmp_path):
    (tmp_path / "text.png").write_text("not an image")
    paths = [saved(tmp_path / "good.png", RAMP), tmp_path / "text.png", tmp_path / "gone.png"]
    with pytest.raises(InputError, match=r"2 images: .*text.png \(damaged.*gone.png \(missing"):
        survey(paths)


def test_a_truncated_image_is_named(tmp_path):
    path = saved(tmp_path / "cut.bmp", RAMP)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"cut\.bmp"):
        read_images([path], (6, 8))


@pytest.mark.parametrize("side", [9_000, 10_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    path = saved(tmp_path / "huge.bmp", RAMP)
    content = path.read_bytes()
    path.write_bytes(content[:18] + struct.pack("<ii", side, side) + content[26:])
    with pytest.raises(InputError, match=r"huge.bmp .*limit of 80,000,000 pixels"):
        survey([path])


def test_a_set_too_large_to_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images_pixels, "MAX_HELD_BYTES", 100)
    with pytest.raises(InputError, match="smaller input size"):
        read_images([saved(tmp_path / "a.png", RAMP)] * 2, (6, 8))


def test_duplicates_are_named():
    assert note_duplicates("ab", [b"1", b"2"]) == ()
    assert "c = a" in note_duplicates("abc", [b"1", b"2", b"1"])[0]


def tiff(values, **options):
    return imagecodecs.tiff_encode(np.ascontiguousarray(values), photometric="rgb", **options)


DEEP = np.random.default_rng(0).integers(0, 1024, (6, 8, 3)).astype(np.uint16)
DEEP_FILES = {
    "png": imagecodecs.png_encode(DEEP),
    "png with alpha": imagecodecs.png_encode(np.dstack([DEEP, 0 * DEEP[..., 0] + 65535])),
    "tiff": tiff(DEEP),
    "lzw tiff": tiff(DEEP, compression="lzw"),
    "planar tiff": tiff(DEEP.transpose(2, 0, 1), planarconfig="separate"),
    "jpeg 2000": imagecodecs.jpeg2k_encode(DEEP, reversible=True),
    "ppm": b"P6 8 6 65535\n" + DEEP.astype(">u2").tobytes(),
    "plain ppm": b"P3 8 6 65535\n" + " ".join(map(str, DEEP.ravel())).encode(),
}


@pytest.mark.parametrize("kind", DEEP_FILES)
def test_sixteen_bit_colour_keeps_its_precision(tmp_path, kind):
    (path := tmp_path / "a").write_bytes(DEEP_FILES[kind])
    with Image.open(path) as image:
        for picture in (path, image, image):
            assert depth_of([picture]) == 10
            assert np.array_equal(planes_of(picture)[0], DEEP.transpose(2, 0, 1))
        assert np.array_equal(grey(path, OLD_READING), grey(np.asarray(image)))
    path.write_bytes(DEEP_FILES[kind][:150])
    with pytest.raises(InputError, match="Cannot read"):
        planes_of(path)


def test_the_brightest_picture_settles_the_depth_but_no_hot_pixel():
    dim, bright = (np.full((40, 40), level, np.uint16) for level in (200, 3000))
    dim[0, 0] = 65535
    assert [depth_of(x) for x in ([dim], [dim, bright, RAMP], [RAMP])] == [8, 12, None]
