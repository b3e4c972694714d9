"""The packages around torch: its family, the pairings that do not work, and the installer's own libraries."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase

from bundler.catalog.data import load, within


class Route(Enum):
    """Where a project comes from. packages.toml says what each means."""

    WITH_TORCH = "with_torch"
    INDEX_FIRST = "index_first"
    INDEX_ONLY = "index_only"
    EITHER = "either"
    GENERAL = "general"


@dataclass(frozen=True)
class KnownCap:
    requirement: str
    reason: str
    torch: str = ""
    numpy: str = ""
    os: str = ""
    binding: bool = False


@dataclass(frozen=True)
class Undeclared:
    package: str
    versions: str
    needs: str


@dataclass(frozen=True)
class Packages:
    torch_index: str
    torch_files: str
    torch_repository: str
    routes: dict[str, tuple[str, ...]]
    placeholders: dict[str, str]
    never_build: tuple[str, ...]
    pinned_by_torch: tuple[str, ...]
    misnomers: dict[str, str]
    any_cuda_minor: dict[str, str]
    undeclared: tuple[Undeclared, ...]
    cap: tuple[KnownCap, ...]

    def undeclared_needs(self, name: str, version: str) -> list[str]:
        return [row.needs for row in self.undeclared if row.package == name and within(version, row.versions)]

    def spans_cuda_minors(self, name: str, version: str) -> bool:
        return name in self.any_cuda_minor and within(version, self.any_cuda_minor[name])

    def route(self, name: str) -> Route | None:
        """``None`` for a project that the PyTorch index is not known to list."""
        for route in Route:
            if any(fnmatchcase(name, pattern) for pattern in self.routes[route.value]):
                return route
        return None

    def in_family(self, name: str) -> bool:
        """Whether the backend has a say in which of the project's files is taken."""
        return self.route(name) not in (None, Route.GENERAL)

    def is_pinned_by_torch(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.pinned_by_torch)

    def suits_any_backend(self, name: str, label: str | None) -> bool:
        """torchtext 0.16.0+cpu goes with a CUDA torch too: there is no other build of it."""
        return label == "cpu" and self.route(name) is Route.EITHER

    def is_placeholder(self, name: str, version: str) -> bool:
        return self.placeholders.get(name) == version


@dataclass(frozen=True)
class Pin:
    filename: str
    size: int
    sha256: str


@dataclass(frozen=True)
class InstallerLibrary:
    name: str
    files: tuple[Pin, ...]
    native: bool = False


@dataclass(frozen=True)
class _Installer:
    library: tuple[InstallerLibrary, ...]


def packages() -> Packages:
    return load(Packages, "packages.toml")


def installer_libraries() -> tuple[InstallerLibrary, ...]:
    return load(_Installer, "installer.toml").library
