"""pdm.lock. Since PDM 2.11 each package says where it applies; before, that takes a walk from the project.

The lock does not say which index a file came from, so the sources are those of the pyproject.toml beside it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from bundler.errors import UsageError
from bundler.net import hashes, urls
from bundler.request.inputs import PythonRange
from bundler.request.readers import pdm_tables
from bundler.request.readers.lock import (
    add_lock,
    file_url,
    is_file_of_pypi,
    likely_roots,
    lock_marker_holds,
    not_covered,
)
from bundler.request.readers.project import Project, requirements_from_lines
from bundler.request.readers.reader import InputFile, Reader, Reading, RequirementRole
from bundler.request.readers.requirement_line import git_url, with_subdirectory
from bundler.request.readers.table import Table, load_toml, parse_toml
from bundler.request.requirement import Requirement
from bundler.request.sources import is_for_torch
from bundler.system.graph import reachable
from bundler.target import tags
from bundler.target.model import Target

_DEFAULT = "default"
# How the name of a platform in a lock's targets begins and ends, as in manylinux_2_17_x86_64.
_PLATFORM_NAMES = {
    "linux-x86_64": ("manylinux", "x86_64"),
    "linux-aarch64": ("manylinux", "aarch64"),
    "windows-x86_64": ("windows", "amd64"),
    "macos-arm64": ("macos", "arm64"),
    "macos-x86_64": ("macos", "x86_64"),
}


@dataclass(frozen=True, eq=False)
class _Build:
    """Some of a package's files, and the requirement that takes one of them."""

    release: Requirement
    wheels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Package:
    """One entry. A package has one of its own, and another for each set of its extras that something asks for."""

    name: str
    entry: Table
    extras: frozenset[str]
    builds: Sequence[_Build]  # the most preferred first

    def release_for(self, target: Target) -> Requirement:
        """The newest build that has a wheel for the target, and of those the best wheel. Failing that, the last."""
        fitting = []
        for build in self.builds:
            ranks = [tags.rank(wheel, target) for wheel in build.wheels]
            fitting += [(Version(build.release.pin or "0"), -rank, build) for rank in ranks if rank is not None]
        return (max(fitting, key=lambda fit: fit[:2])[2] if fitting else self.builds[-1]).release


class PdmLockReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        is_marked = file.has(r"\[metadata\]") and file.has("lock_version =") and file.has("content_hash =")
        return file.is_named("pdm*.lock") or is_marked

    def read(self, file: InputFile, reading: Reading) -> None:
        document = parse_toml(file.content, file.path)
        metadata = document.table("metadata")
        if metadata.text("lock_version")[:2] not in ("3.", "4."):
            hint = "give the output of `pdm export` to -r"
            raise UsageError(f"{file.path} is not a pdm.lock of version 3 or 4", hint=hint)
        beside = file.path.with_name("pyproject.toml")
        settings = load_toml(beside) if beside.is_file() else Table({}, beside)
        project = Project(settings, reading) if "project" in settings else None

        groups = _chosen_groups(metadata, project, file, reading)
        excluded = pdm_tables.add_exclusions(settings, reading)
        packages = _packages(document, settings, reading)
        graph = None
        if not all("groups" in package.entry for package in packages):
            graph = _Graph(packages, project, groups, file, reading)

        def select(target: Target) -> list[Requirement]:
            _require_covered(metadata, target)
            chosen = graph.walk(target, excluded) if graph else _by_own_markers(packages, groups, target)
            return [
                package.release_for(target) for package in chosen if package.builds and package.name not in excluded
            ]

        builds = chain.from_iterable(package.builds for package in packages)
        requirements = add_lock([build.release for build in builds], select, file, reading)
        _add_python_range(metadata, project, reading)
        # An index of PyTorch's is that of the packages that name it, and says nothing of the backend by itself.
        addresses = pdm_tables.addresses(settings, reading.inputs)
        reading.inputs.addresses += [address for address in addresses if not is_for_torch(address.location)]
        if project:
            reading.inputs.projects.append(project.folder)
        overridden = pdm_tables.overridden_names(settings) if file.role is RequirementRole.REQUIREMENT else ()
        for requirement in requirements:
            if requirement.name in overridden:
                reading.add(requirement, RequirementRole.OVERRIDE)


def _chosen_groups(metadata: Table, project: Project | None, file: InputFile, reading: Reading) -> set[str]:
    """PDM calls extras groups too. With no project to tell them apart, either flag chooses one."""
    locked: set[str] = set(map(canonicalize_name, metadata.texts("groups")))
    if "groups" not in metadata and project:
        locked = project.extras | project.groups
    extras = locked & (project.extras if project else reading.extras)
    groups = (locked - extras - {_DEFAULT}) | (locked & reading.groups)
    reading.offer(file.path, extras, groups)
    return {_DEFAULT} | (extras & reading.extras) | (groups & reading.groups)


def _by_own_markers(packages: Iterable[_Package], groups: set[str], target: Target) -> Iterator[_Package]:
    for package in packages:
        is_in_group = groups.intersection(map(canonicalize_name, package.entry.texts("groups")))
        if is_in_group and lock_marker_holds(package.entry.text("marker"), target):
            yield package


class _Graph:
    """The dependencies in a lock whose packages do not say which groups and targets they are for."""

    def __init__(
        self, packages: Sequence[_Package], project: Project | None, groups: set[str], file: InputFile, reading: Reading
    ) -> None:
        self._by_name: dict[str, list[_Package]] = defaultdict(list)
        self._needs: dict[_Package, list[Requirement]] = {}
        needed_names: dict[str, set[str]] = defaultdict(set)
        for package in packages:
            lines, origin = package.entry.texts("dependencies"), package.entry.origin("dependencies")
            self._needs[package] = requirements_from_lines(lines, origin, file.path.parent, reading)
            self._by_name[package.name].append(package)
            needed_names[package.name].update({each.name for each in self._needs[package]} - {package.name})

        if project:
            self._roots = project.requirements(reading.extras & groups, reading.groups & groups)
            return
        self._roots = []
        for root in likely_roots(needed_names):
            locked_extras = [package.extras for package in self._by_name[root.name]]
            self._roots.append(replace(root, extras=frozenset().union(*locked_extras)))
        reading.inputs.warnings.append(
            f"{file.path.name} does not say which packages the project itself asks for: keep its pyproject.toml "
            "beside it, or the bundle may hold other groups too"
        )

    def walk(self, target: Target, excluded: Collection[str]) -> Iterable[_Package]:
        def followed(requirements: Iterable[Requirement]) -> Iterator[_Package]:
            for requirement in requirements:
                packages = self._packages_for(requirement) if requirement.applies(target) else []
                # PDM still follows the extras of a package that is excluded.
                yield from (package for package in packages if package.extras or package.name not in excluded)

        return reachable(followed(self._roots), lambda package: followed(self._needs[package]))

    def _packages_for(self, requirement: Requirement) -> list[_Package]:
        if requirement.name:
            return [package for package in self._by_name[requirement.name] if package.extras <= requirement.extras]
        # A project may give only a path or an address.
        found = []
        for package in self._needs:
            if any(build.release.url == requirement.url for build in package.builds):
                found.append(package)
        return found


def _require_covered(metadata: Table, target: Target) -> None:
    start, end = _PLATFORM_NAMES[target.platform]
    platforms = [locked_for.text("platform") for locked_for in metadata.tables("targets")]
    if platforms and not any(not name or (name.startswith(start) and name.endswith(end)) for name in platforms):
        raise not_covered(metadata.path, target, *(f"it is for {name}" for name in dict.fromkeys(platforms)))


def _add_python_range(metadata: Table, project: Project | None, reading: Reading) -> None:
    alternatives: list[SpecifierSet] = []
    for locked_for in metadata.tables("targets"):
        try:
            alternatives += map(SpecifierSet, locked_for.text("requires_python").split("||"))
        except ValueError as error:
            raise locked_for.error("requires_python", "is not a range of versions") from error
    if alternatives:
        reading.inputs.python_ranges.append(PythonRange(alternatives, str(metadata.path)))
    elif project:
        reading.inputs.python_ranges += project.python_ranges


def _packages(document: Table, settings: Table, reading: Reading) -> list[_Package]:
    packages = []
    for entry in document.tables("package"):
        name = canonicalize_name(entry.required_text("name"))
        extras = frozenset(map(canonicalize_name, entry.texts("extras")))
        builds: Sequence[_Build] = ()
        if entry.text("path") in (".", "./"):
            reading.leave_out_own_code([name], [document.path.parent])
        elif not extras:
            # Older locks keep the files apart.
            apart = document.table("metadata", "files").tables(f"{name} {entry.text('version')}")
            builds = _builds(name, entry, entry.tables("files") or apart, settings, reading)
        packages.append(_Package(name, entry, extras, builds))
    return packages


def _builds(name: str, entry: Table, files: Sequence[Table], settings: Table, reading: Reading) -> list[_Build]:
    origin = str(entry.path)
    if url := _direct_url(entry, reading):
        version = entry.specifier("version", "==") if "version" in entry else SpecifierSet()
        return [_Build(Requirement(name, version, url=url, hashes=_hashes(name, files), origin=origin))]

    # PDM drops a label such as +cu118 from the version, and lists the files of every build that its sources have.
    entry.required_text("version")
    locked_version = entry.specifier("version", "==")
    by_build: dict[tuple[SpecifierSet, str | None], list[Table]] = defaultdict(list)
    for file in sorted(files, key=lambda file: not _filename(file).endswith(".whl")):
        version = locked_version
        with suppress(InvalidWheelFilename):
            version = SpecifierSet(f"=={parse_wheel_filename(_filename(file))[1]}")
        is_elsewhere = urls.is_remote(file.text("url")) and not is_file_of_pypi(file.text("url"))
        by_build[version, file.text("url") if is_elsewhere else None].append(file)

    builds = []
    for (version, url), its_files in (by_build or {(locked_version, None): []}).items():
        release = Requirement(name, version, url=url, hashes=_hashes(name, its_files), origin=origin)
        if not url:
            release = replace(release, index=_index_for(release, settings, reading))
        builds.append(_Build(release, tuple(name for name in map(_filename, its_files) if name.endswith(".whl"))))
    return builds


def _index_for(release: Requirement, settings: Table, reading: Reading) -> str | None:
    """The source that includes the package; or else, for a build such as +cu118, PyTorch's index for that build."""
    if index := pdm_tables.index_for(release.name, settings, reading.inputs):
        return index
    label = (release.pin or "").partition("+")[2]
    sources = settings.table("tool", "pdm").tables("source")
    named = (source.text("url") for source in sources if source.text("url").rstrip("/").endswith(f"/{label}"))
    return next(map(reading.inputs.expand, named), None) if label else None


def _hashes(name: str, files: Sequence[Table]) -> hashes.UserHashes:
    return hashes.of_files([(_filename(file), file.text("hash")) for file in files], f"{name} in the lock")


def _filename(file: Table) -> str:
    return file.text("file") or urls.filename(file.text("url"))


def _direct_url(entry: Table, reading: Reading) -> str | None:
    subdirectory, expand = entry.text("subdirectory"), reading.inputs.expand
    if "git" in entry:
        return git_url(expand(entry.text("git")), entry.text("revision") or entry.text("ref"), subdirectory)
    location = (entry.text("path") or entry.text("url")).replace("file:///${PROJECT_ROOT}", ".")
    if not location:
        return None
    is_remote = urls.is_remote(location)
    url = expand(location) if is_remote else file_url(urls.local_path(location, entry.path.parent))
    return with_subdirectory(url, subdirectory)
