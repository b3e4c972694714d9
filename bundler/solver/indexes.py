"""Chooses the index that each package comes from, and groups the files on its page by release."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from bundler.net.client import Client
from bundler.net.index import IndexFile
from bundler.request.requirement import Requirement
from bundler.request.sources import Sources
from bundler.solver.rules import Rules

Releases = dict[Version, list[IndexFile]]  # newest first

_SDIST = re.compile(r"(.+?)-([0-9][^-]*(?:-[0-9]+)?)\.(?:tar\.gz|zip|tgz|tar\.bz2)")


class Indexes:
    def __init__(self, client: Client, sources: Sources, rules: Rules, requirements: Sequence[Requirement]) -> None:
        """*requirements* are the user's own. Some may tie a package to the one index that it may come from."""
        self._client = client
        self._sources = sources
        self._rules = rules
        self._bound = {requirement.name: requirement.index for requirement in requirements if requirement.index}
        self._requested = [requirement.name for requirement in requirements if requirement.name]

    def releases(self, name: str) -> Releases:
        if name in self._bound:
            entries = self._page(self._bound[name], name) or []
        else:
            loose = list(chain.from_iterable(self._client.page(url) for url in self._sources.find_links))
            entries = self._listed(name) + loose

        releases = _by_version(name, entries)
        if not self._rules.origin(name):
            return releases
        for version, files in releases.items():
            files[:] = [entry for entry in files if self._rules.admits(name, version, entry)]
        return {version: files for version, files in releases.items() if files}

    def _listed(self, name: str) -> list[IndexFile]:
        if self._rules.origin(name):
            routed = self._rules.entries(name, self.general_entries)
            return self.general_entries(name) if routed is None else routed
        index, entries = self._general(name)
        return entries if index or entries else self._rules.last_resort(name)

    def general_entries(self, name: str) -> list[IndexFile]:
        return self._general(name)[1]

    def describe(self, name: str) -> str:
        """Where a package is looked for."""
        redact = self._client.session.redact
        if name in self._bound:
            return f"{redact(self._bound[name])}, the only index that it may come from"
        if origin := self._rules.origin(name):
            return origin
        index, entries = self._general(name)
        if index and not entries and index != self._sources.indexes[-1]:
            return f"{redact(index)}, which claims the name with a page that lists no files"
        return "the package index"

    def _general(self, name: str) -> tuple[str | None, list[IndexFile]]:
        """The first index that has the name, and its files. A public package cannot stand in for a private one."""
        if self._sources.best_match:
            return None, list(chain.from_iterable(self._page(index, name) or () for index in self._sources.indexes))
        for index in self._sources.indexes:
            entries = self._page(index, name)
            # A page with no files claims the name too: its releases may only have been withdrawn, or hidden from us.
            if entries is not None:
                return index, entries
        return None, []

    def _page(self, index: str, name: str) -> list[IndexFile] | None:
        if index in self._sources.flat_indexes:
            return self._client.page(index)
        return self._client.project_page(index, name, self._requested)


@cache
def _parse_version(words: str) -> Version | None:
    try:
        return Version(words)
    except InvalidVersion:
        return None


def _by_version(name: str, entries: Iterable[IndexFile]) -> Releases:
    # A page lists up to a hundred files for a release, so they are grouped by spelling before anything is parsed.
    by_spelling: dict[tuple[str, str], list[IndexFile]] = defaultdict(list)
    for entry in entries:
        parts = entry.filename.split("-")
        if parts[-1][-4:] == ".whl":
            if 5 <= len(parts) <= 6:
                by_spelling[parts[0], parts[1]].append(entry)
        elif match := _SDIST.fullmatch(entry.filename):
            by_spelling[match[1], match[2]].append(entry)

    releases: Releases = {}
    for (project, words), files in by_spelling.items():
        version = _parse_version(words)
        if version and canonicalize_name(project) == name:
            releases.setdefault(version, []).extend(files)
    return {version: releases[version] for version in sorted(releases, reverse=True)}
