"""A venv's activate scripts: which folder they name, and lines that are added to them."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

_POSIX_SCRIPTS = ("activate", "activate.csh", "activate.fish")
_ASSIGNMENT = re.compile(r"(?m)^\s*(?:export )?VIRTUAL_ENV=(.+)$")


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


def with_addition(name: str, content: bytes, lines: str) -> bytes:
    """The script called *name*, ending in *lines*, which take the place of any that were added before."""
    comment = "rem" if name.endswith(".bat") else "#"
    begin, end = f"\n{comment} Added by bundle:\n".encode(), f"{comment} End of what bundle added.\n".encode()
    before, _, rest = content.partition(begin)
    _, _, after = rest.partition(end)
    return before + begin + os.fsencode(lines.rstrip("\n")) + b"\n" + end + after
