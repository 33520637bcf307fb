"""A researcher's own methods and embeddings, over repeated splits, and ready for a paper."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, Normalizer, StandardScaler

import unbraid
from unbraid.data.synthetic import entangled_embeddings
from unbraid.report.page import page_of

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")
DATA = entangled_embeddings(160, 4, 32, sources=16, correlation=0.95)
QUICK = {"clique_seconds": 0, "noise_control": False}
AWKWARD = ["a_b & 50% #1", "$x^2$ {~\\}", '[β] é 中 "q"', "=1+1", "_low"]


@pytest.fixture(scope="module")
def repeated():
    methods = {"mine": PCA(16, whiten=True), "pca": "pca", "kernel": KernelPCA(12, kernel="rbf")}
    return unbraid.compare(DATA, methods=methods, n_components={"pca": 16}, repeats=3, **QUICK)


def test_a_transformer_scores_as_our_method_of_the_same_arithmetic(repeated):
    mine, ours = (repeated.spreads[name] for name in ("mine", "pca"))
    assert mine["eer"].values == pytest.approx(ours["eer"].values, abs=1e-4)
    assert len(set(mine["nec"].values)) > 1
    assert 0 < repeated.rows["mine"].guessing_bits <= repeated.rows["mine"].key_bits
    assert repeated.rows["kernel"].key_bits > 0


def test_a_winner_is_named_only_beyond_the_noise(repeated):
    assert repeated.winner is None
    assert "no winner stands out" in page_of(repeated).verdict
    clear = unbraid.compare(DATA, methods={"mine": PCA(16)}, repeats=4, **QUICK)
    assert clear.winner == json.loads(json.dumps(clear.to_dict()))["winner"] == "mine"


def test_the_interval_is_the_paired_t_tests_widened_for_shared_persons(repeated):
    found = next(d for d in repeated.differences if (d.first, d.figure) == ("mine", "nec"))
    pair = (repeated.spreads[name]["nec"].values for name in ("mine", "baseline"))
    plain = stats.ttest_rel(*pair).confidence_interval()
    assert np.ptp(found.interval) == pytest.approx(np.ptp(plain) * np.sqrt(1 + 3 * 64 / 96))


@pytest.mark.parametrize(
    "method",
    [
        PCA(12),
        make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(n_components=12)),
        MinMaxScaler(),
    ],
)
def test_an_affine_transformer_is_stored_as_a_matrix(method, tmp_path):
    unbraid.decorrelate(DATA, method=method).transform.save(tmp_path / "t")
    expected = sklearn.clone(method).fit(DATA.values, DATA.labels).transform(DATA.values)
    np.testing.assert_allclose(
        unbraid.load_transform(tmp_path / "t").transform(DATA), expected, atol=1e-6
    )
    scheme = unbraid.Scheme.from_bytes(
        unbraid.Scheme.fit(DATA, key_bits=12, transform=method).to_bytes()
    )
    key, record = scheme.enroll(DATA.values[:3], device_key=False)
    assert scheme.verify(record, DATA.values[3]) == key


@pytest.mark.parametrize(
    "method", [Normalizer(), KernelPCA(8, kernel="rbf"), MinMaxScaler(clip=True)]
)
def test_another_is_refused_with_the_way_round(method):
    with pytest.raises(unbraid.InputError, match="Apply it yourself"):
        unbraid.Scheme.fit(DATA, key_bits=12, transform=method)


def test_scikit_learn_may_be_set_to_give_frames():
    with sklearn.config_context(transform_output="pandas"):
        assert unbraid.decorrelate(DATA, among=["linear", "pca"]).check.after.nec > 0.8
        assert list(unbraid.compare(DATA, methods=["ica", PCA(8)], **QUICK).rows)[1:] == [
            "ica",
            "PCA",
        ]


def test_a_transform_matches_columns_by_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(DATA.values).add_prefix("f").assign(label=DATA.labels)
    frame.to_csv("a.csv", index=False)
    frame.sort_index(axis=1).to_csv("b.csv", index=False)
    cli("decorrelate", "a.csv", "--method", "pca", "-o", "t")
    for name in "ab":
        assert cli("transform", f"{name}.csv", "-t", "t", "-o", f"{name}.npz").status == 0
    np.testing.assert_allclose(unbraid.load("a.npz").values, unbraid.load("b.npz").values)


@pytest.fixture
def side_by_side(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", embeddings=DATA.values, labels=DATA.labels)
    np.save("b.npy", DATA.values[:, :8])
    files = [f"{name.lstrip('=')}={'b.npy' if n else 'a.npz'}" for n, name in enumerate(AWKWARD)]
    outputs = "--csv t.csv --latex t.tex --figures figures --scores scores --clique-seconds 0"
    done = cli("compare", *files, *outputs.split())
    assert done.status == 0, done.err


@pytest.mark.usefixtures("side_by_side")
def test_several_files_stand_side_by_side_with_figures_of_one_column():
    assert pd.read_csv("t.csv").width.tolist() == [32, 8, 8, 8, 8, 32]
    assert len(list(Path("figures").iterdir())) == 8
    assert 'width="244.8pt"' in Path("figures/compare-det.svg").read_text()
    assert Path("figures/compare-det.pdf").read_bytes().startswith(b"%PDF")
    assert len(list(Path("scores").glob("*/all_pairs.txt"))) == 6


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_with_awkward_names(tmp_path):
    result = unbraid.compare(DATA, methods=dict.fromkeys(AWKWARD, PCA(6)), repeats=2, **QUICK)
    scheme = unbraid.Scheme.fit(DATA, key_bits=12, hold_out=0.3)
    tables = result.to_latex() + unbraid.assess(scheme, DATA, effort="quick").to_latex()
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-600:]
    assert b"Overfull" not in done.stdout
    assert "\n'=1+1," in result.to_csv()


def test_embeddings_of_other_samples_are_refused():
    with pytest.raises(unbraid.InputError, match="same samples in the same order"):
        unbraid.compare({"a": DATA, "b": DATA.take(np.roll(np.arange(640), 1))})


def test_rows_in_another_order_are_refused_by_their_names():
    frame = pd.DataFrame(DATA.values).add_prefix("f").assign(file=[f"{n}.png" for n in range(640)])
    with pytest.raises(unbraid.InputError, match="'file' is in another order"):
        unbraid.compare({"a": frame.assign(label=DATA.labels), "b": frame[::-1]})


class Projector:
    """No relative of scikit-learn's classes."""

    def fit(self, X, scale=2.0):
        self.matrix = scale * np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:12].T
        return self

    def transform(self, X):
        return X @ self.matrix


def test_a_fitted_transformer_is_kept_and_an_unfitted_one_is_fitted():
    def stored(method):
        scheme = unbraid.Scheme.fit(DATA, key_bits=12, transform=method)
        return scheme._parts.front.traits[0].transform.apply(DATA.values)

    fitted = Projector().fit(DATA.values[:100])
    np.testing.assert_allclose(stored(fitted), fitted.transform(DATA.values), atol=1e-6)
    expected = Projector().fit(DATA.values).transform(DATA.values)
    np.testing.assert_allclose(stored(Projector()), expected, atol=1e-6)
    assert stored(make_pipeline(PCA(12), FunctionTransformer())).shape == (640, 12)
