"""Turns a draft into a manifest, by filling in and checking what only the files themselves can tell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timezone

from bundler.components.arrival import Arrival
from bundler.fetch import naming
from bundler.fetch.assemble import Plan
from bundler.fetch.providers import Providers
from bundler.format import compare
from bundler.format.manifest import AnyManifest, Environment, File, Manifest, PlannedFile
from bundler.net.verified import VerifiedFile


def arrivals_of(plan: Plan, gathered: Mapping[str, VerifiedFile], base: AnyManifest | None) -> dict[str, Arrival]:
    """The files that are here, by their path in the bundle."""
    in_base = {file.sha256 for file in base.files} if base else set()
    arrivals = {}
    for path, verified in gathered.items():
        file = plan.draft.by_path[path].measured(verified.size, verified.sha256)
        # Where no hash is published, only the download shows that the base has the file already.
        arrivals[path] = Arrival(replace(file, carried=verified.sha256 not in in_base), plan.links[path], verified)
    return arrivals


def confirm(plan: Plan, arrivals: Mapping[str, Arrival], base: AnyManifest | None, providers: Providers) -> Manifest:
    """The manifest, as yet without its notes and the names of the generated files."""
    draft = plan.draft
    files = {file.path: arrivals[file.path].file if file.carried else _pinned(file) for file in draft.files}
    environments = []
    for environment in draft.environments:
        files.update(_measure(environment, arrivals, providers))
        environments.append(_confirm_environment(environment, arrivals, providers))
    manifest = Manifest(
        format_version=draft.format_version,
        id="",
        files=tuple(files.values()),
        environments=tuple(environments),
        base=draft.base,
        base_name=draft.base_name,
        created=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        installer=tuple(map(_pinned, draft.installer)),
    )
    manifest = replace(manifest, id=manifest.identity(), changes=tuple(compare.changes(base, manifest)) if base else ())
    return replace(manifest, name=naming.bundle_name(manifest, providers.leader.title(environments[0])))


def _pinned(file: PlannedFile) -> File:
    assert file.size is not None and file.sha256, "a base's files and the installer's libraries are always pinned"
    return file.measured(file.size, file.sha256)


def _measure(environment: Environment, arrivals: Mapping[str, Arrival], providers: Providers) -> dict[str, File]:
    return {
        package.file: providers.of(package).measure(package, arrivals[package.file], environment.target)
        for package in environment.packages
        if package.file in arrivals
    }


def _confirm_environment(
    environment: Environment, arrivals: Mapping[str, Arrival], providers: Providers
) -> Environment:
    for provider in providers:
        own_arrivals = {
            package: arrivals[package.file]
            for package in environment.packages
            if package.file in arrivals and providers.of(package) is provider
        }
        environment = provider.confirm(environment, own_arrivals)
    return environment
