"""`Rules`: the hooks through which a caller adds what no index or metadata says, such as where torch comes from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from bundler.archive.wheel import Metadata
from bundler.net.index import IndexFile
from bundler.net.link import Link
from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate

VersionsOf = Callable[[str], Iterable[Version]]  # the releases of a package, newest first


@dataclass(frozen=True, eq=False)
class Cap:
    """A limit on a package that is in the bundle anyway."""

    requirement: Requirement
    reason: str
    beside: Sequence[Requirement] = ()  # the cap holds only while the bundle has such a release of each of these
    binding: bool = False  # if not, the user's own pin on the package wins

    def holds_for(self, versions: Mapping[str, Version]) -> bool:
        return all(other.name in versions and covers(other, versions[other.name]) for other in self.beside)


def covers(requirement: Requirement, version: Version) -> bool:
    """Whether a cap's `beside`, or a floor, takes in a version. A nightly counts as the release that it leads to."""
    return requirement.allows(Version(version.base_version))


class Rules:
    """The defaults add nothing. Methods are called from any thread, and must answer alike each time."""

    def origin(self, name: str) -> str | None:
        """In words, where a package comes from if it is routed. The next two are asked only about such packages."""
        return None

    def entries(self, name: str, general: Callable[[str], list[IndexFile]]) -> list[IndexFile] | None:
        """Its files, or ``None`` to ask the general indexes after all. *general* gives the files that those have."""
        return None

    def admits(self, name: str, version: Version, entry: IndexFile) -> bool:
        """Whether a file counts at all."""
        return True

    def last_resort(self, name: str) -> list[IndexFile]:
        """The files of a package that is not routed, and that no general index knows."""
        return []

    def objection(self, name: str, version: Version, link: Link, *, pinned: bool) -> str | None:
        """Why a wheel that suits the target will still not do."""
        return None

    def objection_to_building(self, name: str) -> str | None:
        """Why the package must not be built from source."""
        return None

    def preferred_versions(self, name: str) -> Collection[str]:
        """Public versions to try before newer ones."""
        return ()

    def takes_prereleases(self, name: str) -> bool:
        """Whether its pre-releases rank with the final ones."""
        return False

    def caps(self, name: str) -> Sequence[Cap]:
        """The limits on the package."""
        return ()

    def floors(self, candidate: Candidate, metadata: Metadata) -> Sequence[Requirement]:
        """The versions of other packages that a release works best beside. It does not bring them in.

        The `origin` of each says where the release states it.
        """
        return ()

    def unstated_needs(
        self, candidate: Candidate, stated: Sequence[Requirement], versions_of: VersionsOf
    ) -> Sequence[Requirement]:
        """Requirements that bind as if the metadata had them."""
        return ()

    def undeclared_imports(self, candidate: Candidate) -> Sequence[str]:
        """Packages to carry beside a release, as far as they are to be had."""
        return ()
