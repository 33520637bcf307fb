"""A user's own object as an extractor."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import unbraid
from unbraid import InputError, Scheme
from unbraid.imaging.models.opening import as_extractor, reopen

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")
RNG = np.random.default_rng(0)
LABELS = np.repeat(np.arange(70), 4)
BLOCKS = RNG.integers(40, 215, (70, 4, 6))[LABELS] + RNG.normal(0, 3, (280, 4, 6))
PICTURES = np.kron(BLOCKS, np.ones((8, 8))).astype(np.uint8)


class Means:
    """It takes only pictures of one size, and only in the form that `read` takes."""

    def __init__(self, name="means", after=np.asarray, read=lambda picture: picture):
        self.name, self.after, self.read = name, after, read

    def embed(self, pictures):
        blocks = np.stack([self.read(each) for each in pictures]).reshape(-1, 4, 8, 6, 8)
        return self.after(blocks.mean(axis=(2, 4)).reshape(len(pictures), 24))


@pytest.fixture(scope="module")
def stored():
    return Scheme.fit(PICTURES[:200], LABELS[:200], key_bits=16, extractor=Means()).to_bytes()


def test_it_binds_keys_and_is_assessed(stored):
    scheme = Scheme.from_bytes(stored, extractor=Means(after=lambda rows: rows * (1 + 1e-6)))
    key, record = scheme.enroll(PICTURES[200:203], device_key=False)
    assert (scheme.extractor, scheme.verify(record, PICTURES[203], device_key=False)) == (
        "means",
        key,
    )
    assessed = unbraid.assess(scheme, PICTURES, LABELS, effort="quick", key_lengths=[])
    assert assessed.n_persons == 20


@pytest.mark.parametrize(
    "other",
    [
        Means("another"),
        Means(after=lambda rows: 2 * rows),
        Means(after=lambda rows: rows[:, ::-1]),
        Means(after=lambda rows: rows[:, :20]),
        "finger-vein",
    ],
)
def test_another_is_noticed(stored, other):
    with pytest.raises(InputError, match=r"calibrated with means, .* another extractor"):
        Scheme.from_bytes(stored, extractor=other)


def test_a_missing_one_is_named(stored):
    with pytest.raises(InputError, match="needs the extractor means"):
        Scheme.from_bytes(stored).enroll(PICTURES[:3], device_key=False)


@pytest.mark.parametrize(
    ("form", "read"),
    [
        (Path, lambda path: Image.open(path.absolute())),
        (str, lambda text: Image.open(text.strip())),
        (Image.open, lambda image: image.convert("L")),
    ],
)
def test_its_fixed_picture_has_the_form_of_the_users_own(tmp_path, form, read):
    Image.fromarray(PICTURES[0]).save(tmp_path / "a.png")
    extractor = as_extractor(Means(read=read))
    np.testing.assert_allclose(
        extractor.embed(form(tmp_path / "a.png"))[0], BLOCKS[0].ravel(), atol=1
    )
    reopen(extractor.description, Means(read=read), tmp_path)
    with pytest.raises(InputError, match="responds otherwise"):
        reopen(extractor.description, Means(after=np.sqrt, read=read), tmp_path)


@pytest.mark.parametrize(
    ("after", "message"),
    [
        (lambda rows: None, "not a NoneType"),
        (lambda rows: rows[0], r"not \(24,\)"),
        (lambda rows: rows[:1], r"shape \(3, features\), not \(1, 24\)"),
        (lambda rows: [rows[0], rows[1, :3], rows[2]], "differ in length"),
        (lambda rows: rows * np.nan, "not finite"),
    ],
)
def test_a_bad_return_value_is_explained(after, message):
    with pytest.raises(InputError, match=message):
        as_extractor(Means(after=after)).embed(PICTURES[:3])


@pytest.mark.parametrize("given", [Means, len, Means(name=3), Means(name="palm")])
def test_what_is_no_extractor_is_refused(given):
    with pytest.raises(InputError, match="name"):
        as_extractor(given)
