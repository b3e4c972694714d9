"""The R packages that travel with R torch: those named, and all that they depend on."""

from __future__ import annotations

from collections.abc import Sequence

from bundler.catalog import archives
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.r import cran
from bundler.components.r.cran import RCandidate
from bundler.components.r.description import Dependency, Description
from bundler.components.r.repository import RRepository
from bundler.errors import MisfitError, NoSolutionError
from bundler.events import HELD_BACK
from bundler.format.manifest import Package
from bundler.net.client import Client
from bundler.net.failures import AbsentError, UnreachableError
from bundler.request.services import Notes
from bundler.system import text
from bundler.target.model import Target


def prebuilt(client: Client, build: archives.RBuild, target: Target) -> RCandidate:
    """Upstream's all-in-one torch package."""
    find_folder = cran.source_folder if target.os == "linux" else cran.binary_folder
    for root in build.prebuilt_repositories():
        try:
            folder = find_folder(client, root, target)
        except AbsentError:
            continue
        except UnreachableError as error:
            why = f"{error.why[0]}; the package lies below {root}"
            hint = f"{error.hint}; or download it with a browser, and name its file"
            raise UnreachableError(error.host, error.what, why, hint) from error
        for candidate in folder.candidates("torch") if folder else ():
            require_series(candidate.description, target)
            return candidate
    raise MisfitError(
        f"there is no pre-built torch {build.release} ({build.backend}) for {target.describe()}",
        "upstream builds each release under the one R that was current",
        hint="use `--r-packages cran`",
    )


def require_series(description: Description, target: Target) -> None:
    if description.built_for and target.r_version and description.built_for != text.minor(target.r_version):
        raise MisfitError(
            f"{description.name} {description.version} was built for another R",
            f"it was built under R {description.built_for}; the target has R {target.r_version}",
            hint="use `--r-packages cran`, with a repository that has source or binaries for that R",
        )


class DependencyClosure:
    """Takes the newest release of each package that the user's requirements allow, and never goes back on a choice."""

    def __init__(
        self,
        requirements: Sequence[Dependency],
        given: Sequence[RCandidate],
        repository: RRepository,
        base: PlannedEnvironment | None,
        target: Target,
        notes: Notes,
    ) -> None:
        """*given* are files that stand for their packages, whatever the repository has."""
        self._requirements = requirements
        self._given = {candidate.description.name: candidate for candidate in given}
        self._repository = repository
        self._base = base
        self._target = target
        self._notes = notes
        self._chosen: dict[str, RCandidate] = {}
        self._parents: dict[str, set[str]] = {}
        self._install_order: list[str] = []
        self.unknown: list[str] = []  # nothing is known of these, since the repository is out of reach
        for requirement in requirements:
            self._add(requirement, parent=None)

    @property
    def descriptions(self) -> list[Description]:
        return [self._chosen[name].description for name in self._install_order]

    def parts(self, client: Client) -> list[PackagePart]:
        """In an order in which they can be installed."""
        parts = []
        for name in self._install_order:
            description, link = self._chosen[name]
            package = Package(
                name,
                description.version,
                required_by=tuple(sorted(self._parents[name])),
                role="r-package",
                requested=any(requirement.name == name for requirement in self._requirements),
                requires=tuple(map(str, description.dependencies)),
                license=description.fields.get("License") or None,
            )
            parts.append(PackagePart(package, client.locate(link)))
        return parts

    def _add(self, dependency: Dependency, parent: str | None) -> None:
        name, required_by = dependency.name, parent or "the request"
        if archives.is_part_of_r(name) or name in self.unknown:
            return
        self._parents.setdefault(name, set()).update([parent] if parent else [])
        if name not in self._chosen:
            candidate = self._given.get(name) or self._choose(dependency, required_by)
            if not candidate:
                return
            self._chosen[name] = candidate
            for needed in candidate.description.dependencies:
                self._add(needed, parent=name)
            self._install_order.append(name)

        version = self._chosen[name].description.version
        if not dependency.allows(version):
            raise NoSolutionError(
                f"{required_by} needs {dependency}, and the bundle has {name} {version}",
                hint=f"pin a release of {parent or name} that suits it, or choose a backend with a newer torch",
            )

    def _choose(self, dependency: Dependency, required_by: str) -> RCandidate | None:
        name = dependency.name
        own_requirements = [requirement for requirement in self._requirements if requirement.name == name]
        pin = next((requirement.pin for requirement in (*own_requirements, dependency) if requirement.pin), None)
        # The user's pin stands. If the dependent cannot live with it, that is said once the pin is taken.
        limits = [Dependency(name, "==", pin)] if pin else [*own_requirements, dependency]

        too_new = None
        for candidate in (*self._in_base(name), *self._repository.candidates(name)):
            if all(limit.allows(candidate.description.version) for limit in limits):
                if candidate.description.suits(self._target.r_version):
                    return candidate
                too_new = too_new or candidate
        if pin and not too_new and (archived := self._repository.archived(name, pin)):
            if archived.description.suits(self._target.r_version):
                return archived
            too_new = archived

        if archives.is_recommended(name):
            words = f"left out {name}: the repository has none for this R, which normally brings its own"
            self._notes.tell(name, words, HELD_BACK)
        elif self._repository.is_unreachable and not (too_new or self._misspelling_of(name)):
            self.unknown.append(name)
        else:
            raise self._refusal(limits[-1], required_by, too_new)
        return None

    def _in_base(self, name: str) -> list[RCandidate]:
        candidates = []
        for package, link in self._base.having("r-package") if self._base else ():
            if package.name == name:
                fields = {"Package": name, "Version": package.version, "Imports": ", ".join(package.requires)}
                candidates.append(RCandidate(Description({**fields, "License": package.license or ""}), link))
        return candidates

    def _misspelling_of(self, name: str) -> str | None:
        alike = [other for other in self._repository.names if other.lower() == name.lower()]
        return alike[0] if alike and name not in alike else None

    def _refusal(
        self, dependency: Dependency, required_by: str, too_new: RCandidate | None
    ) -> MisfitError | NoSolutionError:
        name, repository = dependency.name, self._repository
        if too_new:
            description = too_new.description
            return MisfitError(
                f"{name} {description.version} needs R {description.r_floor}; the target has {self._target.r_version}",
                f"{required_by} needs {dependency}",
                hint="give --cran-url a dated Posit Package Manager snapshot from the time of that R",
            )
        reasons = [f"{required_by} needs it"]
        if newest := next(repository.candidates(name), None):
            reasons.append(f"it has {name} {newest.description.version}")
        hint = "check the name, give another --cran-url, or name the package's tarball"
        if meant := self._misspelling_of(name):
            hint = f"R names are case-sensitive: try {meant}"
        return NoSolutionError(f"{repository.host} has no {dependency}", *reasons, hint=hint)
