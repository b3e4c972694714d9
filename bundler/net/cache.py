"""The download cache, which several runs may share.

files/SHA256   whole files, named for their content. Each is hashed again whenever it goes into a bundle.
partial/       downloads under way
facts/         small things that were costly to learn: metadata, what a URL held, what a source built into
unpacked/      folders that were made from files, such as the parts of a twin
work/          builds and checkouts under way
runs/          a lock that each run holds for as long as it lasts, so that nothing is cleaned from under it
"""

from __future__ import annotations

import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from bundler.errors import BundleError
from bundler.net import waiting
from bundler.system import disk, text
from bundler.system.threads import Stop

FOLDER_NAME = "bundle-v1"
_CLEANED_PARTS = ("files", "partial", "facts", "unpacked", "work")
_ABANDONED = 7 * 86400  # no build takes this many seconds, so its run was killed
_CHECKSUM_BYTES = 32
# How long to wait for a run that holds a lock and shows no sign of life, such as one that was left suspended.
LONGEST_IDLE_WAIT = 1800.0


@dataclass(frozen=True)
class Usage:
    folder: Path
    files: int
    size: int


def _name_for(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:40]


def _last_written(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        chosen = folder or os.environ.get("BUNDLE_CACHE_DIR") or platformdirs.user_cache_dir("torch-bundler", False)
        # A folder of our own inside it, so that `cache clean` can never delete what somebody else put there.
        self.folder = Path(chosen).absolute() / FOLDER_NAME

    def _part(self, name: str) -> Path:
        part = self.folder / name
        if not part.is_dir():
            part.mkdir(parents=True, exist_ok=True)
        return part

    def path_of(self, sha256: str) -> Path:
        return self.folder / "files" / sha256

    def find(self, sha256: str | None) -> Path | None:
        return self.path_of(sha256) if sha256 and self.path_of(sha256).is_file() else None

    def keep(self, path: Path, sha256: str) -> Path:
        """Move a verified file, which lies in the cache's folder already, to its final name."""
        return path.replace(self._part("files") / sha256)

    def keep_bytes(self, content: bytes, sha256: str) -> None:
        disk.write_whole(self._part("files") / sha256, content, durable=False)

    def partial(self, key: str) -> Path:
        return self._part("partial") / _name_for(key)

    def unpacked(self, key: str) -> Path:
        """Where the folder for *key* belongs. It is put there whole, by a rename."""
        return self._part("unpacked") / _name_for(key)

    def recall(self, key: str) -> bytes | None:
        try:
            stored = (self.folder / "facts" / _name_for(key)).read_bytes()
        except FileNotFoundError:
            return None
        checksum, fact = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return fact if checksum == hashlib.sha256(fact).digest() else None

    def remember(self, key: str, fact: bytes) -> None:
        # Written in place, since a torn fact fails its checksum and is simply learnt again.
        (self._part("facts") / _name_for(key)).write_bytes(hashlib.sha256(fact).digest() + fact)

    def lock(self, key: str, stop: Stop, announce: Callable[[], None]) -> AbstractContextManager[None]:
        """Lock the download of *key*. *announce* is called if another run keeps us waiting."""
        partial = self.partial(key)
        return self._holding(partial.with_suffix(".lock"), partial, stop, announce)

    @contextmanager
    def _holding(self, path: Path, sign_of_life: Path, stop: Stop, announce: Callable[[], None]) -> Iterator[None]:
        lock, began = FileLock(path), time.time()
        next_announcement = began + waiting.NOTICEABLE
        while not self._acquire(lock, timeout=0.2):
            stop.check()
            if time.time() > next_announcement:
                next_announcement += waiting.REMINDER
                announce()
            if time.time() - max(began, _last_written(sign_of_life)) > LONGEST_IDLE_WAIT:
                raise BundleError(
                    f"another run holds {path}, and has done nothing for {waiting.duration(LONGEST_IDLE_WAIT)}",
                    hint="end that run, or give another --cache-dir",
                )
        try:
            yield
        finally:
            lock.release()

    def _acquire(self, lock: FileLock, timeout: float) -> bool:
        try:
            lock.acquire(timeout=timeout)
        except Timeout:
            return False
        except NotImplementedError as error:
            what = f"{self.folder} is on a disk with no locks"
            raise BundleError(what, hint="give --cache-dir a local folder") from error
        return True

    def _entry_lock(self, announce: Callable[[], None]) -> AbstractContextManager[None]:
        """Held by a run while it registers, and by `clean` throughout, so that neither slips past the other."""
        return self._holding(self._part("runs") / "door", self.folder, Stop(), announce)

    @contextmanager
    def in_use(self, announce: Callable[[], None]) -> Iterator[None]:
        """Keep `clean` away. *announce* is called if one that has begun keeps us waiting."""
        path = self._part("runs") / f"{os.urandom(8).hex()}.lock"
        lock = FileLock(path, thread_local=False)
        with self._entry_lock(announce):
            self._acquire(lock, timeout=0)
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):
                path.unlink()

    def _running(self) -> int:
        """How many runs use the cache. The system has let go of the lock of one that was killed."""
        count = 0
        for path in self._part("runs").glob("*.lock"):
            lock = FileLock(path)
            if self._acquire(lock, timeout=0):
                lock.release()
                path.unlink(missing_ok=True)
            else:
                count += 1
        return count

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """Room for large temporary files, which a small /tmp would not hold."""
        for left_behind in self._part("work").iterdir():
            if time.time() - _last_written(left_behind) > _ABANDONED:
                disk.remove_tree(left_behind)
        folder = Path(tempfile.mkdtemp(dir=self._part("work")))
        try:
            yield folder
        finally:
            disk.remove_tree(folder)

    def usage(self) -> Usage:
        files = size = 0
        for parent, _, names in os.walk(self.folder):
            if Path(parent) == self.folder / "files":
                files = len(names)
            for name in names:
                with suppress(FileNotFoundError):  # a running fetch has just moved it
                    size += Path(parent, name).lstat().st_size
        return Usage(self.folder, files, size)

    def clean(self, announce: Callable[[], None] = lambda: None) -> Usage:
        """Empty the cache, and return what that freed. *announce* is called if another clean keeps us waiting."""
        if not self.folder.is_dir():
            return Usage(self.folder, files=0, size=0)
        with self._entry_lock(announce):
            if running := self._running():
                raise BundleError(
                    "the cache is in use, so nothing was removed",
                    f"{self.folder} serves {text.plural(running, 'running command')}",
                    hint="run this again when the fetch has ended",
                )
            before = self.usage()
            for part in _CLEANED_PARTS:
                disk.remove_tree(self.folder / part)
            after = self.usage()
        return Usage(self.folder, files=before.files - after.files, size=before.size - after.size)
