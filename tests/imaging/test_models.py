"""Models as extractors: trained, exported, and the user's own ONNX."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

import unbraid
from unbraid import BadCapture, InputError, Scheme, load_extractor
from unbraid.data.splits import split_by_person
from unbraid.imaging.fingers.synthetic import write_veins
from unbraid.support.precision import full_precision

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


@pytest.mark.parametrize("version", [2, 3])
def test_a_frozen_model_of_unwrapped_fingers_and_its_export_agree(cli, tmp_path, version):
    model, expected = (FROZEN / f"extractor_v{version}.{end}" for end in ("safetensors", "json"))
    assert cli("export", model, "-o", tmp_path / "m.onnx").status == 0
    assert b"persons" not in (tmp_path / "m.onnx").read_bytes()
    # The version 3 model was trained on ten bits stored in sixteen.
    picture = PICTURE if version == 2 else np.asarray(Image.open(PICTURE), np.uint16) * 4
    for path in (model, tmp_path / "m.onnx"):
        found = load_extractor(path).embed(picture)[0]
        np.testing.assert_allclose(found, json.loads(expected.read_text()), atol=1e-3)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    images = unbraid.load_images(write_veins(folder / "veins", persons=30, size=(36, 48)))
    unbraid.train(images, model := folder / "m.safetensors", preset="tiny", epochs=6)
    unseen = images.take(~split_by_person(images.groups, fit_share=0.5, random_state=0))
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
        cli(
            "embed", black, "--extractor", folder / "m.safetensors", "-o", tmp_path / "e.npz"
        ).status
        == 2
    )


def test_embedding_turns_tf32_off_while_it_runs():
    extractor, seen = load_extractor(FROZEN / "extractor_v1.safetensors"), []
    switch = torch.backends.cudnn.conv
    before = switch.fp32_precision
    extractor.network.register_forward_hook(lambda *_: seen.append(switch.fp32_precision))
    extractor.embed(PICTURE)
    assert (seen, switch.fp32_precision) == (["ieee"], before)


def test_a_thread_keeps_full_precision_when_another_is_done():
    switch, entered, other_left = torch.backends.cudnn.conv, Event(), Event()
    before = switch.fp32_precision

    def later():
        with full_precision():
            entered.set()
            other_left.wait(10)
            return switch.fp32_precision

    with ThreadPoolExecutor(1) as pool:
        with full_precision():
            seen = pool.submit(later)
            entered.wait(10)
        other_left.set()
    assert (seen.result(), switch.fp32_precision) == ("ieee", before)


def test_persons_trained_on_are_known_by_one_picture_and_not_by_name(cli, trained, tmp_path):
    folder, unseen = trained
    seen = sorted({path.name for path in (folder / "veins").iterdir()} - set(unseen.groups))[0]
    # Each has the other's name, and the one who was trained on has a single old picture.
    for name, paths in {
        seen: unseen.paths[:2],
        unseen.groups[0]: [unseen.paths[-1], folder / "veins" / seen / "left/ring_2.bmp"],
    }.items():
        (tmp_path / "set" / name).mkdir(parents=True)
        for number, path in enumerate(paths):
            Image.open(path).save(tmp_path / "set" / name / f"{number}.png")
    cli("export", folder / "m.safetensors", "-o", tmp_path / "m.onnx")
    for model in (folder / "m.safetensors", tmp_path / "m.onnx"):
        assert f'"{seen}"'.encode() not in model.read_bytes().replace(b"\\", b"")
        arguments = "--extractor", model, "--unseen", "-o", tmp_path / "e.npz", "--force"
        assert cli("embed", tmp_path / "set", *arguments).status == 0
        assert np.load(tmp_path / "e.npz")["labels"].tolist() == [seen, seen]


def test_an_old_model_goes_by_names_and_its_export_cannot(cli, tmp_path):
    model = FROZEN / "extractor_v1.safetensors"
    for name in (load_extractor(model).training_set.persons[0], "newcomer"):
        (tmp_path / name).mkdir()
        shutil.copy(PICTURE, tmp_path / name)
    embed = "embed", tmp_path, "--unseen", "-o", tmp_path / "e.npz", "--force", "--extractor"
    assert cli(*embed, model).status == 0
    assert np.load(tmp_path / "e.npz")["labels"].tolist() == ["newcomer"]
    cli("export", model, "-o", tmp_path / "m.onnx")
    assert "with the original" in cli(*embed, tmp_path / "m.onnx").err


def test_a_size_that_patches_do_not_divide_is_refused(trained, tmp_path):
    with pytest.raises(InputError, match="Give size 32x48"):
        unbraid.train(
            trained[1],
            tmp_path / "m",
            preset="tiny",
            backbone="vit_tiny_patch16_224",
            size=(36, 48),
        )
