"""Plans exactly what the pylock.toml of `--locked` names. Nothing is resolved, added or upgraded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from bundler.catalog import backends
from bundler.catalog.packages import packages
from bundler.components.planned import PackagePart, PlannedEnvironment, SettledRequest
from bundler.components.wheels import plan as wheels
from bundler.components.wheels.building import builder_for
from bundler.components.wheels.every_patch_level import plan_every_patch_level
from bundler.errors import NoSolutionError, UsageError
from bundler.format.manifest import Environment, Package
from bundler.net.link import Link
from bundler.repack.declined import DeclinedError
from bundler.request.readers.lock import backend_of_release
from bundler.request.readers.pylock import LockedFile, PylockFile
from bundler.request.readers.table import load_toml, plain_text
from bundler.request.reading import start_reading
from bundler.request.services import Services
from bundler.request.sources import Sources
from bundler.solver.candidates import Candidate
from bundler.solver.finder import Finder
from bundler.system import text
from bundler.target import patch_levels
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

    select = patch_levels.cached(lock.select, plain_text(path))

    def plan_for(machine: Target, services: Services) -> PlannedEnvironment:
        return _plan(select(machine), machine, named_backends, settled, services)

    return plan_every_patch_level(target, plan_for, lambda machine: frozenset(select(machine)), (), services)


def _plan(
    files: Sequence[LockedFile],
    target: Target,
    named_backends: Sequence[str],
    settled: SettledRequest,
    services: Services,
) -> PlannedEnvironment:
    parts: dict[str, PackagePart] = {}
    for locked in files:
        link = _wheel(locked, target, settled, services)
        package = Package(locked.package.name, str(parse_wheel_filename(link.filename)[1]), "", requested=True)
        parts[package.name] = PackagePart(package, link)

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


def _wheel(locked: LockedFile, target: Target, settled: SettledRequest, services: Services) -> Link:
    """The wheel that the lock names, or the one that its source builds into."""
    link = locked.link
    if not (locked.is_source_tree or link.path):
        link = services.client.locate(link)
    if not link.filename.endswith(".whl"):
        build = builder_for(settled, services)
        if not build:
            return _repacked(locked, link, target, services)
        return build(link, locked.subdirectory, target)
    if link.url or link.path or services.client.cache.find(link.sha256):
        return link
    return _on_index(link, target, settled.sources, services)


def _repacked(locked: LockedFile, source: Link, target: Target, services: Services) -> Link:
    try:
        if locked.is_source_tree or locked.subdirectory:
            raise DeclinedError("it is not an sdist")
        wheel = services.client.repacker.wheel_of(source)
    except DeclinedError as error:
        raise NoSolutionError(
            f"the lock has only source for {source.filename} on {target.describe()}",
            f"it cannot be repacked: {error}",
            hint="add --build-sdists to build it here, which runs its code",
        ) from error
    name, version, _, _ = parse_wheel_filename(wheel.filename)
    if name != locked.package.name:
        raise NoSolutionError(f"the lock's source for {locked.package.name} is really {name}", hint="lock again")
    services.notes.tell(name, f"repacked {name} {version} from its sdist, with none of its code run")
    return wheel


def _on_index(link: Link, target: Target, sources: Sources, services: Services) -> Link:
    """Where a wheel can be had, for a lock that gives only a path, as a bundle's own does."""
    name, version, _, _ = parse_wheel_filename(link.filename)
    label = backends.of_label(version.local)
    torch_source = None
    if label and packages().in_family(name):
        torch_source = IndexSource(services.client, sources, label, target)
    finder = Finder(services, sources, target, TorchRules(torch_source, target))
    entries = finder.releases(name).get(version, [])
    url = next((entry.link.url for entry in entries if entry.filename == link.filename), None)
    if entries and not url:
        repacked = finder.candidate(name, version, pinned=True)
        if isinstance(repacked, Candidate) and repacked.link.sha256 == link.sha256:
            return repacked.link
    return replace(link, url=url)


def _backend(version: Version, link: Link, target: Target, services: Services) -> str:
    known = backend_of_release(version, link.url or "", target)
    return known or stated_build(services.client.wheels.read(link, "torch/version.py") or b"") or "cpu"
