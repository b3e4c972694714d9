"""Puts the planned environments together: gives each file its path in the bundle, and learns its size."""

from __future__ import annotations

import hashlib
from collections import ChainMap, Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bundler.archive.names import portable
from bundler.components.planned import PlannedEnvironment, SettledRequest
from bundler.components.wheels.adjustments import PlanAdjustments
from bundler.events import Note
from bundler.fetch import naming
from bundler.fetch.providers import Providers
from bundler.fetch.request_record import RequestRecorder
from bundler.format import compare
from bundler.format.manifest import (
    LOOSE_FOLDER,
    AnyManifest,
    Draft,
    Environment,
    Package,
    PlannedFile,
    format_version_for,
)
from bundler.net import urls
from bundler.net.failures import UnreachableError
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.request import host_paths
from bundler.request.services import Notes, Services
from bundler.system import disk, threads
from bundler.target import fit


@dataclass(frozen=True)
class Plan:
    """What a request comes to, before anything is downloaded."""

    draft: Draft
    links: dict[str, Link]  # where each file is to be had, by its path in the bundle
    installer_libraries: Sequence[Link]
    base: AnyManifest | None  # of an update
    adjustments: PlanAdjustments  # those that it was made with
    providers: Providers  # those that made it
    recorder: RequestRecorder
    notes: Notes  # those that were taken for it; confirming it takes more

    @property
    def carried_links(self) -> dict[str, Link]:
        return {file.path: self.links[file.path] for file in self.draft.carried}

    def final_notes(self, from_checks: Sequence[Note], shown: Notes) -> tuple[Note, ...]:
        """The notes for the manifest. A mended plan was made in silence, so they are also passed to those *shown*."""
        for note in from_checks:
            self.notes.add(note)
        for note in self.notes.taken:
            shown.add(note)
        notes = host_paths.hide_in_notes(self.notes.taken)
        # Sorted, since threads take notes in any order and the same request must give the same bytes.
        return tuple(sorted(notes, key=lambda note: (not note.warning, note.subject, note.text)))


class _Slot(NamedTuple):
    """A file's folder, name and content. Files that agree in all three are stored once."""

    folder: str
    name: str
    content_key: str

    @classmethod
    def of(cls, folder: str, link: Link) -> _Slot:
        return cls(folder, portable(link.filename), link.key)

    @property
    def folded_path(self) -> str:
        """In lower case, as FAT32 compares names."""
        return f"{self.folder}/{self.name}".lower()


class BaseFiles:
    """The files that an update can leave to its base."""

    def __init__(self, base: AnyManifest | None) -> None:
        self._files = {(base.roles_by_path.get(file.path), file.sha256): file for file in base.files} if base else {}
        self._by_name: dict[tuple[str | None, str], list[PlannedFile]] = defaultdict(list)
        for (role, _), file in self._files.items():
            self._by_name[role, file.name].append(file)

    def find(self, role: str | None, sha256: str | None) -> PlannedFile | None:
        """The role must agree: bytes that the base only carried along, as an added file, were never installed."""
        return self._files.get((role, sha256))

    def recognise(self, role: str | None, link: Link) -> Link:
        """The link with its SHA-256, if none is published and it is a file of the base's, as a lock's often is."""
        for file in () if link.sha256 else self._by_name.get((role, link.filename), ()):
            known = replace(link, sha256=file.sha256)
            if link.user_hashes and known.meets_user_hashes:
                return known
            if link.path and link.path.stat().st_size == file.size and disk.sha256_of(link.path) == file.sha256:
                return known
        return link


def assemble(
    planned_environments: Sequence[PlannedEnvironment],
    loose_files: Sequence[Link],
    installer_libraries: Sequence[Link],
    settled: SettledRequest,
    providers: Providers,
    services: Services,
) -> Plan:
    base = settled.base.manifest if settled.base else None
    links_by_slot: dict[_Slot, Link] = {}
    roles: dict[_Slot, str] = {}
    slots_by_environment = []
    for planned in planned_environments:
        slots = []
        for part in planned.parts:
            slot = _Slot.of(providers.of(part.package).folder_for(part, planned.target), part.link)
            _claim(links_by_slot, slot, part.link)
            roles[slot] = part.package.role
            slots.append(slot)
        slots_by_environment.append(slots)
    for link in loose_files:
        _claim(links_by_slot, _Slot.of(LOOSE_FOLDER, link), link)
    paths = _paths(links_by_slot)

    base_files = BaseFiles(base)
    links: dict[str, Link] = {}
    files: dict[str, PlannedFile] = {}
    for slot in sorted(paths, key=paths.__getitem__):
        path = paths[slot]
        links[path] = base_files.recognise(roles.get(slot), links_by_slot[slot])
        base_file = base_files.find(roles.get(slot), links[path].sha256)
        # A hash in another algorithm takes the bytes to check, even if the base has them.
        if base_file and links[path].meets_user_hashes:
            files[path] = replace(base_file, path=path, carried=False)
    redact = services.client.session.redact
    to_carry = {path: link for path, link in links.items() if path not in files}
    for path, link in _with_sizes(to_carry, services).items():
        links[path] = link
        files[path] = _planned_file(path, link, link.url and redact(link.url))

    environments: list[Environment] = []
    for planned, slots in zip(planned_environments, slots_by_environment, strict=True):
        placed = [(part.package, files[paths[slot]]) for part, slot in zip(planned.parts, slots, strict=True)]
        name = naming.environment_name(planned.environment, taken=[earlier.name for earlier in environments])
        environments.append(with_unmet_needs(replace(planned.environment, name=name, packages=_packages(placed))))

    draft = Draft(
        format_version=format_version_for(environments),
        id=None,
        files=tuple(files[path] for path in links),
        environments=tuple(environments),
        notes=host_paths.hide_in_notes(services.notes.taken),
        base=base.id if base else None,
        base_name=base.name if base else None,
        installer=tuple(
            PlannedFile(link.filename, link.size, link.sha256, link.url and redact(link.url))
            for link in installer_libraries
        ),
    )
    if base:
        draft = replace(draft, changes=compare.changes(base, draft))
    if all(file.sha256 for file in draft.files):
        draft = replace(draft, id=draft.identity())
    names_at_urls = ChainMap(*(dict(planned.names_at_urls) for planned in planned_environments))
    recorder = RequestRecorder(settled, names_at_urls, redact)
    draft = recorder.with_request(draft)
    draft = replace(draft, name=naming.bundle_name(draft, providers.leader.title(environments[0])))
    return Plan(draft, links, installer_libraries, base, settled.adjustments, providers, recorder, services.notes)


def _claim(links: dict[_Slot, Link], slot: _Slot, link: Link) -> None:
    """A file that is asked for twice is stored once, and must meet the hashes of both requests."""
    links[slot] = link.held_to(links.get(slot, link).user_hashes)


def with_unmet_needs(environment: Environment) -> Environment:
    """Record what the target lacks. Only --force lets a plan come this far with any."""
    misfits = fit.blocking_misfits(environment.needs, environment.target)
    return replace(environment, forced=tuple(misfit.reason for misfit in misfits))


def _packages(placed: Sequence[tuple[Package, PlannedFile]]) -> tuple[Package, ...]:
    """Give each package the path of its file. The parts of one that has several files become one package again."""
    pieces_by_package = defaultdict(list)
    for piece, file in placed:
        pieces_by_package[piece.role, piece.name].append((piece, file))
    packages = []
    for pieces in pieces_by_package.values():
        package, largest = max(pieces, key=lambda piece_and_file: piece_and_file[1].size or 0)
        contents = []
        for piece, file in pieces:
            contents += [replace(inner, file=file.path) for inner in piece.contents]
        packages.append(replace(package, file=largest.path, contents=tuple(contents)))
    return tuple(packages)


def _paths(links: Mapping[_Slot, Link]) -> dict[_Slot, str]:
    """Two different files of one name each get a folder of their own."""
    claims = Counter(slot.folded_path for slot in links)
    paths = {}
    for position, (slot, link) in enumerate(links.items()):
        if claims[slot.folded_path] == 1:
            paths[slot] = f"{slot.folder}/{slot.name}"
            continue
        # Not a path of this host, which would make the plan differ from one host to the next.
        identity = f"{link.sha256 or link.url or position} {link.user_agent} {slot.name}"
        paths[slot] = f"{slot.folder}/{hashlib.sha256(identity.encode()).hexdigest()[:8]}/{slot.name}"
    return paths


def _with_sizes(links: Mapping[str, Link], services: Services) -> dict[str, Link]:
    """Asking for the sizes also shows that each file exists, before the large one begins."""
    client = services.client
    samples: list[Link] = []
    if services.dry_run:
        # One file from each host is enough to show where that host redirects to.
        samples = list({urls.host(link.url): link for link in links.values() if link.url and not link.path}.values())

    def with_size(link: Link) -> Link:
        if link.size is not None and link not in samples:
            return link
        if cached := client.cache.find(link.sha256):
            return replace(link, size=cached.stat().st_size)
        try:
            return client.measured(link)
        except UnreachableError as error:
            services.go_on_despite(error, "it is not confirmed that its files exist")
            return link

    return dict(zip(links, threads.run_all(with_size, list(links.values()), CONNECTIONS, patience=0), strict=True))


def _planned_file(path: str, link: Link, public_url: str | None) -> PlannedFile:
    if link.sha256:
        hash_origin = link.hash_origin
    elif link.path:
        hash_origin = "local-file"
    elif link.user_hashes:
        hash_origin = "lock"
    else:
        hash_origin = "first-download"
    file = PlannedFile(path, link.size, link.sha256, public_url, hash_origin=hash_origin, built_from=link.built_from)
    return replace(file, replay_key=link.replay_key)
