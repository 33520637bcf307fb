"""Models as extractors: trained, exported, and the user's own ONNX."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

import unbraid
from unbraid import BadCapture, InputError, Scheme, load_extractor
from unbraid.imaging.fingers.synthetic import write_veins

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")
FROZEN = Path(__file__).parents[1] / "frozen"
PICTURE = FROZEN / "fingers-v2" / "1.png"


def flattening(path, shape):
    """A model whose embedding is its input."""
    images, rows = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)
        for name, dims in (("images", shape), ("rows", None))
    )
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Flatten", ["images"], ["rows"])], "flat", [images], [rows]
    )
    opset = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opset, ir_version=8), path)
    return path


@pytest.mark.parametrize("last", [False, True])
def test_an_onnx_model_is_fed_as_stated(tmp_path, last):
    path = flattening(tmp_path / "m.onnx", [1, 20, 24, 3] if last else ["n", 3, "h", "w"])
    pixels = np.random.default_rng(0).integers(0, 256, (2, 20, 24, 3), np.uint8)
    with pytest.raises(InputError, match="channels and scaling"):
        load_extractor(path)
    found = load_extractor(path, size=(20, 24), channels="bgr", scaling="-1..1").embed(pixels)
    expected = pixels[..., ::-1] / 127.5 - 1
    expected = expected if last else expected.transpose(0, 3, 1, 2)
    np.testing.assert_allclose(found, expected.reshape(2, -1), atol=1e-5)


def test_the_frozen_model_of_unwrapped_fingers_and_its_export_agree(cli, tmp_path):
    model, expected = FROZEN / "extractor_v2.safetensors", FROZEN / "extractor_v2.json"
    assert cli("export", model, "-o", tmp_path / "m.onnx").status == 0
    for path in (model, tmp_path / "m.onnx"):
        found = load_extractor(path).embed(PICTURE)[0]
        np.testing.assert_allclose(found, json.loads(expected.read_text()), atol=1e-3)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    images = unbraid.load_images(write_veins(folder / "veins", persons=30, size=(36, 48)))
    unbraid.train(images, model := folder / "m.safetensors", preset="tiny", epochs=6)
    unseen = images.take(~np.isin(images.groups, load_extractor(model).persons))
    scheme = Scheme.fit(unseen, key_bits=8, max_frr=0.5, extractor=model, hold_out=0.2)
    scheme.save(folder / "scheme")
    return folder, unseen


def test_a_scheme_takes_its_own_model_or_its_export_and_no_other(cli, trained, tmp_path):
    (folder, images), scheme = trained, Scheme.load(trained[0] / "scheme")
    key, record = scheme.enroll(own := images.files[:3], device_key=False)
    shutil.copy(folder / "scheme", tmp_path)
    with pytest.raises(InputError, match=r"needs the model m\.safetensors"):
        Scheme.load(tmp_path / "scheme").verify(record, own)
    cli("export", folder / "m.safetensors", "-o", tmp_path / "m.onnx")
    assert Scheme.load(tmp_path / "scheme").verify(record, own) == key
    for other in (FROZEN / "extractor_v1.safetensors", "finger-vein"):
        with pytest.raises(InputError, match="another extractor"):
            Scheme.load(tmp_path / "scheme", extractor=other)
    assert unbraid.assess(scheme, images, effort="quick", key_lengths=[]).n_persons == 3


def test_a_black_frame_fails_with_a_model_too(cli, trained, tmp_path):
    folder, images = trained
    scheme, black = Scheme.load(folder / "scheme"), tmp_path / "black.png"
    Image.new("L", (48, 36)).save(black)
    with pytest.raises(BadCapture, match="Capture 2: The image is black"):
        scheme.enroll([images.files[0], black, black], device_key=False)
    key, record = scheme.enroll(own := list(images.files[:3]), device_key=False)
    with pytest.raises(BadCapture):
        scheme.verify(record, black)
    assert scheme.verify(record, [black, *own]) == key
    assert (
        cli("embed", black, "--model", folder / "m.safetensors", "-o", tmp_path / "e.npz").status
        == 2
    )


def test_embedding_turns_tf32_off_while_it_runs():
    extractor, seen = load_extractor(FROZEN / "extractor_v1.safetensors"), []
    switch = torch.backends.cudnn.conv
    before = switch.fp32_precision
    extractor.network.register_forward_hook(lambda *_: seen.append(switch.fp32_precision))
    extractor.embed(PICTURE)
    assert (seen, switch.fp32_precision) == (["ieee"], before)


def test_a_size_that_patches_do_not_divide_is_refused(trained, tmp_path):
    with pytest.raises(InputError, match="Give size 32x48"):
        unbraid.train(
            trained[1],
            tmp_path / "m",
            preset="tiny",
            backbone="vit_tiny_patch16_224",
            size=(36, 48),
        )
