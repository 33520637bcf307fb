"""The audit's figures, its warnings and its reports."""

import html
import json
import re
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import unbraid
from unbraid.data.synthetic import entangled_embeddings, independent_embeddings

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")

HOSTILE = ["<script>alert(1)</script>", "[bold red]x[/]", "$\\frac{$", "a&b\x1b[2J", "=1+1"]


@pytest.fixture(scope="module")
def result():
    return unbraid.audit(entangled_embeddings(80, 4, 24, sources=16))


def test_graph_metrics_equal_networkxs(result):
    graph = nx.from_numpy_array(result.adjacency)
    largest = max(map(len, nx.find_cliques(graph)))
    assert not result.adjacency.diagonal().any()
    assert result.nec == pytest.approx(nx.density(graph))
    assert (result.clique.size, result.clique.proven) == (largest, True)
    assert result.nmcs == largest / 24
    assert result.ndc == pytest.approx(sorted(nx.degree_centrality(graph).values(), reverse=True))
    assert result.verdict.startswith("The features are dependent")


def test_independent_features_score_as_the_ideal_says():
    found = unbraid.audit(independent_embeddings(300, 3, 100), clique_seconds=0.3)
    assert found.verdict.startswith("No dependence detected")
    assert found.warnings == ()
    assert found.nec == pytest.approx(found.ideal.nec, abs=0.008)
    assert found.clique.size == pytest.approx(found.ideal.clique_size, abs=6)
    assert np.abs(found.ndc - found.ideal.ndc).mean() < 0.01
    assert np.mean(found.evidence_centrality) == pytest.approx(0.4, abs=0.1)


def test_evidence_tells_a_copy_from_a_near_miss_where_verdicts_cannot():
    a, b, noise = np.random.default_rng(1).normal(size=(3, 400))
    found = unbraid.audit(np.c_[a, a, b, 0.25 * b + noise])
    assert found.degree_centrality.tolist() == [2 / 3] * 4
    assert found.evidence_centrality[:2].max() < found.evidence_centrality[2:].min() - 0.1
    distance = (found.threshold - found.statistic) / (found.threshold + found.statistic)
    assert found.evidence_centrality[0] == pytest.approx(distance[0, 1:].mean())
    assert (found.worst_pairs[0].first, found.worst_pairs[0].second) == (0, 1)
    assert set(found.worst_features[:2]) == {0, 1}


@pytest.mark.parametrize("rows", [20, 300])
def test_effective_dimension_equals_the_covariances_spectrum(rows):
    rng = np.random.default_rng(0)
    values = 1e4 + rng.normal(size=(rows, 7)) @ rng.normal(size=(7, 30))
    spectrum = np.linalg.eigvalsh(np.cov(values.T))
    found = unbraid.audit(values).effective_dimension
    assert found.participation_ratio == pytest.approx(spectrum.sum() ** 2 / (spectrum**2).sum())
    assert found.components_99 == 1 + np.sum(np.cumsum(spectrum[::-1]) < 0.99 * spectrum.sum())


def test_constant_features_keep_their_place_and_stay_out_of_the_figures():
    data = entangled_embeddings(60, 3, 8, sources=8)
    plain = unbraid.audit(data)
    with pytest.warns(unbraid.UnbraidWarning, match=r"2 constant features \(0, 4\)"):
        padded = unbraid.audit(np.insert(data.values, [0, 3], 7.0, axis=1), data.labels)
    assert padded.adjacency.shape == (10, 10)
    assert not padded.adjacency[[0, 4]].any()
    assert (padded.nec, padded.nmcs) == (plain.nec, plain.nmcs)
    assert np.array_equal(padded.ndc, plain.ndc)
    assert not {0, 4} & set(padded.clique.members)
    assert json.dumps(padded.to_dict(), allow_nan=False)


def test_duplicates_and_small_samples_are_reported():
    data = independent_embeddings(10, 3, 12)
    data.values[7] = data.values[6]
    found = unbraid.audit(data)
    said = " ".join(found.warnings)
    assert found.duplicate_rows == 1
    assert "1 duplicate row" in said
    assert "Too few identities" in said
    assert "Fewer identities (10) than features (12)" in said


def test_auto_is_gamma_unless_labels_repeat():
    values = np.random.default_rng(0).normal(size=(80, 3))
    assert unbraid.audit(values).null == "gamma"
    assert unbraid.audit(values, np.arange(80)).null == "gamma"
    assert unbraid.audit(values, np.arange(80) // 2).null == "grouped"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"null": "grouped"}, "needs identity labels"),
        ({"null": "exact"}, "null must be one of"),
        ({"alpha": 2.5}, "2.5% is 0.025"),
        ({"fdr": 5}, "5% is 0.05"),
        ({"null": "permutation", "permutations": 10}, "at least 39"),
        ({"null": "permutation", "alpha": 1e-9}, "Raise alpha"),
        ({"permutations": 500}, "uses no permutations"),
        ({"clique_seconds": -1}, "0 or more"),
        ({"random_state": -1}, "whole number"),
        ({"memory": "lots"}, "such as 2GB"),
        ({"memory": "1MB"}, "Give it at least"),
        ({"memory": "9" * 400}, "such as 2GB"),
        ({"device": "tpu"}, "device must be"),
        ({"device": None}, "device must be"),
        ({"labels": np.zeros(40)}, "one identity"),
    ],
)
def test_bad_options_name_their_cure(options, message):
    with pytest.raises(ValueError, match=message):
        unbraid.audit(np.random.default_rng(0).normal(size=(40, 3)), **options)


def test_frame_and_graphml_hold_the_graph(result, tmp_path):
    frame = result.to_frame()
    assert frame.index[frame.in_clique].tolist() == sorted(result.clique.members)
    result.to_graphml(tmp_path / "graph.graphml")
    graph = nx.read_graphml(tmp_path / "graph.graphml", node_type=int)
    assert np.array_equal(nx.to_numpy_array(graph, range(24)), result.adjacency)
    assert graph.nodes[3]["degree_centrality"] == pytest.approx(frame.degree_centrality[3])
    first, second, edge = next(iter(graph.edges(data=True)))
    assert edge["p_value"] == pytest.approx(result.p_values[first, second], rel=1e-5)
    with pytest.raises(ValueError, match="already exists"):
        result.to_graphml(tmp_path / "graph.graphml")


def test_page_is_self_contained_and_shows_in_a_notebook(result):
    page = result.to_html()
    assert html.escape(result.verdict) in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 6
    assert all(source.startswith("data:image/png") for source in sources)
    assert html.unescape(re.search(r'srcdoc="([^"]*)"', result._repr_html_())[1]) == page


def test_feature_names_stay_text(cli, tmp_path):
    data = entangled_embeddings(40, 3, 5, sources=2)
    pd.DataFrame(data.values, columns=HOSTILE).assign(label=data.labels).to_parquet(
        tmp_path / "named.parquet"
    )
    page, graph = tmp_path / "page.html", tmp_path / "graph.graphml"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        outcome = cli(
            "audit", tmp_path / "named.parquet", "--verbose", "--html", page, "--graphml", graph
        )
    assert outcome.status == 0
    assert "[bold red]x[/]" in outcome.out
    assert "\x1b" not in outcome.out
    assert "<script>" not in page.read_text()
    assert "&lt;script&gt;" in page.read_text()
    assert nx.read_graphml(graph).nodes["0"]["name"] == HOSTILE[0]


def test_names_that_no_font_or_encoding_holds_still_give_reports(tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 3))
    names, notes = ("特徴", "a", "b\uffff"), ("A note on caf\udce9.csv",)
    found = unbraid.audit(unbraid.Templates(values, feature_names=names, notes=notes))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "特徴".encode() in found.to_html().encode()
    found.to_graphml(tmp_path / "graph.graphml")
    assert nx.read_graphml(tmp_path / "graph.graphml").nodes["2"]["name"] == "b\\uffff"


@pytest.mark.parametrize("labels", [np.zeros(80), np.arange(80) // 4])
def test_one_person_is_too_few_under_the_gamma_null_too(labels):
    values = np.random.default_rng(0).normal(size=(80, 3))
    found = unbraid.audit(values, labels, groups=np.zeros(80), null="gamma")
    assert found.too_few_identities
    assert found.warnings[0].startswith("Labels repeat")


def test_the_gamma_nulls_own_excess_is_not_called_dependence():
    values = np.random.default_rng(0).normal(size=(6, 60))
    found = unbraid.audit(values, clique_seconds=0)
    assert found.nec < 0.95
    assert found.verdict.startswith("Too little data")
    assert "more false discoveries" in unbraid.audit(values[:, :3], fdr=0.05).warnings[-1]


def test_values_that_float64_cannot_work_with_are_refused():
    values = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.raises(ValueError, match="Subtract their common offset"):
        unbraid.audit((10 * values).astype(np.int64) + 2**62)
    values[4, 1] = np.nan_to_num(np.inf)
    with pytest.raises(ValueError, match="too large to compute with in row 4"):
        unbraid.audit(values)
