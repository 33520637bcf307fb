"""A large text table takes a faster route, which must give what the careful one gives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unbraid.data.loading import load
from unbraid.data.readers import cells
from unbraid.support.errors import InputError

VALUES = np.random.default_rng(0).standard_normal((200, 4))
LABELS = [f"Lee, A {row // 4}" for row in range(200)]


@pytest.fixture
def fast_blocks(monkeypatch):
    """Makes blocks small, and lists those that Arrow parsed."""
    monkeypatch.setattr("unbraid.data.readers.plain_blocks._BLOCK_CHARACTERS", 1000)
    parse, parsed = cells.parse_plain, []

    def watched(*arguments):
        if outcome := parse(*arguments):
            parsed.append(outcome)
        return outcome

    monkeypatch.setattr(cells, "parse_plain", watched)
    return parsed


def table_lines(**options):
    frame = pd.DataFrame(VALUES).assign(label=LABELS)
    return ["Title\n", "\n", *frame.to_csv(index=False, **options).splitlines(keepends=True)]


def loaded(lines):
    Path("e.csv").write_text("".join(lines))
    return load("e.csv")


@pytest.mark.parametrize(
    "options", [{}, {"sep": " "}, {"sep": ";", "decimal": ","}, {"quoting": 1}]
)
def test_values_are_exact(fast_blocks, options):
    templates = loaded(table_lines(**options))
    assert sum(len(numbers) for numbers, _ in fast_blocks) > 180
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
def test_an_irregular_line_anywhere_in_a_block_changes_nothing(fast_blocks, change):
    for place in range(100, 112):
        lines = table_lines()
        lines[place] = change(lines[place])
        templates = loaded(lines)
        np.testing.assert_array_equal(templates.values, VALUES)
        assert templates.labels.tolist() == LABELS
    assert fast_blocks


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,nan,3,4,x\n", "line 151 in column '1' is NaN"),
        ("1,2,,4,x\n", "line 151 in column '2' is missing"),
        ("1,2,3,4,x,5\n", "ragged: line 151"),
    ],
)
def test_errors_keep_their_line_number(fast_blocks, line, cause):
    lines = table_lines()
    lines[150] = line
    with pytest.raises(InputError, match=cause):
        loaded(lines)
    assert fast_blocks
