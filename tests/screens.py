"""What a terminal of 80 columns and 24 lines can show."""

import re

from unbraid.report.page import page_of
from unbraid.report.terminal import show_all, show_summary

BITS = r"[\d.]+( bits)? \(\d+ to \d+\)"
RATE = r"[\d.]+% \(<?[\d.]+% to [\d.]+%\)"
_PROGRESS = re.compile(r": \d+% \([\d,]+ of [\d,]+\), ")


def assert_narrow(text):
    """Only a word that is itself too long may pass the edge, and none is cut short."""
    for line in text.splitlines():
        assert len(line) <= 80 or len(line.split()) == 1, line
    assert "…" not in text


def one_screen(*streams):
    """Check the streams together, tables and progress aside, and give their words on one line."""
    lines = [line for text in streams for line in text.splitlines() if not _PROGRESS.search(line)]
    # Rows with tabs are for programs.
    lines = [line for line in lines if "\t" not in line]
    assert_narrow("\n".join(lines))
    assert sum("┼" in line for line in lines) <= 1
    prose = [line for line in lines if not set(line) & set("│┼")]
    assert sum(1 + (len(line) > 80) for line in prose) <= 24, "\n".join(lines)
    return " ".join(" ".join(lines).split())


def summary_of(result, capsys):
    """Check both forms of a result's page, and give the summary's words."""
    page = page_of(result)
    show_all(page)
    assert_narrow(capsys.readouterr().out)
    show_summary(page, 24)
    return one_screen(capsys.readouterr().out)
