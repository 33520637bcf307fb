"""Tables as LaTeX that needs no package."""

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
        "α": r"$\alpha$",
        "γ": r"$\gamma$",
        "≥": r"$\geq$",
        "–": "--",
    }
)


def latex_tables(tables: Iterable[Table]) -> str:
    """One `table` environment each, with all text escaped."""
    return "\n".join(map(_environment, tables))


def _environment(table: Table) -> str:
    lines = [
        r"\begin{table}[ht]",
        r"\centering\small",
        rf"\caption{{{table.caption.translate(_ESCAPES)}}}",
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
    return " & ".join(cell.translate(_ESCAPES) for cell in cells) + r" \\"
