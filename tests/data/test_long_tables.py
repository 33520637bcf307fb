"""Rows far below those that a text table's layout is worked out from."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unbraid.data.loading import load
from unbraid.support.errors import InputError

VALUES = np.random.default_rng(0).standard_normal((200, 4))
LABELS = [f"Lee, A {row // 4}" for row in range(200)]


def table_lines(**options):
    frame = pd.DataFrame(VALUES).assign(label=LABELS)
    return ["Title\n", "\n", *frame.to_csv(index=False, **options).splitlines(keepends=True)]


def loaded(lines):
    Path("e.csv").write_text("".join(lines))
    return load("e.csv")


@pytest.mark.parametrize(
    "options", [{}, {"sep": " "}, {"sep": ";", "decimal": ","}, {"quoting": 1}]
)
def test_values_are_exact(options):
    templates = loaded(table_lines(**options))
    np.testing.assert_array_equal(templates.values, VALUES)
    assert templates.labels.tolist() == LABELS


@pytest.mark.parametrize(
    "change",
    [
        lambda line: "0,1,2,3,label\n" + line,
        lambda line: "\n,,,,\n# a comment\n" + line,
        lambda line: line.replace(',"', ', "'),
        lambda line: line.replace("Lee, A", "Lee,\nA"),
        lambda line: line.replace("-", "−"),
    ],
)
def test_an_irregular_line_changes_nothing(change):
    lines = table_lines()
    lines[100] = change(lines[100])
    templates = loaded(lines)
    np.testing.assert_array_equal(templates.values, VALUES)
    assert templates.labels.tolist() == LABELS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,nan,3,4,x\n", "line 151 in column '1' is NaN"),
        ("1,2,,4,x\n", "line 151 in column '2' is missing"),
        ("1,2,3,4,x,5\n", "ragged: line 151"),
    ],
)
def test_errors_keep_their_line_number(line, cause):
    lines = table_lines()
    lines[150] = line
    with pytest.raises(InputError, match=cause):
        loaded(lines)


def test_text_is_read_without_pandas_or_arrow(monkeypatch):
    """A small install has neither, and its probes may be CSV."""
    lines = table_lines()
    for name in ("pandas", "pyarrow"):
        monkeypatch.setitem(sys.modules, name, None)
    np.testing.assert_array_equal(loaded(lines).values, VALUES)
