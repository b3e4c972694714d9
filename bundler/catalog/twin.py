"""The conda-forge packages that a twin of the target is made of, and those that hold the headers that builds miss."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase

from bundler.catalog.data import load


@dataclass(frozen=True)
class BaseSystem:
    packages: tuple[str, ...]
    programs: tuple[str, ...]


@dataclass(frozen=True)
class BuildSystem:
    programs: tuple[str, ...]
    headers: dict[str, str]
    signs: dict[str, str]

    def package_with(self, header: str) -> str | None:
        """*header* is what an #include names, such as openssl/ssl.h."""
        first = header.partition("/")[0]
        return next((package for pattern, package in self.headers.items() if fnmatchcase(first, pattern)), None)

    def package_missed_in(self, errors: str) -> str | None:
        """For a build that looks for a library before it compiles, and so never names a header."""
        return next((package for sign, package in self.signs.items() if sign in errors), None)


@dataclass(frozen=True)
class TwinPackages:
    glibc: tuple[str, ...]
    glibcxx: dict[str, tuple[str, ...]]
    base: BaseSystem
    build: BuildSystem


def twin_packages() -> TwinPackages:
    return load(TwinPackages, "twin.toml")
