"""Turns a draft into a manifest, by filling in and checking what only the files themselves can tell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timezone

from bundler.components.downloaded import DownloadedFile
from bundler.fetch import naming
from bundler.fetch.assemble import BaseFiles, Plan, with_unmet_needs
from bundler.fetch.providers import Providers
from bundler.format import compare
from bundler.format.manifest import AnyManifest, Environment, File, Manifest, Package, PlannedFile
from bundler.net.verified import VerifiedFile


def arrivals_of(
    plan: Plan, gathered: Mapping[str, VerifiedFile], base: AnyManifest | None
) -> dict[str, DownloadedFile]:
    """The files that are here, by their path in the bundle."""
    base_files = BaseFiles(base)
    downloads = {}
    for path, verified in gathered.items():
        file = plan.draft.by_path[path].measured(verified.size, verified.sha256)
        # Where no hash is published, only the download shows that the base has the file already.
        is_in_base = base_files.find(plan.draft.roles_by_path.get(path), verified.sha256) is not None
        downloads[path] = DownloadedFile(replace(file, carried=not is_in_base), plan.links[path], verified)
    return downloads


def confirm(
    plan: Plan, downloads: Mapping[str, DownloadedFile], base: AnyManifest | None, providers: Providers
) -> Manifest:
    """The manifest, as yet without its notes and the names of the generated files."""
    draft = plan.draft
    files = {file.path: downloads[file.path].file if file.carried else _pinned(file) for file in draft.files}
    environments = []
    for environment in draft.environments:
        files.update(_measure(environment, downloads, providers))
        environments.append(_confirm_environment(environment, downloads, providers))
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


def _arrived(environment: Environment, downloads: Mapping[str, DownloadedFile]) -> dict[Package, DownloadedFile]:
    """The environment's files that are here. A package with several is split, so that each key has one."""
    pieces = (piece for package in environment.packages for piece in package.split())
    return {piece: downloads[piece.file] for piece in pieces if piece.file in downloads}


def _measure(
    environment: Environment, downloads: Mapping[str, DownloadedFile], providers: Providers
) -> dict[str, File]:
    return {
        package.file: providers.of(package).measure(package, download, environment.target)
        for package, download in _arrived(environment, downloads).items()
    }


def _confirm_environment(
    environment: Environment, downloads: Mapping[str, DownloadedFile], providers: Providers
) -> Environment:
    for provider in providers:
        own_downloads = {
            package: download
            for package, download in _arrived(environment, downloads).items()
            if providers.of(package) is provider
        }
        environment = provider.confirm(environment, own_downloads)
    return with_unmet_needs(environment)
