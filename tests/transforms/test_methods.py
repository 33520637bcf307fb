"""What each method is for, and the interface that all share."""

import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator

from unbraid import InputError, UnbraidWarning, make_transform
from unbraid.data.synthetic import entangled_embeddings, independent_embeddings
from unbraid.data.templates import as_templates
from unbraid.recognition.evaluation import cosine_eer
from unbraid.transforms.autoencoder import best_under_cap
from unbraid.transforms.factory import AUTOENCODERS, DEEP_METHODS, METHODS
from unbraid.transforms.validation import hold_out, quality

deep = pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
BRIEF = {"hsic": {"max_steps": 1}} | {name: {"steps": 1} for name in AUTOENCODERS}
ALL = [pytest.param(name, marks=[deep] * (name in DEEP_METHODS)) for name in METHODS]


def halves(templates):
    first = templates.labels % 2 == 0
    return templates.take(first), templates.take(~first)


def mean_correlation(features):
    return np.abs(np.corrcoef(features.T)[np.triu_indices(features.shape[1], 1)]).mean()


@pytest.fixture(scope="module")
def entangled():
    return halves(entangled_embeddings(240, 4, 24, sources=10))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ALL)
def test_scikit_learns_estimator_checks(method):
    check_estimator(make_transform(method, **BRIEF.get(method, {})))


@pytest.mark.parametrize("shape", [(80, 12), (12, 80)])
def test_pca_equals_scikit_learns(shape):
    values = np.random.default_rng(0).standard_normal(shape) * np.arange(1, shape[1] + 1)
    peer = PCA(5, whiten=True, svd_solver="full").fit_transform(values)
    np.testing.assert_allclose(make_transform("pca", 5).fit_transform(values), peer, atol=1e-8)


def test_the_default_width_leaves_out_empty_directions():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((200, 5)) @ rng.standard_normal((5, 30))
    assert make_transform("pca").fit(values).n_components_ == 5
    with pytest.raises(InputError, match="only 5 directions"):
        make_transform("pca", 6).fit(values)


def test_ica_recovers_uniform_sources():
    rng = np.random.default_rng(0)
    sources = rng.uniform(size=(2000, 4))
    ica = make_transform("ica", 4)
    found = ica.fit_transform(sources @ rng.standard_normal((4, 4)))
    assert np.abs(np.corrcoef(sources.T, found.T)[:4, 4:]).max(axis=1).min() > 0.99
    assert ica.converged_


def test_linear_without_shrinkage_finds_the_discriminant_axes():
    data = independent_embeddings(60, 5, 6)
    rng = np.random.default_rng(1)
    noisy = data.values + rng.standard_normal(data.values.shape) * np.arange(6) / 3
    values = noisy @ rng.standard_normal((6, 6))
    ours = make_transform("linear", 3, shrinkage=1e-6).fit_transform(values, data.labels)
    peer = LinearDiscriminantAnalysis(n_components=3).fit_transform(values, data.labels)
    np.testing.assert_allclose(np.abs(np.corrcoef(ours.T, peer.T)[:3, 3:]), np.eye(3), atol=1e-3)


def test_linear_learns_to_ignore_a_loud_nuisance():
    data = independent_embeddings(200, 4, 16)
    rng = np.random.default_rng(1)
    nuisance = rng.standard_normal((800, 2)) @ rng.standard_normal((2, 16))
    fitting, unseen = halves(as_templates(data.values + 3 * nuisance, data.labels))
    linear = make_transform("linear", 12).fit(fitting)
    assert (linear.shrinkage_, linear.whitening_) != (2, 0.1)
    assert cosine_eer(unseen.values, unseen.labels) > 0.3
    assert cosine_eer(linear.transform(unseen), unseen.labels) < 0.02


@deep
def test_hsic_straightens_a_bend_that_linear_methods_leave():
    sources = independent_embeddings(2400, 2, 8, correlation=0.95)
    turn, mix = np.random.default_rng(1).standard_normal((2, 8, 8))
    bent = sources.values @ np.linalg.qr(turn)[0]
    bent = np.where(bent > 0, bent, 0.2 * bent) @ mix + 0.1 * sources.values**2
    fitting, unseen = halves(as_templates(bent, sources.labels))
    hsic = make_transform("hsic", 8, max_steps=160).fit(fitting)
    found = {
        transform.method: quality(transform.transform(unseen), unseen)
        for transform in (hsic, *(make_transform(m, 8).fit(fitting) for m in ("pca", "ica")))
    }
    assert hsic.steps_ > 0
    assert found["hsic"].nec > 0.2 + max(found["pca"].nec, found["ica"].nec)
    assert found["hsic"].eer < 1.25 * found["pca"].eer


@deep
def test_hsic_is_its_linear_start_when_training_is_not_validated(entangled):
    fitting, unseen = entangled
    hsic = make_transform("hsic", 8, max_steps=20, max_eer_ratio=0).fit(fitting)
    assert [trial["steps"] for trial in hsic.validation_] == [0, 20]
    linear = make_transform("linear", 8).fit(fitting)
    np.testing.assert_array_equal(hsic.transform(unseen), linear.transform(unseen))


@deep
def test_decov_decorrelates_the_code_and_keeps_identity(entangled):
    fitting, unseen = entangled
    plain, decov = (
        make_transform("decov", 10, steps=60, beta=beta).fit(fitting).transform(unseen)
        for beta in (0, None)
    )
    assert mean_correlation(decov) < 0.7 * mean_correlation(plain)
    assert cosine_eer(decov, unseen.labels) < 2 * cosine_eer(unseen.values, unseen.labels)


@deep
def test_kld_holds_the_code_at_rho(entangled):
    kld = make_transform("kld", 6, rho=0.05, steps=15).fit(entangled[0])
    np.testing.assert_allclose(kld.code_mean_, 0.05, atol=0.015)


@deep
def test_a_collapsed_code_is_reported(entangled):
    fitting = entangled[0]
    transform = make_transform("decov", 6, steps=1).fit(fitting)
    transform.weights_["code.norm.weight"] *= 1e-6
    with pytest.warns(UnbraidWarning, match="collapsed"):
        transform._warn_if_collapsed(fitting.values)


@deep
@pytest.mark.filterwarnings("ignore:No setting")
def test_the_search_covers_beta_and_rho_and_takes_its_best(entangled):
    kld = make_transform("kld", 6, preset="paper", steps=1).fit(entangled[0])
    assert len({(trial["beta"], trial["rho"]) for trial in kld.search_}) == 9
    best = best_under_cap(kld.search_)
    assert (kld.beta_, kld.rho_) == (best["beta"], best["rho"])


def test_the_search_takes_the_best_nec_under_the_cap_or_else_the_lowest_eer():
    def chosen(cap):
        outcomes = [(0.5, 0.01), (0.7, 0.02), (0.9, 0.05)]
        return best_under_cap([{"nec": n, "eer": e, "eer_cap": cap} for n, e in outcomes])["nec"]

    assert [chosen(cap) for cap in (0.001, 0.02, 0.1)] == [0.5, 0.7, 0.9]


def test_validation_keeps_each_person_on_one_side():
    data = independent_embeddings(120, 3, 2)
    training, validation = hold_out(as_templates(data.values, data.labels, data.labels // 4), 0)
    assert not set(training.groups) & set(validation.groups)


@deep
def test_training_is_seeded_and_leaves_pytorchs_generator_alone(entangled):
    import torch

    fitting, before = entangled[0], torch.get_rng_state()
    one, again, other = (
        make_transform("srip", 4, seed, steps=2).fit_transform(fitting) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(one, again)
    assert not np.allclose(one, other)
    assert torch.equal(before, torch.get_rng_state())


def test_data_frames_and_text_labels(entangled):
    fitting = entangled[0]
    frame = pd.DataFrame(fitting.values).add_prefix("c")
    linear = make_transform("linear", 2).set_output(transform="pandas")
    result = linear.fit(frame, labels=[f"p{label:03}" for label in fitting.labels]).transform(frame)
    np.testing.assert_allclose(result, make_transform("linear", 2).fit_transform(fitting))


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("pcb", {}, "no method 'pcb'"),
        ("pca", {"beta": 1}, "no option beta"),
        ("pca", {"n_components": 0}, "at least 1"),
        ("pca", {"n_components": 2.5}, "whole number"),
        ("linear", {"whitening": 2}, "from 0 to 0.5"),
        ("decov", {"n_components": 25}, "wider than the input"),
        ("decov", {"preset": "slow"}, "fast or paper"),
        ("decov", {"beta": float("nan")}, "beta must be"),
        pytest.param("kld", {"rho": 1}, "rho must be", marks=deep),
    ],
)
def test_bad_options_are_named(entangled, method, options, message):
    with pytest.raises(InputError, match=message):
        make_transform(method, **options).fit(entangled[0])


@pytest.mark.parametrize(
    "values",
    [
        [0.12345, 2.0, 3.0],
        [[0.12345, np.nan], [1, 2]],
        [["0.12345x", "1"], ["1", "2"]],
        [[0.12345, 1j], [1, 2]],
        [[0.12345, 1]] * 3,
        [[0.12345, 1]],
        [[1e308, 1], [-1e308, 2]],
        [[1e-200, 0], [0, 0]],
    ],
)
def test_bad_rows_are_refused_without_quoting_them(values):
    with pytest.raises(InputError) as refusal:
        make_transform("pca").fit(values)
    assert not re.search(r"\d{4}", str(refusal.value))
