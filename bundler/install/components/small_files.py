"""Small files that an installer writes itself, such as a hook, kept under one entry of the receipt."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Mapping

from bundler.install.receipt import ReceiptEntry, written
from bundler.install.staging import Staging
from bundler.install.stamps import Stamp


@dataclass(frozen=True)
class SmallFiles:
    key: str  # of the entry
    root: Path
    contents: Mapping[Path, bytes]
    version: str = "1"
    essential: bool = False

    def are_current(self, entries: Mapping[str, ReceiptEntry]) -> bool:
        entry = entries.get(self.key)
        return bool(entry and entry.files == self._stamps() and entry.is_intact(self.root))

    def stage(self, staging: Staging, entries: dict[str, ReceiptEntry], bundle: str | None = None) -> None:
        """They take the place of the entry's earlier files."""
        earlier = entries[self.key].paths(self.root) if self.key in entries else []
        staging.remove_files(earlier)
        for path, content in self.contents.items():
            staging.write(path, content)
        entries[self.key] = ReceiptEntry(self.version, "", bundle, ".", self._stamps(), essential=self.essential)

    def _stamps(self) -> dict[str, str]:
        paths = {path.relative_to(self.root).as_posix(): path for path in self.contents}
        return written({name: Stamp.of(self.contents[path]) for name, path in paths.items()})
