"""Which of conda's packages are Python packages, and their names on PyPI.

conda-published.txt is conda-forge's own map. It leaves out packages that are not built from PyPI's files, such as
pillow, so a name that it lacks proves nothing. conda-names.toml is kept by hand, and comes first.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from bundler.catalog.data import FOLDER, load

PUBLISHED = "conda-published.txt"


@dataclass(frozen=True)
class CondaNames:
    """conda-names.toml, which says what each list is for."""

    renamed: dict[str, str]
    longer_versions: tuple[str, ...]
    conda_only: tuple[str, ...]
    part_of_torch: tuple[str, ...]
    not_python: tuple[str, ...]
    python_after_all: tuple[str, ...]

    def on_pypi(self, name: str) -> str | None:
        """PyPI's name for a package that is known to be a Python package."""
        if name in self.renamed or name in self.python_after_all:
            return self.renamed.get(name, name)
        return _published().get(name)

    def is_needless(self, name: str) -> bool:
        """Whether only conda needs it, or torch's wheel brings its own."""
        return _is_among(name, (*self.conda_only, *self.part_of_torch))

    def is_a_program(self, name: str) -> bool:
        """Whether it is known by its whole name, and so whatever its build or a map may say."""
        return name in self.not_python

    def looks_like_a_program(self, name: str) -> bool:
        return _is_among(name, self.not_python)


def conda_names() -> CondaNames:
    return load(CondaNames, "conda-names.toml")


@cache
def _published() -> dict[str, str]:
    rows = [line.split() for line in (FOLDER / PUBLISHED).read_text("utf-8").splitlines() if not line.startswith("#")]
    return {row[0]: row[-1] for row in rows}


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
