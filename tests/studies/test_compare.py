"""`compare`, `decorrelate` and `transform`, from Python and from the command line."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from screens import BITS, RATE, summary_of

import unbraid
from unbraid.data.synthetic import entangled_embeddings
from unbraid.data.templates import as_templates
from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.recognition.evaluation import cosine_eer
from unbraid.report.latex import latex_tables
from unbraid.report.page import Table, page_of
from unbraid.studies.compare import kept as compare_kept
from unbraid.studies.compare import study as compare
from unbraid.studies.decorrelate import auto
from unbraid.studies.decorrelate.study import decorrelate
from unbraid.support import errors
from unbraid.transforms.classical import PCAWhitening

DATA = entangled_embeddings(160, 4, 32, sources=16, correlation=0.95)
FIT_ROWS = DATA.labels % 5 < 3
QUICK = {"fit_rows": FIT_ROWS, "clique_seconds": 0, "n_components": 12}


@pytest.fixture(scope="module")
def comparison():
    return unbraid.compare(DATA, methods=["pca", "select"], **QUICK)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = np.char.add("=finger", DATA.labels.astype(str))
    np.savez("in.npz", embeddings=DATA.values, labels=labels, groups=DATA.labels // 2)
    return tmp_path


@pytest.fixture
def without_torch(monkeypatch):
    def find(name):
        return None if name == "torch" else find_spec(name)

    monkeypatch.setattr(errors, "find_spec", find)


def test_a_row_is_fitted_on_one_side_and_measured_on_the_other(comparison):
    unseen = DATA.take(~FIT_ROWS)
    features = unbraid.make_transform("pca", 12).fit(DATA.values[FIT_ROWS]).transform(unseen)
    row = comparison.rows["pca"]
    np.testing.assert_array_equal(comparison.features["pca"], features)
    assert row.recognition.eer == cosine_eer(features, unseen.labels)
    assert row.grouped.nec == pairwise_hsic(features, unseen.labels).nec
    assert row.paper.nec == pairwise_hsic(features, null="gamma").nec
    assert row.grouped.nmcs == row.grouped.clique_size / 12


def test_noise_buys_nec_and_the_other_columns_show_the_price(comparison):
    assert list(comparison.rows) == ["baseline", "pca", "select", "noise"]
    baseline, noise = comparison.rows["baseline"], comparison.rows["noise"]
    assert noise.paper.nec > baseline.paper.nec + 0.1
    assert noise.recognition.eer > 2 * baseline.recognition.eer
    assert noise.key_bits < baseline.key_bits
    assert (noise.capacity < baseline.capacity).all()


def test_only_the_selection_has_a_joint_test(comparison):
    tested = [name for name, row in comparison.rows.items() if row.joint_p_value is not None]
    assert tested == ["select"]


def test_a_method_that_leaves_one_feature_does_not_cost_the_other_rows(monkeypatch):
    alike = as_templates(DATA.values[:, :1] + 0.2 * DATA.values[:, 1:7], DATA.labels)
    with pytest.raises(unbraid.InputError, match="select gives no two features"):
        unbraid.compare(alike, methods=["select"], clique_seconds=0)
    monkeypatch.setattr("unbraid.studies.compare.entries.METHODS", ("select", "pca"))
    with pytest.warns(unbraid.UnbraidWarning, match="Left out, because select"):
        result = unbraid.compare(alike, clique_seconds=0)
    assert list(result.rows) == ["baseline", "pca", "noise"]


def test_the_verdict_names_the_limit_on_eer_that_it_applied(comparison):
    limit = 2 * comparison.rows["baseline"].recognition.eer
    assert f"within an EER of {limit:.2%}" in page_of(comparison).verdict
    faultless = as_templates(DATA.values[::4].repeat(4, 0), DATA.labels)
    result = unbraid.compare(faultless, methods=["pca"], noise_control=False, **QUICK)
    assert "within an EER of 0.52%" in page_of(result).verdict


def test_a_rerun_reuses_only_what_still_applies(tmp_path, monkeypatch):
    def run(data=DATA, **changes):
        options = QUICK | {"methods": ["pca"], "noise_control": False, "keep": tmp_path} | changes
        return unbraid.compare(data, **options)

    first, done = run(), []
    for owner, name in ((PCAWhitening, "_fit"), (compare, "measure_row")):

        def noting(*arguments, real=getattr(owner, name), name=name):  # noqa: B008
            done.append(name)
            return real(*arguments)

        monkeypatch.setattr(owner, name, noting)
    assert (run().to_dict(), done) == (first.to_dict(), [])
    next(tmp_path.glob("pca-*.json")).write_text("{")
    assert (run().to_dict(), done) == (first.to_dict(), ["measure_row"])
    assert run(n_components=5).rows["pca"].width == 5
    other = compare_kept.Cache(tmp_path, as_templates(DATA.values + 1, DATA.labels), FIT_ROWS)
    assert other.fitted(unbraid.make_transform("pca", 12), DATA.take(~FIT_ROWS))
    assert done.count("_fit") == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fit_rows": np.arange(640) % 2 == 0}, "on both sides"),
        ({"fit_rows": [0, 1, 2]}, "640 booleans"),
        ({"fit_rows": DATA.labels > 1}, "the measuring side has 2"),
        ({"methods": ["pca", "magic"]}, "no method 'magic'"),
        ({"options": {"magic": {}}}, "no method 'magic'"),
        ({"frr": 10}, "frr must be"),
    ],
)
def test_compare_refuses(options, message):
    with pytest.raises(unbraid.InputError, match=message):
        unbraid.compare(DATA, **options)


def test_the_compare_command_writes_the_same_figures_everywhere(cli, screen, folder):
    outputs = ["--json", "c.json", "--html", "c.html", "--csv", "c.csv", "--latex", "c.tex"]
    shown = screen("compare", "in.npz", "--methods", "Linear", "--clique-seconds", 0, *outputs)
    assert re.search(f"Linear │ [.0-9]+ │ {RATE} │ [0-9]+ bits │ {BITS}", shown)
    report = json.loads((folder / "c.json").read_text())
    assert (report["measuring"]["persons"], report["measuring"]["identities"]) == (32, 64)
    row = report["rows"][1]
    table = pd.read_csv("c.csv", index_col="method")
    assert table.loc["linear", "eer"] == pytest.approx(row["recognition"]["eer"], rel=1e-5)
    page = (folder / "c.html").read_text()
    for text in (shown, page, (folder / "c.tex").read_text()):
        assert f"{row['grouped']['nec']:.3f}" in text
        assert "Added noise" in text
    assert page.count("data:image/png") == 4
    assert cli("compare", "in.npz", "--csv", "c.csv").status == 2


def test_the_pages_fit_the_screen(comparison, screen, folder, capsys):
    assert re.search(f"at EER {RATE}", summary_of(comparison, capsys))
    shown = screen("decorrelate", "in.npz", "--method", "pca", "--width", 9, "-o", "t")
    assert re.search(f"EER from {RATE} to {RATE}", shown)
    assert "9 features" in screen("transform", "in.npz", "-t", "t", "-o", "out.npz")


def test_latex_escapes_text():
    latex = latex_tables([Table("50% & γ", ["a_b"], [[r"\input{x}"]])])
    assert r"\caption{50\% \& $\gamma$}" in latex
    assert r"\textbackslash{}input\{x\} \\" in latex


@pytest.mark.parametrize("name", ["out.npz", "out.csv"])
def test_decorrelate_then_transform_keeps_labels_and_groups(cli, folder, name):
    fitting = cli(
        "decorrelate", "in.npz", "--method", "pca", "--width", 9, "-o", "t", "--json", "-"
    )
    check = json.loads(fitting.out)["check"]
    assert check["after"]["nec"] > check["before"]["nec"]
    assert cli("transform", "in.npz", "-t", "t", "-o", name).status == 0
    written, source = unbraid.load(name), unbraid.load("in.npz")
    expected = unbraid.make_transform("pca", 9).fit_transform(DATA)
    np.testing.assert_allclose(written.values, expected, atol=1e-6)
    assert list(written.labels) == list(source.labels)
    assert name != "out.csv" or "\n'=finger0," in Path(name).read_text()
    assert list(map(int, written.groups)) == list(source.groups)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("decorrelate in.npz -o t", "already exists"),
        ("decorrelate in.npz -o in.npz --force", "named twice"),
        ("decorrelate in.npz -o u --beta 1", "auto has no option beta"),
        ("decorrelate in.npz -o u --method pca --width 99", "only 32 directions"),
        ("decorrelate bare.npz -o u", "needs identity labels"),
        ("transform bare.npz -t t -o u.npz", "fitted on 32 features, but bare.npz has 5"),
        ("transform in.npz -t in.npz -o u.npz", "not a saved transform"),
        ("transform in.npz -t t -o t --force", "named twice"),
        ("transform in.npz -t t -o u.txt", ".npz or .csv"),
    ],
)
def test_bad_commands_are_explained_and_write_nothing(cli, folder, arguments, message):
    np.savez("bare.npz", embeddings=DATA.values[:, :5])
    unbraid.make_transform("pca").fit(DATA).save("t")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    outcome = cli(*arguments.split())
    assert outcome.status == 2
    assert message in outcome.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_unlabelled_rows_are_checked_under_the_papers_null():
    check = decorrelate(DATA.values, method="pca").check
    assert (check.null, check.after.eer) == ("gamma", None)


def test_too_few_persons_skip_the_check_and_say_so():
    with pytest.warns(unbraid.UnbraidWarning, match="not checked"):
        result = decorrelate(DATA.take(DATA.labels < 6), method="linear")
    assert result.check is None


def test_the_saved_selection_is_the_one_that_was_tested():
    result = decorrelate(DATA, method="select", n_components=4)
    assert result.fitted_on.identities + result.check.held_out.identities == 160
    assert 0 < result.check.joint_p_value <= 1


@pytest.mark.usefixtures("without_torch")
def test_auto_takes_the_longest_key_and_needs_no_pytorch(cli, folder):
    outcome = cli("decorrelate", "in.npz", "-o", "t", "--json", "-", "--html", "d.html")
    candidates = json.loads(outcome.out)["auto"]["candidates"]
    (chosen,) = (candidate for candidate in candidates if candidate["chosen"])
    assert candidates[0]["method"] == "baseline"
    quick = [c["key_bits"] for c in candidates if c["method"] in ("linear", "pca")]
    assert chosen["key_bits"] == max(quick)
    assert chosen["key_bits"] > 0
    low, high = chosen["guessing_interval"]
    assert 0 < low <= chosen["guessing_bits"] <= high <= chosen["key_bits"]
    saved = unbraid.load_transform("t")
    assert (saved.method, saved.n_components_) == (chosen["method"], chosen["width"])
    assert "Left out: hsic" in outcome.err
    assert ".[deep]" in outcome.err


def test_auto_says_when_no_transform_is_the_better_choice():
    with pytest.warns(unbraid.UnbraidWarning, match="calibrate without a transform"):
        decorrelate(DATA, among=["pca"], n_components=6, check=False)


def test_a_very_large_set_is_sampled():
    values = np.random.default_rng(0).standard_normal((60_000, 2))
    with pytest.warns(unbraid.UnbraidWarning, match="of the 60,000 rows"):
        result = decorrelate(values, method="pca", check=False)
    assert result.fitted_on.samples < 60_000


def test_of_equal_keys_the_narrower_wins():
    wide, narrow = (auto.Candidate("linear", width, 40, 0.9, 1 / width) for width in (256, 192))
    assert auto.best_of([wide, narrow]) is narrow


@pytest.mark.parametrize("other", ["pca", "hsic"])
def test_another_method_must_beat_the_linear_one_clearly(other):
    def winner(bits, eer):
        linear = auto.Candidate("linear", 8, 40, 0.9, 0.01)
        return auto.best_of([linear, auto.Candidate(other, 8, bits, 0.95, eer)]).method

    assert [winner(40, 0.001), winner(42, 0.01), winner(48, 0.02)] == ["linear", "linear", other]


@pytest.mark.usefixtures("without_torch")
@pytest.mark.parametrize("command", ["decorrelate -o t --method decov", "compare --methods hsic"])
def test_deep_methods_say_how_to_install(cli, folder, command):
    outcome = cli(*command.split(), "in.npz")
    assert outcome.status == 2
    assert ".[deep]" in outcome.err
