"""Questions about a manifest: why a package is in it, and how it differs from its base."""

from __future__ import annotations

from typing import Iterator

from packaging.utils import canonicalize_name

from bundler.format.manifest import AnyManifest, Environment, Package


def chains(environment: Environment, name: str) -> list[list[Package]]:
    """The shortest chain to *name* from each requested package that leads to it."""
    by_name = {package.name: package for package in environment.packages}
    paths = [
        [package] for package in environment.packages if canonicalize_name(package.name) == canonicalize_name(name)
    ]
    seen = {path[0].name for path in paths}
    for path in paths:  # grows as it is walked, breadth first
        for parent in path[0].required_by:
            if parent in by_name and parent not in seen:
                seen.add(parent)
                paths.append([by_name[parent], *path])
    return [path for path in paths if path[0].requested] or paths[:1]


def changes(base: AnyManifest, manifest: AnyManifest) -> Iterator[str]:
    for environment in manifest.environments:
        alike = [each for each in base.environments if each.name == environment.name] or base.environments
        old = {package.name: package for package in alike[0].packages}
        where = f" ({environment.name})" if len(manifest.environments) > 1 else ""
        for package in environment.packages:
            before = old.pop(package.name, None)
            if not before:
                yield f"added {package.name} {package.version}{where}"
            elif base.by_path[before.file].sha256 != manifest.by_path[package.file].sha256:
                yield f"changed {package.name} {before.version} to {package.version}{where}"
        yield from (f"dropped {package.name} {package.version}{where}" for package in old.values())
    yield from (f"added {file.name}" for file in manifest.added if file.carried)
