import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from unbraid import InputError
from unbraid.imaging.models.network_file import TrainingSet
from unbraid.networks.devices import pick_device, training_dtype
from unbraid.networks.extractor.aamp import AAMPLoss
from unbraid.networks.extractor.augmentation import augment, mirror
from unbraid.networks.extractor.backbones import build_backbone, freeze_early_layers
from unbraid.networks.extractor.model_file import Model, load_model, save_model
from unbraid.networks.extractor.network import Network
from unbraid.networks.extractor.recipes import PRESETS, make_recipe
from unbraid.networks.extractor.schedules import after_plateaus, one_cycle

FROZEN = Path(__file__).parents[2] / "frozen"
TINY = PRESETS["tiny"].architecture(1, 32, 48)
PIXELS = (np.arange(3 * 32 * 48).reshape(3, 1, 32, 48) ** 2 % 65521).astype(np.uint16)


def aamp_at(angle, margin):
    """The loss of a feature `angle` from its own centre; the other centre is at a right angle."""
    loss = AAMPLoss(3, 2, scale=4)
    loss.centres.data = torch.tensor([[2.0, 0, 0], [0, 0, 5.0]])
    feature = 7 * torch.tensor([[math.cos(angle), math.sin(angle), 0]])
    return loss(feature, torch.tensor([0]), margin).item()


def test_aamp_on_hand_computed_values():
    # ln(1 + exp(−4 cos(θ + m))), since the other class's logit is 0.
    assert aamp_at(math.pi / 3, 0) == pytest.approx(0.126928, abs=1e-5)
    assert aamp_at(math.pi / 3, math.pi / 6) == pytest.approx(math.log(2), abs=1e-5)


def test_aamp_never_rewards_moving_away_from_the_centre():
    losses = [aamp_at(angle, 0.5) for angle in np.linspace(0, math.pi, 40)]
    assert (np.diff(losses) > 0).all()


def test_plateaus_cut_the_rate_as_pytorchs_scheduler_does():
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1.0)
    peer = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, threshold=0)
    losses = np.random.default_rng(0).random(60).tolist()
    for epoch, loss in enumerate(losses, 1):
        peer.step(loss)
        assert after_plateaus(losses[:epoch]) == pytest.approx(optimiser.param_groups[0]["lr"])
    assert after_plateaus(losses) < 0.05


def test_one_cycle_rises_to_the_peak_and_ends_at_zero():
    assert [one_cycle(done) for done in (0, 0.2, 0.6, 1)] == pytest.approx([0.04, 1, 0.5, 0])


def test_each_kind_of_flip_is_its_own_identity():
    torch.manual_seed(0)
    image = torch.tensor([[[[1.0, 2], [3, 4]]]])
    flipped, labels = mirror(image.repeat(64, 1, 1, 1), torch.full((64,), 2), classes=10)
    corners = set(zip(labels.tolist(), flipped[:, 0, 0, 0].tolist(), strict=True))
    assert corners == {(2, 1), (12, 3), (22, 2), (32, 4)}


def test_augmentation_changes_images_only_a_little():
    torch.manual_seed(0)
    ramp = torch.linspace(0, 1, 48).expand(16, 1, 32, 48)
    change = (augment(ramp) - ramp).abs().mean((1, 2, 3))
    assert 0.005 < change.min() < change.max() < 0.25


@pytest.mark.parametrize(
    ("preset", "pooled", "millions"), [("densenet161", 2208, 26.5), ("resnext101", 2048, 86.7)]
)
def test_the_papers_networks_have_their_published_sizes(preset, pooled, millions):
    with torch.device("meta"):
        network = Network(PRESETS[preset].architecture(3, 228, 228))
    assert network.head[2].weight.shape == (1024, pooled)
    count = sum(parameter.numel() for parameter in network.backbone.parameters())
    assert round(count / 1e6, 1) == millions


@pytest.mark.parametrize("backbone", ["test_vit", "test_efficientnet", "test_convnext"])
def test_other_families_of_backbone_work(backbone):
    network = Network(make_recipe("fast", backbone=backbone, width=8).architecture(3, 32, 48))
    freeze_early_layers(network.backbone)
    assert any(parameter.requires_grad for parameter in network.backbone.parameters())
    assert np.linalg.norm(network.embed(PIXELS), axis=1) == pytest.approx([1, 1, 1])


def test_only_the_early_layers_are_frozen():
    backbone = build_backbone(PRESETS["fast"].architecture(1, 32, 32), "random")
    freeze_early_layers(backbone)
    trained = {name.split(".")[0] for name, p in backbone.named_parameters() if p.requires_grad}
    assert trained == {"layer2", "layer3"}


def test_local_weights_are_loaded_and_adapted_to_grey(tmp_path):
    weights = timm.create_model("test_resnet").state_dict()
    save_file(weights, tmp_path / "w.safetensors")
    loaded = build_backbone(TINY, str(tmp_path / "w.safetensors")).state_dict()
    assert torch.equal(loaded["layer2.0.conv1.weight"], weights["layer2.0.conv1.weight"])
    assert torch.allclose(loaded["conv1.0.weight"], weights["conv1.0.weight"].sum(1, keepdim=True))


def test_weights_that_leave_a_layer_random_are_refused(tmp_path):
    weights = timm.create_model("test_resnet").state_dict()
    del weights["layer2.0.conv1.weight"]
    save_file(weights, tmp_path / "w.safetensors")
    with pytest.raises(InputError, match=r"no values for layer2\.0\.conv1"):
        build_backbone(TINY, str(tmp_path / "w.safetensors"))


def test_a_hub_out_of_reach_is_an_error_and_not_random_weights(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("unbraid.networks.extractor.weights.hf_hub_download", unreachable)
    with pytest.raises(InputError, match=r"could not be had .*\(no route\).*Give weights"):
        build_backbone(TINY, "pretrained")


def test_the_fast_presets_weights_come_from_the_hub():
    try:
        backbone = build_backbone(PRESETS["fast"].architecture(3, 64, 64), "pretrained")
    except InputError as error:
        if "could not be had" not in str(error):
            raise
        pytest.skip("the Hugging Face hub cannot be reached")
    # A new batch norm has seen no batches.
    assert backbone.bn1.num_batches_tracked > 1000


@pytest.mark.parametrize(
    ("name", "message"), [("w.pth", "can run code"), ("w.safetensors", "damaged")]
)
def test_other_weights_files_are_refused(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"whatever")
    with pytest.raises(InputError, match=message):
        build_backbone(TINY, str(tmp_path / name))


def test_a_misspelt_backbone_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean resnet18"):
        build_backbone(replace(TINY, backbone="resnet-18"), "random")


@pytest.mark.parametrize(
    ("aspect", "size"), [(0.75, (96, 144)), (2, (176, 80)), (1e-4, (32, 1024))]
)
def test_the_fast_input_takes_the_images_shape(aspect, size):
    assert PRESETS["fast"].input_size(aspect) == size


def test_devices(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    for name in ("cuda", "cuda:1", "gpu", "cuda:x", "cpu:0"):
        with pytest.raises(InputError, match="device"):
            pick_device(name)
    for native, dtype in ((False, torch.float32), (True, torch.bfloat16)):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda has=native: has)
        assert training_dtype(pick_device("CPU")) == dtype


@pytest.fixture
def model_path(tmp_path):
    save_model(Model(Network(TINY), TrainingSet(), {}), tmp_path / "m.safetensors")
    return tmp_path / "m.safetensors"


def test_a_saved_model_gives_the_same_embeddings(tmp_path):
    model = Model(Network(replace(TINY, scaling="range")), TrainingSet((1, 2), 10), {"seed": 3})
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert np.array_equal(loaded.extractor.embed(PIXELS), model.extractor.embed(PIXELS))
    assert (loaded.training_set, loaded.training) == (TrainingSet((1, 2), 10), {"seed": 3})


def test_a_version_1_model_still_gives_its_embeddings():
    expected = json.loads((FROZEN / "extractor_v1.json").read_text())
    embedded = load_model(FROZEN / "extractor_v1.safetensors").extractor.embed(PIXELS)
    np.testing.assert_allclose(embedded, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 3', '"version": 4', "newer unbraid"),
        ('"extractor"', '"transform"', "not an extractor"),
        ('"width": 64', '"width": 32', "do not fit"),
        ('"channels"', '"colours"', "do not fit"),
        ("test_resnet", "hf-hub:someone/something", "no backbone named"),
    ],
)
def test_an_altered_model_is_refused(model_path, old, new, message):
    with safe_open(model_path, "pt") as stored:
        header = stored.metadata()["unbraid"].replace(old, new)
    save_file(load_file(model_path), model_path.with_name("other"), {"unbraid": header})
    with pytest.raises(InputError, match=message):
        load_model(model_path.with_name("other"))


def test_a_truncated_model_is_refused(model_path):
    model_path.write_bytes(model_path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        load_model(model_path)
