"""File operations: hashing, flushing, atomic writes, walking and removing trees, and checks of free space."""

from __future__ import annotations

import errno
import hashlib
import os
import shutil
import stat
import sys
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Callable, Iterable, Iterator, Sequence

from bundler.errors import BundleError, UsageError
from bundler.events import Advance, ignore_progress
from bundler.system import text

CHUNK = 2**20
_STRIDE = 16 * CHUNK
_FEW_FILES = 200
_FICLONE = 0x40049409


def digest(
    source: IO[bytes], write: Callable[[bytes], object] | None = None, advance: Advance = ignore_progress
) -> tuple[str, int]:
    """Read *source* to its end, handing each piece to *write*. Return its SHA-256 and size."""
    sha256, size = hashlib.sha256(), 0
    while chunk := source.read(CHUNK):
        sha256.update(chunk)
        if write:
            write(chunk)
        size += len(chunk)
        advance(len(chunk))
    return sha256.hexdigest(), size


def sha256_of(path: Path, advance: Advance = ignore_progress) -> str:
    with path.open("rb", buffering=0) as file:
        return digest(file, advance=advance)[0]


def let_go(file: IO[bytes], count: int) -> None:
    """Call after each *count* bytes read or written, to keep what lies behind out of the page cache."""
    end = file.tell()
    if sys.platform == "linux" and end % _STRIDE < count:
        os.posix_fadvise(file.fileno(), max(0, end - 2 * _STRIDE), 2 * _STRIDE, os.POSIX_FADV_DONTNEED)


def write_through(file: IO[bytes], chunk: bytes) -> None:
    """Write, and have the disk start on it now, so that little is left for the flush to wait for."""
    file.write(chunk)
    let_go(file, len(chunk))


def flush(file: IO[bytes]) -> None:
    """Push an open file through to the device."""
    file.flush()
    os.fsync(file.fileno())


def flush_folders(folders: Iterable[str | Path]) -> None:
    """Push the names in these folders through to the device. Windows and some network disks have no such call."""
    for folder in folders:
        with suppress(OSError):
            _flush_path(folder, os.O_RDONLY)


def flush_trees(tops: Sequence[str]) -> None:
    """Push everything at or under these paths through to the device."""
    paths = [path for path in chain.from_iterable(map(files_under, tops)) if not os.path.islink(path)]
    folders = [folder for folder, _, _ in chain.from_iterable(map(os.walk, tops))]
    if len(paths) + len(folders) > _FEW_FILES and _flush_file_systems(map(os.path.dirname, tops)):
        return
    for path in paths:
        with suppress(PermissionError):  # Windows flushes only what it may write to
            _flush_path(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    flush_folders(folders)


def _flush_path(path: str | Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _flush_file_systems(folders: Iterable[str]) -> bool:
    """One wait for each disk in place of one for each file, where the system has a call for that."""
    try:
        import ctypes

        syncfs = ctypes.CDLL(None, use_errno=True).syncfs
    except (ImportError, AttributeError, OSError, TypeError):
        return False
    for folder in {os.stat(folder).st_dev: folder for folder in folders}.values():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            if syncfs(descriptor) != 0:
                return False
        finally:
            os.close(descriptor)
    return True


def make_executable(path: Path) -> None:
    """Let whoever may read it run it."""
    mode = path.stat().st_mode
    path.chmod(mode | (mode & 0o444) >> 2)


def is_same_path(first: str | Path | None, second: str | Path) -> bool:
    """Whether both name one place, through any links and ``~``. It need not exist."""
    return first is not None and len({os.path.realpath(os.path.expanduser(path)) for path in (first, second)}) == 1


def is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


class RealPaths:
    """Resolves the links in many paths, and looks at each folder only once. Make another after the disk changes."""

    def __init__(self) -> None:
        self._folders: dict[str, str] = {}

    def path(self, path: str) -> str:
        """The last part stays as it is, since a link there is itself the file."""
        folder, _, name = path.rpartition(os.sep)
        return f"{self.folder(folder)}{os.sep}{name}" if folder else path

    def folder(self, folder: str) -> str:
        if folder not in self._folders:
            path = self.path(folder)
            # On Windows islink misses a junction, and a drive is no folder without its backslash.
            may_be_link = os.sep in path if os.name == "nt" else os.path.islink(path)
            self._folders[folder] = os.path.realpath(path) if may_be_link else path
        return self._folders[folder]


def files_under(top: str, skip: str | None = None) -> Iterator[str]:
    """The files and links at or under *top*, but for those in folders named *skip*. No link is followed."""
    if not is_real_folder(top):
        if os.path.lexists(top):
            yield top
        return
    folders = [top]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path
                elif entry.name != skip:
                    folders.append(entry.path)


def same_mount(first: Path, second: Path) -> bool:
    """Whether a rename can go from one folder to the other."""
    if first.stat().st_dev != second.stat().st_dev:
        return False
    # A bind mount has its source's device number. Linux refuses to cross one before it looks for the file.
    absent = f".{os.urandom(8).hex()}"
    try:
        os.rename(first / absent, second / absent)
    except OSError as error:
        return error.errno != errno.EXDEV
    return True


def write_whole(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Give *path* this content in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                flush(file)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def reflink(source: IO[bytes], copy: IO[bytes]) -> bool:
    """Make *copy* share the blocks of *source* until either changes, if the file system can."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.ioctl(copy.fileno(), _FICLONE, source.fileno())
            return True
    return False


def remove_tree(folder: Path) -> None:
    """Delete as much of *folder* as can be, read-only parts too."""
    shutil.rmtree(folder, ignore_errors=True)
    if is_real_folder(str(folder)):
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in folders + files):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)


def require_folder(path: Path) -> None:
    """Refuse a place for a folder that a file has taken."""
    if taken := next((each for each in (path, *path.parents) if each.exists() and not each.is_dir()), None):
        raise UsageError(f"{taken} is a file", hint="name a folder, or a path that is not there yet")


def nearest_folder(path: Path) -> Path:
    """The folder that exists and will hold *path*."""
    path = path.absolute()
    return next(folder for folder in (path, *path.parents) if folder.is_dir())


def require_space(*requirements: tuple[Path, int], hint: str) -> None:
    """Refuse to begin unless each disk has room for all that is wanted of it."""
    by_disk: dict[int, list[tuple[Path, int]]] = {}
    for path, count in requirements:
        by_disk.setdefault(nearest_folder(path).stat().st_dev, []).append((path, count))
    for shares in by_disk.values():
        needed = sum(count for _, count in shares)
        free = shutil.disk_usage(nearest_folder(shares[0][0])).free
        if needed > free:
            raise BundleError(
                f"not enough space: {text.size(needed)} is needed and {text.size(free)} is free",
                *(f"{text.size(count)} in {path}" for path, count in shares if count),
                hint=hint,
            )
