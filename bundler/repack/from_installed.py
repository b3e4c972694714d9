"""Makes a wheel again from the files that it installed, which its RECORD lists."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from packaging.version import Version

from bundler.errors import UsageError
from bundler.python_env.distributions import Distribution
from bundler.python_env.interpreter import SCRIPTS
from bundler.repack.wheel import WheelWriter, with_portable_shebang
from bundler.system import disk, text

# What an installer adds. direct_url.json names a folder of this host.
_OF_THE_INSTALLER = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json")


def has_edits(distribution: Distribution) -> bool:
    """Whether a Python file in site-packages differs from the one that was installed."""
    site = os.path.join(distribution.path.parent, "")
    for path, sha256 in (distribution.files or {}).items():
        is_module = path.endswith(".py") and path.startswith(site) and os.path.isfile(path)
        if sha256 and is_module and disk.sha256_of(Path(path)) != sha256:
            return True
    return False


def write_wheel(distribution: Distribution, folder: Path) -> Path:
    """The same installed files give the same bytes."""
    info = distribution.path
    stem = f"{distribution.name.replace('-', '_')}-{Version(distribution.metadata.version)}"
    path = folder / f"{stem}-{_tags(distribution)}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        writer = WheelWriter(archive)
        for name, source in sorted(_members(distribution, stem)):
            if not source.is_file():
                raise UsageError(f"{distribution.name} cannot be copied", f"{source} is gone", hint="install it again")
            with source.open("rb") as file:
                is_script = name.startswith(f"{stem}.data/scripts/")
                chunks = (
                    [with_portable_shebang(file.read())] if is_script else iter(partial(file.read, disk.CHUNK), b"")
                )
                writer.add(name, chunks, is_executable=is_script or bool(source.stat().st_mode & 0o100))
        writer.add_record(f"{info.name}/RECORD")
    return path


def _tags(distribution: Distribution) -> str:
    """As a wheel's name has them, such as py2.py3-none-any."""
    tags = re.findall(r"(?m)^Tag: *([\w.]+)-([\w.]+)-([\w.]+)", text.decode(distribution.read("WHEEL")))
    if not tags:
        raise UsageError(f"{distribution.name} cannot be copied", "it has no WHEEL file", hint="install it again")
    return "-".join(".".join(dict.fromkeys(parts)) for parts in zip(*tags, strict=True))


def _members(distribution: Distribution, stem: str) -> Iterator[tuple[str, Path]]:
    """Each file's name in the wheel, and where it lies."""
    site, root = distribution.path.parent, distribution.root
    launchers = set(distribution.launchers())  # an installer makes them from entry_points.txt
    for path in map(Path, distribution.files or ()):
        is_installers = path.parent == distribution.path and path.name in _OF_THE_INSTALLER
        if is_installers or path in launchers or "__pycache__" in path.parts:
            continue
        if path.is_relative_to(site):
            yield path.relative_to(site).as_posix(), path
        elif path.parent == root / SCRIPTS:
            yield f"{stem}.data/scripts/{path.name}", path
        elif path.is_relative_to(root):
            yield f"{stem}.data/data/{path.relative_to(root).as_posix()}", path
