"""Reads the manifest that `--locked` names, and plans exactly its files. Nothing is resolved or upgraded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bundler.components.planned import EarlierBundle, PackagePart, PlannedEnvironment
from bundler.errors import UsageError
from bundler.fetch.providers import Providers
from bundler.format.bundle import open_manifest
from bundler.format.manifest import AnyManifest
from bundler.format.manifest_reader import read_draft
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.request.model import Request
from bundler.request.services import Notes
from bundler.system import disk, text
from bundler.target import fit
from bundler.target.model import Target
from bundler.torch_rules import fitting


def read_lock(request: Request) -> AnyManifest | None:
    """The manifest that `--locked` names. A pylock.toml is none: the leading provider reads that."""
    path = request.locked
    if not path:
        return None
    if path.suffix.lower() == ".toml":
        return None
    if request.extra or request.group:
        hint = "leave it out; it goes with a pylock.toml, or with a project or lock given to -r"
        raise UsageError(f"a manifest has no {'extras' if request.extra else 'groups'} to choose from", hint=hint)
    if path.is_file() and path.suffix.lower() == ".json":
        return read_draft(text.read_text(path).encode())
    if path.is_file() and ".zip" not in path.name.lower():
        raise UsageError(
            f"{path} is neither a pylock.toml nor a manifest.json",
            hint="give any other lock, or a hashed requirements file, to -r",
        )
    return open_manifest(path)


def nearest_copies(lock: EarlierBundle, location: Path, client: Client) -> dict[str, Link]:
    """The lock's links. A file that still lies in the lock's own bundle is taken from there."""
    folder = location if location.is_dir() else location.parent
    links = {}
    for path, link in lock.links.items():
        link = client.locate(link)
        beside = folder / path
        if not link.path and link.sha256 and beside.is_file() and disk.sha256_of(beside) == link.sha256:
            link = replace(link, path=beside)
        links[path] = link
    return links


def environments_in(
    lock: EarlierBundle, backends: Sequence[str], machines: Sequence[Target], providers: Providers, notes: Notes
) -> list[PlannedEnvironment]:
    """The lock's environments for these backends and machines, checked against what is now said of the machines."""
    environments = []
    for environment in lock.manifest.environments:
        alike = [machine for machine in machines if not fit.system_misfits(environment.target, machine)]
        if not alike or (backends and environment.backend not in backends):
            continue
        target = environment.target if environment.target in alike else alike[0]
        hint = "fetch for this target without --locked"
        fitting.require_fit(notes, environment.name, environment.needs, target, hint)
        parts = tuple(
            PackagePart(part.package, providers.of(part.package).relink(part, target))
            for part in lock.planned(environment).parts
        )
        environments.append(PlannedEnvironment(replace(environment, target=target), parts))
    if not environments or set(backends) - {planned.backend for planned in environments}:
        raise UsageError(
            "the lock has no environment for that backend and target",
            *(f"it has {environment.name}" for environment in lock.manifest.environments),
            hint="leave out the backend and the target's flags",
        )
    for note in lock.manifest.notes:
        notes.add(note)
    return environments
