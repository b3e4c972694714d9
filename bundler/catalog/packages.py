"""The packages around torch: its family, the pairings that do not work, and the installer's own libraries."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase

from bundler.catalog.data import load, within
from bundler.target.model import Target


@dataclass(frozen=True)
class Cap:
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
    family: tuple[str, ...]
    index_only: tuple[str, ...]
    never_build: tuple[str, ...]
    misnomers: dict[str, str]
    any_cuda_minor: dict[str, str]
    undeclared: tuple[Undeclared, ...]
    cap: tuple[Cap, ...]

    def undeclared_needs(self, name: str, version: str) -> list[str]:
        return [each.needs for each in self.undeclared if each.package == name and within(version, each.versions)]

    def spans_cuda_minors(self, name: str, version: str) -> bool:
        return name in self.any_cuda_minor and within(version, self.any_cuda_minor[name])

    def is_index_only(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.index_only)

    def in_family(self, name: str) -> bool:
        return name in self.family or self.is_index_only(name)

    def caps(self, torch: str, numpy: str | None, target: Target) -> list[Cap]:
        ours = (cap for cap in self.cap if within(torch, cap.torch) and cap.os in ("", target.os))
        return [cap for cap in ours if not cap.numpy or (numpy and within(numpy, cap.numpy))]


@dataclass(frozen=True)
class Pin:
    filename: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Library:
    name: str
    files: tuple[Pin, ...]
    native: bool = False


@dataclass(frozen=True)
class _Installer:
    library: tuple[Library, ...]


def packages() -> Packages:
    return load(Packages, "packages.toml")


def installer_libraries() -> tuple[Library, ...]:
    return load(_Installer, "installer.toml").library
