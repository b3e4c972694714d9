"""Files that somebody has downloaded by hand, which save fetching them again."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from bundler.net import urls
from bundler.net.link import Link
from bundler.system import disk


def _plain(name: str) -> str:
    """A file's name without what browsers do to it."""
    return re.sub(r" ?\([0-9]+\)(?=\.)", "", urls.filename(name)).replace(" ", "+").lower()


class AtHand:
    def __init__(self, folders: Sequence[Path], warn: Callable[[str], None]) -> None:
        self._files = {path: path.stat().st_size for folder in folders for path in _files_in(folder)}
        self._hash = cache(disk.sha256_of)
        self._warn = warn

    def match(self, link: Link) -> Link:
        """*link*, with the path of a local copy if there is one: by hash where that is known, else by name."""
        if link.path or not self._files:
            return link
        named = [path for path in self._files if _plain(path.name) == _plain(link.filename)]
        allowed = {link.sha256} if link.sha256 else link.one_of
        if allowed:
            others = [path for path, size in self._files.items() if link.size in (None, size)]
            if path := next((path for path in (*named, *others) if self._hash(path) in allowed), None):
                return replace(link, path=path, sha256=self._hash(path), size=self._files[path])
        elif fitting := [path for path in named if link.size in (None, self._files[path])]:
            return replace(link, path=fitting[0], size=self._files[fitting[0]], hash_origin="local-file")
        if named:
            self._warn(f"the local {named[0].name} is not the published file (cut short, or another build); not used")
        return link


def _files_in(folder: Path) -> list[Path]:
    """A level or two down too, so that an earlier bundle's folder can be named as it is."""
    return [path for pattern in ("*", "*/*", "*/*/*") for path in sorted(folder.glob(pattern)) if path.is_file()]
