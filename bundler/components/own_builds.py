"""Makes archives of things on this host: a checkout, or a libtorch or lantern that somebody built."""

from __future__ import annotations

import os
import shutil
import stat
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bundler.net.cache import Cache
from bundler.net.link import Link
from bundler.system import disk


class ArchiveInput(NamedTuple):
    name: str  # in the archive
    source: Path
    mode: int


def make_archive(filename: str, top: str, members: Iterable[ArchiveInput], cache: Cache) -> Link:
    """Zip the members under one folder, into the cache. The same members give the same bytes."""
    with cache.workspace() as workspace:
        path = workspace / "archive.zip"
        with zipfile.ZipFile(path, "w") as archive:
            for name, source, mode in sorted(members):
                info = zipfile.ZipInfo(f"{top}/{name}", (2020, 1, 1, 0, 0, 0))
                info.create_system, info.external_attr = 3, mode << 16
                if stat.S_ISLNK(mode):
                    archive.writestr(info, link_text(source))
                    continue
                info.compress_type, info.file_size = zipfile.ZIP_DEFLATED, source.stat().st_size
                with source.open("rb") as content, archive.open(info, "w") as output:
                    shutil.copyfileobj(content, output, disk.CHUNK)
        sha256, size = disk.sha256_of(path), path.stat().st_size
        return Link(filename, sha256=sha256, size=size, path=cache.keep(path, sha256), hash_origin="local-file")


def link_text(path: Path) -> str:
    """Where a link points. Git writes that into a plain file where links are not to be had."""
    return os.readlink(path) if path.is_symlink() else path.read_text("utf-8")
