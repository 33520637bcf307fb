import numpy as np
import pytest
import torch

from unbraid.networks.extractor import head_whitening
from unbraid.networks.extractor.head_whitening import whiten_head, whitening
from unbraid.networks.extractor.network import Network
from unbraid.networks.extractor.recipes import make_recipe
from unbraid.recognition.evaluation import cosine_eer

LABELS = np.repeat(np.arange(60), 4)
IDENTITIES = torch.from_numpy(LABELS)


@pytest.fixture
def centred():
    """Only the first two of six features tell identities apart, and the last is the loudest."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((240, 6)) * [0.1, 0.1, 1, 1, 1, 5]
    values[:, :2] += 2 * rng.standard_normal((60, 2))[LABELS]
    return torch.tensor(values - values.mean(0), dtype=torch.float32)


def test_without_shrinkage_the_spread_within_identities_is_white(centred, monkeypatch):
    monkeypatch.setattr(head_whitening, "_SHRINKAGE", 0)
    features = (centred @ whitening(centred, IDENTITIES, 6).T).view(60, 4, 6)
    within = (features - features.mean(1, keepdim=True)).flatten(0, 1)
    np.testing.assert_allclose(within.T.cov(), np.eye(6), atol=1e-4)


def test_a_narrow_head_keeps_the_directions_that_part_identities(centred):
    narrow = centred @ whitening(centred, IDENTITIES, 2).T
    assert cosine_eer(narrow.numpy(), LABELS) < cosine_eer(centred.numpy(), LABELS) / 3


def test_a_head_wider_than_the_backbone_changes_no_product(centred):
    square, wide = (centred @ whitening(centred, IDENTITIES, width).T for width in (6, 20))
    assert wide.shape == (240, 20)
    np.testing.assert_allclose(wide @ wide.T, square @ square.T, atol=1e-3)


def test_the_head_computes_that_whitening_and_the_backbone_is_left_alone(centred, monkeypatch):
    extractor = Network(make_recipe("tiny").architecture(1, 32, 32))
    for parameter in extractor.head.parameters():
        torch.nn.init.uniform_(parameter, 1, 2)
    before = {name: value.clone() for name, value in extractor.backbone.state_dict().items()}
    pixels = np.random.default_rng(0).integers(2**16, size=(240, 1, 32, 32), dtype=np.uint16)
    whiten_head(extractor, pixels, LABELS, augmented=True)
    assert all(map(torch.equal, extractor.backbone.state_dict().values(), before.values()))

    pooled = 5 + centred.repeat(1, 32)
    monkeypatch.setattr(head_whitening, "_pooled", lambda *_: pooled)
    whiten_head(extractor, pixels, LABELS, augmented=False)
    standard = (pooled - pooled.mean(0)) / pooled.std(0)
    expected = standard @ whitening(standard, IDENTITIES, 64).T
    features = extractor.head(pooled).detach()
    np.testing.assert_allclose(features @ features.T, expected @ expected.T, atol=0.05)


def test_images_that_are_all_alike_give_finite_embeddings():
    extractor = Network(make_recipe("tiny").architecture(1, 32, 32))
    pixels = np.zeros((8, 1, 32, 32), np.uint16)
    whiten_head(extractor, pixels, LABELS[:8], augmented=False)
    assert np.isfinite(extractor.embed(pixels)).all()


def test_the_hsic_penalty_and_the_papers_recipes_keep_the_trained_head():
    assert make_recipe("fast").whiten
    assert not make_recipe("fast", hsic=100.0).whiten
    assert not make_recipe("densenet161").whiten
