"""Recognises a FAT file system, which cannot hold a file of 4 GiB."""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

from bundler.system import disk

FAT32_LIMIT = 2**32 - 1
_FAT = ("vfat", "msdos", "fat", "fat32")


def mount_type(folder: Path, table: str) -> str:
    """The type of the file system that holds *folder*, from what `mount` prints on Linux or macOS."""
    rows = re.findall(r"(?m)^.+? on (/.*?) (?:type |\()([\w.]+)", table)
    holding = [
        (len(point), order, kind)
        for order, (point, kind) in enumerate(rows)
        if Path(point) in (folder, *folder.parents)
    ]
    return str(max(holding)[2]) if holding else ""


def is_fat(path: Path) -> bool:
    folder = disk.nearest_folder(path).resolve()
    if sys.platform == "win32":
        import ctypes

        name = ctypes.create_unicode_buffer(32)
        ctypes.windll.kernel32.GetVolumeInformationW(folder.anchor, None, 0, None, None, None, name, len(name))
        return name.value.lower() in _FAT
    try:
        table = subprocess.run(["mount"], capture_output=True, text=True, errors="replace").stdout
    except OSError:
        return False
    return mount_type(folder, table) in _FAT
