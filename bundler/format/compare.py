"""Finds why a package is in a manifest, and how a manifest differs from its base's."""

from __future__ import annotations

from typing import Iterator

from packaging.utils import canonicalize_name

from bundler.format.manifest import AnyManifest, Environment, Package
from bundler.system.graph import reachable


def chains(environment: Environment, name: str) -> list[list[Package]]:
    """The shortest chain to *name* from each requested package that leads to it."""
    # A conda package can share its name with a wheel, so a parent of the same role comes first.
    by_name = {package.name: package for package in environment.packages}
    by_key = {(package.role, package.name): package for package in environment.packages}
    wanted = canonicalize_name(name)
    matches = [package for package in environment.packages if canonicalize_name(package.name) == wanted]

    def parents_of(package: Package) -> Iterator[Package]:
        return filter(None, (by_key.get((package.role, name)) or by_name.get(name) for name in package.required_by))

    found: dict[Package, list[Package]] = {}
    for package, child in reachable(matches, parents_of).items():
        found[package] = [package, *found[child]] if child else [package]
    return [chain for package, chain in found.items() if package.requested] or list(found.values())[:1]


def changes(base: AnyManifest, manifest: AnyManifest) -> Iterator[str]:
    """How an update differs from its base, a line for each package or added file."""
    base_environments = {environment.name: environment for environment in base.environments}
    for environment in manifest.environments:
        counterpart = base_environments.get(environment.name, base.environments[0])
        old_packages = {(package.role, package.name): package for package in counterpart.packages}
        where = f" ({environment.name})" if len(manifest.environments) > 1 else ""
        for package in environment.packages:
            old = old_packages.pop((package.role, package.name), None)
            if not old:
                yield f"added {package.name} {package.version}{where}"
            elif base.digest_of(old) != manifest.digest_of(package):
                yield f"changed {package.name} {old.version} to {package.version}{where}"
        for package in old_packages.values():
            yield f"dropped {package.name} {package.version}{where}"
    for file in manifest.added:
        if file.carried:
            yield f"added {file.name}"
