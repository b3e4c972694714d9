"""Which shared libraries a target can be trusted to have, and what carries the others."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bundler.catalog.data import load


@dataclass(frozen=True)
class OpenedLibrary:
    library: str
    unless: tuple[str, ...] = ()  # the Python packages that bring it


@dataclass(frozen=True)
class Libraries:
    base: tuple[str, ...]
    driver: tuple[str, ...]
    optional: tuple[str, ...]
    only_when_named: tuple[str, ...]
    cuda: tuple[str, ...]
    major_version_offsets: dict[str, int]
    opened_by: dict[str, OpenedLibrary]
    signs: dict[str, tuple[str, ...]]
    carried_by: dict[str, str]

    def comes_with_the_machine(self, name: str) -> bool:
        return _matches(name, self.base) or self.comes_with_a_driver(name)

    def comes_with_a_driver(self, name: str) -> bool:
        return _matches(name, self.driver)

    def is_optional(self, path_in_wheel: str) -> bool:
        return _matches(path_in_wheel, self.optional)

    def opened_at_import(self, package: str, beside: Iterable[str]) -> str | None:
        """The library that a Python package opens by name, unless one of those *beside* it brings that."""
        opened = self.opened_by.get(package)
        return opened.library if opened and set(opened.unless).isdisjoint(beside) else None

    def carrier(self, name: str) -> str | None:
        """The conda-forge package that has the library."""
        return next((package for pattern, package in self.carried_by.items() if fnmatchcase(name, pattern)), None)

    def carrier_version(self, name: str) -> int | None:
        """The major version that the carrier must have, where the library's name changes with it."""
        stem, _, version = name.partition(".so.")
        offset = 0 if self.carrier(name) in self.cuda else self.major_version_offsets.get(stem)
        major = version.partition(".")[0]
        return int(major) + offset if offset is not None and major.isdecimal() else None

    def travels_unasked(self, name: str, *, with_cuda: bool) -> bool:
        carrier = self.carrier(name)
        return bool(carrier) and carrier not in self.only_when_named and (with_cuda or carrier not in self.cuda)

    def with_flags(self, names: Iterable[str]) -> str:
        """The flags that carry as many of these libraries as are known."""
        packages = dict.fromkeys(filter(None, map(self.carrier, names)))
        return " ".join(f"--with {package}" for package in packages)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def libraries() -> Libraries:
    return load(Libraries, "libraries.toml")
