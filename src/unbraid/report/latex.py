"""Tables as LaTeX that needs no package."""

import unicodedata
from collections.abc import Iterable, Sequence
from textwrap import wrap

from unbraid.report.page import Table

_ESCAPES = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": "$<$",
        ">": "$>$",
        "|": "$|$",
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "±": r"$\pm$",
        "×": r"$\times$",
        **{chr(ord("₀") + digit): f"$_{digit}$" for digit in range(10)},
        "–": "--",
        "−": "$-$",
        '"': "{''}",
        "`": "{`}",
        **{
            letter: rf"{{\{name}}}"
            for letter, name in zip("ŁłØøßÆæ", ["L", "l", "O", "o", "ss", "AE", "ae"], strict=True)
        },
        **{letter: rf"$\{unicodedata.name(letter).split()[-1].title()}$" for letter in "ΓΔΘΞΠΣΦΨΩ"},
        **{
            chr(code): f"$\\{name}$"
            for code in range(ord("α"), ord("ω") + 1)
            if (name := unicodedata.name(chr(code)).split()[-1].lower().replace("mda", "mbda"))
            != "omicron"
        },
    }
)
# In characters: an article's line, the space between columns, and a line of a heading.
_PAGE, _GAP, _HEADING = 74, 1.5, 10
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def latex_tables(tables: Iterable[Table]) -> str:
    """One `table` environment each, with all text escaped."""
    return "\n".join(map(_environment, tables))


def _environment(table: Table) -> str:
    # A heading is broken into words, and the longest columns wrap until the table fits the page.
    header = [
        r"\shortstack{" + r"\\{}".join(map(_escaped, wrap(name, _HEADING))) + "}"
        for name in table.header
    ]
    headings = [max(map(len, wrap(name, _HEADING)), default=0) for name in table.header]
    columns = zip(headings, *([len(cell) for cell in row] for row in table.rows), strict=True)
    lengths = [max(column) for column in columns]
    limit = max(lengths)
    while limit > _HEADING and sum(min(n, limit) + _GAP for n in lengths) > _PAGE:
        limit -= 1
    kinds = [
        f"p{{{limit / _PAGE:.2f}\\linewidth}}" if length > limit else "r" if place else "l"
        for place, length in enumerate(lengths)
    ]
    rows = (
        [
            rf"\raggedright\let\\\tabularnewline {_escaped(cell)}"
            if kind[0] == "p"
            else _escaped(cell)
            for cell, kind in zip(row, kinds, strict=True)
        ]
        for row in table.rows
    )
    lines = [
        r"\begin{table}[ht]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{_escaped(table.caption)}}}",
        rf"\begin{{tabular}}{{{''.join(kinds)}}}",
        r"\hline",
        _line(header),
        r"\hline",
        *map(_line, rows),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escaped(text: str) -> str:
    """Plain LaTeX has no glyph for most of Unicode, so such a letter is given by its number."""
    letters = []
    for letter in unicodedata.normalize("NFC", text):
        base, *marks = list(unicodedata.normalize("NFD", letter))
        if ord(letter) in _ESCAPES or " " <= letter <= "~":
            letters.append(letter.translate(_ESCAPES))
        elif base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
            letters.append(f"\\{_ACCENTS[marks[0]]}{{{base}}}")
        else:
            letters.append(f"(U+{ord(letter):04X})")
    return "".join(letters)
