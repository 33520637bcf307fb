"""`--help`: what a command does, its options in groups, and an example.

Typer's own help shows Python's types, and cuts words short at 80 columns.
"""

from typing import Any

from typer.core import TyperCommand, TyperGroup

from unbraid.support.screen import screen_width, wrapped
from unbraid.support.text import without_passwords

# A panel's border and padding, and the gap between its two columns.
_FRAME = 6
_NAME_WIDTH = 24


class _Help:
    """A command's docstring is a paragraph for the top, and examples, which are kept as typed."""

    def format_help(self: Any, ctx: Any, formatter: Any) -> None:
        from rich.console import Console
        from rich.panel import Panel
        from rich.table import Table
        from rich.text import Text

        width, parameters = screen_width(), self.get_params(ctx)
        console = Console(width=width)
        arguments = [each.metavar for each in parameters if each.param_type_name == "argument"]
        if isinstance(self, TyperGroup):
            arguments.append("COMMAND")
        print(wrapped(" ".join(["Usage:", ctx.command_path, "[OPTIONS]", *arguments]), width))
        print(f"\n{wrapped(_purpose(self), width)}\n")
        for title, rows in _panels(self, parameters).items():
            names = [wrapped(name, _NAME_WIDTH) for name, _ in rows]
            room = width - _FRAME - max(len(line) for name in names for line in name.split("\n"))
            grid = Table.grid(padding=(0, 2))
            for name, (_, text) in zip(names, rows, strict=True):
                grid.add_row(Text(name, "bold cyan"), Text(wrapped(text, room)))
            console.print(Panel(grid, title=title, title_align="left", border_style="dim"))
        print("\n" + self.help.partition("\n\n")[2].rstrip())


class Command(_Help, TyperCommand):
    pass


class Group(_Help, TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # Typer's errors, whose class it does not export, repeat a misplaced argument.
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = without_passwords(message)
            raise


def _purpose(command: Any) -> str:
    return " ".join(command.help.partition("\n\n")[0].split())


def _panels(command: Any, parameters: list[Any]) -> dict[str, list[tuple[str, str]]]:
    """Rows of a name and its help, by title. What must be given comes first."""
    panels: dict[str, list[tuple[str, str]]] = {"Required": []}
    for name, each in getattr(command, "commands", {}).items():
        panels.setdefault(_title(each, "Commands"), []).append((name, _purpose(each)))
    for each in sorted(parameters, key=lambda each: each.param_type_name != "argument"):
        title = "Required" if each.required else _title(each, "General")
        panels.setdefault(title, []).append((_name(each), _explanation(each)))
    panels["General"] = panels.pop("General")
    return {title: rows for title, rows in panels.items() if rows}


def _title(item: Any, otherwise: str) -> str:
    title = getattr(item, "rich_help_panel", None)
    return title if isinstance(title, str) else otherwise


def _name(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar)
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {parameter.metavar or 'N'}"


def _explanation(parameter: Any) -> str:
    default = parameter.default
    if default is True:
        default = parameter.opts[0]
    if parameter.required or default is None or default is False:
        return str(parameter.help)
    return f"{parameter.help} Default: {default}."
