"""uv.lock: a graph for all platforms at once, which is walked from the project for each target."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qsl

from packaging.utils import canonicalize_name

from bundler.errors import NoSolutionError, UsageError
from bundler.net import urls
from bundler.request.inputs import PythonRange
from bundler.request.readers import uv_settings
from bundler.request.readers.lock import Lock, add_lock, file_url, holds, other_than_pypi
from bundler.request.readers.reader import InputFile, Reader, Reading, names_listed
from bundler.request.readers.requirement_line import git_url, within
from bundler.request.readers.requirements_txt import sha256s_among
from bundler.request.readers.table import Table, parse_toml
from bundler.request.requirement import Requirement
from bundler.target.model import Target

_FOLDER_SOURCES = ("virtual", "editable", "directory")


@dataclass(frozen=True, eq=False)
class _Package:
    name: str
    entry: Table
    release: Requirement | None  # None for the user's own projects, which do not travel

    @property
    def extras(self) -> set[str]:
        declared = self.entry.table("metadata").texts("provides-extras")
        return {*self.entry.table("optional-dependencies"), *declared}

    @property
    def groups(self) -> set[str]:
        return {*self.entry.table("dev-dependencies"), *self.entry.table("metadata", "requires-dev")}


class UvLockReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        is_marked = file.has(r"\[\[package\]\]") and file.has(r"source = \{ *(registry|virtual|editable) ")
        return file.is_named("uv.lock", "*.py.lock") or is_marked

    def read(self, file: InputFile, reading: Reading) -> None:
        document = parse_toml(file.content, file.path)
        if document.data.get("version") != 1:
            raise UsageError(
                f"{file.path} is not a uv.lock of version 1",
                hint="give the output of `uv export --format pylock.toml` to -r",
            )
        graph = _Graph(document, reading)
        reading.offer(file.path, graph.offered_extras, graph.offered_groups)
        graph.require_no_conflict()

        inputs = reading.inputs
        inputs.python_ranges.append(PythonRange([document.specifier("requires-python")], str(file.path)))
        if graph.own_projects:
            inputs.remarks.append(
                f"carried what {names_listed(graph.own_projects)} needs: its own code is not in the bundle"
            )
        inputs.projects += [folder for folder in graph.own_projects.values() if folder.is_dir()]
        manifest = document.table("manifest")
        overridden = [*_names_in(manifest, "overrides"), *_names_in(manifest, "excludes")]
        add_lock(Lock(graph.releases, graph.select, set(filter(None, overridden))), file, reading)


class _Graph:
    def __init__(self, document: Table, reading: Reading) -> None:
        self._document = document
        self._manifest = document.table("manifest")
        self._extras = reading.extras
        self._groups = reading.groups
        self._by_name: dict[str, list[_Package]] = defaultdict(list)
        self.releases: list[Requirement] = []
        self.own_projects: dict[str, Path] = {}

        indexes = uv_settings.indexes_beside(document.path)
        members = self._manifest.texts("members")
        roots: list[_Package] = []
        member_packages: list[_Package] = []
        for entry in document.tables("package"):
            name = canonicalize_name(entry.required_text("name"))
            source = entry.table("source")
            folder = next((source.text(kind) for kind in _FOLDER_SOURCES if kind in source), None)
            if name in members or folder == "." or "virtual" in source:
                package = _Package(name, entry, None)
                self.own_projects[name] = document.path.parent / (folder or ".")
                (roots if folder == "." else member_packages).append(package)
            else:
                release = _release(name, entry, indexes, reading.inputs.flat_indexes)
                package = _Package(name, entry, release)
                self.releases.append(release)
            self._by_name[name].append(package)
        # As for `uv sync`: a workspace whose root is no project stands for all of its members.
        self._roots = roots or member_packages
        self.offered_extras = {extra for root in self._roots for extra in root.extras}
        self.offered_groups = {group for root in self._roots for group in root.groups}
        self.offered_groups.update(self._manifest.table("dependency-groups"))

    def require_no_conflict(self) -> None:
        chosen = self._chosen()
        for conflict in self._document.rows("conflicts"):
            clashing = [item for item in conflict if _conflict_name_of(item) in chosen]
            if len(clashing) > 1:
                raise uv_settings.conflict_error(self._document.path, clashing)

    def select(self, target: Target) -> list[Requirement]:
        supported = self._document.texts("supported-markers")
        if supported and not any(holds(marker, target) for marker in supported):
            raise NoSolutionError(
                f"{self._document.path} does not cover {target.describe()}",
                *(f"it is for {marker}" for marker in supported),
                hint="give the --platform and --python that it was made for",
            )
        # An extra that one package asks of another can decide a conflict too, and only a walk finds those.
        active = self._chosen()
        reached = self._walk(target, active)
        active |= {_conflict_name("extra", package.name, extra) for package, extra in reached if extra}
        if self._document.items("conflicts"):
            reached = self._walk(target, active)
        return [package.release for package, extra in reached if package.release and not extra]

    def _chosen(self) -> set[str]:
        names = set()
        for root in self._roots:
            names.add(_conflict_name("project", root.name))
            names.update(_conflict_name("extra", root.name, extra) for extra in self._extras)
            names.update(_conflict_name("group", root.name, group) for group in self._groups)
        return names

    def _walk(self, target: Target, active: set[str]) -> list[tuple[_Package, str]]:
        """Each package that the target needs, once by itself and once for each extra that is asked of it."""
        reached: dict[tuple[_Package, str], None] = {}
        edges = list(self._first_edges())
        while edges:
            edge = edges.pop()
            if not holds(edge.text("marker"), target, active):
                continue
            package = self._follow(edge, target)
            for extra in ("", *edge.texts("extra"), *edge.texts("extras")):
                if (package, extra) in reached:
                    continue
                reached[package, extra] = None
                optional = package.entry.table("optional-dependencies")
                edges += optional.tables(extra) if extra else package.entry.tables("dependencies")
        return list(reached)

    def _first_edges(self) -> Iterator[Table]:
        yield from self._manifest.tables("requirements")  # a script's
        for group in self._groups:
            yield from self._manifest.table("dependency-groups").tables(group)
        for root in self._roots:
            yield from root.entry.tables("dependencies")
            for extra in self._extras:
                yield from root.entry.table("optional-dependencies").tables(extra)
            for group in self._groups:
                yield from root.entry.table("dev-dependencies").tables(group)

    def _follow(self, edge: Table, target: Target) -> _Package:
        """An edge gives a version and a source only where the name is not enough."""
        candidates = self._by_name[canonicalize_name(edge.required_text("name"))]
        for key in ("version", "source"):
            if key in edge:
                candidates = [package for package in candidates if package.entry.data.get(key) == edge.data[key]]
        if len(candidates) > 1:
            # The manifest's requirements are no edges, and leave the choice to each package's own markers.
            candidates = [package for package in candidates if _is_resolved_for(package.entry, target)]
        if not candidates:
            raise edge.error("name", f"is {edge.text('name')}, which the lock does not have")
        return candidates[0]


def _is_resolved_for(entry: Table, target: Target) -> bool:
    markers = entry.texts("resolution-markers")
    return not markers or any(holds(marker, target) for marker in markers)


def _conflict_name(kind: str, package: str, *choice: str) -> str:
    """What uv calls an extra, a group or a project in the markers of a lock that has conflicts."""
    return "-".join([kind, str(len(package)), package, *choice])


def _conflict_name_of(item: Table) -> str:
    for kind in ("extra", "group"):
        if kind in item:
            return _conflict_name(kind, item.text("package"), item.text(kind))
    return _conflict_name("project", item.text("package"))


def _names_in(manifest: Table, key: str) -> Iterator[str]:
    for item in manifest.items(key):
        if isinstance(item, str):
            yield canonicalize_name(item)
        elif isinstance(item, dict):
            entry = Table(item, manifest.path, f"manifest.{key}.")
            # One that holds only beneath some package lists its own.
            yield from _names_in(entry, "dependencies") if "dependencies" in entry else [entry.required_text("name")]


def _release(
    name: str, entry: Table, indexes: Mapping[str, uv_settings.UvIndex], flat_indexes: set[str]
) -> Requirement:
    source, folder = entry.table("source"), entry.path.parent
    files = [*entry.tables("wheels"), *entry.tables("sdist")]
    stated_hashes = [file.text("hash") for file in files]
    # The PyTorch index has no hash for some files, and the hashes of their neighbours must not rule them out.
    hashes = sha256s_among(stated_hashes) if all(stated_hashes) else frozenset()
    release = Requirement(name, hashes=hashes, origin=str(entry.path))
    if "version" in entry:
        release = replace(release, specifier=entry.specifier("version", "=="))

    if "registry" in source:
        location = uv_settings.location_of(source.text("registry"), folder)
        known = indexes.get(location)
        if (known and known.is_flat) or uv_settings.looks_flat(location):
            flat_indexes.add(location)
        return replace(release, index=other_than_pypi(known.url_with_login if known else location))
    if "git" in source:
        address, _, commit = source.text("git").partition("#")
        repository, _, query = address.partition("?")
        return replace(release, url=git_url(repository, commit, dict(parse_qsl(query)).get("subdirectory", "")))
    if "url" in source:
        return replace(release, url=within(source.text("url"), source.text("subdirectory")))
    for kind in ("path", *_FOLDER_SOURCES):
        if kind in source:
            return replace(release, url=file_url(urls.local_path(source.text(kind), folder)))
    raise entry.error("source", "is of no kind that fetch knows")
