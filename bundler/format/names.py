"""Names from untrusted sources: which may be used as paths, and which survive any medium."""

from __future__ import annotations

import re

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

    The name alone decides, so the answer is known before anything is written. Links are checked where they are made.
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


def portable(name: str) -> str:
    """The nearest file name that FAT32, Windows and `sha256sum -c` all take."""
    name = _FORBIDDEN.sub("_", name.replace("/", "_"))[-200:].strip().rstrip(". ") or "file"
    return f"_{name}" if _DEVICE.fullmatch(name) else name


def is_litter(path: str) -> bool:
    """Whether a desktop or a file system put this here."""
    return bool(_LITTER.search(path))
