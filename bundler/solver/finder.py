"""Picks the best file of each release for one target, or says why none suits, and reads that file's metadata."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import chain

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from bundler.archive.wheel import Metadata, lacks_version, parse_metadata, with_version
from bundler.errors import NoSolutionError, UsageError
from bundler.net.failures import AbsentError, UnreachableError
from bundler.net.hashes import UserHashes
from bundler.net.index import IndexFile
from bundler.net.link import Link, link_from_url
from bundler.net.metadata import NeedsDownloadError
from bundler.net.repacker import names_an_sdist
from bundler.repack.declined import DeclinedError
from bundler.request.requirement import Requirement
from bundler.request.services import Services
from bundler.request.sources import Sources, instant
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.indexes import Indexes, Releases
from bundler.solver.rules import Rules
from bundler.solver.sdists import is_among_compiled_releases, sdist_of
from bundler.system import text
from bundler.target import tags
from bundler.target.model import Target
from bundler.target.pep508 import repair_specifier

_SHOWN = 8
_DECLINED_IN_A_ROW = 3


def suitable_wheels(wheels: Sequence[IndexFile], target: Target) -> list[IndexFile]:
    """Best first."""
    ranks = {wheel: tags.rank(wheel.filename, target) for wheel in wheels}
    by_rank = sorted((wheel for wheel in ranks if ranks[wheel] is not None), key=lambda wheel: ranks[wheel] or 0)
    # A build tag carries a fix, so the highest wins.
    return sorted(by_rank, key=lambda wheel: _build_tag(wheel.filename), reverse=True)


def _build_tag(filename: str) -> tuple[int, str]:
    parts = filename.split("-")
    match = re.match(r"([0-9]+)(.*)", parts[2]) if len(parts) == 6 else None
    return (int(match[1]), match[2]) if match else (-1, "")


def with_newest_system(target: Target) -> Target:
    return replace(target, glibc=target.glibc and "2.99", macos=target.macos and "99.0")


def why_none_suits(filenames: Sequence[str], target: Target) -> str:
    newest_system = with_newest_system(target)
    for_newer_systems = [filename for filename in filenames if tags.rank(filename, newest_system) is not None]
    floors = list(filter(None, (tags.system_floor([filename]) for filename in for_newer_systems)))
    if floors:
        system, has = ("glibc", target.glibc) if target.glibc else ("macOS", target.macos)
        return f"its wheel needs {system} {min(floors, key=text.numbers)}; the target has {has}"

    offered = [tag.split("-") for tag in chain.from_iterable(map(tags.wheel_tags, filenames))]
    platforms = _platforms(newest_system)
    pythons = {python for python, _, platform in offered if platform in platforms}
    others = sorted(pythons, key=lambda python: (len(python), python)) or sorted({tag[-1] for tag in offered})
    shown = ", ".join(others[:_SHOWN])
    return f"it has no wheel for Python {target.python_series} on {target.platform}, only for {shown}"


@cache
def _platforms(target: Target) -> frozenset[str]:
    return frozenset(tag.rpartition("-")[2] for tag in tags.tag_ranks(target))


Build = Callable[[Link, str, Target], Link]  # source, the project's folder inside it, and the target


@cache
def python_allowed(requires_python: str | None, python: str) -> bool:
    try:
        return SpecifierSet(repair_specifier(requires_python or "")).contains(python, prereleases=True)
    except InvalidSpecifier:
        return True  # as pip does: old releases have many such slips


def is_source_url(requirement: Requirement) -> bool:
    if not requirement.url:
        return False
    return requirement.url.startswith("git+") or not link_from_url(requirement.url).filename.endswith(".whl")


def _only_source(why_not_repacked: str) -> Rejection:
    return Rejection(f"it has no wheel, only source that cannot be repacked ({why_not_repacked})", Cause.SOURCE_ONLY)


class Finder:
    def __init__(
        self,
        services: Services,
        sources: Sources,
        target: Target,
        rules: Rules | None = None,
        build: Build | None = None,
        requirements: Sequence[Requirement] = (),
        build_own: Build | None = None,
    ) -> None:
        """Without *build*, an sdist is taken only if it can be repacked.

        *requirements* are the user's own, which may name an index each. *build_own* is for their own projects.
        """
        self.target = target
        self.rules = rules or Rules()
        self.may_build = build is not None
        self.cutoff = sources.cutoff
        self.indexes = Indexes(services.client, sources, self.rules, requirements)
        self.prefetcher = services.client.prefetcher
        self.listener = services.notes.listener
        self._services = services
        self._client = services.client
        self._build = build
        self._build_own = build_own
        self._once = self.prefetcher.once

    def for_target(self, target: Target, *, may_build: bool) -> Finder:
        """A finder that reads the same pages for another target. It builds nothing."""
        other = copy(self)
        other.target, other.may_build, other._build = target, may_build, None
        return other

    def releases(self, name: str) -> Releases:
        return self._once((self.indexes, name), lambda: self.indexes.releases(name))

    def candidate(
        self, name: str, version: Version, hashes: UserHashes = frozenset(), *, pinned: bool = False
    ) -> Candidate | Rejection:
        """A release's best wheel, or else its sdist repacked. If there are *hashes*, it must meet them."""
        return self._once((self, name, version, hashes, pinned), lambda: self._candidate(name, version, hashes, pinned))

    def _candidate(self, name: str, version: Version, hashes: UserHashes, pinned: bool) -> Candidate | Rejection:
        files = self.releases(name)[version]
        wheels = [entry for entry in files if entry.filename.endswith(".whl")]
        usable = suitable_wheels(wheels, self.target)
        if hashes:
            # As pip does: a wheel that is known to be allowed goes before one whose SHA-256 was not listed.
            usable.sort(key=lambda entry: bool(entry.link.sha256) and not entry.link.held_to(hashes).meets_user_hashes)
        if self.may_build and not self.rules.objection_to_building(name):
            usable += self.sdists(name, version)

        rejections = []
        for entry in usable:
            link = entry.link.held_to(hashes)
            if rejection := self._rejection(link, pinned):
                rejections.append(rejection)
                continue
            if reason := self.rules.objection(name, version, link, pinned=pinned):
                return Rejection(reason, Cause.RULES)
            return Candidate(name, version, link)

        repacked = None if self.may_build else self._repacked(name, version, hashes, pinned)
        if isinstance(repacked, Candidate):
            return repacked
        if rejection := next(iter(rejections), repacked):
            return rejection
        # A release for a newer Python has no wheel for this one either, and the first is the better reason.
        return self._rejection(files[0].link, pinned) or self._no_wheel(name, wheels)

    def _repacked(self, name: str, version: Version, hashes: UserHashes, pinned: bool) -> Candidate | Rejection | None:
        """The wheel that a release's sdist repacks into. None if the page shows that it is not worth trying."""
        sdist = sdist_of(self.releases(name)[version])
        if not sdist or self.rules.objection_to_building(name):
            return None
        if rejection := self._rejection(sdist, pinned):
            return rejection
        if reason := self.rules.objection(name, version, sdist, pinned=pinned):
            return Rejection(reason, Cause.RULES)
        if not pinned and is_among_compiled_releases(self.releases(name), version):
            return None
        if not pinned and self._are_newer_sdists_declined(name, version):
            return _only_source("later releases could not be, so this one is tried only if it is pinned")

        wheel = self._repack(sdist)
        if isinstance(wheel, Rejection):
            return self._rejection(sdist.held_to(hashes), pinned) or wheel
        if unproved := wheel.unproved(hashes):
            sdist = replace(sdist, sha256=wheel.sdist_sha256).held_to(unproved)
            if rejection := self._rejection(sdist, pinned):
                return rejection
            self._client.downloader.verified(self._client.locate(sdist))  # the hash is in another algorithm
        if parse_wheel_filename(wheel.filename)[:2] != (name, version):
            return Rejection(f"its sdist is really that of {wheel.filename}", Cause.METADATA)
        return Candidate(name, version, wheel)

    def _are_newer_sdists_declined(self, name: str, version: Version) -> bool:
        """Saves a search from downloading every release of a project that always has to be built."""
        declined = 0
        for newer, files in self.releases(name).items():
            if newer <= version or declined == _DECLINED_IN_A_ROW:
                break
            sdist = None if any(file.filename.endswith("-any.whl") for file in files) else sdist_of(files)
            if sdist and not self._rejection(sdist, pinned=False):
                if isinstance(self._repack(sdist), Link):
                    return False
                declined += 1
        return declined == _DECLINED_IN_A_ROW

    def _repack(self, sdist: Link) -> Link | Rejection:
        try:
            return self._once(("repacked", sdist), lambda: self._client.repacker.wheel_of(sdist))
        except DeclinedError as error:
            return _only_source(str(error))
        except AbsentError as error:  # some mirrors list sdists and withhold them
            return _only_source(error.what)
        except UnreachableError as error:
            self._services.go_on_despite(error, "no sdist from there was repacked, and the real fetch may differ")
            return _only_source(error.what)

    def _rejection(self, link: Link, pinned: bool) -> Rejection | None:
        if not python_allowed(link.requires_python, self.target.python_full):
            return Rejection(f"it needs Python {link.requires_python}", Cause.PYTHON)
        if link.yanked is not None and not pinned:
            return Rejection(f"it was yanked: {link.yanked}" if link.yanked else "it was yanked", Cause.YANKED)
        if self.cutoff and link.uploaded and instant(link.uploaded[:19] + "Z") > self.cutoff:
            return Rejection(f"it was published on {link.uploaded[:10]}, after --exclude-newer", Cause.DATE)
        if link.meets_user_hashes is False:
            return Rejection(f"{link.filename} has the hash {link.sha256}, which no --hash allows", Cause.HASH)
        return None

    def _no_wheel(self, name: str, wheels: Sequence[IndexFile]) -> Rejection:
        if wheels:
            return Rejection(why_none_suits([wheel.filename for wheel in wheels], self.target), Cause.PLATFORM)
        if reason := self.rules.objection_to_building(name):
            return Rejection(f"it has only source, {reason}", Cause.PLATFORM)
        return Rejection("it has no wheel, only source", Cause.SOURCE_ONLY)

    def sdists(self, name: str, version: Version) -> list[IndexFile]:
        return [entry for entry in self.releases(name)[version] if not entry.filename.endswith(".whl")]

    def direct(self, requirement: Requirement) -> Candidate:
        """The one candidate of a requirement that gives a URL."""
        key = (self, "direct", requirement.url, requirement.hashes)
        return self._once(key, lambda: self._direct(requirement, requirement.url or ""))

    def _direct(self, requirement: Requirement, url: str) -> Candidate:
        link = link_from_url(url).held_to(requirement.hashes)
        if link.has_hash and (url.startswith("git+") or (link.path and link.path.is_dir())):
            raise UsageError(
                f"a hash is stated for {requirement}, and cannot be checked",
                "a repository or a folder is no single file",
                hint="take the hash off, or name an archive; a commit after the @ pins a repository",
            )
        if is_source_url(requirement):
            link = self._wheel_of_source(requirement, url, link)
        elif lacks_version(link.filename):
            link = self._named_for_its_version(link)

        try:
            name, version, _, _ = parse_wheel_filename(link.filename)
        except InvalidWheelFilename as error:
            raise NoSolutionError(f"{requirement} does not name a wheel", str(error)) from error
        if requirement.name not in ("", name):
            raise NoSolutionError(f"{requirement} is really {name}", hint="correct the name")
        if tags.rank(link.filename, self.target) is None:
            hint = "give the URL of the wheel for that target"
            raise NoSolutionError(f"{link.filename} does not suit {self.target.describe()}", hint=hint)
        return Candidate(name, version, link, url=url)

    def _wheel_of_source(self, requirement: Requirement, url: str, link: Link) -> Link:
        if build := self._build_own if requirement.is_own_project else self._build:
            source = link if url.startswith("git+") else self._client.locate(link)
            subdirectory = url.partition("#")[2].partition("subdirectory=")[2].partition("&")[0]
            return build(source, subdirectory, self.target)
        hint = "add --build-sdists to build it here, which runs its code"
        if not names_an_sdist(url):
            raise NoSolutionError(f"{requirement} is source code", hint=hint)
        wheel = self._repack(link)
        if isinstance(wheel, Rejection):
            raise NoSolutionError(f"{requirement} is source code", wheel.reason, hint=hint)
        return wheel

    def _named_for_its_version(self, link: Link) -> Link:
        """The same wheel under a name that pip and uv take. Only its METADATA holds the version."""
        link = self._client.locate(link)
        stated = self._read_metadata(link, False).version
        try:
            version = Version(stated)
        except InvalidVersion as error:
            what = f"{link.filename} has no version, in its name or in its METADATA"
            raise NoSolutionError(what, hint="ask its publisher to build it again") from error
        filename = with_version(link.filename, str(version))
        self._services.notes.tell(filename, f"{link.filename} travels as {filename}, with the version that it states")
        return replace(link, filename=filename)

    def wheel(self, candidate: Candidate) -> Link:
        """The candidate's wheel, built now if it is source."""
        link = self._once(("located", candidate.link), lambda: self._client.locate(candidate.link))
        build = self._build
        if candidate.is_source and build:
            return self._once((self, "wheel", link.key), lambda: build(link, "", self.target))
        return link

    def metadata(
        self, candidate: Candidate, extras: frozenset[str] = frozenset(), *, prefetching: bool = False
    ) -> Metadata:
        """When only *prefetching* at what will be needed, nothing large is downloaded."""
        kept = candidate.kept
        if kept and extras <= set(kept.extras):
            return Metadata(
                kept.name,
                kept.version,
                requires=kept.stated_requires or kept.requires,
                requires_python=kept.requires_python,
                extras=kept.extras,
                license=kept.license,
            )
        link = self.wheel(candidate)
        try:
            return self._read_metadata(link, prefetching)
        except UnreachableError as error:
            self._services.go_on_despite(error, "what its packages need is unknown and this list may be incomplete")
            return Metadata(candidate.name, str(candidate.version), extras=tuple(extras))

    def _read_metadata(self, link: Link, prefetching: bool) -> Metadata:
        def read(may_download: bool) -> Metadata:
            return parse_metadata(self._client.wheels.read(link, may_download=may_download) or b"")

        try:
            return self._once(("metadata", link.key), lambda: read(may_download=False))
        except NeedsDownloadError:
            if prefetching:
                raise
        return self._once(("download", link.key), lambda: read(may_download=True))
