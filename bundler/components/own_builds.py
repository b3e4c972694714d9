"""Makes archives of things on this host: a checkout, or a libtorch or lantern that somebody built."""

from __future__ import annotations

import os
import shutil
import stat
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from bundler.archive.names import links_that_leave
from bundler.errors import UsageError
from bundler.net.link import Link
from bundler.request.services import Services
from bundler.system import disk

# A torch wheel's folder has libtorch's layout, among much else.
_PARTS = ("lib", "lib64", "bin", "include", "share", "build-version", "build-hash")


def make_archive(services: Services, filename: str, top: str, members: Iterable[tuple[str, Path, int]]) -> Link:
    """Zip (name, path, mode) members under one folder, into the cache. The same members give the same bytes."""
    cache = services.client.cache
    services.notes.listener.step(f"Making {filename}")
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
        return Link(filename, None, sha256, size, cache.keep(path, sha256), "local-file")


def link_text(path: Path) -> str:
    """Where a link points. Git writes that into a plain file where links are not to be had."""
    return os.readlink(path) if path.is_symlink() else path.read_text("utf-8")


def _members(folder: Path, prefix: str, keep_links: bool) -> Iterator[tuple[str, Path, int]]:
    for path in [folder] if folder.is_file() else sorted(folder.iterdir()):
        name = prefix + path.name
        if path.is_symlink() and keep_links and not any(links_that_leave({name: os.readlink(path)})):
            yield name, path, stat.S_IFLNK | 0o777
        elif path.is_dir() and not path.is_symlink():  # a link to a folder elsewhere could lead round in a circle
            yield from _members(path, f"{name}/", keep_links)
        elif path.is_file():
            yield name, path, stat.S_IFREG | (0o755 if path.stat().st_mode & 0o111 else 0o644)


def own_build(services: Services, path: Path, role: str, *, keep_links: bool) -> Link:
    """A folder, zip or bare library, as an archive with upstream's layout."""
    if not path.exists():
        raise UsageError(f"{path} does not exist", hint=f"--{role} takes a folder, a zip or a library")
    if path.is_file() and zipfile.is_zipfile(path):
        return Link(path.name if path.suffix == ".zip" else f"{role}.zip", path=path, hash_origin="local-file")
    path = path / role if (path / role / "lib").is_dir() else path
    if (path / "lib").is_dir():
        parts = [path / part for part in _PARTS if (path / part).exists()]
        members = [
            member for part in parts for member in _members(part, f"{part.name}/" if part.is_dir() else "", keep_links)
        ]
    else:
        # A build folder, or the library itself.
        found = (
            [path]
            if path.is_file()
            else [each for each in sorted(path.iterdir()) if {".so", ".dylib", ".dll"} & set(each.suffixes)]
        )
        members = [member for each in found for member in _members(each, "lib/", False)]
    return make_archive(services, f"{role}-own-build.zip", role, members)
