"""Saved transforms reload to the same outputs, now and in every later release."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from unbraid import InputError, load_transform, make_transform
from unbraid.data.synthetic import entangled_embeddings
from unbraid.transforms.base import transform_to_bytes
from unbraid.transforms.factory import AUTOENCODERS, DEEP_METHODS, METHODS
from unbraid.transforms.storage import transform_from_bytes

FROZEN = Path(__file__).parents[1] / "frozen" / "transforms-v1"
DATA = entangled_embeddings(60, 3, 8, sources=5)
BRIEF = {"hsic": {"max_steps": 2}} | {name: {"steps": 2} for name in AUTOENCODERS}


def skip_without_torch(method, needing=DEEP_METHODS):
    if method in needing and not find_spec("torch"):
        pytest.skip("PyTorch is not installed")


@pytest.fixture(scope="module")
def saved():
    return transform_to_bytes(make_transform("pca", 3).fit(DATA))


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_transform_reloads_to_the_same_outputs(method, tmp_path):
    skip_without_torch(method)
    fitted = make_transform(method, np.int64(4), **BRIEF.get(method, {})).fit(DATA)
    fitted.save(tmp_path / "t")
    loaded = load_transform(tmp_path / "t")
    np.testing.assert_array_equal(loaded.transform(DATA), fitted.transform(DATA))
    assert loaded.get_params() == fitted.get_params()
    assert loaded.settings() == fitted.settings()
    assert transform_to_bytes(loaded) == (tmp_path / "t").read_bytes()
    if hasattr(fitted, "projection_"):
        # Only some processors show another layout in the outputs.
        assert loaded.projection_.strides == fitted.projection_.strides


@pytest.mark.parametrize("method", ["pca", "ica", "select", "linear", "hsic", "decov"])
def test_version_1_files_still_give_their_outputs(method):
    skip_without_torch(method, AUTOENCODERS)
    expected = json.loads((FROZEN / "outputs.json").read_text())
    features = load_transform(FROZEN / f"{method}.transform").transform(expected["input"])
    np.testing.assert_allclose(features, expected[method], atol=1e-9)


def test_a_trained_hsic_transform_applies_without_pytorch():
    program = (
        "import sys, unbraid; t = unbraid.load_transform(sys.argv[1]); "
        "t.transform([[0.0] * t.n_features_in_]); print(t.steps_ > 0, 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", program, FROZEN / "hsic.transform"]
    assert subprocess.check_output(command, text=True).split() == ["True", "False"]


def test_saving_does_not_overwrite_unasked(tmp_path):
    (tmp_path / "t").write_text("precious")
    with pytest.raises(InputError, match="already exists"):
        make_transform("pca").fit(DATA).save(tmp_path / "t")
    assert (tmp_path / "t").read_text() == "precious"


def test_no_damaged_or_shortened_file_loads_as_something_else(saved):
    for place in range(len(saved)):
        changed = bytearray(saved)
        changed[place] ^= 0x04
        for data in (saved[:place], changed):
            with pytest.raises(InputError):
                transform_from_bytes(data)


def test_a_later_version_asks_for_an_upgrade(saved):
    with pytest.raises(InputError, match="newer unbraid"):
        transform_from_bytes(saved.replace(b'"version": 1', b'"version": 2'))


def test_other_safetensors_files_are_named_as_such():
    with pytest.raises(InputError, match="not a saved transform"):
        transform_from_bytes(safetensors.numpy.save({"weight": np.ones(3)}))
