"""Turns the options that request/model.py declares into click's flags."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bundler.cli.options import PATH, F, together
from bundler.cli.terminal.help import under
from bundler.request.model import Request
from bundler.request.option import Option, options_of


def flag(option: Option) -> Callable[[F], F]:
    spellings = [*filter(None, [option.short]), f"--{option.key}", option.name]
    if option.type is bool:
        return click.option(*spellings, is_flag=True, help=option.help)
    value_type: Any = PATH if option.type is Path else str  # the option itself reads a number
    if option.choices:
        value_type = click.Choice(option.choices, case_sensitive=False)
    return click.option(*spellings, type=value_type, multiple=option.repeats, metavar=option.metavar, help=option.help)


def request_flags() -> Callable[[F], F]:
    """Every flag of a request, under the heading of its group."""
    sections = []
    for group in Request.__bases__:
        flags: list[Callable[[Any], Any]] = [flag(option) for option in options_of(group).values() if option.help]
        sections.append(under(vars(group)["heading"], *flags))
    return together(*sections)


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Those among the running command's flags that the user typed."""
    source_of = click.get_current_context().get_parameter_source
    return {name: value for name, value in flags.items() if source_of(name) is not ParameterSource.DEFAULT}
