"""A requirement on a Python package, from the user or from a package's metadata, with where it came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain

from packaging.markers import Marker
from packaging.requirements import Requirement as Pep508Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from bundler.net import urls
from bundler.net.hashes import UserHashes
from bundler.target import pep508
from bundler.target.model import Target

COMMAND_LINE = "the command line"


@dataclass(frozen=True, eq=False)
class Requirement:
    name: str  # empty for a project or repository whose name only a build can tell
    specifier: SpecifierSet = field(default_factory=SpecifierSet)
    extras: frozenset[str] = frozenset()
    url: str | None = None
    marker: Marker | None = None
    hashes: UserHashes = frozenset()
    origin: str = ""  # where it was written, when no package asked for it
    index: str | None = None  # the only index that the package may come from
    advice: str = ""  # what else to try, if no release of it will do
    condition: Callable[[Target], bool] | None = None  # what no marker can say, such as that a lock reaches it
    given_in: str = ""  # the command line, or the file named there that led to it. Only such a one is recorded.
    is_own_project: bool = False  # a folder that the command line names, which is built with no further flag
    is_locked: bool = False  # it is one of the releases of a lock
    is_inherited: bool = False  # from the base of an update

    @classmethod
    def of(cls, requirement: Pep508Requirement, origin: str = "") -> Requirement:
        extras = frozenset(map(canonicalize_name, requirement.extras))
        name = canonicalize_name(requirement.name)
        return cls(name, requirement.specifier, extras, requirement.url, requirement.marker, origin=origin)

    def applies(self, target: Target) -> bool:
        if self.condition and not self.condition(target):
            return False
        return pep508.marker_holds(self.marker, target)

    def allows(self, version: Version) -> bool:
        return self.specifier.contains(version, prereleases=True)

    @property
    def pin(self) -> str | None:
        """The one version that it names, if it does."""
        for clause in self.specifier:
            if clause.operator in ("==", "===") and "*" not in clause.version:
                return clause.version
        return None

    @property
    def has_upper_limit(self) -> bool:
        return any(clause.operator in ("==", "===", "~=", "<", "<=") for clause in self.specifier)

    def __str__(self) -> str:
        extras = f"[{','.join(sorted(self.extras))}]" if self.extras else ""
        return f"{self.name}{extras} @ {urls.redact(self.url)}" if self.url else f"{self.name}{extras}{self.specifier}"


def hashes_of(requirements: Iterable[Requirement]) -> UserHashes:
    """All that these requirements on one package state. Its file must meet each."""
    return frozenset(chain.from_iterable(requirement.hashes for requirement in requirements))


def never(target: Target) -> bool:
    """The condition of an override that takes its package out."""
    return False
