"""Reading the text files that people write, and phrasing numbers and lists for them."""

from __future__ import annotations

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any, Iterable, Sequence

from bundler.errors import UsageError
from bundler.system import limits

REPLACEMENT = "\ufffd"  # what `decode` puts for bytes that are no text


def decode(data: bytes) -> str:
    """Text as Notepad, PowerShell or anything else saves it."""
    return data.decode(json.detect_encoding(data), "replace")


def read_text(path: Path) -> str:
    return decode(read_bytes(path))


def read_bytes(path: Path) -> bytes:
    """The content of a text file that the user named, which may be missing or far too large."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.TEXT_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}", str(error.strerror), hint="check the path") from error
    if len(data) > limits.TEXT_FILE_BYTES:
        raise UsageError(f"{path} is larger than {size(limits.TEXT_FILE_BYTES)}", hint="is it the right file?")
    return data


def json_object_in(content: str) -> dict[str, Any] | None:
    """What was on the screen around the JSON may have been saved with it. Decimals stay text, as versions must."""
    start = re.search(r"(?m)^\s*\{", content)
    if not start:
        return None
    try:
        return dict(json.JSONDecoder(parse_float=str).raw_decode(content, start.end() - 1)[0])
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def size(count: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"


def listing(items: Iterable[str], last: str = "and") -> str:
    """``a, b and c``"""
    words = list(items)
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def some(names: Sequence[str], most: int = 3) -> str:
    """``a, b, c and 7 more``"""
    if len(names) <= most:
        return listing(names)
    return listing([*names[:most], f"{len(names) - most} more"])


def some_lines(lines: Sequence[str], most: int, noun: str = "") -> list[str]:
    """The first *most* lines, and then one that counts the rest: ``and 7 more``, or ``and 7 more steps``."""
    left_out = len(lines) - most
    if left_out <= 0:
        return list(lines)
    count = plural(left_out, f"more {noun}") if noun else f"{left_out} more"
    return [*lines[:most], f"and {count}"]


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def numbers(version: str) -> tuple[int, ...]:
    """A dotted version of something other than a Python package, in a form that sorts."""
    parts = [int(part) for part in re.findall(r"[0-9]{1,18}", version)]
    while parts and not parts[-1]:
        parts.pop()
    return tuple(parts)


def newest(versions: Iterable[str | None]) -> str | None:
    return max(filter(None, versions), key=numbers, default=None)


def minor(version: str) -> str:
    """``3.11`` of ``3.11.7``"""
    return ".".join(re.findall(r"[0-9]+", version)[:2])


def short_version(version: str) -> str:
    """A version as people read it: twelve digits of a commit, and nothing for the 0 of what has no version."""
    if version == "0":
        return ""
    return version[:12] if re.fullmatch(r"[0-9a-f]{40}", version) else version


def quoted(path: str | Path) -> str:
    """A path as one word of a command on this machine."""
    word = str(path)
    if os.name == "nt":
        return word if re.fullmatch(r"[\w:\\.+-]+", word) else f'"{word}"'
    return shlex.quote(word)
