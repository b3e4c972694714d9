"""Reads the version, backend and ABI of the user's own libtorch or lantern, and makes a relocatable zip of it."""

from __future__ import annotations

import os
import re
import shutil
import stat
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from bundler.archive import unpacker
from bundler.archive.members import top_folder
from bundler.archive.names import links_that_leave
from bundler.catalog import backends
from bundler.components import elf
from bundler.components.own_builds import ArchiveInput, make_archive
from bundler.errors import IntegrityError, MisfitError, UsageError
from bundler.net.cache import Cache
from bundler.net.link import Link
from bundler.request.services import Notes
from bundler.system import disk, text

# A torch wheel's folder has libtorch's layout, among much else.
_PARTS = ("lib", "lib64", "bin", "include", "share", "build-version", "build-hash")
_VERSION = r"(?P<version>[0-9]+\.[0-9]+[\w.]*)(?:\+(?P<label>[a-z0-9.]+))?"
# Where a libtorch states its version, the fullest first.
_VERSION_FILES = {
    "build-version": _VERSION,
    "version.py": rf"__version__\s*=\s*['\"]{_VERSION}",
    "share/cmake/Torch/TorchConfigVersion.cmake": rf'PACKAGE_VERSION "{_VERSION}',
    "include/torch/csrc/api/include/torch/version.h": rf'TORCH_VERSION\W+"{_VERSION}',
}
_LANTERN_NAME = re.compile(r"lantern-(?P<version>[0-9]+(?:\.[0-9]+){2,3})(?:\+(?P<label>[a-z0-9]+))?")
_TOOLKIT_FOLDER = re.compile(r"/(usr/local|opt)/(cuda|rocm)[^/]*/.*")


@dataclass(frozen=True)
class OwnBuild:
    """The last three are ``None`` where it does not say."""

    path: Path
    link: Link
    version: str | None  # of libtorch; for a lantern, the release of R torch
    backend: str | None
    abi: str | None

    def require_backend(self, backend: str, notes: Notes) -> None:
        if self.backend not in (None, backend):
            why = f"it says that it is the {self.backend} build"
            hint = f"fetch for {self.backend}"
            notes.refuse_unless_forced(MisfitError(f"{self.path} is not for {backend}", why, hint=hint))


def read_own_build(path: Path, role: str, cache: Cache, notes: Notes, *, keep_links: bool) -> OwnBuild:
    """*path* is a folder, a zip or a bare library. Its archive has upstream's layout."""
    if not path.exists():
        raise UsageError(f"{path} does not exist", hint=f"--{role} takes a folder, a zip or a library")
    is_zip = path.is_file() and zipfile.is_zipfile(path)
    if path.suffix == ".zip" and path.is_file() and not is_zip:
        raise IntegrityError(f"{path} is not a whole zip", "it is cut short, or is something else", hint="get it again")
    with cache.workspace() as workspace:
        root = _unpacked(path, workspace / "unpacked") if is_zip else path
        if (root / role / "lib").is_dir():
            root = root / role
        members = list(_members_of_build(root, keep_links=keep_links))
        libraries = _libraries_among(members)
        relocatable = _with_portable_run_paths(members, libraries, workspace, notes)
        if is_zip and relocatable == members:
            link = Link(path.name if path.suffix == ".zip" else f"{role}.zip", path=path, hash_origin="local-file")
        else:
            notes.listener.step(f"Making {role}-own-build.zip")
            link = make_archive(f"{role}-own-build.zip", role, relocatable, cache)
        stated = _libtorch_version(root) if role == "libtorch" else _lantern_version([path.absolute(), root])

    abi_source = "libc10.so" if role == "libtorch" else "liblantern.so"
    return OwnBuild(
        path=path,
        link=link,
        version=stated["version"] if stated else None,
        backend=backends.of_label(stated["label"]) if stated else None,
        abi=next((library.abi for library in libraries.values() if library.name == abi_source), None),
    )


def _unpacked(path: Path, folder: Path) -> Path:
    folder.mkdir()
    with path.open("rb") as source:
        members = unpacker.unpack(source, path.name, path.stat().st_size, disk.sha256_of(path), folder, links=True)
    return folder / top_folder(members)


def _libtorch_version(root: Path) -> re.Match[str] | None:
    for name, pattern in _VERSION_FILES.items():
        if (root / name).is_file() and (match := re.search(pattern, text.read_text(root / name))):
            return match
    return None


def _lantern_version(paths: Sequence[Path]) -> re.Match[str] | None:
    """Only the name of its zip or folder tells: the library itself does not know its release."""
    names = chain.from_iterable((path.name, path.parent.name, path.parent.parent.name) for path in paths)
    return next(filter(None, map(_LANTERN_NAME.match, names)), None)


def _members_of_build(root: Path, *, keep_links: bool) -> Iterator[ArchiveInput]:
    if (root / "lib").is_dir():
        for part in _PARTS:
            yield from _members(root / part, part, keep_links=keep_links, is_top=True)
        return
    # A build folder, or the library itself.
    for file in [root] if root.is_file() else sorted(root.iterdir()):
        if file == root or {".so", ".dylib", ".dll"} & set(file.suffixes):
            yield from _members(file, f"lib/{file.name}", keep_links=False)


def _members(path: Path, name: str, *, keep_links: bool, is_top: bool = False) -> Iterator[ArchiveInput]:
    is_link = path.is_symlink() and not is_top
    if is_link and keep_links and not any(links_that_leave({name: os.readlink(path)})):
        yield ArchiveInput(name, path, stat.S_IFLNK | 0o777)
    elif path.is_dir() and not is_link:  # a link to a folder elsewhere could lead round in a circle
        for child in sorted(path.iterdir()):
            yield from _members(child, f"{name}/{child.name}", keep_links=keep_links)
    elif path.is_file():
        yield ArchiveInput(name, path, stat.S_IFREG | (0o755 if path.stat().st_mode & 0o111 else 0o644))


def _libraries_among(members: Sequence[ArchiveInput]) -> dict[ArchiveInput, elf.Library]:
    files = [member for member in members if stat.S_ISREG(member.mode) and elf.SHARED_NAME.search(member.name)]
    libraries = {member: elf.read_library(member.source) for member in files}
    return {member: library for member, library in libraries.items() if library}


def _with_portable_run_paths(
    members: Sequence[ArchiveInput], libraries: dict[ArchiveInput, elf.Library], workspace: Path, notes: Notes
) -> list[ArchiveInput]:
    """CMake makes a library look for its neighbours in the build tree, which the target does not have."""
    copies: dict[ArchiveInput, ArchiveInput] = {}
    for member, library in libraries.items():
        run_path = library.run_path
        portable = _portable(run_path)
        if not portable:
            continue
        copy = workspace / f"{len(copies)}-{library.name}"
        shutil.copyfile(member.source, copy)
        with copy.open("r+b") as file:
            file.seek(run_path.offset)
            file.write(portable.encode() + b"\0")
        copies[member] = member._replace(source=copy)
    if copies:
        names = text.listing(libraries[member].name for member in copies)
        notes.tell("run-path", f"changed the run path in the bundle's copy of {names}: it named a folder of this host")
    return [copies.get(member, member) for member in members]


def _portable(run_path: elf.RunPath) -> str | None:
    """A run path that begins with the library's own folder and fits in the old one's place, if one is called for."""
    if run_path.has_own_folder or not any(folder.startswith("/") for folder in run_path.folders):
        return None
    toolkits = [folder for folder in run_path.folders if _TOOLKIT_FOLDER.fullmatch(folder)]
    portable = ":".join(["$ORIGIN", *toolkits])
    return portable if len(portable) <= len(":".join(run_path.folders)) else None
