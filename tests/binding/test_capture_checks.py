import json
from pathlib import Path

import numpy as np
import pytest

from unbraid import BadCapture, InputError, Scheme, UnbraidWarning
from unbraid.data.synthetic import independent_embeddings
from unbraid.support.arrays import with_length

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")


@pytest.fixture(scope="module")
def faces():
    """As a network's embeddings: around a mean, of lengths near 22, and far from filling space."""
    data = independent_embeddings(220, 4, 48, correlation=0.9)
    rng = np.random.default_rng(0)
    units = with_length((data.values + 0.6) @ rng.standard_normal((48, 128)), 1.0)
    scaled = units * rng.uniform(18, 26, (880, 1))
    return Scheme.fit(scaled[:800], data.labels[:800], key_bits=32), scaled[800:].reshape(
        20, 4, 128
    )


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    "fault",
    [
        lambda rows: with_length(rows, 1.0),
        lambda rows: np.round((with_length(rows, 1.0) + 1) * 127.5),
        lambda rows: rows + 2,
        lambda rows: rows[:, ::-1],
    ],
    ids=["unit length", "bytes", "offset", "another model"],
)
def test_samples_from_another_source_are_refused(faces, fault, count):
    scheme, people = faces
    for own in people:
        assert scheme.enroll(own[:count], device_key=False)[1].enrolled_samples == count
        with pytest.raises(BadCapture, match="same sensor, network and scaling"):
            scheme.enroll(fault(own[:count]), device_key=False)


def test_a_version_1_scheme_cannot_judge_the_source_and_so_does_not_enrol():
    folder = Path(__file__).parents[1] / "frozen" / "keys-v1"
    rows = np.array(json.loads((folder / "vectors.json").read_text())["enrolment"])
    with pytest.raises(InputError, match=r"no longer enrols.*version 1"):
        Scheme.load(folder / "default.scheme").enroll(rows, device_key=False)


def test_a_stranger_among_the_captures_is_named(scheme, people):
    with pytest.raises(BadCapture, match="Capture 2: It is not of the same") as caught:
        scheme.enroll([people[0, 0], people[1, 0], people[0, 1]], device_key=False)
    assert (caught.value.index, isinstance(caught.value, InputError)) == (1, True)
    with pytest.raises(BadCapture, match="not all of one") as caught:
        scheme.enroll(people[:3, 0], device_key=False)
    assert caught.value.index is None


def test_a_repeated_frame_counts_once(scheme, people):
    with pytest.warns(UnbraidWarning, match="Capture 3 repeats capture 1"):
        assert scheme.enroll(people[0, [0, 0, 0]], device_key=False)[1].enrolled_samples == 1


@pytest.fixture(scope="module")
def voices():
    """As a ReLU's outputs: never negative, often zero, and of unit length."""
    data = independent_embeddings(220, 4, 96, correlation=0.95)
    units = with_length((data.values + np.linspace(-2, 2, 96)).clip(0), 1.0)
    return Scheme.fit(units[:800], data.labels[:800], key_bits=16), units[800:].reshape(20, 4, 96)


def test_a_small_offset_shows_in_bounded_features(voices):
    scheme, people = voices
    offset = with_length(np.random.default_rng(0).standard_normal(96), 0.4)
    for own in people:
        assert scheme.enroll(own[:3].astype(np.float16), device_key=False)[1].enrolled_samples == 3
        with pytest.raises(BadCapture, match="same sensor"):
            scheme.enroll(with_length(own[:1] + offset, 1.0), device_key=False)


def test_samples_of_another_length_enrol_with_a_warning(voices):
    scheme, people = voices
    with pytest.warns(UnbraidWarning, match="scaled to the one length"):
        key, record = scheme.enroll(20 * people[0, :3], device_key=False)
    assert scheme.verify(record, people[0, 3]) == key
