"""--help with its options under headings."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_DEFAULT_HEADING = "Options"
_WIDEST_OPTION = 26  # a longer one has its help on the next line


def under(heading: str, *options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Add click's *options* to a command, to be listed under *heading*."""

    def decorate(function: F) -> F:
        headings = vars(function).setdefault("headings", {})  # by the option's name
        for option in reversed(options):
            function = option(function)
            # click shows what a decorator adds only once a command is made of it.
            for parameter in click.command("sample")(option(lambda: None)).params:
                headings[parameter.name] = heading
        return function

    return decorate


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        headings = getattr(self.callback, "headings", {})
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                sections.setdefault(headings.get(parameter.name, _DEFAULT_HEADING), []).append(row)
        ungrouped = sections.pop(_DEFAULT_HEADING)
        sections["Other options" if sections else _DEFAULT_HEADING] = ungrouped
        for heading, rows in sections.items():
            write_section(formatter, heading, rows, _WIDEST_OPTION)


def write_section(formatter: click.HelpFormatter, heading: str, rows: list[tuple[str, str]], name_width: int) -> None:
    """The names are padded, so that the second column lines up from one section to the next."""
    with formatter.section(heading):
        formatter.write_dl([(name.ljust(name_width), words) for name, words in rows], col_max=name_width)
