"""Who can read a destination, and who can change it."""

from __future__ import annotations

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from bundler.errors import BundleError
from bundler.install.options import Notices
from bundler.install.receipt import RECEIPT
from bundler.system import text
from bundler.system.lock import STATE

_READ_BY_OTHERS = 0o044  # by the group, and by everybody


def _readers(root: Path) -> int:
    """The receipt's mode stands for all: it was written under the same umask or ACL, and `chmod -R` reaches it."""
    try:
        return (root / RECEIPT).stat().st_mode & _READ_BY_OTHERS
    except OSError:
        return 0


def require_writable(root: Path) -> None:
    if (root / "pyvenv.cfg").exists() and not os.access(root / STATE if (root / STATE).exists() else root, os.W_OK):
        raise BundleError(
            f"{root} is read-only to you",
            hint=f"install into a venv of your own that sees its packages: --venv DIR --layer-on {text.quoted(root)}",
        )


def _umask_for(root: Path) -> tuple[int, int]:
    """The user's own, and the one that keeps *root* readable to those who can read it now."""
    own = os.umask(0o077)
    os.umask(own)
    readers = _readers(root)
    return own, own & ~(readers | readers >> 2)  # to read a folder is also to enter it


@contextmanager
def keeping_readers(root: Path) -> Iterator[None]:
    """A change under a stricter umask would break the environment for everybody else who uses it."""
    own, wanted = _umask_for(root)
    os.umask(wanted)
    try:
        yield
    finally:
        os.umask(own)


def tell_of_readers(root: Path, notices: Notices) -> None:
    if os.name == "nt":
        return
    own, wanted = _umask_for(root)
    if wanted != own:
        notices.tell(
            "umask", f"others can read {root}, so the new files have umask {wanted:03o}, and not your {own:03o}"
        )
    elif not _readers(root):
        cure = f"chmod -R a+rX {text.quoted(root)}"
        notices.tell("umask", f"nobody else can read {root}, because of your umask. To share it: {cure}")
