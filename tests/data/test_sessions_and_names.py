"""Sessions beside the labels, and features that are matched by name."""

import re

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file
from scipy.io import savemat

from unbraid.data.loading import load
from unbraid.data.templates import as_templates
from unbraid.support.errors import InputError
from unbraid.transforms.output import write_features

SESSIONS = np.tile([1, 2], 6)


@pytest.mark.parametrize(("name", "asked"), [("Session ID", None), ("day", "day")])
def test_sessions_come_from_every_kind_of_file(sample, name, asked):
    beside = {"label": sample.labels, name: SESSIONS}
    frame, arrays = sample.frame(**beside), {"X": sample.values, **beside}
    frame.to_csv("e.csv", index=False)
    frame.to_excel("e.xlsx", index=False)
    frame.to_parquet("e.parquet")
    np.savez("e.npz", **arrays)
    savemat("e.mat", arrays)
    save_file(arrays, "e.safetensors")
    np.save("e.npy", sample.values)
    pd.DataFrame(beside).to_csv("l.csv", index=False)
    suffixes = ("csv", "xlsx", "parquet", "npz", "mat", "safetensors")
    for found in (
        *(load(f"e.{suffix}", session_column=asked) for suffix in suffixes),
        load("e.npy", labels="l.csv", session_column=asked),
        as_templates(frame, sessions=asked),
    ):
        sample.check(found)
        assert (found.sessions.tolist(), found.notes) == (SESSIONS.tolist(), ())
        assert as_templates(found, groups=sample.groups).sessions.tolist() == SESSIONS.tolist()


def test_sessions_with_gaps_are_named_and_refused_only_if_asked_for(sample):
    frame = sample.frame(label=sample.labels, session=[None, *SESSIONS[1:]])
    found = as_templates(frame)
    assert found.sessions is None
    frame[["label", "session"]].to_csv("l.csv", index=False)
    np.save("e.npy", sample.values)
    for notes in (found.notes, load("e.npy", labels="l.csv").notes):
        assert re.search("'session' .* no value for row 0 .* no sessions are used", notes[0])
    with pytest.raises(InputError, match="no value for row 0"):
        as_templates(frame, sessions="session")


@pytest.mark.parametrize("name", ["out.csv", "out.npz"])
def test_sessions_are_written_back(sample, tmp_path, name):
    source = as_templates(sample.values, sample.labels, sample.groups, sessions=SESSIONS)
    write_features(tmp_path / name, sample.values, source, overwrite=False)
    sample.check(load(name), groups=True)
    assert load(name).sessions.tolist() == SESSIONS.tolist()


def test_only_a_header_gives_names(sample):
    frame = sample.frame(label=sample.labels)
    frame.to_csv("named.csv")
    frame.to_csv("bare.csv", header=False, index=False)
    assert load("named.csv").column_names == ("f0", "f1", "f2", "f3", "f4")
    vectors = pd.DataFrame({"v": list(sample.values)})
    for found in (load("bare.csv"), as_templates(sample.values), as_templates(vectors)):
        assert found.column_names == ()


@pytest.mark.parametrize("prefix", ["f", ""])
def test_columns_are_matched_by_name(sample, prefix):
    frame = pd.DataFrame(sample.values).add_prefix(prefix)
    shuffled = frame.iloc[:, [3, 0, 4, 1, 2]]
    for fitted, given in ((frame, shuffled), (shuffled, frame)):
        found = as_templates(given).in_order(as_templates(fitted).column_names)
        np.testing.assert_array_equal(found.values, fitted)


def test_columns_go_by_position_without_names_and_other_names_are_refused(sample):
    names = ["f4", "f3", "f2", "f1", "g"]
    for given in (sample.values, pd.DataFrame(sample.values)):
        sample.check(as_templates(given).in_order(names), labels=False)
    sample.check(as_templates(sample.frame()).in_order(()), labels=False)
    with pytest.raises(InputError, match=r"Missing: 'g'. Unknown: 'f0'"):
        as_templates(sample.frame()).in_order(names)


def test_other_columns_stay_with_their_rows(sample):
    sample.frame(file=[f"{row}.png" for row in range(12)]).to_csv("e.csv", index=False)
    pd.DataFrame({"label": sample.labels, "split": SESSIONS}).to_csv("l.csv", index=False)
    columns = load("e.csv", labels="l.csv").take(np.array([3, 0])).columns
    assert (columns["file"].tolist(), columns["split"].tolist()) == (["3.png", "0.png"], [2, 1])
    np.savez("e.npz", **{f"utt{row}": vector for row, vector in enumerate(sample.values)})
    assert load("e.npz").columns["key"][11] == "utt11"
