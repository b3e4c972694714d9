"""--help with its options under headings; and, for a command with many, a brief page that leads to --help-all."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_DEFAULT_HEADING = "Options"
_SHOW_ALL = "bundler.show_all_options"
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


def in_brief(description: str, main_options: dict[str, str]) -> Callable[[F], F]:
    """Make a command's --help show only *description* and these options, which are given as they are to be shown."""

    def show_all(context: click.Context, parameter: click.Parameter, is_given: bool) -> None:
        if is_given and not context.resilient_parsing:
            context.meta[_SHOW_ALL] = True
            click.echo(context.get_help())
            context.exit()

    def decorate(function: F) -> F:
        vars(function)["brief"] = (description, {**main_options, "--help-all": "Show every option."})
        words = "Show every option, and exit."
        add = click.option("--help-all", is_flag=True, is_eager=True, expose_value=False, callback=show_all, help=words)
        return add(function)

    return decorate


class GroupedCommand(click.Command):
    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        brief = getattr(self.callback, "brief", None)
        if not brief or ctx.meta.get(_SHOW_ALL):
            super().format_help(ctx, formatter)
            return
        description, main_options = brief
        self.format_usage(ctx, formatter)
        formatter.write(f"\n{description}\n")
        write_section(formatter, "The main options", list(main_options.items()), _WIDEST_OPTION)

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
