"""`Candidate`, a release that could be taken, and `Rejection`, the reason why one cannot."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from packaging.version import Version

from bundler.errors import NoSolutionError
from bundler.format.manifest import Package
from bundler.net.link import Link


class BuildError(NoSolutionError):
    """Source did not become a wheel that suits the target."""


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    version: Version
    link: Link  # a wheel, or source that has yet to be built
    url: str | None = None  # as a direct requirement wrote it
    kept: Package | None = None  # as the base bundle has it
    is_irreplaceable: bool = False  # it is kept, and came from a URL or a folder, so no index has another release

    @property
    def is_source(self) -> bool:
        return not self.link.filename.endswith(".whl")

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class Cause(Enum):
    """The kinds of reason for not taking a release."""

    ABSENT = auto()  # no index has the package
    CONFLICT = auto()  # it disagrees with another requirement
    PYTHON = auto()
    PLATFORM = auto()
    SOURCE_ONLY = auto()
    YANKED = auto()
    DATE = auto()
    HASH = auto()
    METADATA = auto()
    RULES = auto()  # the caller's own objection
    # These three give way when nothing else solves the request.
    FLOOR = auto()
    PRE_RELEASE = auto()
    NEEDS_COMPILING = auto()


@dataclass(frozen=True)
class Rejection:
    """Why a release is not taken. The reason calls the release "it"."""

    reason: str
    cause: Cause
