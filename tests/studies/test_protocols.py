"""Splits, sessions and trial lists, against scores computed here."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_curve

import unbraid
from unbraid.data.synthetic import independent_embeddings
from unbraid.support.arrays import with_length

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")
DATA = independent_embeddings(100, 6, 16, correlation=0.8)
LATER = np.tile([False] * 4 + [True] * 2, 100)
VALUES = DATA.values + LATER[:, None] * np.random.default_rng(0).normal(0, 0.7, (600, 16))
SCORES = with_length(VALUES, 1.0) @ with_length(VALUES, 1.0).T
MATED = DATA.labels[:, None] == DATA.labels


def eer(mated, scores):
    far, hits, _ = roc_curve(mated, scores, drop_intermediate=False)
    return np.maximum(far, 1 - hits).min()


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(VALUES).add_prefix("f").assign(
        label=DATA.labels,
        session=np.where(LATER, "day10", "day2"),
        file=[f"lfw/P{row // 6}/P{row // 6}_{row % 6 + 1:04}.jpg" for row in range(600)],
        part=np.where(DATA.labels < 60, "Train", "Test"),
    ).to_csv("e.csv", index=False)


def run(cli, command):
    done = cli(*command.split(), "--json", "-")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_sessions_are_measured_apart_and_their_scores_written(cli):
    found = run(cli, "audit e.csv --scores s")["protocols"]
    across = np.ix_(~LATER, LATER)
    expected = eer(MATED[across].ravel(), SCORES[across].ravel())
    assert found["across_sessions"]["eer"] == pytest.approx(expected, abs=2e-3)
    assert found["within_session"]["eer"] < 0.7 * expected
    kinds, scores = np.loadtxt("s/across_sessions.txt").T
    assert eer(kinds > 0, scores) == pytest.approx(expected, abs=1e-3)
    np.testing.assert_array_equal(np.loadtxt("s/across_sessions.genuine.txt"), scores[kinds > 0])
    assert cli("audit", "e.csv", "--scores", "s").status == 2


@pytest.mark.parametrize("style", ["lfw", "voxceleb", "kaldi"])
def test_trial_lists(cli, style):
    rng = np.random.default_rng(0)
    pairs = [(row, row + 1) for row in range(0, 600, 2)]
    pairs += [(a, b) for a, b in rng.integers(600, size=(600, 2)) if not MATED[a, b]]

    def line(a, b):
        one, other = (f"P{row // 6}/P{row // 6}_{row % 6 + 1:04}" for row in (a, b))
        second = "" if MATED[a, b] else f"P{b // 6}\t"
        return {
            "lfw": f"P{a // 6}\t{a % 6 + 1}\t{second}{b % 6 + 1}",
            "voxceleb": f"{int(MATED[a, b])} {one}.wav {other}.wav",
            "kaldi": f"{one} {other} {'non' * (not MATED[a, b])}target".replace("/", "-"),
        }[style]

    Path("pairs").write_text("10\t300\n" * (style == "lfw") + "\n".join(line(*p) for p in pairs))
    found, rows = (
        run(cli, "audit e.csv --trials pairs")["protocols"]["trial_list"],
        tuple(np.array(pairs).T),
    )
    assert found["n_genuine"] == 300
    assert found["eer"] == pytest.approx(eer(MATED[rows], SCORES[rows]), abs=4e-3)


@pytest.mark.parametrize("split", ["part", "split.csv"])
def test_one_split_serves_every_command(cli, split):
    Path("split.csv").write_text(
        "".join(f"{n};{'train' if n < 60 else 'test'}\n" for n in range(100))
    )
    assert run(cli, f"audit e.csv --split {split}")["n_identities"] == 40
    compared = run(cli, f"compare e.csv --split {split} --methods pca --clique-seconds 0")
    assert (compared["fitting"]["persons"], compared["measuring"]["persons"]) == (60, 40)
    assert set(compared["rows"][1]["protocols"]) == {"within_session", "across_sessions"}
    fitted = run(cli, f"calibrate e.csv --split {split} --key-bits 8 -o s")
    assert (fitted["n_persons"], fitted["across_sessions"]) == (60, True)
    assert fitted["within_session_frr"] < fitted["frr"]
    assessed = run(
        cli, f"assess s e.csv --split {split} --effort quick --key-lengths 8 --csv a.csv"
    )
    assert (assessed["n_persons"], assessed["across_sessions"]) == (40, True)


def test_a_split_through_a_person_is_refused():
    with pytest.raises(unbraid.InputError, match="on both sides"):
        unbraid.compare(DATA, split=np.where(LATER, "test", "train"))
