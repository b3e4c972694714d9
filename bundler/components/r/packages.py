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
from bundler.request.services import Services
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
        for offer in folder.offers("torch") if folder else ():
            require_series(offer.description, target)
            return offer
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


class Closure:
    """Takes the newest release of each package that the user's own wishes allow, and never goes back on a choice."""

    def __init__(
        self,
        requirements: Sequence[Dependency],
        given: Sequence[RCandidate],
        repository: RRepository,
        base: PlannedEnvironment | None,
        target: Target,
        services: Services,
    ) -> None:
        """*given* are files that stand for their packages, whatever the repository has."""
        self._specs = requirements
        self._given = {offer.description.name: offer for offer in given}
        self._repository = repository
        self._base = base
        self._target = target
        self._services = services
        self._chosen: dict[str, RCandidate] = {}
        self._parents: dict[str, set[str]] = {}
        self._install_order: list[str] = []
        self.lacking: list[str] = []  # nothing is known of these, since the repository is out of reach
        for requirement in requirements:
            self._add(requirement, parent=None)

    @property
    def descriptions(self) -> list[Description]:
        return [self._chosen[name].description for name in self._install_order]

    def parts(self) -> list[PackagePart]:
        """In an order in which they can be installed."""
        parts = []
        for name in self._install_order:
            description, link = self._chosen[name]
            package = Package(
                name,
                description.version,
                required_by=tuple(sorted(self._parents[name])),
                role="r-package",
                requested=any(requirement.name == name for requirement in self._specs),
                requires=tuple(map(str, description.dependencies)),
                license=description.fields.get("License") or None,
            )
            parts.append(PackagePart(package, self._services.client.locate(link)))
        return parts

    def _add(self, dependency: Dependency, parent: str | None) -> None:
        name, asker = dependency.name, parent or "the request"
        if archives.is_part_of_r(name) or name in self.lacking:
            return
        self._parents.setdefault(name, set()).update([parent] if parent else [])
        if name not in self._chosen:
            offer = self._given.get(name) or self._choose(dependency, asker)
            if not offer:
                return
            self._chosen[name] = offer
            for needed in offer.description.dependencies:
                self._add(needed, parent=name)
            self._install_order.append(name)

        version = self._chosen[name].description.version
        if not dependency.allows(version):
            raise NoSolutionError(
                f"{asker} needs {dependency}, and the bundle has {name} {version}",
                hint=f"pin a release of {parent or name} that suits it, or choose a backend with a newer torch",
            )

    def _choose(self, dependency: Dependency, asker: str) -> RCandidate | None:
        name = dependency.name
        own_specs = [requirement for requirement in self._specs if requirement.name == name]
        pin = next((requirement.pin for requirement in (*own_specs, dependency) if requirement.pin), None)
        # The user's pin stands. If the asker cannot live with it, that is said once the pin is taken.
        limits = [Dependency(name, "==", pin)] if pin else [*own_specs, dependency]

        too_new = None
        for offer in (*self._in_base(name), *self._repository.offers(name)):
            if all(limit.allows(offer.description.version) for limit in limits):
                if offer.description.suits(self._target.r_version):
                    return offer
                too_new = too_new or offer
        if pin and not too_new and (archived := self._repository.archived(name, pin)):
            if archived.description.suits(self._target.r_version):
                return archived
            too_new = archived

        if archives.is_recommended(name):
            words = f"left out {name}: the repository has none for this R, which normally brings its own"
            self._services.notes.tell(name, words, HELD_BACK)
        elif self._repository.is_out_of_reach and not (too_new or self._misspelling_of(name)):
            self.lacking.append(name)
        else:
            raise self._refusal(limits[-1], asker, too_new)
        return None

    def _in_base(self, name: str) -> list[RCandidate]:
        offers = []
        for package, link in self._base.having("r-package") if self._base else ():
            if package.name == name:
                fields = {"Package": name, "Version": package.version, "Imports": ", ".join(package.requires)}
                offers.append(RCandidate(Description({**fields, "License": package.license or ""}), link))
        return offers

    def _misspelling_of(self, name: str) -> str | None:
        alike = [other for other in self._repository.names if other.lower() == name.lower()]
        return alike[0] if alike and name not in alike else None

    def _refusal(self, dependency: Dependency, asker: str, too_new: RCandidate | None) -> MisfitError | NoSolutionError:
        name, repository = dependency.name, self._repository
        if too_new:
            description = too_new.description
            return MisfitError(
                f"{name} {description.version} needs R {description.r_floor}; the target has {self._target.r_version}",
                f"{asker} needs {dependency}",
                hint="give --cran-url a dated Posit Package Manager snapshot from the time of that R",
            )
        reasons = [f"{asker} needs it"]
        if newest := next(repository.offers(name), None):
            reasons.append(f"it has {name} {newest.description.version}")
        hint = "check the name, give another --cran-url, or name the package's tarball"
        if meant := self._misspelling_of(name):
            hint = f"R names are case-sensitive: try {meant}"
        return NoSolutionError(f"{repository.host} has no {dependency}", *reasons, hint=hint)
