"""Which shared libraries a target can be trusted to have, and what carries the others."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bundler.catalog.data import load


@dataclass(frozen=True)
class Libraries:
    base: tuple[str, ...]
    driver: tuple[str, ...]
    optional: tuple[str, ...]
    carried_by: dict[str, str]

    def comes_with_the_machine(self, name: str) -> bool:
        return _matches(name, self.base) or self.comes_with_a_driver(name)

    def comes_with_a_driver(self, name: str) -> bool:
        return _matches(name, self.driver)

    def is_optional(self, path_in_wheel: str) -> bool:
        return _matches(path_in_wheel, self.optional)

    def carrier(self, name: str) -> str | None:
        """The conda-forge package that has the library."""
        return next((package for pattern, package in self.carried_by.items() if fnmatchcase(name, pattern)), None)

    def with_flags(self, names: Iterable[str]) -> str:
        """The flags that carry as many of these libraries as are known."""
        packages = dict.fromkeys(filter(None, map(self.carrier, names)))
        return " ".join(f"--with {package}" for package in packages)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def libraries() -> Libraries:
    return load(Libraries, "libraries.toml")
