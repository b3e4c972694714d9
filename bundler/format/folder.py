"""A bundle as loose files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import IO


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        return sorted(
            Path(parent, name).relative_to(self.root).as_posix()
            for parent, _, files in os.walk(self.root)
            for name in files
        )

    def size(self, name: str) -> int | None:
        path = self.root / name
        return path.stat().st_size if path.is_file() else None

    def open(self, name: str) -> IO[bytes]:
        return (self.root / name).open("rb", buffering=0)
