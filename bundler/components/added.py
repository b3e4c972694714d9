"""The provider of the files and folders of `--add`."""

from __future__ import annotations

import stat
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from bundler.archive.names import portable
from bundler.components import plain_files
from bundler.components.added_folder import FolderListing, Reason
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.project_copy import ProjectCopy
from bundler.components.provider import Instructions, Provider
from bundler.errors import UsageError
from bundler.events import HELD_BACK
from bundler.format.manifest import LOOSE_FOLDER, InnerFile, Manifest, Package
from bundler.net import urls
from bundler.net.link import Link
from bundler.replay import addresses
from bundler.request.job import absolute, project_of
from bundler.request.model import Request
from bundler.system import disk, text
from bundler.target.model import Target

ROLE = "folder"
_MOST_NAMED = 30  # in one note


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
        links = [link for link in self._links if not self._is_in_a_folder(link)]
        plain_files.refuse_pointers({str(link.path): link.path for link in links if link.path})
        earlier = self._settled.lock or self._settled.base
        if earlier:
            replaced = {portable(link.filename) for link in links}
            links += [earlier.links[file.path] for file in earlier.added if file.name not in replaced]
        return links

    def _is_in_a_folder(self, link: Link) -> bool:
        """Whether it is a folder, or travels in its place in one. A file with a stated hash is checked on its own."""
        if not link.path:
            return False
        if link.path.is_dir():
            return True
        path = absolute(link.path)
        return not link.has_hash and any(path in listing.carried_by_name for listing in self._listings.values())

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
            links.append(
                replace(link, replay_key=addresses.key_of(addresses.normalised(link.url))) if link.url else link
            )
        return links

    @cached_property
    def _project(self) -> Path | None:
        return project_of(self._settled.request, self._settled.inputs)

    @cached_property
    def _listings(self) -> dict[Path, FolderListing]:
        named = [absolute(link.path) for link in self._links if link.path]
        listings: dict[Path, FolderListing] = {}
        # A folder sorts before those inside it, and may have taken them in.
        for path in sorted(set(named)):
            if path.is_dir() and not any(path in listing.carried_by_name for listing in listings.values()):
                listings[path] = FolderListing(
                    path, named, is_project=path == self._project, not_ignored=self._not_ignored(path)
                )
        return listings

    def _not_ignored(self, folder: Path) -> set[Path] | None:
        """A project that travels without being named leaves behind what its ignore files name."""
        if folder != self._settled.inputs.unnamed_project:
            return None
        real = folder.resolve()
        files = [folder / path.relative_to(real) for path in ProjectCopy(folder).files if path.is_relative_to(real)]
        return set(files).union(*(file.parents for file in files))

    @cached_property
    def _folder_parts(self) -> list[PackagePart]:
        folders: dict[str, Path] = {}
        for folder in self._listings:
            name = plain_files.package_name(folder.name)
            if name.lower() in map(str.lower, folders):
                raise UsageError(f"two added folders are named {name}", hint="rename one, or add what holds both")
            folders[name] = folder
        return list(chain.from_iterable(self._parts_of(name, folder) for name, folder in folders.items()))

    def _tell_left_out(self, name: str, listing: FolderListing) -> None:
        for reason, paths in listing.left_out.items():
            words = f"left out {text.some([f'{name}/{path}' for path in paths], _MOST_NAMED)}: {reason.value}"
            if reason in (Reason.SECRET, Reason.OUTSIDE):
                # The job may well need these.
                self._services.notes.warn(name, f"{words}; to carry one, name it too with --add")
            else:
                self._services.notes.tell(name, words, HELD_BACK)

    def _parts_of(self, name: str, folder: Path) -> list[PackagePart]:
        if name != folder.name:
            self._services.notes.tell(name, f"the folder {folder.name} travels as {name}, which every medium takes")
        if folder == self._project:
            self._services.notes.tell(name, f"the project travels as the folder {name}, since the job starts in it")
        self._tell_left_out(name, self._listings[folder])
        paths = self._listings[folder].files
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
