"""A page as terminal text."""

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from unbraid.report.page import Page, Section, Table
from unbraid.support.text import printable

_WIDTH_WHEN_PIPED = 110


def show(page: Page) -> None:
    """Print the page on standard output, verdict first."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_WHEN_PIPED
    with console.capture() as drawn:
        _show_page(console, page)
    # Rich pads every line of a table to its width.
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def _show_page(console: Console, page: Page) -> None:
    console.print(_text(page.verdict, "bold"), soft_wrap=not console.is_terminal)
    for section in page.sections:
        if section.facts or section.tables or section.text:
            _show_section(console, section)
    if page.warnings:
        console.print()
    for warning in page.warnings:
        console.print(_text(f"Warning: {warning}", "yellow"), soft_wrap=not console.is_terminal)


def _show_section(console: Console, section: Section) -> None:
    console.print()
    console.print(_text(section.title, "bold cyan"))
    facts = RichTable.grid(padding=(0, 2))
    for fact in section.facts:
        facts.add_row(_text(fact.name), _text(fact.value, "bold"), _text(fact.note, "dim"))
    parts: list[RenderableType] = [
        *([facts] if section.facts else []),
        *(_table(table) for table in section.tables if table.rows),
        *([_text(section.text, "dim")] if section.text else []),
    ]
    for index, part in enumerate(parts):
        if index:
            console.print()
        console.print(Padding(part, (0, 0, 0, 2), expand=False))


def _table(table: Table) -> RichTable:
    drawn = RichTable(
        title=_text(table.caption) if table.caption else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for index, name in enumerate(table.header):
        drawn.add_column(_text(name), justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_text, row))
    return drawn


def _text(text: str, style: str = "") -> Text:
    # A Text is never read as markup.
    return Text(printable(text), style=style, overflow="fold")
