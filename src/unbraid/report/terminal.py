"""A page as terminal text: one screen of it, or all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import StringIO

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from unbraid.report.page import Page, Section, Table
from unbraid.support.screen import (
    COLUMNS,
    fitting_warnings,
    height,
    labelled,
    screen_width,
    wrapped,
)
from unbraid.support.text import printable

# A rule, with a space on each side.
_GAP = 3


def show_summary(page: Page, lines: int) -> None:
    """Print the verdict, the summary, warnings and the advice in so many `lines`, tables aside."""
    page = replace(page, advice=f"{page.advice} Add --verbose for the whole report.".lstrip())
    facts, tables, warnings = list(page.summary.facts), page.summary.tables, labelled(page.warnings)

    def lines_left() -> int:
        # One line is blank between any two parts. Those around a table count, as does its caption.
        texts = [page.verdict, page.advice, *(table.caption for table in tables)]
        blanks = bool(facts) + len(tables) + bool(warnings) + 1
        figures = _drawn(_facts(Section("", facts), COLUMNS), Console(file=StringIO()))
        return lines - height(*texts) - len(figures.splitlines()) - blanks

    # The last facts give way to the first warning, and to the line that counts the others.
    least = height(*warnings[:1]) + (len(warnings) > 1)
    while facts and lines_left() < least:
        facts.pop()
    _show(page, [Section("", facts, tables)], fitting_warnings(warnings, lines_left()))


def show_all(page: Page) -> None:
    """Print every section and warning."""
    _show(page, page.sections, labelled(page.warnings))


def _show(page: Page, sections: Sequence[Section], warnings: Sequence[str]) -> None:
    console, width = Console(), screen_width()
    parts = [_prose(page.verdict, width, "bold")]
    for section in sections:
        parts += _section_parts(section, width)
    parts += [_prose("\n".join(warnings), width, "yellow"), _prose(page.advice, width)]
    print("\n\n".join(filter(None, (_drawn(part, console) for part in parts))))


def _drawn(part: RenderableType, console: Console) -> str:
    # Every part is laid out already. In less room, Rich would fold or cut its words.
    console.width = 1_000_000
    with console.capture() as capture:
        console.print(part)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _section_parts(section: Section, width: int) -> Iterator[RenderableType]:
    tables = [table for table in section.tables if table.rows]
    if section.facts or tables or section.text:
        yield _prose(section.title, width, "bold cyan")
    yield _facts(section, width)
    for table in tables:
        yield from _table_parts(table, width)
    yield _prose(section.text, width, "dim")


def _prose(text: str, width: int, style: str = "") -> RenderableType:
    # A Text is never read as markup.
    return Text(wrapped(text, width), style=style)


def _facts(section: Section, width: int) -> RenderableType:
    grid = RichTable.grid(padding=(0, 2))
    names = max((len(fact.name) for fact in section.facts), default=0)
    for fact in section.facts:
        reading = f"{fact.value}; {fact.note}" if fact.note else fact.value
        grid.add_row(Text(fact.name, "bold"), _prose(reading, width - names - 2))
    return grid


def _table_parts(table: Table, width: int) -> Iterator[RenderableType]:
    """A table that is too wide goes on below, with its first column again."""
    first, *rest = (list(map(printable, x)) for x in zip(table.header, *table.rows, strict=True))
    caption = _prose(table.caption, width) if table.caption else None
    while rest:
        count = len(rest)
        while count > 1 and _total(list(map(_narrowest, [first, *rest[:count]]))) > width:
            count -= 1
        drawn = _table([first, *rest[:count]], width)
        yield Group(caption, drawn) if caption else drawn
        rest, caption = rest[count:], None


def _table(columns: list[list[str]], width: int) -> RichTable:
    """Each of the `columns` begins with its heading."""
    widths = [max(map(cell_len, column)) for column in columns]
    bodies = [max(map(cell_len, column[1:])) for column in columns]
    least = list(map(_narrowest, columns))
    while _total(widths) > width and widths != least:
        # Headings wrap before cells do, and the widest first.
        loose = [place for place in range(len(columns)) if widths[place] > least[place]]
        widths[max(loose, key=lambda place: (widths[place] > bodies[place], widths[place]))] -= 1

    drawn = RichTable(box=box.MINIMAL, show_edge=False, pad_edge=False)
    for place, column in enumerate(columns):
        drawn.add_column(_prose(column[0], widths[place]), justify="right" if place else "left")
    for row in zip(*(column[1:] for column in columns), strict=True):
        drawn.add_row(*map(_prose, row, widths))
    return drawn


def _narrowest(column: list[str]) -> int:
    """The width of its longest word."""
    return max((cell_len(word) for cell in column for word in cell.split()), default=1)


def _total(widths: list[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)
