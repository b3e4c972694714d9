"""poetry.lock. Since Poetry 2 each package says where it applies; before, that takes a walk from the project."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from packaging.utils import canonicalize_name
from packaging.version import Version

from bundler.errors import UsageError
from bundler.net import hashes, urls
from bundler.request.readers import poetry_tables, poetry_versions
from bundler.request.readers.lock import (
    Select,
    add_indexes_instead_of_pypi,
    add_lock,
    file_url,
    likely_roots,
    lock_marker_holds,
    other_than_pypi,
)
from bundler.request.readers.project import Project
from bundler.request.readers.reader import InputFile, LineError, Reader, Reading
from bundler.request.readers.requirement_line import git_url, with_subdirectory
from bundler.request.readers.table import Table, load_toml, parse_toml
from bundler.request.requirement import Requirement
from bundler.system.graph import reachable
from bundler.target.model import Target

_MAIN = "main"


@dataclass(frozen=True, eq=False)
class _Package:
    entry: Table
    release: Requirement


class PoetryLockReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        return file.is_named("poetry.lock") or (file.has(r"\[\[package\]\]") and file.has("content-hash ="))

    def read(self, file: InputFile, reading: Reading) -> None:
        document = parse_toml(file.content, file.path)
        metadata = document.table("metadata")
        if not metadata or metadata.text("lock-version")[:2] not in ("", "1.", "2."):
            hint = "give the output of `poetry export` to -r"
            raise UsageError(f"{file.path} is not a poetry.lock of version 1 or 2", hint=hint)
        packages = [_Package(entry, _release(entry, metadata)) for entry in document.tables("package")]
        extras = set(map(canonicalize_name, document.table("extras")))
        beside = file.path.with_name("pyproject.toml")

        groups: set[str] = set()
        select: Select
        if all("groups" in package.entry for package in packages):
            for package in packages:
                groups.update(map(canonicalize_name, package.entry.texts("groups")))
            select = partial(_by_own_markers, packages, reading)
        elif beside.is_file():
            project = Project(load_toml(beside), reading)
            groups = project.groups
            select = _Graph(packages, project.requirements(reading.extras, reading.groups)).select
        else:
            groups = {package.entry.text("category") for package in packages} - {""}
            select = _Graph(packages, _guessed_roots(packages, document, reading)).select
            reading.inputs.warnings.append(
                f"{file.path.name} is from before Poetry 2, and does not say all that the project itself asks for: "
                "keep its pyproject.toml beside it, or the bundle may hold other groups too"
            )

        reading.offer(file.path, extras, groups - ({_MAIN} - reading.groups))
        reading.inputs.python_ranges.append(poetry_tables.python_range(metadata, "python-versions"))
        releases = add_lock([package.release for package in packages], select, file, reading)
        if beside.is_file():
            reading.inputs.projects.append(beside.parent)
            addresses = poetry_tables.PoetryTables(load_toml(beside), reading).addresses()
            add_indexes_instead_of_pypi(addresses, releases, file, reading)


def _by_own_markers(packages: Iterable[_Package], reading: Reading, target: Target) -> Iterator[Requirement]:
    for package in packages:
        entry = package.entry
        groups = [group for group in entry.texts("groups") if canonicalize_name(group) in {_MAIN, *reading.groups}]
        has_one_marker = not isinstance(entry.data.get("markers"), dict)
        markers = (entry.text("markers") if has_one_marker else entry.table("markers").text(group) for group in groups)
        if any(lock_marker_holds(marker, target, reading.extras) for marker in markers):
            yield package.release


class _Graph:
    def __init__(self, packages: Iterable[_Package], roots: Iterable[Requirement]) -> None:
        self._roots = list(roots)
        self._by_name: dict[str, list[_Package]] = defaultdict(list)
        for package in packages:
            self._by_name[package.release.name].append(package)

    def select(self, target: Target) -> list[Requirement]:
        chosen: dict[str, _Package] = {}

        def followed(requirements: Iterable[Requirement]) -> Iterator[tuple[_Package, str]]:
            for requirement in requirements:
                # Poetry once left pip and setuptools out. If one is needed, the plan is refused for it.
                if package := chosen.get(requirement.name) or self._best(requirement, target):
                    chosen[requirement.name] = package
                    yield from ((package, extra) for extra in ("", *sorted(requirement.extras)))

        # Breadth first, so the project's own requirements choose first between two releases.
        roots = followed(requirement for requirement in self._roots if requirement.applies(target))
        reachable(roots, lambda node: followed(_dependencies(node[0].entry, node[1], target)))
        return [package.release for package in chosen.values()]

    def _best(self, requirement: Requirement, target: Target) -> _Package | None:
        candidates = self._by_name[requirement.name]
        if len(candidates) < 2:
            return next(iter(candidates), None)

        def preference(package: _Package) -> tuple[bool, bool, bool, Version]:
            release = package.release
            version = Version(release.pin or "0")
            is_from_there = (release.index, release.url) == (other_than_pypi(requirement.index or ""), requirement.url)
            pythons = poetry_tables.python_range(package.entry, "python-versions")
            return requirement.allows(version), is_from_there, pythons.allows(target.python_full), version

        return max(candidates, key=preference)


def _dependencies(entry: Table, extra: str, target: Target) -> Iterator[Requirement]:
    """What a package needs on the target by itself, or besides that for one extra."""
    listed = poetry_tables.packages_of_extras(entry, [extra])
    dependencies = entry.table("dependencies")
    for name in dependencies:
        for variant in poetry_tables.variants_of(dependencies, name):
            if variant.flag("optional") and canonicalize_name(name) not in listed:
                continue
            try:
                marker = poetry_tables.marker_of(variant)
                versions = poetry_versions.alternatives(variant.text("version"))[-1]
            except LineError as error:
                raise dependencies.error(name, "is not a range of versions") from error
            if lock_marker_holds(marker, target, [extra]):
                asked = frozenset(map(canonicalize_name, variant.texts("extras")))
                yield Requirement(canonicalize_name(name), versions, asked)


def _guessed_roots(packages: list[_Package], document: Table, reading: Reading) -> list[Requirement]:
    """With no project to ask: the packages that nothing else in the lock accounts for."""
    chosen = poetry_tables.packages_of_extras(document, reading.extras)
    wanted = [
        package
        for package in packages
        if package.entry.text("category") in ("", _MAIN, *reading.groups)
        and (not package.entry.flag("optional") or package.release.name in chosen)
    ]
    return likely_roots(
        {each.release.name: poetry_tables.names_in(each.entry.table("dependencies")) for each in wanted}
    )


def _release(entry: Table, metadata: Table) -> Requirement:
    written_name = entry.required_text("name")
    name = canonicalize_name(written_name)
    # Older locks keep the hashes apart, under a name that is spelled one way or the other.
    apart = metadata.table("files")
    files = entry.tables("files") or apart.tables(written_name) or apart.tables(name)
    stated = [(file.text("file"), file.text("hash")) for file in files]
    stated += [("", f"sha256:{digest}") for digest in metadata.table("hashes").texts(written_name)]
    allowed = hashes.of_files(stated, f"{name} in {entry.path}")
    release = Requirement(name, entry.specifier("version", "=="), hashes=allowed, origin=str(entry.path))

    source = entry.table("source")
    kind, location, subdirectory = source.text("type"), source.text("url"), source.text("subdirectory")
    if kind == "git":
        commit = source.text("resolved_reference") or source.text("reference")
        return replace(release, url=git_url(location, commit, subdirectory))
    if kind == "url":
        return replace(release, url=with_subdirectory(location, subdirectory))
    if kind in ("file", "directory"):
        return replace(
            release, url=with_subdirectory(file_url(urls.local_path(location, entry.path.parent)), subdirectory)
        )
    if location:
        return replace(release, index=other_than_pypi(poetry_tables.source_url(source.text("reference"), location)))
    return release
