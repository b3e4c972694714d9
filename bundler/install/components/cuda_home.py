"""Lays out `include` and `lib64` of a CUDA toolkit, as links to what conda's packages and NVIDIA's wheels installed.

torch and deepspeed look for both beside nvcc's `bin`. conda's packages keep theirs elsewhere. The wheels hold cuBLAS
and its like, which are too large to travel twice, but under no name that the linker's -lcublas would find.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator, Mapping

from bundler.install.receipt import ReceiptEntry, split_key

_IN_WHEEL = re.compile(r"(.*/nvidia/\w+/(include|lib)/[^/]+)")
_FOLDERS = {"include": "include", "lib": "lib64"}


def link(home: Path, prefix: Path, root: Path, entries: Mapping[str, ReceiptEntry]) -> None:
    """Fill the folder *home*. Where both have a file, conda's wins, since it matches nvcc."""
    sources: dict[Path, Path] = {}
    for source in (*sorted(prefix.glob("targets/*/*/*")), *_in_wheels(root, entries)):
        if source.parent.name in _FOLDERS and source.name not in ("__init__.py", "__pycache__"):
            folder = home / _FOLDERS[source.parent.name]
            sources.setdefault(folder / source.name, source)
            sources.setdefault(folder / re.sub(r"\.so\.[0-9.]+$", ".so", source.name), source)
    sources[home / "nvvm"] = prefix / "nvvm"
    for path, source in sources.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(source)


def _in_wheels(root: Path, entries: Mapping[str, ReceiptEntry]) -> Iterator[Path]:
    """What lies directly in their `include` and `lib`. The receipt tells, as the files may not be in place yet."""
    for entry_key, entry in sorted(entries.items()):
        if split_key(entry_key)[1].startswith("nvidia-"):
            matches = filter(None, map(_IN_WHEEL.match, entry.paths(root)))
            yield from map(Path, sorted({match[1] for match in matches}))
