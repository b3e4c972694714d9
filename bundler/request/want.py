"""One requirement, as the solver sees it."""

from __future__ import annotations

from dataclasses import dataclass, field

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from bundler.net import urls
from bundler.target import requirements
from bundler.target.model import Target

COMMAND_LINE = "the command line"


@dataclass(frozen=True, eq=False)
class Want:
    name: str  # empty for a project or repository whose name only a build can tell
    specifier: SpecifierSet = field(default_factory=SpecifierSet)
    extras: frozenset[str] = frozenset()
    url: str | None = None
    marker: Marker | None = None
    hashes: frozenset[str] = frozenset()
    origin: str = ""  # where it was written, when no package asked for it
    index: str | None = None  # the only index that the package may come from

    @classmethod
    def of(cls, requirement: Requirement, origin: str = "") -> Want:
        extras = frozenset(map(canonicalize_name, requirement.extras))
        name = canonicalize_name(requirement.name)
        return cls(name, requirement.specifier, extras, requirement.url, requirement.marker, origin=origin)

    def applies(self, target: Target) -> bool:
        return requirements.marker_holds(self.marker, target)

    def allows(self, version: Version) -> bool:
        return self.specifier.contains(version, prereleases=True)

    @property
    def pin(self) -> str | None:
        """The one version that it names, if it does."""
        exact = (each.version for each in self.specifier if each.operator in ("==", "===") and "*" not in each.version)
        return next(exact, None)

    def __str__(self) -> str:
        extras = f"[{','.join(sorted(self.extras))}]" if self.extras else ""
        return f"{self.name}{extras} @ {urls.redact(self.url)}" if self.url else f"{self.name}{extras}{self.specifier}"
