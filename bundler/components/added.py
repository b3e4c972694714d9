"""The provider of the files and folders of `--add`."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from bundler.archive.names import is_litter, portable
from bundler.components import plain_files
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.provider import Instructions, Provider
from bundler.errors import UsageError
from bundler.events import HELD_BACK
from bundler.format.manifest import LOOSE_FOLDER, InnerFile, Manifest, Package
from bundler.net import urls
from bundler.net.link import Link
from bundler.request.model import Request
from bundler.system import disk, text
from bundler.target.model import Target

ROLE = "folder"
MOST_FILES = 20_000  # each is listed in the manifest, whose size is bounded


class AddedProvider(Provider):
    name = "added"

    @classmethod
    def is_asked_for(cls, request: Request) -> bool:
        return bool(request.add or request.base or request.locked)

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        base = self._settled.base_of(planned.backend, planned.target)
        return plain_files.with_parts(planned, self._folder_parts, base, [ROLE])

    def folder_for(self, part: PackagePart, target: Target) -> str:
        return plain_files.folder_of(part, f"{LOOSE_FOLDER}/{portable(part.package.name)}")

    def loose_files(self) -> list[Link]:
        """The single files. They travel with the bundle, and belong to no environment."""
        links = [link for link in self._links if not (link.path and link.path.is_dir())]
        plain_files.refuse_pointers({str(link.path): link.path for link in links if link.path})
        earlier = self._settled.lock or self._settled.base
        if earlier:
            replaced = {portable(link.filename) for link in links}
            links += [earlier.links[file.path] for file in earlier.manifest.added if file.name not in replaced]
        return links

    def instructions(self, manifest: Manifest) -> Instructions:
        names = plain_files.names_in(manifest, ROLE)
        if not names:
            return Instructions()
        folders = text.listing(f"{name}/" for name in sorted(names))
        return Instructions(closing=["", f"With --prefix DIR, install also puts {folders} into DIR."])

    @cached_property
    def _links(self) -> list[Link]:
        links = []
        for location in dict.fromkeys(self._settled.request.add):
            link = plain_files.link_to(location, self._services.client)
            if link.path and not (link.path.is_file() or link.path.is_dir()):
                raise UsageError(f"{urls.redact(location)} is not a file, a folder or a URL", hint="check the path")
            links.append(link)
        return links

    @cached_property
    def _folder_parts(self) -> list[PackagePart]:
        folders: dict[str, Path] = {}
        for link in self._links:
            if link.path and link.path.is_dir():
                # Not resolved: a link to a folder goes by its own name, and "." by the working folder's.
                folder = Path(os.path.abspath(link.path))
                name = plain_files.package_name(folder.name)
                if name.lower() in map(str.lower, folders) and folders.get(name) != folder:
                    raise UsageError(f"two added folders are named {name}", hint="rename one, or add what holds both")
                folders[name] = folder
        return list(chain.from_iterable(self._parts_of(name, folder) for name, folder in folders.items()))

    def _parts_of(self, name: str, folder: Path) -> list[PackagePart]:
        if name != folder.name:
            self._services.notes.tell(name, f"the folder {folder.name} travels as {name}, which every medium takes")
        if (folder / ".git").exists():
            self._services.notes.tell(name, f"left out {name}/.git: only the files of a clone are carried", HELD_BACK)
        paths = _files_in(folder)
        plain_files.refuse_pointers({f"{folder.name}/{inner_name}": path for inner_name, path in paths.items()})

        links = {}
        for inner_name, path in paths.items():
            status = path.stat()
            link = Link(path.name, size=status.st_size, path=path, hash_origin="local-file")
            if self._settled.base:
                # Known now, so that what the base has is neither counted nor copied.
                link = replace(link, sha256=disk.sha256_of(path))
            links[InnerFile(inner_name, executable=bool(status.st_mode & stat.S_IXUSR))] = link
        return plain_files.parts_of(Package(name, "0", role=ROLE, requested=True), links)


def _files_in(folder: Path) -> dict[str, Path]:
    """By their paths from *folder*."""
    paths = {}
    for path in _walk(folder, above=()):
        paths[path.relative_to(folder).as_posix()] = path
        if len(paths) > MOST_FILES:
            raise UsageError(f"{folder} holds more than {MOST_FILES} files", hint="zip it, and add the zip")
    if not paths:
        raise UsageError(f"{folder} holds no files", hint="check the path")
    return paths


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed: a bundle holds none, and a snapshot in a hub's cache is nothing but links."""
    real_folder = folder.resolve()
    if real_folder in above:
        raise UsageError(f"{folder} is a link to a folder that holds it", hint="remove the link")
    for path in sorted(folder.iterdir()):
        if path.name == ".git" or is_litter(path.name):
            continue
        if path.is_dir():
            yield from _walk(path, (*above, real_folder))
        elif path.is_file():
            yield path
        else:
            what = "a link to nothing" if path.is_symlink() else "neither a file nor a folder"
            raise UsageError(f"{path} is {what}", hint="mend it, or move it out of the folder")
