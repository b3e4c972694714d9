"""The user's own script and projects, as archives for the check of imports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bundler.system import limits

SCRIPT = "__main__"  # the module that a script is


@dataclass(frozen=True)
class OwnCode:
    """The Python files that can be imported from *roots*, as if those were on ``sys.path``."""

    roots: Sequence[Path]
    script: Path | None = None

    @classmethod
    def of_project(cls, folder: Path) -> OwnCode:
        return cls([folder / "src", folder])

    @classmethod
    def of_script(cls, script: Path) -> OwnCode:
        return cls([script.parent], script)

    def names(self) -> Iterator[str]:
        for root in self.roots:
            yield from _names_in(root, "")
        if self.script:
            yield f"{SCRIPT}.py"

    def read(self, name: str) -> bytes | None:
        paths = [self.script] if self.script and name == f"{SCRIPT}.py" else [root / name for root in self.roots]
        for path in paths:
            with suppress(OSError):
                if path.is_file() and path.stat().st_size <= limits.PYTHON_SOURCE_BYTES:
                    return path.read_bytes()
        return None


def _names_in(folder: Path, prefix: str) -> Iterator[str]:
    """Only packages are entered. Any other folder may hold a million images, so it is listed as a compiled module."""
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if not path.is_dir():
                yield prefix + path.name
            elif (path / "__init__.py").is_file() and not path.is_symlink():
                yield from _names_in(path, f"{prefix}{path.name}/")
            else:
                yield f"{prefix}{path.name}.pyc"
