"""`bundle completion`"""

from __future__ import annotations

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from bundler.cli.console import Console, command

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
# click derives this from the program's name, and answers the shell's questions when it is set.
_VARIABLE = "_BUNDLE_COMPLETE"


@command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
def completion_command(console: Console, shell: str) -> None:
    """Print the script that makes Tab complete commands, options, backends and paths.

    \b
    Add one of these lines to your shell's start-up file:
      eval "$(bundle completion bash)"    # ~/.bashrc
      eval "$(bundle completion zsh)"     # ~/.zshrc, after compinit
      bundle completion fish | source     # ~/.config/fish/config.fish
    """
    program = click.get_current_context().find_root().command
    script = _SHELLS[shell](program, {}, "bundle", _VARIABLE).source()
    console.result({"script": script}, script.splitlines(), always=True)
