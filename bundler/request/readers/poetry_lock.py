"""poetry.lock. Since Poetry 2 each package says where it applies; before, that takes a walk from the project."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from packaging.utils import canonicalize_name
from packaging.version import Version

from bundler.errors import UsageError
from bundler.net import urls
from bundler.request.readers import poetry_tables, poetry_versions
from bundler.request.readers.lock import Lock, add_lock, file_url, holds, other_than_pypi
from bundler.request.readers.project import Project
from bundler.request.readers.reader import InputFile, LineError, Reader, Reading
from bundler.request.readers.requirement_line import git_url, within
from bundler.request.readers.requirements_txt import sha256s_among
from bundler.request.readers.table import Table, load_toml, parse_toml
from bundler.request.requirement import Requirement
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

        groups: set[str]
        select: Callable[[Target], Iterable[Requirement]]
        if all("groups" in package.entry for package in packages):
            groups = {canonicalize_name(group) for package in packages for group in package.entry.texts("groups")}
            select = partial(_by_own_markers, packages, reading)
        elif beside.is_file():
            project = Project(load_toml(beside), reading)
            groups = project.groups
            roots = project.main_requirements(reading.extras)
            roots += [requirement for group in reading.groups for requirement in project.group_requirements(group)]
            select = _Graph(packages, roots, file).select
        else:
            groups = {package.entry.text("category") for package in packages} - {""}
            select = _Graph(packages, _guessed_roots(packages, document, reading), file).select
            reading.inputs.warnings.append(
                f"{file.path.name} is from before Poetry 2, and does not say all that the project itself asks for: "
                "keep its pyproject.toml beside it, or the bundle may hold other groups too"
            )

        reading.offer(file.path, extras, groups - ({_MAIN} - reading.groups))
        reading.inputs.python_ranges.append(poetry_tables.python_range(metadata, "python-versions"))
        if beside.is_file():
            reading.inputs.projects.append(beside.parent)
        add_lock(Lock([package.release for package in packages], select), file, reading)


def _by_own_markers(packages: Iterable[_Package], reading: Reading, target: Target) -> Iterator[Requirement]:
    for package in packages:
        entry = package.entry
        groups = [group for group in entry.texts("groups") if canonicalize_name(group) in {_MAIN, *reading.groups}]
        has_one_marker = not isinstance(entry.data.get("markers"), dict)
        markers = (entry.text("markers") if has_one_marker else entry.table("markers").text(group) for group in groups)
        if any(holds(marker, target, reading.extras) for marker in markers):
            yield package.release


class _Graph:
    def __init__(self, packages: Iterable[_Package], roots: Iterable[Requirement], file: InputFile) -> None:
        self._roots = list(roots)
        self._path = file.path
        self._by_name: dict[str, list[_Package]] = defaultdict(list)
        for package in packages:
            self._by_name[package.release.name].append(package)

    def select(self, target: Target) -> list[Requirement]:
        reached: dict[tuple[_Package, str], None] = {}
        chosen: dict[str, _Package] = {}
        requirements = [requirement for requirement in self._roots if requirement.applies(target)]
        for requirement in requirements:  # grows, so the project's own requirements choose first among two releases
            package = chosen.get(requirement.name) or self._best(requirement, target)
            if not package:
                continue  # Poetry once left pip and setuptools out. If it is needed, the plan is refused for it.
            chosen[requirement.name] = package
            for extra in ("", *sorted(requirement.extras)):
                if (package, extra) not in reached:
                    reached[package, extra] = None
                    requirements += _dependencies(package.entry, extra, target)
        return [package.release for package in chosen.values()]

    def _best(self, requirement: Requirement, target: Target) -> _Package | None:
        candidates = self._by_name[requirement.name]
        if len(candidates) < 2:
            return next(iter(candidates), None)

        def merit(package: _Package) -> tuple[bool, bool, bool, Version]:
            release = package.release
            version = Version(release.pin or "0")
            is_from_there = (release.index, release.url) == (other_than_pypi(requirement.index or ""), requirement.url)
            pythons = poetry_tables.python_range(package.entry, "python-versions")
            return requirement.allows(version), is_from_there, pythons.allows(target.python_full), version

        return max(candidates, key=merit)


def _dependencies(entry: Table, extra: str, target: Target) -> Iterator[Requirement]:
    """What a package needs on the target by itself, or besides that for one extra."""
    extras = entry.table("extras")
    listed = _names_in(line for name in extras if canonicalize_name(name) == extra for line in extras.texts(name))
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
            if holds(marker, target, [extra]):
                asked = frozenset(map(canonicalize_name, variant.texts("extras")))
                yield Requirement(canonicalize_name(name), versions, asked)


def _guessed_roots(packages: list[_Package], document: Table, reading: Reading) -> list[Requirement]:
    """With no project to ask: the packages that nothing else in the lock accounts for."""
    extras = document.table("extras")
    chosen = _names_in(
        line for name in extras if canonicalize_name(name) in reading.extras for line in extras.texts(name)
    )
    wanted = [
        package
        for package in packages
        if package.entry.text("category") in ("", _MAIN, *reading.groups)
        and (not package.entry.flag("optional") or package.release.name in chosen)
    ]
    needs = {package.release.name: _names_in(package.entry.table("dependencies")) for package in wanted}
    needed = {name for names in needs.values() for name in names}
    roots: list[str] = []
    accounted_for: set[str] = set()
    # Those that something needs come last, and count only if they are in a ring, as torch and triton are.
    for name in sorted(needs, key=lambda name: name in needed):
        if name in accounted_for:
            continue
        roots.append(name)
        waiting = [name]
        while waiting:
            current = waiting.pop()
            accounted_for.add(current)
            waiting += needs.get(current, set()) - accounted_for
    return [Requirement(name) for name in roots]


def _names_in(lines: Iterable[str]) -> set[str]:
    """Of lines like "PySocks (>=1.5.6)"."""
    return {canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in lines}


def _release(entry: Table, metadata: Table) -> Requirement:
    written_name = entry.required_text("name")
    name = canonicalize_name(written_name)
    # Older locks keep the hashes apart, under a name that is spelled one way or the other.
    apart = metadata.table("files")
    files = entry.tables("files") or apart.tables(written_name) or apart.tables(name)
    stated_hashes = [file.text("hash") for file in files]
    stated_hashes += [f"sha256:{digest}" for digest in metadata.table("hashes").texts(written_name)]
    release = Requirement(
        name, entry.specifier("version", "=="), hashes=sha256s_among(stated_hashes), origin=str(entry.path)
    )

    source = entry.table("source")
    kind, location, subdirectory = source.text("type"), source.text("url"), source.text("subdirectory")
    if kind == "git":
        commit = source.text("resolved_reference") or source.text("reference")
        return replace(release, url=git_url(location, commit, subdirectory))
    if kind == "url":
        return replace(release, url=within(location, subdirectory))
    if kind in ("file", "directory"):
        return replace(release, url=within(file_url(urls.local_path(location, entry.path.parent)), subdirectory))
    if location:
        return replace(release, index=other_than_pypi(poetry_tables.source_url(source.text("reference"), location)))
    return release
