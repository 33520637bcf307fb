"""The terminal's rules, on pages that are made up to strain them."""

import re

import pytest
from screens import assert_narrow, one_screen

from unbraid.report.page import Fact, Page, Section, Table
from unbraid.report.terminal import show_all, show_summary

SENTENCE = "A well-known finger-vein sentence, with --some-option in it."
FACTS = [Fact(f"Fact {number}", "1.0", SENTENCE * 2) for number in range(5)]


def page_with(warnings=(), tables=()):
    sections = [Section("Details", FACTS, tables, text="Only in the whole report.")]
    return Page("Title", SENTENCE * 4, Section("", FACTS, tables), sections, warnings, "Do this.")


@pytest.mark.parametrize("lines", [24, 18])
@pytest.mark.parametrize("count", [0, 1, 2, 3, 40])
def test_the_first_warnings_are_shown_and_the_others_counted(capsys, count, lines):
    warnings = [f"Number {number}. {SENTENCE} {SENTENCE}" for number in range(count)]
    table = Table("", ["Key", "Rate"], [["1", "2"]] * 30)
    show_summary(page_with(warnings, [table]), lines)
    text = one_screen(capsys.readouterr().out, "a closing line\n" * (24 - lines))
    shown = [int(number) for number in re.findall(r"Warning: Number (\d+)", text)]
    left = re.search(r"--verbose shows (\d+) more warning", text)
    assert shown == list(range(len(shown)))
    assert bool(shown) == bool(count)
    assert len(shown) + (int(left[1]) if left else 0) == count
    assert "Fact 0" in text
    assert "Do this." in text
    assert "Only in the whole" not in text


def test_the_whole_report_has_every_warning(capsys):
    show_all(page_with([f"Number {number}." for number in range(40)]))
    text = capsys.readouterr().out
    assert text.count("Warning: Number") == 40
    assert "Only in the whole report." in text


@pytest.mark.parametrize("columns", [2, 7, 20])
def test_no_word_of_a_wide_table_is_broken_or_lost(capsys, columns):
    header = [f"Heading{place} of-a-column" for place in range(columns)]
    rows = [[f"r{row}c{place} (0.001% to 100.000%)" for place in range(columns)] for row in (1, 2)]
    path = "/a-long/path" * 10
    show_all(page_with([f"See {path} now."], [Table(SENTENCE * 2, header, rows)]))
    text = capsys.readouterr().out
    assert_narrow(text)
    words = " ".join([*header, *rows[0], *rows[1], path]).split()
    assert all(text.split().count(word) >= words.count(word) for word in words)
    assert not re.search(r"\w-\n", text)
