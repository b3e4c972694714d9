"""Finds a link's file in the `--find-links` folders, such as one that was downloaded in a browser."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from bundler.errors import IntegrityError
from bundler.net import urls
from bundler.net.link import Link
from bundler.net.verified import verify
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
        local_copy = self._by_sha256(link, namesakes) if link.sha256 else self._by_name_and_size(link, namesakes)
        if namesakes and not local_copy:
            name = namesakes[0].name
            self._warn(f"the local {name} is not the published file (cut short, or another build); not used")
        return local_copy or link

    def _by_sha256(self, link: Link, namesakes: list[Path]) -> Link | None:
        of_that_size = [path for path, size in self._sizes.items() if link.size in (None, size)]
        for path in [*namesakes, *of_that_size]:
            if self._sha256_of(path) == link.sha256:
                return replace(link, path=path, size=self._sizes[path])
        return None

    def _by_name_and_size(self, link: Link, namesakes: list[Path]) -> Link | None:
        """Only under its own name: the hashes that a lock allows are also those of the release's other files."""
        for path in namesakes:
            size = self._sizes[path]
            if link.size not in (None, size):
                continue
            if not link.has_hash:
                return replace(link, path=path, size=size, hash_origin="local-file")
            # Two repositories both have a config.json, and the wrong one must be passed over, not refused later.
            with suppress(IntegrityError):
                sha256 = verify(link, path, self._sha256_of(path), size).sha256
                if link.user_hashes:
                    return replace(link, path=path, size=size, sha256=sha256, hash_origin="lock")
                return replace(link, path=path, size=size, hash_origin="local-file")
        return None
