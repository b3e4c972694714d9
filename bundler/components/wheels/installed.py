"""Looks on the indexes for wheels that are installed somewhere: on the target, or in the venv of --from-env."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from bundler.catalog.packages import packages
from bundler.components.planned import PackagePart, SettledRequest
from bundler.format.manifest import Environment
from bundler.format.probe_file import BY_ANOTHER_TOOL
from bundler.net.link import REPACKED, Link
from bundler.net.session import CONNECTIONS
from bundler.request.readers.reader import names_listed
from bundler.request.requirement import Requirement
from bundler.request.services import Services
from bundler.solver.candidates import Candidate
from bundler.solver.finder import Finder
from bundler.solver.indexes import Indexes
from bundler.solver.rules import Rules
from bundler.system import threads
from bundler.torch_rules.solver_rules import TorchRules
from bundler.torch_rules.torch_source import IndexSource, TorchSource


def find_wheel(part: PackagePart, environment: Environment, settled: SettledRequest, services: Services) -> Link | None:
    """The very file that a bundle installed. For another tool's package, the wheel that pip would have taken."""
    (package, known), client, target = part, services.client, environment.target
    if known.hash_origin == "built":
        return None
    source_type = IndexSource if environment.source == "pytorch" else TorchSource
    source = source_type(client, settled.sources, environment.backend, target) if environment.source else None
    finder = Finder(services, settled.sources, target, TorchRules(source, target, environment.channel, ()))
    version = Version(package.version)
    entries = finder.releases(package.name).get(version)
    if not entries:
        return None

    links = [entry.link for entry in entries if entry.link.sha256 == known.sha256]
    links += [entry.link for entry in entries if not entry.link.sha256 and entry.filename == known.filename]
    if links:
        return client.measured(replace(links[0], sha256=known.sha256, size=known.size or links[0].size))
    candidate = finder.candidate(package.name, version, pinned=True)
    if not isinstance(candidate, Candidate):
        return None
    link = client.locate(candidate.link)
    if not link.sha256:
        verified = client.downloader.verified(link)
        link = replace(link, sha256=verified.sha256, size=verified.size)
    if known.hash_origin != BY_ANOTHER_TOOL and link.sha256 != known.sha256:
        return None
    return link if link.size or link.hash_origin == REPACKED else client.measured(link)


def settle_unpublished(settled: SettledRequest, services: Services, scratch: Path) -> None:
    """For --from-env: put a wheel made of its installed files in the place of each package that no index has."""
    from bundler.repack import from_installed

    inputs = settled.inputs
    indexes = Indexes(services.client, settled.sources, Rules(), inputs.requirements)

    def is_as_published(requirement: Requirement) -> bool:
        distribution = inputs.installed.get(requirement.name)
        if not distribution:
            return True
        # People patch a library where it is installed. conda changes files without telling RECORD.
        if distribution.direct_url or (distribution.installer != "conda" and from_installed.has_edits(distribution)):
            return False
        return packages().in_family(requirement.name) or any(
            map(requirement.allows, indexes.releases(requirement.name))
        )

    requirements, copied, left_out = [], [], []
    verdicts = threads.run_all(is_as_published, inputs.requirements, CONNECTIONS, patience=0)
    for requirement, is_published in zip(inputs.requirements, verdicts, strict=True):
        if is_published:
            requirements.append(requirement)
            continue
        distribution = inputs.installed[requirement.name]
        label = f"{requirement.name} {distribution.metadata.version}"
        # conda's builds link to conda's libraries.
        if distribution.record and distribution.installer != "conda":
            requirements.append(replace(requirement, url=from_installed.write_wheel(distribution, scratch).as_uri()))
            copied.append(label)
        else:
            left_out.append(label)
    inputs.requirements[:] = requirements
    if copied:
        words = f"no index has {names_listed(copied)} as installed, so that travels as a copy of the installed files"
        services.notes.warn("from-env", words)
    if left_out:
        words = f"left out {names_listed(left_out)}, which no index has: name a wheel or a folder for it, or use --with"
        services.notes.warn("from-env", words)
