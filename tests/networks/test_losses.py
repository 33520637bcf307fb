"""The losses against values worked out by hand, and the network against PyTorch's own layers."""

import math

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from unbraid.networks.autoencoder import convolutions  # noqa: E402
from unbraid.networks.autoencoder import losses as dccae_losses  # noqa: E402
from unbraid.networks.autoencoder.dccae import DCCAE, CodeLayer  # noqa: E402
from unbraid.networks.hsic.penalty import HSICPenalty  # noqa: E402
from unbraid.networks.hsic.training import Correction, identity_loss  # noqa: E402
from unbraid.support.errors import InputError  # noqa: E402
from unbraid.transforms.hsic import _correction  # noqa: E402


def tensor(rows):
    return torch.tensor(rows, dtype=torch.float64)


def normal(*shape, seed=0):
    return tensor(np.random.default_rng(seed).standard_normal(shape))


def test_reconstruction_loss_is_the_mean_cosine_dissimilarity():
    inputs = tensor([[1, 0], [1, 0], [3, 4], [0, 2]])
    rebuilt = tensor([[5, 0], [0, 1], [4, 3], [0, -1]])
    # The cosines are 1, 0, 24/25 and −1.
    assert dccae_losses.reconstruction_loss(inputs, rebuilt) == pytest.approx(3.04 / 4)


def test_kld_sums_over_the_units_of_all_layers():
    layers = [tensor([[0.4, 0.1], [0.6, 0.3]]), tensor([[0.7], [0.9]])]
    # The means 0.5, 0.2 and 0.8 give 0.2 ln 0.4 + 0.8 ln 1.6, 0, and 0.6 ln 4.
    assert dccae_losses.kld_loss(layers, 0.2) == pytest.approx(0.192745 + 0.831777, abs=1e-6)


def test_kld_stays_finite_for_saturated_units():
    assert dccae_losses.kld_loss([torch.tensor([[0.0, 1.0]] * 2)], 0.1).isfinite()


@pytest.mark.parametrize(
    ("weight", "norm"),
    [
        ([[2, 0], [0, 1]], 3),
        ([[0.5, 0], [0, 1]], 0.75),
        ([[1, 1], [0, 1]], (1 + math.sqrt(5)) / 2),
        ([[0.6, 0.8, 0], [0, 0, 1]], 0),
        ([[[1, 1], [1, 0]]], 2),
    ],
)
def test_srip_is_the_spectral_norm_summed_over_layers(weight, norm):
    assert dccae_losses.srip_loss([tensor(weight)] * 2) == pytest.approx(2 * norm, abs=1e-12)


def test_decov_and_its_standardised_form():
    code = tensor([[0, 0], [2, 4], [4, 2]])
    # Both variances are 8/3 and the covariance is 4/3, so the correlation is 1/2.
    assert dccae_losses.decov_loss(code) == pytest.approx(16 / 9)
    assert dccae_losses.decov_loss(code / 10) == pytest.approx(16 / 9 / 1e4)
    assert dccae_losses.decov_loss(code / 10, standardize=True) == pytest.approx(0.25)


def test_identity_loss_by_hand():
    pairs = tensor([[1, 0, 0, 0], [2, 0, 0, 0], [0, 1, 0, 0], [0, 3, 0, 0]])
    # A partner's logit is 2.25 × √4, and the two strangers' are 0.
    assert identity_loss(pairs) == pytest.approx(math.log(1 + 2 * math.exp(-4.5)))


@pytest.mark.parametrize(
    ("layer", "peer", "options"),
    [
        (convolutions.Sliding(3, 5), torch.conv1d, {"padding": 1}),
        (convolutions.Strided(3, 5, 4), torch.conv1d, {"stride": 4}),
        (convolutions.Transposed(3, 5, 2), torch.conv_transpose1d, {"stride": 2}),
    ],
)
def test_convolutions_equal_pytorchs(layer, peer, options):
    layer, signal = layer.double(), normal(7, 3, 8)
    torch.nn.init.normal_(layer.bias)
    ours = layer(signal.permute(1, 2, 0)).permute(2, 0, 1)
    torch.testing.assert_close(ours, peer(signal, layer.weight, layer.bias, **options))


@pytest.mark.parametrize(("features", "width"), [(1024, 256), (131, 9), (1, 1)])
def test_the_dccae_has_55_layers_and_its_code_in_26_to_29(features, width):
    network = DCCAE(features, width)
    weights = network.weights()
    coding = [m.convolution.weight for m in network.modules() if isinstance(m, CodeLayer)]
    assert len(weights) == 55
    assert list(map(id, weights[25:29])) == list(map(id, coding))
    rebuilt, code, activations = network(normal(4, features).float())
    assert (rebuilt.shape, code.shape) == ((4, features), (4, width))
    assert [bool(((layer > 0) & (layer < 1)).all()) for layer in activations] == [True] * 4


def naive_penalty(features, labels):
    """Whole kernel matrices, one pair of features at a time."""
    rows, width = features.shape
    centring = np.eye(rows) - 1 / rows
    kernels = []
    for column in ((features - features.mean(0)) / features.std(0)).T:
        kernel = centring @ np.exp(-((column[:, None] - column) ** 2) / 0.9099) @ centring
        kernels.append(kernel / np.linalg.norm(kernel))
    strangers = labels[:, None] != labels
    pairs = [(i, j) for i in range(width) for j in range(i)]
    return rows**2 * np.mean([(kernels[i] * kernels[j])[strangers].mean() for i, j in pairs])


@pytest.mark.parametrize("labels", [np.arange(90), np.random.default_rng(0).integers(25, size=90)])
@pytest.mark.parametrize("width", [3, 9])
def test_the_hsic_penalty_equals_the_naive_formula(labels, width):
    features = normal(90, width)
    features[:, 1] = features[:, 0].abs()
    features[:, 2] += features[:, 0]
    ours = HSICPenalty()(features, torch.tensor(labels))
    assert ours == pytest.approx(naive_penalty(features.numpy(), labels), rel=0.02)


def test_the_hsic_penalty_is_not_fooled_by_repeats_or_scale():
    penalty, labels = HSICPenalty(), torch.arange(240) // 6
    repeated = normal(40, 16)[labels]
    assert penalty(repeated) > 0.04
    assert abs(penalty(repeated, labels)) < 0.01
    assert penalty(repeated * 1e-3 + 5) == pytest.approx(penalty(repeated).item(), rel=1e-4)
    assert penalty(normal(240, 1).repeat(1, 3)) == pytest.approx(1, abs=0.03)


def test_the_hsic_penalty_has_the_right_gradient():
    labels = torch.tensor([0, 0, 1, 2, 2, 2, 3, 4])
    features = normal(8, 3).requires_grad_()
    assert torch.autograd.gradcheck(lambda rows: HSICPenalty()(rows, labels), features)


@pytest.mark.parametrize(
    "features",
    [torch.ones(8, 3), normal(1, 3), normal(8, 1), normal(8, 3).bfloat16(), torch.eye(8)],
)
def test_the_hsic_penalty_survives_degenerate_batches(features):
    features = features.clone().requires_grad_()
    with torch.autocast("cpu"):
        value = HSICPenalty()(features)
    value.backward()
    assert value.isfinite()
    assert features.grad.isfinite().all()


def test_the_hsic_penalty_names_a_wrong_shape():
    with pytest.raises(InputError, match="batch × width"):
        HSICPenalty()(normal(4))
    with pytest.raises(InputError, match="labels must have"):
        HSICPenalty()(normal(4, 2), torch.arange(3))


def test_the_numpy_correction_equals_the_network():
    network, inputs = Correction(6, 3).double(), normal(5, 6)
    for parameter in network.last.parameters():
        torch.nn.init.normal_(parameter)
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    ours = _correction({**weights, "gain": 1, "spread": 1}, inputs.numpy())
    np.testing.assert_allclose(ours, network(inputs).detach())
