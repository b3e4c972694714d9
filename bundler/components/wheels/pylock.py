"""Plans exactly what the pylock.toml of `--locked` names. Nothing is resolved, added or upgraded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging import pylock
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from bundler.catalog import backends
from bundler.catalog.packages import packages
from bundler.components.planned import PackagePart, PlannedEnvironment, SettledRequest
from bundler.components.wheels import plan as wheels
from bundler.components.wheels.build import Builder
from bundler.errors import NoSolutionError, UsageError
from bundler.format.manifest import Environment, Package
from bundler.net import urls
from bundler.net.link import Link
from bundler.request.readers.lock import backend_of_release, file_url
from bundler.request.readers.pylock import Artifact, PylockFile
from bundler.request.readers.requirement_line import git_url
from bundler.request.readers.table import load_toml
from bundler.request.reading import start_reading
from bundler.request.services import Services
from bundler.request.sources import Sources
from bundler.solver.finder import Finder
from bundler.system import text
from bundler.target.model import Needs, Target
from bundler.torch_rules import pairing
from bundler.torch_rules.solver_rules import TorchRules
from bundler.torch_rules.torch_source import IndexSource, stated_build


def plan_from_pylock(
    path: Path, target: Target, named_backends: Sequence[str], settled: SettledRequest, services: Services
) -> PlannedEnvironment:
    reading = start_reading(settled.request)
    lock = PylockFile(load_toml(path), reading, with_own_project=reading.may_build)
    reading.require_choices_were_offered()
    for remark in reading.inputs.remarks:
        services.notes.tell("requirements", remark)

    parts: dict[str, PackagePart] = {}
    for entry, artifact in lock.select(target):
        link = _link_to(artifact, path.parent, services)
        if not link.filename.endswith(".whl"):
            link = _built(link, artifact, target, settled, services)
        version = parse_wheel_filename(link.filename)[1]
        if not (link.url or link.path or services.client.cache.find(link.sha256)):
            link = replace(link, url=_url_on_index(link, target, settled.sources, services))
        parts[entry.name] = PackagePart(Package(entry.name, str(version), "", requested=True), link)

    versions = {name: Version(part.package.version) for name, part in parts.items()}
    backend = _backend(versions["torch"], parts["torch"].link, target, services) if "torch" in parts else "none"
    if set(named_backends) - {backend, "auto"}:
        hint = "leave the backend out, or lock again"
        raise UsageError(f"the lock is for {backend}, not {text.listing(named_backends)}", hint=hint)
    needs = Needs()
    if "torch" in parts:
        needs = wheels.torch_needs(services.notes, versions["torch"], backend, target)
        pairing.warn_of_overrides(services.notes, versions, backend, target)

    ordered = tuple(parts[name] for name in sorted(parts))
    needs = wheels.wheel_needs(needs, ordered, target)
    environment = Environment(name="", kind="wheels", backend=backend, target=target, needs=needs, packages=())
    return PlannedEnvironment(environment, ordered)


def _link_to(artifact: Artifact, folder: Path, services: Services) -> Link:
    path = urls.local_path(artifact.path or "", folder)
    if isinstance(artifact, pylock.PackageDirectory):
        return Link(path.resolve().name, path=path)
    if isinstance(artifact, pylock.PackageVcs):
        repository = artifact.url or file_url(path)
        return Link(urls.filename(repository), git_url(repository, artifact.commit_id, subdirectory=""))

    url = artifact.url or ""
    if url.startswith("file:"):
        path = urls.local_path(url)
    filename = urls.filename(url or path.name) if isinstance(artifact, pylock.PackageArchive) else artifact.filename
    sha256 = artifact.hashes.get("sha256", "").lower() or None
    if not sha256:
        services.notes.warn(filename, f"the lock has no SHA-256 for {filename}, so its bytes cannot be checked")
    link = Link(filename, url if urls.is_remote(url) else None, sha256, artifact.size, hash_origin="lock")
    return replace(link, path=path) if path.is_file() else services.client.locate(link)


def _built(source: Link, artifact: Artifact, target: Target, settled: SettledRequest, services: Services) -> Link:
    if not settled.request.build_sdists:
        raise NoSolutionError(
            f"the lock has only source for {source.filename} on {target.describe()}",
            hint="add --build-sdists to build it here, which runs its code",
        )
    build = Builder(services, settled.sources, settled.inputs.build_constraints)
    return build(source, getattr(artifact, "subdirectory", None) or "", target)


def _url_on_index(link: Link, target: Target, sources: Sources, services: Services) -> str | None:
    """A lock may give only a path, as a bundle's own does. The index may have the same bytes."""
    name, version, _, _ = parse_wheel_filename(link.filename)
    label = backends.of_label(version.local)
    torch_source = None
    if label and packages().in_family(name):
        torch_source = IndexSource(services.client, sources, label, target)
    finder = Finder(services, sources, target, TorchRules(torch_source, target))
    entries = finder.releases(name).get(version, [])
    return next((entry.link.url for entry in entries if entry.filename == link.filename), None)


def _backend(version: Version, link: Link, target: Target, services: Services) -> str:
    known = backend_of_release(version, link.url or "", target)
    return known or stated_build(services.client.wheels.read(link, "torch/version.py") or b"") or "cpu"
