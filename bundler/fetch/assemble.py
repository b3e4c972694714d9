"""Puts the planned environments together: gives each file its path in the bundle, and learns its size."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bundler.archive.names import portable
from bundler.components.planned import EarlierBundle, PlannedEnvironment
from bundler.fetch import naming
from bundler.fetch.providers import Providers
from bundler.format import compare
from bundler.format.manifest import LOOSE_FOLDER, Draft, Environment, PlannedFile, format_version_for
from bundler.net import urls
from bundler.net.failures import UnreachableError
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.request.services import Services
from bundler.system import threads


@dataclass(frozen=True)
class Plan:
    draft: Draft
    links: dict[str, Link]  # by path in the bundle
    installer_libraries: Sequence[Link]


class _Slot(NamedTuple):
    """Files that would have the same path and the same content are stored once."""

    folder: str
    name: str
    content_key: str

    @classmethod
    def of(cls, folder: str, link: Link) -> _Slot:
        return cls(folder, portable(link.filename), link.key)


def assemble(
    planned_environments: Sequence[PlannedEnvironment],
    loose_files: Sequence[Link],
    installer_libraries: Sequence[Link],
    base: EarlierBundle | None,
    providers: Providers,
    services: Services,
) -> Plan:
    slots_by_environment = [
        [_Slot.of(providers.of(part.package).folder_for(part, planned.target), part.link) for part in planned.parts]
        for planned in planned_environments
    ]
    links_by_slot: dict[_Slot, Link] = {}
    for planned, slots in zip(planned_environments, slots_by_environment, strict=True):
        links_by_slot.update(zip(slots, (part.link for part in planned.parts), strict=True))
    links_by_slot.update((_Slot.of(LOOSE_FOLDER, link), link) for link in loose_files)
    paths = _paths(links_by_slot)

    environments: list[Environment] = []
    for planned, slots in zip(planned_environments, slots_by_environment, strict=True):
        packages = [replace(part.package, file=paths[slot]) for part, slot in zip(planned.parts, slots, strict=True)]
        name = naming.environment_name(planned.environment, taken=[earlier.name for earlier in environments])
        environments.append(replace(planned.environment, name=name, packages=tuple(packages)))

    in_base = {file.sha256: file for file in base.manifest.files} if base else {}
    links = {paths[slot]: links_by_slot[slot] for slot in sorted(paths, key=paths.__getitem__)}
    links = _with_sizes(links, in_base, services)
    redact = services.client.session.redact
    files = []
    for path, link in links.items():
        if link.sha256 in in_base:
            files.append(replace(in_base[link.sha256], path=path, carried=False))
        else:
            files.append(_planned_file(path, link, link.url and redact(link.url)))

    draft = Draft(
        format_version=format_version_for(environments),
        id=None,
        files=tuple(files),
        environments=tuple(environments),
        notes=tuple(services.notes.taken),
        base=base.manifest.id if base else None,
        base_name=base.manifest.name if base else None,
        installer=tuple(
            PlannedFile(link.filename, link.size, link.sha256, link.url and redact(link.url))
            for link in installer_libraries
        ),
    )
    if base:
        draft = replace(draft, changes=tuple(compare.changes(base.manifest, draft)))
    if all(file.sha256 for file in files):
        draft = replace(draft, id=draft.identity())
    draft = replace(draft, name=naming.bundle_name(draft, providers.leader.title(environments[0])))
    return Plan(draft, links, installer_libraries)


def _paths(links: Mapping[_Slot, Link]) -> dict[_Slot, str]:
    """Two different files of one name each get a folder of their own."""
    rivals = defaultdict(list)
    for slot in links:
        rivals[slot.folder, slot.name.lower()].append(slot)  # in lower case, as FAT32 compares names
    paths = {}
    for position, (slot, link) in enumerate(links.items()):
        if len(rivals[slot.folder, slot.name.lower()]) == 1:
            paths[slot] = f"{slot.folder}/{slot.name}"
            continue
        # Not a path of this host, which would make the plan differ from one host to the next.
        identity = f"{link.sha256 or link.url or position} {link.user_agent} {slot.name}"
        paths[slot] = f"{slot.folder}/{hashlib.sha256(identity.encode()).hexdigest()[:8]}/{slot.name}"
    return paths


def _with_sizes(links: Mapping[str, Link], in_base: Mapping[str | None, object], services: Services) -> dict[str, Link]:
    """Asking for the sizes also shows that each file exists, before the large one begins."""
    client = services.client
    samples: list[Link] = []
    if services.dry_run:
        # One file from each host is enough to show where that host redirects to.
        samples = list({urls.host(link.url): link for link in links.values() if link.url and not link.path}.values())

    def with_size(link: Link) -> Link:
        if link.sha256 in in_base or (link.size is not None and link not in samples):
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
    elif link.one_of:
        hash_origin = "lock"
    else:
        hash_origin = "first-download"
    return PlannedFile(path, link.size, link.sha256, public_url, hash_origin=hash_origin, built_from=link.built_from)
