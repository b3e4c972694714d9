"""The `bundle` command. A subcommand's code is loaded only when it runs, so that --help and completion are quick."""

from __future__ import annotations

import difflib
import gc
import importlib
import io
import os
import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from bundler import __version__
from bundler.cli.terminal.help import write_section

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class _Entry(NamedTuple):
    module: str  # below bundler.cli; it holds NAME_command
    summary: str


_SECTIONS = {
    "On the connected host": {
        "fetch": _Entry("connected.fetch", "Download all that a target machine needs into a bundle."),
        "list": _Entry("connected.listing", "Show which builds exist, and which of them fit a target."),
        "cache": _Entry("connected.cache", "Show the download cache, or empty it."),
        "completion": _Entry("connected.completion", "Print the script that makes Tab work in your shell."),
    },
    "For the crossing": {
        "pack": _Entry("offline.pack", "Write a bundle as one zip, or as volumes of it."),
        "unpack": _Entry("offline.pack", "Turn a pack back into a folder."),
        "sign": _Entry("offline.pack", "Sign a bundle's checksum list with an SSH key."),
        "report": _Entry("offline.report", "Write the papers for whoever approves the transfer."),
        "verify": _Entry("offline.inspect", "List every file that is missing, short or altered."),
        "show": _Entry("offline.inspect", "Print a bundle's target, packages, sizes and notes."),
    },
    "On the target": {
        "probe": _Entry("offline.probe", "Describe this machine, for `fetch --target`."),
        "install": _Entry("offline.install", "Install a bundle, with no network."),
        "check": _Entry("offline.install", "Prove that torch computes, on the GPU too if there is one."),
        "status": _Entry("offline.status", "List what came from which bundle, and what has changed."),
        "rollback": _Entry("offline.status", "Undo the last install. No bundle is needed."),
        "serve": _Entry("offline.report", "Offer a bundle's wheels as an index for pip and uv."),
    },
}
COMMANDS = dict(chain.from_iterable(section.items() for section in _SECTIONS.values()))
# What other tools call the same thing.
_SYNONYMS = {"download": "fetch", "create": "fetch", "undo": "rollback", "info": "show", "sbom": "report"}
_COMMON_FLAGS = ("--json", "-q", "--quiet", "-v", "--verbose")
_OWN_FLAGS = ("--help", "-h", "--version")


class _Commands(click.Group):
    """Its context's object is the path of install.pyz, when it runs from there."""

    def _why_unavailable(self, ctx: click.Context, name: str) -> str | None:
        if not COMMANDS[name].module.startswith("connected"):
            return None
        if ctx.obj:
            return "is for the connected host, and is not in install.pyz"
        return "needs Python 3.10 or later" if sys.version_info < (3, 10) else None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in COMMANDS if not self._why_unavailable(ctx, name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:  # completion
                return None
            nearest = _nearest_command(cmd_name)
            suggestion = f" Did you mean {nearest!r}?" if nearest else ""
            raise click.UsageError(f"No such command {cmd_name!r}.{suggestion}", ctx)
        if reason := self._why_unavailable(ctx, cmd_name):
            raise click.UsageError(f"`{cmd_name}` {reason}")
        module = importlib.import_module(f"bundler.cli.{COMMANDS[cmd_name].module}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The flags that every command takes may also come before its name."""
        words = list(args)
        leading_flags = []
        while words and words[0] in _COMMON_FLAGS:
            leading_flags.append(words.pop(0))
        if words[:1] == ["help"] and not os.path.exists("help"):
            words = [*words[1:2], "--help"]
        if ctx.obj and _means_install(words):
            words.insert(0, "install")
        return super().parse_args(ctx, [*words[:1], *leading_flags, *words[1:]])

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        available = self.list_commands(ctx)
        name_width = max(map(len, available))
        for heading, section in _SECTIONS.items():
            if rows := [(name, entry.summary) for name, entry in section.items() if name in available]:
                write_section(formatter, heading, rows, name_width)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        names = [name for name in self.list_commands(ctx) if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=COMMANDS[name].summary) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)


def _nearest_command(word: str) -> str | None:
    near = difflib.get_close_matches(word.lower(), [*COMMANDS, *_SYNONYMS], n=1, cutoff=0.7)
    return _SYNONYMS.get(near[0], near[0]) if near else None


def _means_install(words: list[str]) -> bool:
    """install.pyz installs unless it is given a command, so its first word may also be a flag or a bundle."""
    if not words:
        return True
    first = words[0]
    if first in COMMANDS or first in _OWN_FLAGS:
        return False
    is_mistyped_command = first.isalpha() and not os.path.exists(first) and _nearest_command(first)
    return not is_mistyped_command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, package_name="torch-bundler", prog_name="torch-bundler")
def bundle() -> None:
    """Carry PyTorch onto machines with no internet: fetch on a connected host, install on the other side."""


def _print_as_json(error: click.ClickException) -> None:
    from bundler.cli.console import Console
    from bundler.errors import UsageError

    Console(as_json=True).error_as_json(UsageError(error.format_message(), hint="--help lists the options"))


def main(pyz: Path | None = None, typed: str | None = None) -> None:
    """*typed* is the command that started install.pyz, if that was a script."""
    # Loading the program and reading index pages make many objects that last. By default they are searched for cycles
    # after every 700, which is a tenth of an easy solve.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    program = typed or (f"python3 {pyz.name}" if pyz else "bundle")
    try:
        sys.exit(bundle.main(prog_name=program, obj=pyz, standalone_mode=False))
    except click.ClickException as error:
        error.show()
        if "--json" in sys.argv:
            _print_as_json(error)
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
