"""uv.lock: one dependency graph for all platforms, which is walked from the project for each target."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qsl

from packaging.utils import canonicalize_name

from bundler.errors import UsageError
from bundler.net import hashes, urls
from bundler.request.inputs import PythonRange
from bundler.request.readers import uv_settings
from bundler.request.readers.lock import add_lock, file_url, lock_marker_holds, not_covered, other_than_pypi
from bundler.request.readers.reader import InputFile, Reader, Reading, RequirementRole
from bundler.request.readers.requirement_line import git_url, with_subdirectory
from bundler.request.readers.table import Table, parse_toml
from bundler.request.readers.uv_settings import ConflictItem
from bundler.request.requirement import Requirement, never
from bundler.system.graph import reachable
from bundler.target.model import Target

_FOLDER_SOURCES = ("virtual", "editable", "directory")


@dataclass(frozen=True, eq=False)
class _Package:
    name: str
    entry: Table
    release: Requirement | None  # None for the user's own projects, which do not travel


_Node = tuple[_Package, str]  # with one of its extras, or with ""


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

        reading.inputs.python_ranges.append(PythonRange([document.specifier("requires-python")], str(file.path)))
        if graph.own_projects:
            reading.leave_out_own_code(graph.own_projects, filter(Path.is_dir, graph.own_projects.values()))
        requirements = add_lock(graph.releases, graph.select, file, reading)
        if file.role is RequirementRole.REQUIREMENT:
            manifest = document.table("manifest")
            uv_settings.read_dependency_metadata(manifest, reading.inputs)
            overridden = {*_names_in(manifest, "overrides"), *_names_in(manifest, "excludes")} - {""}
            # Also when the lock has no release of it: an override that never applies takes a package out.
            left_out = [Requirement(name, origin=str(file.path), condition=never) for name in sorted(overridden)]
            for requirement in (*requirements, *left_out):
                if requirement.name in overridden:
                    reading.add(requirement, RequirementRole.OVERRIDE)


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
        self.offered_extras: set[str] = set()
        self.offered_groups = set(self._manifest.table("dependency-groups"))
        for root in self._roots:
            metadata = root.entry.table("metadata")
            self.offered_extras.update(root.entry.table("optional-dependencies"), metadata.texts("provides-extras"))
            self.offered_groups.update(root.entry.table("dev-dependencies"), metadata.table("requires-dev"))

        self._conflicts = uv_settings.conflicts_in(document, "")
        self._require_no_conflict(self._chosen())

    def select(self, target: Target) -> list[Requirement]:
        supported = self._document.texts("supported-markers")
        if supported and not any(lock_marker_holds(marker, target) for marker in supported):
            raise not_covered(self._document.path, target, *(f"it is for {marker}" for marker in supported))
        # An extra that one package asks of another can decide a conflict too. Only a walk finds those, and each
        # one that it finds can open more edges.
        taken = self._chosen()
        reached = self._walk(target, taken)
        while self._conflicts and not taken.issuperset(map(_choice_of, reached)):
            taken.update(map(_choice_of, reached))
            reached = self._walk(target, taken)
        self._require_no_conflict(taken)
        return [package.release for package, extra in reached if package.release and not extra]

    def _require_no_conflict(self, taken: set[ConflictItem]) -> None:
        roots = [root.name for root in self._roots]
        uv_settings.require_no_conflict(self._conflicts, taken, roots, self._document.path)

    def _chosen(self) -> set[ConflictItem]:
        chosen = set()
        for root in self._roots:
            chosen.add(ConflictItem(root.name, "project"))
            chosen.update(ConflictItem(root.name, "extra", extra) for extra in self._extras)
            chosen.update(ConflictItem(root.name, "group", group) for group in self._groups)
        return chosen

    def _walk(self, target: Target, taken: set[ConflictItem]) -> list[_Node]:
        """Each package that the target needs, once by itself and once for each extra that is asked of it."""
        active = set(map(_name_in_markers, taken))

        def followed(edges: Iterable[Table]) -> Iterator[_Node]:
            for edge in edges:
                name, extras = edge.text("name"), [*edge.texts("extra"), *edge.texts("extras")]
                # The edge to lib[gpu] is marked as holding only with that extra, which it switches on itself.
                own = {_name_in_markers(ConflictItem(name, "extra", extra)) for extra in extras}
                if lock_marker_holds(edge.text("marker"), target, active | own):
                    package = self._follow(edge, target)
                    yield from ((package, extra) for extra in ("", *extras))

        return list(reachable(followed(self._first_edges()), lambda node: followed(_edges(node[0].entry, node[1]))))

    def _first_edges(self) -> Iterator[Table]:
        yield from self._manifest.tables("requirements")  # a script's
        for group in self._groups:
            yield from self._manifest.table("dependency-groups").tables(group)
        for root in self._roots:
            for extra in ("", *self._extras):
                yield from _edges(root.entry, extra)
            for group in self._groups:
                yield from root.entry.table("dev-dependencies").tables(group)

    def _follow(self, edge: Table, target: Target) -> _Package:
        """The package that an edge leads to. It gives a version and a source only where the name is ambiguous."""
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


def _edges(entry: Table, extra: str) -> list[Table]:
    return entry.table("optional-dependencies").tables(extra) if extra else entry.tables("dependencies")


def _is_resolved_for(entry: Table, target: Target) -> bool:
    markers = entry.texts("resolution-markers")
    return not markers or any(lock_marker_holds(marker, target) for marker in markers)


def _choice_of(node: _Node) -> ConflictItem:
    package, extra = node
    return ConflictItem(package.name, "extra" if extra else "project", extra)


def _name_in_markers(choice: ConflictItem) -> str:
    """What uv calls an extra, a group or a project in the markers of a lock that has conflicts."""
    return "-".join(filter(None, [choice.kind, str(len(choice.project)), choice.project, choice.name]))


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
    allowed = hashes.of_files([(_filename(file), file.text("hash")) for file in files], f"{name} in {entry.path}")
    release = Requirement(name, hashes=allowed, origin=str(entry.path))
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
        return replace(release, url=with_subdirectory(source.text("url"), source.text("subdirectory")))
    for kind in ("path", *_FOLDER_SOURCES):
        if kind in source:
            return replace(release, url=file_url(urls.local_path(source.text(kind), folder)))
    raise entry.error("source", "is of no kind that fetch knows")


def _filename(file: Table) -> str:
    return file.text("filename") or urls.filename(file.text("url") or file.text("path"))
