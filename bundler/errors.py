"""The exceptions for failures that a user can act on. Each class has its own exit code."""

from __future__ import annotations

import errno


class BundleError(Exception):
    """What failed, the causes behind it, and what to try."""

    exit_code = 1

    def __init__(self, what: str, *why: str, hint: str | None = None) -> None:
        super().__init__(what)
        self.what = what
        self.why = why
        self.hint = hint

    def __str__(self) -> str:
        return "\n  ".join((self.what, *self.why))


class UsageError(BundleError):
    """The request, or a file that it names, cannot be understood."""

    exit_code = 2


class NoSolutionError(BundleError):
    """No set of files meets the request."""

    exit_code = 3


class NetworkError(BundleError):
    """A server could not be reached, or did not deliver."""

    exit_code = 4


class IntegrityError(BundleError):
    """Bytes are missing, altered, unsafe or not vouched for."""

    exit_code = 5


class MisfitError(BundleError):
    """The build will not run on the target."""

    exit_code = 6


_NO_ROOM = ("the disk is full", "free some space or choose another folder, then run the same command again")
_NO_RIGHT = ("permission denied", "choose a folder that you own; nothing here needs root")
_NO_DEVICE = ("the device stopped answering", "plug the medium in again, then run the same command again")
_OS_FAILURES = {
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: ("the disk quota is used up", _NO_ROOM[1]),
    errno.EFBIG: ("a file is too large for this disk", "write a pack in volumes: `-o NAME.zip --split fat32`"),
    errno.EACCES: _NO_RIGHT,
    errno.EPERM: _NO_RIGHT,
    errno.EROFS: ("the destination is read-only", "choose a folder that you can write to"),
    errno.EIO: _NO_DEVICE,
    errno.ENODEV: _NO_DEVICE,
    errno.ENXIO: _NO_DEVICE,
    errno.ESTALE: _NO_DEVICE,
    errno.ENOENT: ("a file or folder is missing", "check the path, and that its medium is still plugged in"),
}


def from_os_error(error: OSError) -> BundleError:
    """Word a failure of the file system."""
    reason = error.strerror or str(error)
    what, hint = _OS_FAILURES.get(error.errno or 0, ("a file could not be read or written", "check the path"))
    worded = BundleError(what, f"{error.filename}: {reason}" if error.filename else reason, hint=hint)
    worded.__cause__ = error
    return worded


def causes_of(error: BaseException) -> list[BaseException]:
    """What *error* was raised from, then what that was raised from, and so on."""
    causes: list[BaseException] = []
    while True:
        # Libraries often raise inside an `except` with no `from`, which leaves only a context.
        cause = error.__cause__ if error.__suppress_context__ else error.__context__
        if cause is None or cause in causes:
            return causes
        causes.append(cause)
        error = cause
