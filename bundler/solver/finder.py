"""Finds, for one target, the file that stands for each release of a package."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from bundler.archive.wheel import Metadata, parse_metadata
from bundler.catalog.packages import packages
from bundler.errors import NoSolutionError
from bundler.format.manifest import Package
from bundler.net.failures import AbsentError, UnreachableError
from bundler.net.index import Entry
from bundler.net.link import Link, link_from_url
from bundler.net.metadata import NeedsDownloadError
from bundler.request.services import Services
from bundler.request.sources import Sources, instant
from bundler.request.want import Want
from bundler.system import text
from bundler.target import tags
from bundler.target.model import Target
from bundler.torch_rules.torch_source import TorchSource

_SDIST = re.compile(r"(.+?)-([0-9][^-]*(?:-[0-9]+)?)\.(?:tar\.gz|zip|tgz|tar\.bz2)")
Build = Callable[[Link, str, Target], Link]  # source, the project's folder inside it, and the target


class BuildError(NoSolutionError):
    """Source did not become a wheel that suits the target."""


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    version: Version
    link: Link  # a wheel, or source that has yet to be built
    url: str | None = None  # as a direct requirement wrote it
    kept: Package | None = None  # as the base bundle has it

    @property
    def is_source(self) -> bool:
        return not self.link.filename.endswith(".whl")

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class Passed:
    """Why a release cannot be used."""

    reason: str
    cause: str  # python, source, platform, date, yanked, hash, torch, metadata or floor


@cache
def _version(words: str) -> Version | None:
    try:
        return Version(words)
    except InvalidVersion:
        return None


@cache
def python_allowed(requires_python: str | None, python: str) -> bool:
    try:
        return SpecifierSet(requires_python or "").contains(python, prereleases=True)
    except InvalidSpecifier:
        return True  # as pip does: old releases have many such slips


def _build_tag(filename: str) -> tuple[int, str]:
    parts = filename.split("-")
    match = re.match(r"([0-9]+)(.*)", parts[2]) if len(parts) == 6 else None
    return (int(match[1]), match[2]) if match else (-1, "")


def _by_version(name: str, entries: Sequence[Entry]) -> dict[Version, list[Entry]]:
    grouped: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        if entry.filename.endswith(".whl"):
            parts = entry.filename.split("-")
            if len(parts) in (5, 6):
                grouped.setdefault((parts[0], parts[1]), []).append(entry)
        elif match := _SDIST.fullmatch(entry.filename):
            grouped.setdefault((match[1], match[2]), []).append(entry)
    releases: dict[Version, list[Entry]] = {}
    for (project, words), files in grouped.items():
        if canonicalize_name(project) == name and (version := _version(words)):
            releases.setdefault(version, []).extend(files)
    return dict(sorted(releases.items(), key=lambda release: release[0], reverse=True))


class Finder:
    def __init__(
        self, services: Services, sources: Sources, target: Target, source: TorchSource | None, build: Build | None
    ) -> None:
        self.services, self.sources, self.client = services, sources, services.client
        self.target, self.source, self._build = target, source, build
        self._once = self.client.prefetcher.once
        self.kept: dict[str, Candidate] = {}

    @property
    def may_build(self) -> bool:
        return self._build is not None

    def _general(self, name: str) -> list[Entry]:
        """From the first index that has the name, so that a public package cannot stand in for a private one."""
        for index in self.sources.indexes:
            try:
                if entries := self.client.page(f"{index}/{name}/"):
                    return entries
            except AbsentError as error:
                # 403 may hide a private package, and going on to the next index would then fetch a stranger's.
                if error.status == 403:
                    raise
        return []

    def releases(self, name: str) -> dict[Version, list[Entry]]:
        """Newest first."""

        def find() -> dict[Version, list[Entry]]:
            source = self.source if self.source and packages().in_family(name) else None
            listed = source.entries(name) if source else None
            loose = [entry for url in self.sources.find_links for entry in self.client.page(url)]
            releases = _by_version(name, [*(self._general(name) if listed is None else listed), *loose])
            if not source:
                return releases
            ours = {
                version: [each for each in files if source.is_ours(name, version, each)]
                for version, files in releases.items()
            }
            return {version: files for version, files in ours.items() if files}

        return self._once((self, "releases", name), find)

    def candidate(
        self, name: str, version: Version, hashes: frozenset[str] = frozenset(), *, pinned: bool = False
    ) -> Candidate | Passed:
        return self._once((self, name, version, hashes, pinned), lambda: self._candidate(name, version, hashes, pinned))

    def _candidate(self, name: str, version: Version, hashes: frozenset[str], pinned: bool) -> Candidate | Passed:
        files = self.releases(name)[version]
        wheels = [entry for entry in files if entry.filename.endswith(".whl")]
        ranks = {entry: rank for entry in wheels if (rank := tags.rank(entry.filename, self.target)) is not None}
        # A build tag carries a fix, so the highest wins. A local copy of a published file is matched to it later.
        ordered = sorted(ranks, key=lambda entry: ranks[entry])
        ordered.sort(key=lambda entry: _build_tag(entry.filename), reverse=True)
        sources = [entry for entry in files if entry not in wheels]
        buildable = self._build and name not in packages().never_build
        objections = []
        for entry in [*ordered, *(sources if buildable else ())]:
            link = entry.link
            if objection := self._objection(link, hashes, pinned):
                objections.append(objection)
            elif name == "torch" and self.source and (reason := self.source.objection(version, link, pinned)):
                return Passed(reason, "torch")
            else:
                return Candidate(
                    name,
                    version,
                    replace(link, one_of=hashes, hash_origin="lock") if hashes and not link.sha256 else link,
                )
        objections += filter(None, (self._objection(entry.link, frozenset(), pinned) for entry in files[:1]))
        return objections[0] if objections else self._no_wheel(name, wheels)

    def _objection(self, link: Link, hashes: frozenset[str], pinned: bool) -> Passed | None:
        if not python_allowed(link.requires_python, self.target.python_full):
            return Passed(f"it needs Python {link.requires_python}", "python")
        if link.yanked is not None and not pinned:
            return Passed(f"it was yanked{': ' if link.yanked else ''}{link.yanked}", "yanked")
        if self.sources.cutoff and link.uploaded and instant(link.uploaded[:19] + "Z") > self.sources.cutoff:
            return Passed(f"it was published on {link.uploaded[:10]}, after --exclude-newer", "date")
        if hashes and link.sha256 and link.sha256 not in hashes:
            return Passed(f"{link.filename} has the hash {link.sha256}, which no --hash allows", "hash")
        return None

    def _no_wheel(self, name: str, wheels: Sequence[Entry]) -> Passed:
        if name in packages().never_build and not wheels:
            return Passed(
                "it has only source, which compiles against one build of torch or downloads as it installs; give the "
                "URL of a wheel made for this torch",
                "platform",
            )
        if not wheels:
            return Passed("it has no wheel, only source", "source")
        target, names = self.target, [entry.filename for entry in wheels]
        roomy = replace(target, glibc=target.glibc and "2.99", macos=target.macos and "99.0")
        if floors := [
            floor for name in names if tags.rank(name, roomy) is not None and (floor := tags.system_floor([name]))
        ]:
            system = (
                f"glibc {{}}; the target has {target.glibc}"
                if target.glibc
                else f"macOS {{}}; the target has {target.macos}"
            )
            return Passed("its wheel needs " + system.format(min(floors, key=text.numbers)), "platform")
        platforms = {tag.rpartition("-")[2] for tag in tags.tag_ranks(roomy)}
        offered = [tag for name in names for tag in tags.wheel_tags(name)]
        pythons = sorted(
            {tag.partition("-")[0] for tag in offered if tag.rpartition("-")[2] in platforms},
            key=lambda tag: (len(tag), tag),
        )
        others = pythons or sorted({tag.rpartition("-")[2] for tag in offered})
        reason = (
            f"it has no wheel for Python {target.python_series} on {target.platform}, only for {', '.join(others[:8])}"
        )
        return Passed(reason, "platform")

    def has_compiled_wheels(self, candidate: Candidate) -> bool:
        names = (entry.filename for entry in self.releases(candidate.name)[candidate.version])
        return any(name.endswith(".whl") and not name.endswith("-any.whl") for name in names)

    def direct(self, want: Want) -> Candidate:
        """The one candidate of a requirement that gives a URL."""
        return self._once((self, "direct", want.url), lambda: self._direct(want, want.url or ""))

    def _direct(self, want: Want, url: str) -> Candidate:
        fragment = url.partition("#")[2]
        link = replace(link_from_url(url), one_of=want.hashes)
        if url.startswith("git+") or not link.filename.endswith(".whl"):
            if not self._build:
                raise NoSolutionError(
                    f"{want} is source code", hint="add --build-sdists to build it here, which runs its code"
                )
            subdirectory = fragment.partition("subdirectory=")[2].partition("&")[0]
            link = self._build(link if url.startswith("git+") else self.client.locate(link), subdirectory, self.target)
        try:
            name, version, _, _ = parse_wheel_filename(link.filename)
        except InvalidWheelFilename as error:
            raise NoSolutionError(f"{want} does not name a wheel", str(error)) from None
        if want.name not in ("", name):
            raise NoSolutionError(f"{want} is really {name}", hint="correct the name")
        if tags.rank(link.filename, self.target) is None:
            raise NoSolutionError(
                f"{link.filename} does not suit {self.target.describe()}",
                hint="give the URL of the wheel for that target",
            )
        return Candidate(name, version, link, url)

    def wheel(self, candidate: Candidate) -> Link:
        """The candidate's wheel, built now if it is source."""
        build = self._build
        if candidate.is_source and build:
            return self._once(
                (self, "wheel", candidate.link.key), lambda: build(self.client.locate(candidate.link), "", self.target)
            )
        return self._once(("found", candidate.link), lambda: self.client.locate(candidate.link))

    def metadata(
        self, candidate: Candidate, extras: frozenset[str] = frozenset(), *, guessing: bool = False
    ) -> Metadata:
        """When only *guessing* at what will be needed, nothing large is downloaded."""
        if (kept := candidate.kept) and extras <= set(kept.extras):
            return Metadata(kept.name, kept.version, kept.requires, kept.requires_python, kept.extras, kept.license)
        link, wheels = self.wheel(candidate), self.client.wheels
        try:
            try:
                return self._once(
                    ("metadata", link.key), lambda: parse_metadata(wheels.read(link, may_download=False) or b"")
                )
            except NeedsDownloadError:
                if guessing:
                    raise
            return self._once(("download", link.key), lambda: parse_metadata(wheels.read(link) or b""))
        except UnreachableError as error:
            self.services.go_on_despite(error, "what its packages need is unknown and this list may be incomplete")
            return Metadata(candidate.name, str(candidate.version), extras=tuple(extras))
