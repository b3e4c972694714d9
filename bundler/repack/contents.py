"""What a build would put into the wheel. The reader of each build back end gives one of these."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Requirements:
    """Lines as PEP 508 has them."""

    always: list[str] = field(default_factory=list)
    by_extra: dict[str, list[str]] = field(default_factory=dict)  # a key is `extra`, `extra:marker` or `:marker`


@dataclass(frozen=True)
class BuildResult:
    """Each table of files maps a path where it is installed to a path in the sdist."""

    library: dict[str, str]
    requirements: Requirements | None  # None if those in PKG-INFO are the ones
    requires_python: str | None = None  # if PKG-INFO is too old to state it
    never_executable: frozenset[str] = frozenset()  # those of the library that lose the mode which they have here
    scripts: dict[str, str] = field(default_factory=dict)
    data: dict[str, str] = field(default_factory=dict)
    entry_points: dict[str, list[str]] = field(default_factory=dict)  # lines of `name = module:object`, by group
    licence_patterns: list[str] = field(default_factory=list)  # beside the usual names
