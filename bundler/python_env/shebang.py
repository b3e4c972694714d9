"""The first lines of a script that is to run with one particular Python."""

from __future__ import annotations

import os
import re
import shlex

_LONGEST_LINE = 127  # Linux before 5.1 cuts a longer one short
_ENCODING = re.compile(rb"[ \t\f]*#.*?(coding[:=][ \t]*[-\w.]+)")


def with_shebang(body: bytes, python: str, flags: str = "", *, windows: bool = os.name == "nt") -> bytes:
    """The script whose second and later lines are *body*."""
    if windows and " " in python:
        python = f'"{python}"'  # as the py launcher reads it
    line = os.fsencode(f"#!{python} {flags}".rstrip())
    if windows or (len(line) <= _LONGEST_LINE and " " not in python and python.isprintable()):
        return line + b"\n" + body

    # The kernel cannot take this path, so sh starts Python. After a form feed, Python reads the line as a comment,
    # and sh as a command that it does not find. The usual way, with a string, would displace the script's docstring
    # and so break its `from __future__` imports.
    line = os.fsencode(f'\f# 2>/dev/null; exec {_on_one_line(python)} {flags} "$0" "$@"')
    if declaration := _ENCODING.match(body):  # it counts only in the first two lines
        line += b" # " + declaration[1]
    return b"#!/bin/sh\n" + line + b"\n" + body


def _on_one_line(path: str) -> str:
    """As a word for sh, in ASCII, so that it suits a script of any encoding."""
    if path.isascii() and path.isprintable():
        return shlex.quote(path)
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    return f"\"$(printf '{escaped}')\""
