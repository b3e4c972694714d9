"""Edits a venv's activate scripts: the folder that they name, and the variables that components add to them.

Each component's lines lie between comments that name it. So installing one bundle leaves what another added, and the
lines that people add themselves are never touched.
"""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Sequence

from bundler.python_env.shells import Cmd, Csh, Fish, Posix, PowerShell, Shell

_POSIX_SCRIPTS = ("activate", "activate.csh", "activate.fish")
_ASSIGNMENT = re.compile(r"(?m)^\s*(?:export )?VIRTUAL_ENV=(.+)$")
_SHELLS: dict[str, type[Shell]] = {
    "activate": Posix,
    "activate.csh": Csh,
    "activate.fish": Fish,
    "activate.ps1": PowerShell,
    "activate.bat": Cmd,
    "deactivate.bat": Cmd,
}
_LIBRARY_PATH = "LD_LIBRARY_PATH"
# The line that opens the function in sh, fish and PowerShell, as venv, virtualenv and uv write it.
_DEACTIVATE = re.compile(r"(?m)^(deactivate ?\(\) ?\{|function (global:)?deactivate\b.*)\r?\n")
_CSH_DEACTIVATE = "alias deactivate '"
_SIGNATURE = "# SIG # Begin signature block"  # PowerShell allows no code after it


@dataclass(frozen=True)
class Additions:
    """What activation is to set, and `deactivate` to take away again."""

    variables: Mapping[str, str] = field(default_factory=dict)
    commands: Sequence[Path] = ()  # folders that go first on PATH, in this order
    libraries: Path | None = None  # a folder that goes last on LD_LIBRARY_PATH


def scripts_in(scripts: Path) -> list[Path]:
    return sorted(path for path in scripts.glob("*ctivate*") if path.stem.lower() in ("activate", "deactivate"))


def named_folder(scripts: Path) -> str | None:
    """The folder that activation puts on PATH, unless the script works that out as it runs."""
    with suppress(OSError, ValueError):
        for value in _ASSIGNMENT.findall(os.fsdecode((scripts / "activate").read_bytes())):
            words = shlex.split(value)
            if len(words) == 1 and os.path.isabs(words[0]):
                return words[0]
    return None


def repointed(script: Path, old: str, new: str) -> bytes:
    """The content of *script*, naming the folder *new* wherever it named *old*."""
    content = os.fsdecode(script.read_bytes())
    spellings = [rf"(?<![\w/.-]){re.escape(old)}(?![\w.-])"]
    if script.name in _POSIX_SCRIPTS and os.name != "nt":
        # Until late 2024 venv put the path in double quotes, where a shell runs any $(...) in it.
        quoted = {f'"{old}"', f"'{old}'", shlex.quote(old)} - {old}
        spellings = [*map(re.escape, quoted), *spellings]
        new = shlex.quote(new)
    return os.fsencode(re.sub("|".join(spellings), lambda _: new, content))


def with_additions(name: str, content: bytes, venv: Path, owner: str, additions: Additions) -> bytes:
    """The script called *name*, with *additions* in the place of whatever *owner* added before."""
    shell_type = _SHELLS.get(name.lower())
    if not shell_type:
        return content
    shell, script = shell_type(str(venv)), os.fsdecode(content)
    script = re.sub(
        rf"(?ms)^{shell.comment} Added by bundle for {owner}:.*?End of what bundle added\.\r?\n", "", script
    )
    script = script.replace(_csh_call(owner), "")

    names = [*additions.variables, *([_LIBRARY_PATH] if additions.libraries else [])]
    saving = [shell.save(variable, _saved_name(variable)) for variable in names]
    restoring = [shell.restore(variable, _saved_name(variable)) for variable in names]
    newline = "\r\n" if "\r\n" in script else "\n"

    def block(lines: Sequence[str]) -> str:
        marked = [
            f"{shell.comment} Added by bundle for {owner}:",
            *lines,
            f"{shell.comment} End of what bundle added.\n",
        ]
        return "\n".join(marked).replace("\n", newline) if lines else ""

    if name.lower() == "deactivate.bat":
        return os.fsencode(_at_the_end(script, block(restoring), newline))
    if restoring and shell_type is Csh:
        undoing = block([f"alias _deactivate_{owner} '{'; '.join(restoring)}'"])
        script = script.replace(_CSH_DEACTIVATE, undoing + _CSH_DEACTIVATE + _csh_call(owner), 1)
    else:
        script = _DEACTIVATE.sub(lambda opening: opening[0] + block(restoring), script, count=1)
    # PATH needs no saving, as every `deactivate` puts it back.
    return os.fsencode(_at_the_end(script, block([*saving, *_setting(shell, additions)]), newline))


def standalone_script(additions: Additions) -> tuple[str, bytes]:
    """The name and content of a script that makes the same changes where there is no venv."""
    if os.name == "nt":
        lines = ["@echo off", *_setting(Cmd(None), additions)]
        return "activate.bat", "".join(f"{line}\r\n" for line in lines).encode("oem", "replace")
    return "activate", os.fsencode("".join(f"{line}\n" for line in _setting(Posix(None), additions)))


def _setting(shell: Shell, additions: Additions) -> list[str]:
    lines = [shell.assign(name, shell.value(value)) for name, value in additions.variables.items()]
    if additions.commands:
        lines.append(shell.prepend("PATH", shell.separator.join(map(str, additions.commands))))
    if additions.libraries:
        lines.append(shell.append(_LIBRARY_PATH, str(additions.libraries)))
    return lines


def _saved_name(variable: str) -> str:
    return f"_OLD_BUNDLE_{variable}"


def _csh_call(owner: str) -> str:
    """csh's `deactivate` is an alias of one line, which has no room for comments."""
    return f"_deactivate_{owner}; "


def _at_the_end(script: str, block: str, newline: str) -> str:
    code, marker, signature = script.partition(_SIGNATURE)
    if block and not code.endswith("\n"):
        code += newline
    return code + block + marker + signature
