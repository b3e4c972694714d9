"""Downloads very large files next to the bundle, and not into the cache, so that each is written only once.

They wait in a hidden folder beside the bundle, where they outlast a failed or killed fetch, and are moved in when the
bundle is written. The cache keeps only a note of which bundle has each, and a later fetch copies it from there.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from bundler.events import Advance
from bundler.net.cache import Cache
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.net.verified import VerifiedFile, verify
from bundler.system import disk

SMALLEST = 10**9


class LargeFiles:
    def __init__(self, client: Client, bundle: Path, staging: Path, holder: Path) -> None:
        """*bundle* is put together in *staging*. *holder* is the hidden folder, which is made when it is needed."""
        self._cache = client.cache
        self._bundle, self._staging, self._holder = bundle.absolute(), staging, holder
        self._held = Cache(holder)
        self._cache_downloader = client.downloader
        self._downloader = client.downloader.for_cache(self._held)

    def takes(self, link: Link) -> bool:
        """Wheels stay in the cache, since most bundles want the same torch."""
        is_large = (link.size or 0) >= SMALLEST and not link.filename.endswith(".whl")
        if not (is_large and link.url) or link.path or self._cache_downloader.cached(link):
            return False
        return self._saves_a_copy

    @cached_property
    def _saves_a_copy(self) -> bool:
        beside = self._holder.parent
        if not (os.access(beside, os.W_OK) and disk.same_mount(beside, self._staging)):
            return False
        return not _can_share_blocks(self._cache.folder, self._staging)

    def room_needed(self, link: Link) -> int:
        return 0 if self._downloader.cached(link) else self._downloader.remaining(link)

    def verified(self, link: Link, path: str, advance: Advance) -> VerifiedFile:
        """The file that will have *path* in the bundle, hashed in this call."""
        if not self._downloader.cached(link) and (file := self._from_earlier_bundle(link, path, advance)):
            return file
        return self._downloader.verified(link, advance)

    def _from_earlier_bundle(self, link: Link, path: str, advance: Advance) -> VerifiedFile | None:
        remembered = self._cache.recall(_note_for(link.sha256))
        places = [self._bundle / path, *([Path(os.fsdecode(remembered))] if remembered else [])]
        earlier = next((place for place in places if place.is_file() and place.stat().st_size == link.size), None)
        if not (earlier and link.sha256):
            return None
        with self._held.workspace() as folder:
            copy = folder / "file"
            sha256, size = _take(earlier, copy, advance, is_being_replaced=earlier == places[0])
            if sha256 != link.sha256:
                advance(-size)
                return None
            return verify(link, self._held.keep(copy, sha256), sha256, size)

    def move_in(self, files: Mapping[str, VerifiedFile]) -> None:
        """Move those of *files* that wait here to the staging folder. They are listed by their paths in the bundle."""
        waiting = {path: file for path, file in files.items() if file.path == self._held.path_of(file.sha256)}
        disk.flush_trees([str(file.path) for file in waiting.values()])
        moved: dict[str, Path] = {}
        for path, file in waiting.items():
            staged = self._staging / path
            staged.parent.mkdir(parents=True, exist_ok=True)
            if file.sha256 in moved:
                shutil.copyfile(moved[file.sha256], staged)
                disk.flush_trees([str(staged)])
            else:
                moved[file.sha256] = file.path.replace(staged)
            self._cache.remember(_note_for(file.sha256), os.fsencode(self._bundle / path))
        disk.remove_tree(self._held.folder)
        with suppress(OSError):
            self._holder.rmdir()


def _note_for(sha256: str | None) -> str:
    return f"bundled {sha256}"


def _take(earlier: Path, copy: Path, advance: Advance, *, is_being_replaced: bool) -> tuple[str, int]:
    """Give the SHA-256 and size of *copy*. It may be a hard link only to a bundle that this one will replace."""
    if is_being_replaced and not earlier.is_symlink():
        with suppress(OSError):  # FAT has no links
            os.link(earlier, copy)
    if copy.exists():
        return disk.sha256_of(copy, advance), copy.stat().st_size
    with earlier.open("rb", buffering=0) as source, copy.open("wb") as file:
        return disk.digest(source, lambda chunk: disk.write_through(file, chunk), advance)


def _can_share_blocks(first: Path, second: Path) -> bool:
    with tempfile.TemporaryFile(dir=first, buffering=0) as source, tempfile.TemporaryFile(dir=second) as copy:
        source.write(b"x")
        return disk.reflink(source, copy)
