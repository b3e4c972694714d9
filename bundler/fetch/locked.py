"""Plans exactly what a pylock.toml or an earlier manifest names. Nothing is resolved, added or upgraded."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from packaging import pylock
from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from bundler.catalog import backends, torch
from bundler.catalog.packages import packages
from bundler.components.r import cran
from bundler.components.wheels import plan as wheels
from bundler.components.wheels.build import Builder
from bundler.errors import NoSolutionError, UsageError
from bundler.format.bundle import open_manifest
from bundler.format.manifest import AnyManifest, Environment, Package
from bundler.format.manifest_reader import read_draft
from bundler.net import urls
from bundler.net.link import Link
from bundler.request.context import Context, Resolved
from bundler.request.spec import read_toml
from bundler.solver.finder import Finder
from bundler.system import disk, text
from bundler.target import fit, tags
from bundler.target.model import Needs, Target
from bundler.torch_rules import fitting, pairing
from bundler.torch_rules.torch_source import IndexSource, stated_build


def is_pylock(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def read_locked_manifest(path: Path) -> AnyManifest:
    if path.is_file() and path.suffix.lower() == ".json":
        return read_draft(text.read_text(path).encode())
    if path.is_file() and ".zip" not in path.name.lower():
        raise UsageError(
            f"{path} is neither a pylock.toml nor a manifest.json",
            hint="give a hashed requirements file to -r; `uv export --format pylock.toml` converts a uv.lock",
        )
    return open_manifest(path)


def locked_link(context: Context, manifest: AnyManifest, path: str, lock: Path) -> Link:
    """A file of the manifest. One that still lies in the manifest's own bundle is taken from there."""
    link = context.found(context.link_to(manifest, path))
    beside = (lock if lock.is_dir() else lock.parent) / path
    if not link.path and link.sha256 and beside.is_file() and disk.sha256_of(beside) == link.sha256:
        return replace(link, path=beside)
    return link


def from_manifest(
    context: Context, manifest: AnyManifest, lock: Path, wanted: list[str], machines: list[Target]
) -> list[Resolved]:
    """The manifest's environments for these backends and machines, checked against what is now said of them."""
    found = []
    for environment in manifest.environments:
        alike = [machine for machine in machines if not fit.system_misfits(environment.target, machine)]
        if not alike or (wanted and environment.backend not in wanted):
            continue
        target = environment.target if environment.target in alike else alike[0]
        fitting.require_fit(
            context, environment.name, environment.needs, target, "fetch for this target without --locked"
        )
        parts = []
        for package in environment.packages:
            link = locked_link(context, manifest, package.file, lock)
            agent = cran.user_agent(link.url or "", target) if package.role == "r-package" else None
            parts.append((package, replace(link, user_agent=agent)))
        found.append(Resolved(replace(environment, target=target), parts))
    if not found or set(wanted) - {each.environment.backend for each in found}:
        raise UsageError(
            "the lock has no environment for that backend and target",
            *(f"it has {environment.name}" for environment in manifest.environments),
            hint="leave out the backend and the target's flags",
        )
    for note in manifest.notes:
        context.note(note.subject, note.text, warning=note.warning)
    return found


def _link(context: Context, source: Any, folder: Path, target: Target) -> Link:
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
            context.warn(name, f"the lock has no SHA-256 for {name}, so it is taken as first seen")
        if (source.url or "").startswith("file:"):
            path = urls.local_path(source.url)
        link = Link(
            name, source.url if urls.is_remote(source.url or "") else None, sha256, source.size, hash_origin="lock"
        )
        link = replace(link, path=path) if path and path.is_file() else context.found(link)
        if name.endswith(".whl"):
            return link
    if not context.request.build_sdists:
        raise NoSolutionError(
            f"the lock has only source for {link.filename} on {target.describe()}",
            hint="add --build-sdists to build it here, which runs its code",
        )
    return Builder(context)(link, subdirectory, target)


def _with_url(context: Context, package: Package, link: Link, target: Target) -> Link:
    """A lock may give only a path, as a bundle's own does. The index may have the same bytes."""
    if link.url or link.path or context.client.cache.find(link.sha256):
        return link
    version = Version(package.version)
    label = backends.of_label(version.local)
    source = IndexSource(context, label, target) if label and packages().in_family(package.name) else None
    listed = [entry.link for entry in Finder(context, target, source, None).releases(package.name).get(version, [])]
    return replace(link, url=next((each.url for each in listed if each.filename == link.filename), None))


def _backend(context: Context, version: Version, link: Link, target: Target) -> str:
    named = backends.of_label(version.local) or backends.in_url(link.url or "")[0]
    known = (
        build.backend for build in torch.builds(target.platform) if build.version == str(version) and build.on_pypi
    )
    return (
        named or next(known, None) or stated_build(context.client.wheels.read(link, "torch/version.py") or b"") or "cpu"
    )


def from_pylock(context: Context, path: Path, target: Target, wanted: list[str]) -> Resolved:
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
    parts = []
    for entry, source in chosen:
        link = _link(context, source, path.parent, target)
        package = Package(entry.name, str(parse_wheel_filename(link.filename)[1]), "", requested=True)
        parts.append((package, _with_url(context, package, link, target)))
    versions = {package.name: Version(package.version) for package, _ in parts}
    backend, needs = "none", Needs()
    if "torch" in versions:
        backend = _backend(
            context, versions["torch"], next(link for each, link in parts if each.name == "torch"), target
        )
    if set(wanted) - {backend, "auto"}:
        raise UsageError(
            f"the lock is for {backend}, not {text.listing(wanted)}", hint="leave the backend out, or lock again"
        )
    if "torch" in versions:
        needs = wheels.torch_needs(context, versions["torch"], backend, target)
        pairing.warn_of_overrides(context, versions, backend, target)
    parts.sort(key=lambda part: part[0].name)
    return Resolved(Environment("", "wheels", backend, target, wheels.wheel_needs(needs, parts, target), ()), parts)
