"""Finds a link's file in the `--find-links` folders, such as one that was downloaded in a browser."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from bundler.net import hashes, urls
from bundler.net.link import Link
from bundler.system import disk


def _published_name(name: str) -> str:
    """A file's name without what browsers do to it, such as adding " (1)"."""
    without_counter = re.sub(r" ?\([0-9]+\)(?=\.)", "", urls.filename(name))
    return without_counter.replace(" ", "+").lower()


def _files_in(folder: Path) -> list[Path]:
    """A level or two down too, so that an earlier bundle's folder can be named as it is."""
    paths = sorted(folder.glob("*")) + sorted(folder.glob("*/*")) + sorted(folder.glob("*/*/*"))
    return [path for path in paths if path.is_file()]


class LocalFiles:
    def __init__(self, folders: Sequence[Path], warn: Callable[[str], None]) -> None:
        self._sizes: dict[Path, int] = {}
        for folder in folders:
            self._sizes |= {path: path.stat().st_size for path in _files_in(folder)}
        self._by_name: dict[str, list[Path]] = {}
        for path in self._sizes:
            self._by_name.setdefault(_published_name(path.name), []).append(path)
        self._sha256_of = cache(disk.sha256_of)
        self._warn = warn

    def match(self, link: Link) -> Link:
        """*link*, with the path of a local copy if there is one: by hash where that is known, else by name."""
        if link.path or not self._sizes:
            return link
        namesakes = self._by_name.get(_published_name(link.filename), [])
        local_copy = self._by_hash(link, namesakes) if link.sha256 or link.one_of else self._by_size(link, namesakes)
        if namesakes and not local_copy:
            name = namesakes[0].name
            self._warn(f"the local {name} is not the published file (cut short, or another build); not used")
        return local_copy or link

    def _by_hash(self, link: Link, namesakes: list[Path]) -> Link | None:
        allowed = {link.sha256} if link.sha256 else link.one_of
        of_that_size = [path for path, size in self._sizes.items() if link.size in (None, size)]
        for path in [*namesakes, *of_that_size]:
            if self._sha256_of(path) in allowed:
                return replace(link, path=path, sha256=self._sha256_of(path), size=self._sizes[path])
        return None

    def _by_size(self, link: Link, namesakes: list[Path]) -> Link | None:
        for path in namesakes:
            if link.size in (None, self._sizes[path]) and _has_other_hash(path, link):
                return replace(link, path=path, size=self._sizes[path], hash_origin="local-file")
        return None


def _has_other_hash(path: Path, link: Link) -> bool:
    """Two repositories both have a config.json, and the wrong one must be passed over rather than refused later."""
    if not link.other_hash:
        return True
    name, expected = link.other_hash
    return hashes.of_file(path, name, expected) == expected
