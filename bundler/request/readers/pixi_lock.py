"""pixi.lock: for each environment and platform, a flat list of conda's packages and of files from Python's indexes.

The files are taken exactly. conda's packages are taken from PyPI at their versions, as those of `conda list` are, so a
lock that has any is not a whole environment: the wheels may need packages that conda's builds do not.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from urllib.parse import parse_qsl, unquote

import yaml
from packaging.utils import canonicalize_name

from bundler.catalog.conda_names import conda_names
from bundler.errors import UsageError
from bundler.net import hashes, urls
from bundler.request.inputs import Address, AddressUse, Stated
from bundler.request.readers import conda
from bundler.request.readers.conda import CondaPackage
from bundler.request.readers.lock import add_lock, file_url, is_file_of_pypi, not_covered, other_than_pypi
from bundler.request.readers.pixi_manifest import choose_environment
from bundler.request.readers.reader import InputFile, Reader, Reading, RequirementRole, names_listed
from bundler.request.readers.requirement_line import git_url, with_subdirectory
from bundler.request.readers.table import Table
from bundler.request.requirement import Requirement
from bundler.request.sources import is_for_torch
from bundler.target.model import Target

_VERSIONS = ("4", "5", "6", "7")
_KINDS = ("conda", "conda_source", "pypi")
_CONDA_FILE = re.compile(r"(.+)-([^-]+)-([^-]+)\.(?:conda|tar\.bz2)")
_DEEPEST = 32  # a lock nests six deep
# Locks run to megabytes, which the loader in Python takes ten times as long to read.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class PixiLockReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        is_marked = file.has("version: *[0-9]") and file.has("environments:") and file.has("packages:")
        return file.is_named("pixi.lock") or is_marked

    def read(self, file: InputFile, reading: Reading) -> None:
        document = _parse(file)
        environments = document.table("environments")
        name = choose_environment(list(environments), file.path, reading)
        if name not in environments:
            raise UsageError(f"{file.path} has no default environment", hint="choose one with --group")
        environment = environments.table(name)
        by_platform = _entries_by_platform(document, environment, reading)

        def platform_of(target: Target) -> str:
            if target.platform not in by_platform:
                raise not_covered(
                    file.path, target, f"its environment {name} is for {names_listed(environment.table('packages'))}"
                )
            return target.platform

        platforms_of: dict[Table, frozenset[str]] = defaultdict(frozenset)
        for platform, entries in by_platform.items():
            for entry in entries:
                platforms_of[entry] |= {platform}
        releases = {entry: _release(entry, reading) for entry in platforms_of if _kind_of(entry) == "pypi"}

        def select(target: Target) -> Iterator[Requirement]:
            return filter(None, map(releases.get, by_platform[platform_of(target)]))

        add_lock(filter(None, releases.values()), select, file, reading)
        packages = _conda_packages(
            {entry: where for entry, where in platforms_of.items() if entry not in releases}, reading
        )
        conda.add_packages(packages, file, reading, platform_of=platform_of)
        if file.role is RequirementRole.REQUIREMENT:
            conda.add_backend_clues(packages, reading)
        conda.warn_of_channels((channel.text("url") for channel in environment.tables("channels")), file, reading)
        _add_indexes(environment, reading)
        if len(by_platform) == 1:
            reading.inputs.target_defaults.setdefault("platform", Stated(min(by_platform), str(file.path)))


def _parse(file: InputFile) -> Table:
    hint = "run `pixi lock` again. The usual cause is an unfinished merge"
    try:
        # The loader in C would overflow the stack, so the depth is measured first.
        depth = 0
        for event in yaml.parse(file.content, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                raise yaml.YAMLError(f"it is nested more than {_DEEPEST} deep")
        data = yaml.load(file.content, _LOADER)
    except yaml.YAMLError as error:
        why = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise UsageError(f"{file.path} is not valid YAML", why, hint=hint) from error
    if not isinstance(data, dict) or data.get("version") not in _VERSIONS:
        what = f"{file.path} is not a pixi.lock of version {_VERSIONS[0]} to {_VERSIONS[-1]}"
        raise UsageError(what, hint="give the project's pixi.toml or pyproject.toml to -r")
    return Table(data, file.path)


def _kind_of(entry: Table) -> str:
    """Before version 6 it is the value of a key, and since then the key of the package's location."""
    return entry.text("kind") or next((kind for kind in _KINDS if kind in entry), "")


def _location(entry: Table) -> str:
    return entry.text(_kind_of(entry)) or entry.text("url") or entry.required_text("path")


def _entries_by_platform(document: Table, environment: Table, reading: Reading) -> dict[str, list[Table]]:
    """The environment's packages on each platform that a target can have, with Linux first."""
    records = {_location(entry): entry for entry in document.tables("packages")}
    # Since version 7 a platform may have a name of its own, such as linux-64-cuda.
    subdirs = {entry.text("name"): entry.text("subdir") for entry in document.tables("platforms")}
    listed = environment.table("packages")
    by_platform: dict[str, list[Table]] = {}
    for subdir, platform in conda.SUBDIRS.items():
        names = [
            name
            for name in dict.fromkeys([*subdirs, *listed])
            if name in listed and (subdirs.get(name) or name) == subdir
        ]
        if len(names) > 1:
            reading.inputs.warnings.append(
                f"took {names[0]} of {document.path.name}, and not {names_listed(names[1:])}"
            )
        if names:
            by_platform[platform] = []
            for reference in listed.tables(names[0]):
                if _location(reference) not in records:
                    raise reference.error(_kind_of(reference), "is not among the lock's packages")
                by_platform[platform].append(records[_location(reference)])
    return by_platform


def _release(entry: Table, reading: Reading) -> Requirement | None:
    """None for the project itself."""
    name, location = canonicalize_name(entry.required_text("name")), _location(entry).removeprefix("direct+")
    release = Requirement(name, origin=str(entry.path))
    if "version" in entry:
        release = replace(release, specifier=entry.specifier("version", "=="))
    address, _, fragment = location.partition("#")
    in_fragment = dict(parse_qsl(fragment))

    if location.startswith("git+"):
        repository, _, query = address.partition("?")
        subdirectory = dict(parse_qsl(query)).get("subdirectory") or in_fragment.get("subdirectory", "")
        # The commit is the fragment; older locks have it after an @, as pip does.
        return replace(release, url=git_url(repository, "" if in_fragment else fragment, subdirectory))
    if urls.is_remote(location):
        release = replace(release, hashes=_hashes(entry, fragment))
        if release.hashes and is_file_of_pypi(address):
            return release
        return replace(release, url=with_subdirectory(address, in_fragment.get("subdirectory", "")))
    if os.path.normpath(location) == ".":
        reading.leave_out_own_code([name], [entry.path.parent])
        return None
    path = urls.local_path(location, entry.path.parent)
    # A folder's hash is that of its pyproject.toml.
    return replace(release, url=file_url(path), hashes=_hashes(entry) if path.is_file() else frozenset())


def _hashes(entry: Table, fragment: str = "") -> hashes.UserHashes:
    stated = hashes.in_table({name: entry.text(name) for name in ("sha256", "md5") if name in entry})
    return hashes.all_of(stated + hashes.in_fragment(fragment), f"{entry.text('name')} in the lock")


def _conda_packages(platforms_of: Mapping[Table, frozenset[str]], reading: Reading) -> list[CondaPackage]:
    packages: dict[Table, CondaPackage] = {}
    from_source = set()
    for entry, platforms in platforms_of.items():
        if filename := _CONDA_FILE.fullmatch(unquote(_location(entry).rpartition("/")[2])):
            name, version, build = filename.groups()
            package = CondaPackage(name.lower(), f"=={version}", build, str(entry.path), platforms)
            packages[entry] = replace(package, pypi_name=_pypi_name(entry, name))
        else:
            from_source.add(entry.text("name") or re.split(r"[\[ ]", _location(entry))[0])
    if from_source:
        reading.inputs.warnings.append(
            f"left out {names_listed(from_source)}, which pixi builds from source, and carried what it needs"
        )

    needed: set[str] = set()
    worth_naming: set[str] = set()
    for entry, package in packages.items():
        needs = _needs(entry)
        needed.update(needs)
        if package.name != "python" and not {"python", "python_abi"}.isdisjoint(needs):
            worth_naming.update([package.name], (name for name in needs if not name.startswith("lib")))
    # Wheels hold their own copies of libraries, and --with brings along what a program needs.
    indirect = needed - worth_naming
    return [replace(package, is_indirect=package.name in indirect) for package in packages.values()]


def _needs(entry: Table) -> list[str]:
    return [re.split(r"[\s<>=!~\[]", spec)[0] for spec in entry.texts("depends")]


def _pypi_name(entry: Table, name: str) -> str | None:
    """pixi's purls name each project that it finds in the package, the vendored ones too. A lock may have none."""
    projects = re.findall(r"pkg:pypi/([\w.-]+)", " ".join(entry.texts("purls")))
    expected = canonicalize_name(conda_names().on_pypi(name) or name)
    if projects and expected not in map(canonicalize_name, projects):
        return str(projects[0])
    # The name of a build for Python's stable ABI does not show that it is for Python.
    return expected if projects or entry.text("noarch") == "python" else None


def _add_indexes(environment: Table, reading: Reading) -> None:
    """For the packages that conda had provided. The files of the others have their addresses."""
    for index in environment.texts("indexes"):
        if other_than_pypi(index) and not is_for_torch(index):
            reading.inputs.addresses.append(Address(index, AddressUse.EXTRA_INDEX, environment.origin("indexes")))
