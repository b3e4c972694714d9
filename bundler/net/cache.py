"""The download cache, which several runs may share.

files/SHA256   whole files, named for their content. Each is hashed again whenever it goes into a bundle.
partial/       downloads under way
facts/         small things that were costly to learn: metadata, what a URL held, what a source built into
work/          builds and checkouts under way
"""

from __future__ import annotations

import hashlib
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from bundler.errors import BundleError
from bundler.system import disk
from bundler.system.threads import Stop

_PARTS = ("files", "partial", "facts", "work")
_ABANDONED = 7 * 86400  # no build takes this many seconds, so its run was killed


@dataclass(frozen=True)
class Usage:
    folder: Path
    files: int
    size: int


def _name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:40]


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        chosen = folder or os.environ.get("BUNDLE_CACHE_DIR") or platformdirs.user_cache_dir("torch-bundler", False)
        # A folder of our own inside it, so that `cache clean` can never delete what somebody else put there.
        self.folder = Path(chosen).absolute() / "bundle-v1"

    def _part(self, name: str) -> Path:
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def find(self, sha256: str | None) -> Path | None:
        path = self.folder / "files" / (sha256 or "-")
        return path if path.is_file() else None

    def keep(self, path: Path, sha256: str) -> Path:
        """Move a verified file, which lies in the cache's folder already, to its final name."""
        return path.replace(self._part("files") / sha256)

    def partial(self, key: str) -> Path:
        return self._part("partial") / _name(key)

    def recall(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            stored = (self.folder / "facts" / _name(key)).read_bytes()
            if stored[:32] == hashlib.sha256(stored[32:]).digest():
                return stored[32:]
        return None

    def remember(self, key: str, fact: bytes) -> None:
        disk.write_whole(self.folder / "facts" / _name(key), hashlib.sha256(fact).digest() + fact, durable=False)

    @contextmanager
    def lock(self, key: str, stop: Stop) -> Iterator[None]:
        lock = FileLock(self.partial(key).with_suffix(".lock"))
        try:
            while not lock.is_locked:
                stop.check()
                with suppress(Timeout):
                    lock.acquire(timeout=0.2)
        except NotImplementedError:
            raise BundleError(
                f"{self.folder} is on a disk with no locks", hint="give --cache-dir a local folder"
            ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """Room for large temporary files, which a small /tmp would not hold."""
        for left in self._part("work").iterdir():
            with suppress(FileNotFoundError):
                if time.time() - left.stat().st_mtime > _ABANDONED:
                    disk.remove_tree(left)
        folder = Path(tempfile.mkdtemp(dir=self._part("work")))
        try:
            yield folder
        finally:
            disk.remove_tree(folder)

    def usage(self) -> Usage:
        paths = [path for path in self.folder.rglob("*") if path.is_file() and not path.is_symlink()]
        whole = sum(path.parent == self.folder / "files" for path in paths)
        return Usage(self.folder, whole, sum(path.stat().st_size for path in paths))

    def clean(self) -> Usage:
        """Empty the cache, and return what that freed."""
        before = self.usage()
        for part in _PARTS:
            disk.remove_tree(self.folder / part)
        after = self.usage()
        return Usage(self.folder, before.files - after.files, before.size - after.size)
