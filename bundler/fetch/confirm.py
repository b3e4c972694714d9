"""Turns a draft into a manifest, by having each provider measure and confirm its downloaded files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timezone
from itertools import chain

from bundler.components.downloaded import DownloadedFile
from bundler.fetch import naming
from bundler.fetch.assemble import BaseFiles, Plan, with_unmet_needs
from bundler.format import compare
from bundler.format.manifest import Environment, File, Manifest, Package, PlannedFile
from bundler.net.verified import VerifiedFile


def downloaded_files(plan: Plan, verified_files: Mapping[str, VerifiedFile]) -> dict[str, DownloadedFile]:
    """Join each verified file to its entry in the plan. Both mappings are by path in the bundle."""
    base_files = BaseFiles(plan.base)
    downloads = {}
    for path, verified in verified_files.items():
        file = plan.draft.by_path[path].measured(verified.size, verified.sha256)
        # Where no hash is published, only the download shows that the base has the file already.
        is_in_base = base_files.find(plan.draft.roles_by_path.get(path), verified.sha256) is not None
        downloads[path] = DownloadedFile(replace(file, carried=not is_in_base), plan.links[path], verified)
    return downloads


def confirm(plan: Plan, downloads: Mapping[str, DownloadedFile]) -> Manifest:
    """The manifest, as yet without its notes and the names of the generated files."""
    draft, base, providers = plan.draft, plan.base, plan.providers
    files = {file.path: downloads[file.path].file if file.carried else _pinned(file) for file in draft.files}
    environments = []
    for environment in draft.environments:
        downloaded = _by_package(environment, downloads)
        for package, download in downloaded.items():
            files[package.file] = providers.of(package).measure(package, download, environment.target)
        for provider in providers:
            own = {package: download for package, download in downloaded.items() if providers.of(package) is provider}
            environment = provider.confirm(environment, own)
        environments.append(with_unmet_needs(environment))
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
    manifest = replace(manifest, id=manifest.identity(), changes=compare.changes(base, manifest) if base else ())
    manifest = plan.recorder.with_request(manifest)
    return replace(manifest, name=naming.bundle_name(manifest, providers.leader.title(environments[0])))


def _pinned(file: PlannedFile) -> File:
    assert file.size is not None and file.sha256, "a base's files and the installer's libraries are always pinned"
    return file.measured(file.size, file.sha256)


def _by_package(environment: Environment, downloads: Mapping[str, DownloadedFile]) -> dict[Package, DownloadedFile]:
    """The environment's files that are here. A package with several is split, so that each key has one."""
    pieces = chain.from_iterable(package.split() for package in environment.packages)
    return {piece: downloads[piece.file] for piece in pieces if piece.file in downloads}
