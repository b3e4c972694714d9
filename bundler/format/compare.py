"""Finds why a package is in a manifest, and how a manifest differs from its base's."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from packaging.utils import canonicalize_name

from bundler.format.manifest import AnyManifest, Environment, Package
from bundler.format.probe_file import NO_CONTENT
from bundler.format.recorded_request import VARIABLE, FormerPackage, package_key
from bundler.system.graph import reachable

_DIGEST_DIGITS = 16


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


def needs_by_key(environment: Environment) -> dict[str, list[str]]:
    """For each package, the keys of those that it needs."""
    by_name = {package.name: package.key for package in environment.packages}
    needs: dict[str, list[str]] = {package.key: [] for package in environment.packages}
    for package in environment.packages:
        for name in package.required_by:
            same_role = package_key(package.role, name)
            if parent := same_role if same_role in needs else by_name.get(name):
                needs[parent].append(package.key)
    return needs


class _Difference(NamedTuple):
    environment: Environment
    old: Package | None
    new: Package | None


def _differences(base: AnyManifest, manifest: AnyManifest) -> Iterator[_Difference]:
    base_environments = {environment.name: environment for environment in base.environments}
    for environment in manifest.environments:
        counterpart = base_environments.get(environment.name, base.environments[0])
        old_packages = {package.key: package for package in counterpart.packages}
        for package in environment.packages:
            old = old_packages.pop(package.key, None)
            if not old or base.digest_of(old) != manifest.digest_of(package):
                yield _Difference(environment, old, package)
        for package in old_packages.values():
            yield _Difference(environment, package, None)


def variables_of(manifest: AnyManifest) -> dict[str, str]:
    """Those of --env. Every environment of a bundle has the same."""
    return manifest.environments[0].variables


def changes(base: AnyManifest, manifest: AnyManifest) -> tuple[str, ...]:
    """How an update differs from its base, a line for each package, variable or added file."""
    return tuple(dict.fromkeys(_changes(base, manifest)))  # micromamba travels in two roles


def _changes(base: AnyManifest, manifest: AnyManifest) -> Iterator[str]:
    for environment, old, new in _differences(base, manifest):
        where = f" ({environment.name})" if len(manifest.environments) > 1 else ""
        if old and new and old.version == new.version and base.digest_of(old) == NO_CONTENT:
            yield f"restored {new.name} {new.version}{where}"
        elif old and new and old.version == new.version:
            version = "" if new.contents else f" {new.version}, under the same version"
            yield f"changed the {'files' if new.contents else 'code'} of {new.name}{version}{where}"
        elif old and new:
            yield f"changed {new.name} {old.version} to {new.version}{where}"
        elif package := old or new:
            version = "" if package.role == "folder" else f" {package.version}"
            yield f"{'added' if new else 'dropped'} {package.name}{version}{where}"
    old_variables, new_variables = variables_of(base), variables_of(manifest)
    yield from (f"set {name}={value}" for name, value in new_variables.items() if old_variables.get(name) != value)
    yield from (f"dropped {name}" for name in old_variables if name not in new_variables)
    old_names = {file.name for file in base.added}
    for file in manifest.added:
        if file.carried:
            yield f"{'changed' if file.name in old_names else 'added'} {file.name}"
    for name in sorted(old_names.difference(file.name for file in manifest.added)):
        yield f"dropped {name}"


def former_packages(
    base: AnyManifest, manifest: AnyManifest
) -> tuple[tuple[FormerPackage, ...], tuple[FormerPackage, ...]]:
    """The base's packages that an update replaces, and those that it drops."""
    replaced: dict[FormerPackage, None] = {}
    dropped: dict[FormerPackage, None] = {}
    for _, old, new in _differences(base, manifest):
        if old:
            former = FormerPackage(old.key, old.version, (base.digest_of(old) or "")[:_DIGEST_DIGITS], old.requested)
            (replaced if new else dropped)[former] = None
    for name in sorted(variables_of(base).keys() - variables_of(manifest).keys()):
        dropped[FormerPackage(package_key(VARIABLE, name), "", "")] = None
    return tuple(replaced), tuple(dropped)
