"""Recognises a FAT file system, which cannot hold a file of 4 GiB."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from bundler.system import disk, process

FAT32_LIMIT = 2**32 - 1
_FAT = ("vfat", "msdos", "fat", "fat32")
_MOUNT_LINE = re.compile(r"(?m)^.+? on (/.*?) (?:type |\()([\w.]+)")


def mount_type(folder: Path, table: str) -> str:
    """The type of the file system that holds *folder*, from what `mount` prints on Linux or macOS."""
    # Of two mounts at one place, the later hides the earlier.
    types_by_mount_point: dict[Path, str] = {Path(point): kind for point, kind in _MOUNT_LINE.findall(table)}
    for candidate in (folder, *folder.parents):
        if candidate in types_by_mount_point:
            return types_by_mount_point[candidate]
    return ""


def is_fat(path: Path) -> bool:
    folder = disk.nearest_folder(path).resolve()
    if sys.platform == "win32":
        import ctypes

        name = ctypes.create_unicode_buffer(32)
        ctypes.windll.kernel32.GetVolumeInformationW(folder.anchor, None, 0, None, None, None, name, len(name))
        return name.value.lower() in _FAT
    try:
        table = os.fsdecode(process.run(["mount"]).stdout)
    except OSError:
        return False
    return mount_type(folder, table) in _FAT
