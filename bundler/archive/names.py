"""Checks that paths and links from untrusted sources stay inside a folder, and makes file names portable."""

from __future__ import annotations

import re
from typing import Collection, Iterator, Mapping

_LINK_HOPS = 40
_LONGEST_NAME = 200
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"\\|?*\ud800-\udfff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\..*)?", re.IGNORECASE)
_LITTER = re.compile(
    r"(^|/)(\._[^/]*|\.DS_Store|Thumbs\.db|desktop\.ini|\.directory|[^/]*:Zone\.Identifier)$"
    r"|(^|/)(__MACOSX|\.Spotlight-V100|\.fseventsd|\.Trash[^/]*|System Volume Information|\$RECYCLE\.BIN|lost\+found)"
    r"(/|$)",
    re.IGNORECASE,
)


def escape_risk(path: str, *, windows: bool) -> str | None:
    """Why *path*, joined to a folder, might not be a file inside it; ``None`` if it is one.

    The name alone decides, so the answer is known before anything is written.
    """
    parts = path.split("/")
    if not parts[0] or path[1:2] == ":":
        return "it is absolute" if path else "it is empty"
    if ".." in parts:
        return "it climbs out of its folder"
    if "\\" in path or "\0" in path:
        return "it holds a backslash or a NUL"
    if "" in parts or "." in parts:
        return "it has an empty part"
    if windows and (_FORBIDDEN.search(path) or any(part[-1] in ". " or _DEVICE.fullmatch(part) for part in parts)):
        return "Windows forbids the name"
    return None


def folders_of(names: Collection[str]) -> set[str]:
    folders: set[str] = set()
    for name in names:
        folder = name.rpartition("/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders


def links_that_leave(links: Mapping[str, str]) -> Iterator[str]:
    """The links of a tree, given by name with where they point, that lead out of it or round in circles."""
    folded = {name.casefold(): pointed_at for name, pointed_at in links.items()}  # as a Mac's disk compares names
    for name, pointed_at in links.items():
        if not _stays_inside(name, pointed_at, folded):
            yield name


def _stays_inside(name: str, pointed_at: str, folded_links: Mapping[str, str]) -> bool:
    """Walk the link a part at a time, as the kernel would."""
    if _is_rooted(pointed_at):
        return False
    walked = name.split("/")[:-1]
    ahead = pointed_at.split("/")
    hops = 0
    while ahead:
        part = ahead.pop(0)
        if part in ("", "."):
            continue
        if part == "..":
            if not walked:
                return False
            walked.pop()
            continue
        further = folded_links.get("/".join([*walked, part]).casefold())
        if further is None:
            walked.append(part)
            continue
        hops += 1
        if hops >= _LINK_HOPS or _is_rooted(further):
            return False
        ahead = further.split("/") + ahead
    return True


def _is_rooted(pointed_at: str) -> bool:
    return pointed_at[:1] in ("", "/") or "\0" in pointed_at


def portable(name: str) -> str:
    """The nearest file name that FAT32, Windows and `sha256sum -c` all take."""
    name = _FORBIDDEN.sub("_", name.replace("/", "_"))
    name = name[-_LONGEST_NAME:]  # the end is kept, for its suffix
    name = name.strip().rstrip(". ") or "file"
    return f"_{name}" if _DEVICE.fullmatch(name) or is_litter(name) else name


def is_litter(path: str) -> bool:
    """Whether a desktop or a file system put this here."""
    return bool(_LITTER.search(path))
