import io
import json
import re

import numpy as np
import pytest
from screens import RATE, assert_narrow

import unbraid
from unbraid.data.synthetic import entangled_embeddings, independent_embeddings


def saved(path, data):
    np.savez(path, embeddings=data.values, labels=data.labels)
    return path


@pytest.fixture
def dependent(tmp_path):
    return saved(tmp_path / "dependent.npz", entangled_embeddings(60, 3, 12, sources=4))


def test_summary_opens_with_the_verdict_and_json_is_alone_on_standard_output(cli, dependent):
    assert cli("audit", dependent).out.startswith("The features are dependent")
    outcome = cli("audit", dependent, "--json", "-")
    document = json.loads(outcome.out)
    assert outcome.status == 0
    assert document == unbraid.audit(unbraid.load(dependent)).to_dict()
    top = {key: document[key] for key in ("schema_version", "n_samples", "n_features", "null")}
    assert top == {"schema_version": 1, "n_samples": 180, "n_features": 12, "null": "grouped"}
    assert 0 < document["nec"] < 0.9


@pytest.mark.parametrize(
    ("identities", "limits", "status", "reason"),
    [
        (80, ["--min-nec", 0.9, "--max-eer", 0.05], 0, ""),
        (80, ["--min-nec", 1], 3, "NEC is"),
        (80, ["--max-eer", 0], 3, "the EER is"),
        (12, ["--min-nec", 0.5], 3, "too few identities"),
        (80, ["--min-nec", 95], 2, "1% is 0.01"),
    ],
)
def test_gate(cli, tmp_path, identities, limits, status, reason):
    file = saved(tmp_path / "set.npz", independent_embeddings(identities, 3, 20, correlation=0.8))
    outcome = cli("audit", file, "--json", tmp_path / "report.json", *limits)
    assert outcome.status == status
    assert reason in outcome.err
    assert ("nec" in json.loads((tmp_path / "report.json").read_text())) == (status != 2)


def test_the_summary_fits_a_screen_and_verbose_has_the_rest(cli, screen, dependent):
    summary = screen("audit", dependent, "--null", "gamma", "--min-nec", 1, status=3)
    assert re.search(f"EER.* is {RATE}.* Warning: Labels repeat.* Gate failed", summary)
    whole = cli("audit", dependent, "--verbose").out
    assert_narrow(whole)
    assert ("Evidence centrality" in summary, "Evidence centrality" in whole) == (False, True)


def test_warning_is_printed_once(cli, dependent):
    for extra in ([], ["--json", "-"]):
        outcome = cli("audit", dependent, "--null", "gamma", *extra)
        assert (outcome.out + outcome.err).count("Warning: Labels repeat") == 1


@pytest.mark.parametrize("option", ["--json", "--html", "--graphml"])
def test_a_report_never_replaces_the_data(cli, dependent, option):
    before = dependent.read_bytes()
    assert cli("audit", dependent, option, dependent).status == 2
    assert dependent.read_bytes() == before


def test_the_graph_needs_a_file_of_its_own(cli, dependent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "not to standard output" in cli("audit", dependent, "--graphml", "-").err
    outcome = cli("audit", dependent, "--graphml", "both", "--html", tmp_path / "both")
    assert "named twice" in outcome.err


def test_missing_file_and_folder_are_named(cli, dependent, tmp_path):
    assert "nothing.npz does not exist" in cli("audit", tmp_path / "nothing.npz").err
    outcome = cli("audit", dependent, "--html", tmp_path / "nowhere" / "page.html")
    assert (outcome.status, outcome.out) == (2, "")
    assert "nowhere does not exist" in outcome.err


def test_json_replaces_an_earlier_report_but_not_labels(cli, dependent, tmp_path):
    labels, report = tmp_path / "labels.json", tmp_path / "report.json"
    labels.write_text(before := json.dumps(np.load(dependent)["labels"].tolist()))
    assert cli("audit", dependent, "--labels", labels, "--json", labels).status == 2
    assert labels.read_text() == before
    assert cli("audit", dependent, "--json", report, "--graphml", report).status == 2
    assert [cli("audit", dependent, "--json", report).status for _ in range(2)] == [0, 0]


def test_summary_survives_a_narrow_code_page(cli, dependent, monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert cli("audit", dependent, "--verbose").status == 0
    stream.seek(0)
    assert "Data and test" in stream.read()
