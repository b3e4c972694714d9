"""The names of a bundle and its environments, and where a bundle goes when no `-o` says."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from bundler.errors import BundleError
from bundler.format.bundle import open_bundle
from bundler.format.manifest import AnyManifest, Environment, Manifest
from bundler.format.pack.reader import Password


def environment_name(environment: Environment, taken: Collection[str]) -> str:
    words = [environment.backend, environment.target.platform]
    if environment.target.python:
        words.append(f"py{environment.target.python_series}")
    return next(name for name in _numbered("-".join(words)) if name not in taken)


def bundle_name(manifest: AnyManifest, title: Sequence[str]) -> str:
    environments = manifest.environments
    backends = [environment.backend for environment in environments if environment.backend != "none"]
    platforms = [environment.target.platform for environment in environments]
    pythons = [f"py{environment.target.python_series}" for environment in environments if environment.target.python]
    words = [*title, *dict.fromkeys(backends), *dict.fromkeys(platforms), *dict.fromkeys(pythons)]
    if manifest.base:
        words.append(f"update-{manifest.id[:8]}" if manifest.id else "update")
    return "-".join(words)


def default_output(manifest: AnyManifest, suffix: str, password: Password | None) -> Path:
    """The bundle's own name, numbered if that would replace a bundle that was fetched for something else."""
    for name in _numbered(manifest.name or "bundle"):
        path = Path(name + suffix)
        earlier = manifest_at(path, password)
        if not earlier or _asked_for(earlier) == _asked_for(manifest):
            return path
    raise AssertionError("the numbers never run out")


def manifest_at(path: Path, password: Password | None) -> Manifest | None:
    """The manifest of the bundle that writing to *path* would replace."""
    try:
        bundle = open_bundle(path, password=password)
    except BundleError:
        return None  # the writer decides whether what is there may be replaced
    # A folder that merely holds a bundle opens too.
    return bundle.manifest if bundle.location == path else None


def _asked_for(manifest: AnyManifest) -> set[str]:
    names = {file.name for file in manifest.added}
    for environment in manifest.environments:
        names.update(package.name for package in environment.packages if package.requested)
    return names


def _numbered(name: str) -> Iterator[str]:
    yield name
    for number in itertools.count(2):
        yield f"{name}-{number}"
