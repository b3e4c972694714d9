"""Mends the files of a conda prefix whose path has a space.

Linking writes the path into scripts and settings as it is. Where they do not quote it, the space ends it.
"""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import Callable

from bundler.python_env.shebang import with_shebang

_FLAGS_OF_SYSCONFIG = """
for _name, _value in build_time_vars.items():
    if isinstance(_value, str) and any(part in _name for part in ("FLAGS", "SHARED", "LIBS")):
        build_time_vars[_name] = _value.replace({prefix!a}, {escaped!a})
"""


def mend(prefix: Path) -> None:
    """In a list of compiler flags the space gets a backslash, as make, GCC, pkg-config and setuptools read it."""
    if os.name == "nt" or " " not in str(prefix):
        return
    for script in prefix.glob("bin/*"):
        _rewrite(script, prefix, _mended_script, starting=b"#!")
    for script in prefix.glob("bin/python*-config"):
        _rewrite(script, prefix, _mended_python_config, starting=b"#!/bin/sh")
    for pattern in ("lib/pkgconfig/*.pc", "share/pkgconfig/*.pc", "lib/gcc/*/*/*specs"):
        for description in prefix.glob(pattern):
            _rewrite(description, prefix, lambda content, path: content.replace(path, _escaped(path)))
    for settings in {path.resolve() for path in prefix.glob("lib/python3*/_sysconfigdata*.py")}:
        _rewrite(settings, prefix, _mended_sysconfig)


def _rewrite(file: Path, prefix: Path, mended: Callable[[str, str], str], starting: bytes = b"") -> None:
    if file.is_symlink() or not file.is_file():
        return
    with file.open("rb") as stream:
        if stream.read(len(starting)) != starting:
            return
        content = os.fsdecode(starting + stream.read())
    if str(prefix) in content:
        mode = file.stat().st_mode
        file.unlink()  # it may be read-only
        file.write_bytes(os.fsencode(mended(content, str(prefix))))
        file.chmod(mode)


def _escaped(path: str) -> str:
    return path.replace(" ", "\\ ")


def _mended_script(content: str, prefix: str) -> str:
    first_line, _, body = content.partition("\n")
    if first_line.endswith("sh"):  # such as `prefix=/my env` in krb5-config
        assignment = rf"(?m)^(\s*(?:export )?\w+=){re.escape(prefix)}"
        body = re.sub(assignment, lambda match: match[1] + shlex.quote(prefix), body)
    if not first_line.startswith(f"#!{prefix}"):
        return f"{first_line}\n{body}"
    program, _, flags = first_line[len(f"#!{prefix}") :].strip().partition(" ")
    if "python" in program:
        return os.fsdecode(with_shebang(os.fsencode(body), prefix + program, flags))
    return f"#!/usr/bin/env {os.path.basename(program)}\n{body}"


def _mended_python_config(content: str, prefix: str) -> str:
    """It looks for its own folder with no quotes, in case it was moved. A prefix is linked afresh after a move."""
    content = content.replace('prefix_real=$(installed_prefix "$0")', f"prefix_real={shlex.quote(prefix)}")
    content = content.replace(' | sed "s#$prefix#$prefix_real#"', "")
    # A prefix can have no colon, so that can be sed's delimiter.
    pattern = re.sub(r"[.*^[]", r"\\\g<0>", prefix)
    replacement = prefix.replace("&", r"\&").replace(" ", r"\\ ")
    escaping = f" | sed {shlex.quote(f's:{pattern}:{replacement}:g')}"
    return re.sub(r'(?m)^ +echo "\$(INCDIR|LIBPLUSED) .*"$', lambda line: line[0] + escaping, content)


def _mended_sysconfig(content: str, prefix: str) -> str:
    """These are the flags with which extensions are compiled."""
    return content + _FLAGS_OF_SYSCONFIG.format(prefix=prefix, escaped=_escaped(prefix))
