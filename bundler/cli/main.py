"""The `bundle` command. Each subcommand is loaded only when it is run."""

from __future__ import annotations

import importlib
import io
import sys
from pathlib import Path

import click

from bundler import __version__
from bundler.cli.console import Console
from bundler.errors import UsageError

_COMMANDS = {
    "fetch": "connected.fetch",
    "list": "connected.listing",
    "cache": "connected.cache",
    "probe": "offline.probe",
    "pack": "offline.pack",
    "sign": "offline.pack",
    "report": "offline.report",
    "verify": "offline.verify",
    "show": "offline.show",
    "install": "offline.install",
    "check": "offline.install",
    "status": "offline.status",
    "rollback": "offline.status",
    "unpack": "offline.pack",
    "serve": "offline.report",
}
_COMMON_FLAGS = ("--json", "-q", "--quiet", "-v", "--verbose")


class _Commands(click.Group):
    """Its context's object is the path of install.pyz, when it runs from there."""

    def _why_not(self, context: click.Context, name: str) -> str | None:
        if not _COMMANDS[name].startswith("connected"):
            return None
        if context.obj:
            return "is for the connected host, and is not in install.pyz"
        return "needs Python 3.10 or later" if sys.version_info < (3, 10) else None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _COMMANDS if not self._why_not(ctx, name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        if reason := self._why_not(ctx, cmd_name):
            raise click.UsageError(f"`{cmd_name}` {reason}")
        module = importlib.import_module(f"bundler.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = next((index for index, word in enumerate(args) if word not in _COMMON_FLAGS), len(args))
        flags, rest = args[:first], args[first:]
        if ctx.obj and not (rest and rest[0] in (*_COMMANDS, "--help", "-h", "--version")):
            rest.insert(0, "install")
        return super().parse_args(ctx, rest[:1] + flags + rest[1:])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, package_name="torch-bundler", prog_name="torch-bundler")
def bundle() -> None:
    """Carry PyTorch onto machines with no internet: fetch on a connected host, install on the other side."""


def main(pyz: Path | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        sys.exit(bundle.main(prog_name=f"python3 {pyz.name}" if pyz else "bundle", obj=pyz, standalone_mode=False))
    except click.ClickException as error:
        error.show()
        if "--json" in sys.argv:
            Console(True, True, False).error_as_json(
                UsageError(error.format_message(), hint="--help lists the options")
            )
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
