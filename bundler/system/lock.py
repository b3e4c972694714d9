"""The `.bundler` folder inside a destination, and the lock that lets one run at a time change it."""

from __future__ import annotations

import os
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from filelock import FileLock, Timeout

from bundler.errors import IntegrityError
from bundler.events import Listener, Note
from bundler.system import disk

STATE = ".bundler"
_POLL_SECONDS = 0.05


@contextmanager
def locked(root: Path, listener: Listener) -> Iterator[None]:
    """Make *root* if need be, and hold its lock. A destination that ends up empty is left with no trace of this."""
    disk.require_folder(root)
    state = root / STATE
    _require_plain_entries(state)
    new_folders = [folder for folder in (root, *root.parents) if not folder.exists()]
    lock = FileLock(state / "lock")
    try:
        _acquire(lock, root, listener)
        try:
            yield
        finally:
            with suppress(OSError):
                if os.listdir(state) == ["lock"]:
                    os.unlink(lock.lock_file)
            lock.release()
    finally:
        for folder in (state, *new_folders):
            with suppress(OSError):
                folder.rmdir()


def _require_plain_entries(state: Path) -> None:
    """A link that came on a stick would have us empty, write or delete whatever it points at."""
    suspects = [state]
    with suppress(FileNotFoundError, NotADirectoryError):
        suspects += state.iterdir()
    for path in suspects:
        is_special = path.exists() and not (path.is_file() or path.is_dir())
        if path.is_symlink() or is_special:
            raise IntegrityError(
                f"{path} is a link or a special file",
                f"this program keeps only plain files and folders in {STATE}",
                hint="remove it, then run the same command again",
            )


def _acquire(lock: FileLock, root: Path, listener: Listener) -> None:
    try:
        if _try_to_acquire(lock):
            return
        listener.step(f"Waiting for another run that is changing {root}")
        while not _try_to_acquire(lock):
            time.sleep(_POLL_SECONDS)
    except NotImplementedError:  # Lustre, unless it is mounted with flock
        listener.note(Note("lock", f"{root} is on a disk with no locks, so run one at a time there", warning=True))


def _try_to_acquire(lock: FileLock) -> bool:
    """The run that holds the lock may remove the file and its folders as it ends, at any step of this."""
    path = Path(lock.lock_file)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire(timeout=0)
    except (Timeout, FileNotFoundError):
        return False
    if not path.exists():
        lock.release()
    return lock.is_locked
