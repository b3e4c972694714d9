"""Plans exactly what a pylock.toml names. Nothing is resolved, added or upgraded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from packaging import pylock
from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from bundler.catalog import backends, torch
from bundler.catalog.packages import packages
from bundler.components.planned import Part, PlannedEnvironment
from bundler.components.wheels import plan as wheels
from bundler.components.wheels.build import Builder
from bundler.errors import NoSolutionError, UsageError
from bundler.format.manifest import Environment, Package
from bundler.net import urls
from bundler.net.link import Link
from bundler.request.services import Services
from bundler.request.sources import Sources
from bundler.request.spec import read_toml
from bundler.solver.finder import Finder
from bundler.system import text
from bundler.target import tags
from bundler.target.model import Needs, Target
from bundler.torch_rules import pairing
from bundler.torch_rules.solver_rules import TorchRules
from bundler.torch_rules.torch_source import IndexSource, stated_build


def _link(services: Services, builder: Builder | None, source: Any, folder: Path, target: Target) -> Link:
    """The wheel for one entry of a lock."""
    path = urls.local_path(source.path, folder) if source.path else None
    subdirectory = getattr(source, "subdirectory", None) or ""
    if isinstance(source, pylock.PackageVcs):
        link = Link(
            urls.filename(source.url or str(path)),
            f"git+{source.url or cast(Path, path).absolute().as_uri()}@{source.commit_id}",
        )
    elif isinstance(source, pylock.PackageDirectory):
        link = Link(cast(Path, path).resolve().name, path=path)
    else:
        name = getattr(source, "filename", None) or urls.filename(source.url or source.path)
        sha256 = source.hashes.get("sha256", "").lower() or None
        if not sha256:
            services.notes.warn(name, f"the lock has no SHA-256 for {name}, so it is taken as first seen")
        if (source.url or "").startswith("file:"):
            path = urls.local_path(source.url)
        link = Link(
            name, source.url if urls.is_remote(source.url or "") else None, sha256, source.size, hash_origin="lock"
        )
        link = replace(link, path=path) if path and path.is_file() else services.client.locate(link)
        if name.endswith(".whl"):
            return link
    if not builder:
        raise NoSolutionError(
            f"the lock has only source for {link.filename} on {target.describe()}",
            hint="add --build-sdists to build it here, which runs its code",
        )
    return builder(link, subdirectory, target)


def _with_url(services: Services, sources: Sources, package: Package, link: Link, target: Target) -> Link:
    """A lock may give only a path, as a bundle's own does. The index may have the same bytes."""
    if link.url or link.path or services.client.cache.find(link.sha256):
        return link
    version = Version(package.version)
    label = backends.of_label(version.local)
    source = (
        IndexSource(services.client, sources, label, target) if label and packages().in_family(package.name) else None
    )
    finder = Finder(services, sources, target, TorchRules(source, target))
    listed = [entry.link for entry in finder.releases(package.name).get(version, [])]
    return replace(link, url=next((each.url for each in listed if each.filename == link.filename), None))


def _backend(services: Services, version: Version, link: Link, target: Target) -> str:
    named = backends.of_label(version.local) or backends.in_url(link.url or "")[0]
    known = (
        build.backend for build in torch.builds(target.platform) if build.version == str(version) and build.on_pypi
    )
    return (
        named
        or next(known, None)
        or stated_build(services.client.wheels.read(link, "torch/version.py") or b"")
        or "cpu"
    )


def plan_from_pylock(
    path: Path, target: Target, wanted: Sequence[str], sources: Sources, services: Services, *, may_build: bool
) -> PlannedEnvironment:
    try:
        lock = pylock.Pylock.from_dict(read_toml(path))
        order = [Tag(*tag.split("-")) for tag in tags.tag_ranks(target)]
        chosen = list(lock.select(environment=cast(Any, tags.marker_values(target)), tags=order))
    except pylock.PylockValidationError as error:
        raise UsageError(f"{path} is not a valid pylock.toml", str(error), hint="export it again") from None
    except pylock.PylockSelectError as error:
        raise NoSolutionError(
            f"{path} does not cover {target.describe()}",
            str(error),
            hint="give the --platform and --python that it was made for",
        ) from None
    builder = Builder(services, sources) if may_build else None
    parts = []
    for entry, source in chosen:
        link = _link(services, builder, source, path.parent, target)
        package = Package(entry.name, str(parse_wheel_filename(link.filename)[1]), "", requested=True)
        parts.append(Part(package, _with_url(services, sources, package, link, target)))
    versions = {package.name: Version(package.version) for package, _ in parts}
    backend, needs = "none", Needs()
    if "torch" in versions:
        backend = _backend(
            services, versions["torch"], next(link for each, link in parts if each.name == "torch"), target
        )
    if set(wanted) - {backend, "auto"}:
        raise UsageError(
            f"the lock is for {backend}, not {text.listing(wanted)}", hint="leave the backend out, or lock again"
        )
    if "torch" in versions:
        needs = wheels.torch_needs(services.notes, versions["torch"], backend, target)
        pairing.warn_of_overrides(services.notes, versions, backend, target)
    parts.sort(key=lambda part: part[0].name)
    return PlannedEnvironment(
        Environment("", "wheels", backend, target, wheels.wheel_needs(needs, parts, target), ()), tuple(parts)
    )
