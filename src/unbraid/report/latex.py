"""Tables as LaTeX that needs no package."""

import unicodedata
from collections.abc import Iterable, Sequence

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
        "–": "--",
        "−": "$-$",
        '"': "{''}",
        "`": "{`}",
        **{
            chr(code): f"$\\{name}$"
            for code in range(ord("α"), ord("ω") + 1)
            if (name := unicodedata.name(chr(code)).split()[-1].lower().replace("mda", "mbda"))
            != "omicron"
        },
    }
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def latex_tables(tables: Iterable[Table]) -> str:
    """One `table` environment each, with all text escaped."""
    return "\n".join(map(_environment, tables))


def _environment(table: Table) -> str:
    lines = [
        r"\begin{table}[ht]",
        r"\centering\small",
        rf"\caption{{{_escaped(table.caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\hline",
        _line(table.header),
        r"\hline",
        *map(_line, table.rows),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _line(cells: Sequence[str]) -> str:
    return " & ".join(_escaped(cell) for cell in cells) + r" \\"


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
