"""The R packages that travel with R torch: those named, and all that they depend on."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from bundler.catalog import archives
from bundler.components.planned import Part, PlannedEnvironment
from bundler.components.r import cran
from bundler.components.r.cran import Dependency, Description, Folder
from bundler.errors import MisfitError, NoSolutionError
from bundler.format.manifest import Package
from bundler.net import urls
from bundler.net.client import Client
from bundler.net.failures import AbsentError
from bundler.net.link import Link
from bundler.request.services import Services
from bundler.system import text
from bundler.target.model import Target

Found = tuple[Description, Link]
_SNAPSHOT = "give --cran-url a dated Posit Package Manager snapshot from the time of that R"
# These come with nearly every R, in a version that suits it.
RECOMMENDED = frozenset(
    {
        "boot",
        "class",
        "cluster",
        "codetools",
        "foreign",
        "KernSmooth",
        "lattice",
        "MASS",
        "Matrix",
        "mgcv",
        "nlme",
        "nnet",
        "rpart",
        "spatial",
        "survival",
    }
)


def _binaries(client: Client, root: str, target: Target) -> Folder | None:
    for folder, ending in cran.binary_folders(target):
        with suppress(AbsentError):
            return Folder(client, f"{root}/{folder}", ending, target)
    return None


def prebuilt(client: Client, build: archives.RBuild, target: Target) -> Found:
    """Upstream's all-in-one torch package."""
    for root in build.prebuilt_repositories():
        with suppress(AbsentError):
            folder = (
                Folder(client, f"{root}/src/contrib", ".tar.gz", target)
                if target.os == "linux"
                else _binaries(client, root, target)
            )
            for description, link in folder.find("torch") if folder else ():
                require_series(description, target)
                return description, link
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
    def __init__(
        self, cran_url: str | None, target: Target, base: PlannedEnvironment | None, services: Services
    ) -> None:
        client = services.client
        self._client, self._notes, self._target = client, services.notes, target
        root = self._client.session.admit(cran_url or archives.default_cran()).rstrip("/").removesuffix("/src/contrib")
        self._source = Folder(client, f"{root}/src/contrib", ".tar.gz", target)
        self._binary = _binaries(client, root, target)
        self._base = base
        self._found: dict[str, Found] = {}
        self._parents: dict[str, set[str]] = {}
        self._ordered: list[str] = []

    def _kept(self, dependency: Dependency) -> Found | None:
        for package, link in self._base.having("r-package") if self._base else ():
            if package.name == dependency.name and dependency.allows(package.version):
                record = (
                    f"Package: {package.name}\nVersion: {package.version}\nImports: "
                    f"{', '.join(package.requires)}\nLicense: {package.license or ''}"
                )
                return Description(record), link
        return None

    def _archived(self, name: str, version: str) -> Found | None:
        """An old release is in no index, so its own DESCRIPTION must say what it needs."""
        url = self._source.archived(name, version)
        link = self._client.locate(Link(urls.filename(url), url, user_agent=cran.user_agent(url, self._target)))
        with suppress(AbsentError):
            return cran.read_description(self._client.downloader.verified(link).path, link.filename), link
        return None

    def _find(self, dependency: Dependency, asker: str) -> Found | None:
        name, r_version = dependency.name, self._target.r_version
        offered = [each for folder in (self._binary, self._source) if folder for each in folder.find(name)]
        allowed = [each for each in offered if dependency.allows(each[0].version)]
        if not allowed and dependency.comparison == "==":
            allowed = list(filter(None, [self._archived(name, dependency.version or "")]))
        if found := next((each for each in allowed if each[0].suits(r_version)), None):
            return found
        if name in RECOMMENDED:
            self._notes.tell(
                name, f"left out {name}: the repository has none for this R, which normally brings its own"
            )
            return None
        if allowed:
            raise MisfitError(
                f"{name} {allowed[0][0].version} needs R {allowed[0][0].r_floor}; the target has {r_version}",
                f"{asker} needs {dependency}",
                hint=_SNAPSHOT,
            )
        alike = [other for other in self._source.names if other.lower() == name.lower() and other != name]
        raise NoSolutionError(
            f"{urls.host(self._source.url)} has no {dependency}",
            f"{asker} needs it",
            *(f"it has {name} {description.version}" for description, _ in offered[:1]),
            hint=f"R names are case-sensitive: try {alike[0]}"
            if alike
            else "check the name, or give another --cran-url",
        )

    def add(self, dependency: Dependency, parent: str | None = None, found: Found | None = None) -> None:
        name, asker = dependency.name, parent or "the request"
        if name in cran.BASE:
            return
        self._parents.setdefault(name, set()).update([parent] if parent else [""])
        if name in self._found:
            if not dependency.allows(version := self._found[name][0].version):
                raise NoSolutionError(
                    f"{asker} needs {dependency}, and the bundle has {name} {version}",
                    hint=f"pin a release of {asker} that suits it, or choose a backend with a newer torch",
                )
            return
        if found := found or self._kept(dependency) or self._find(dependency, asker):
            self._found[name] = found
            for needed in found[0].dependencies:
                self.add(needed, name)
            self._ordered.append(name)

    def parts(self) -> Sequence[Part]:
        """In an order in which they can be installed."""
        parts = []
        for name in self._ordered:
            description, link = self._found[name]
            package = Package(
                name,
                description.version,
                "",
                tuple(sorted(self._parents[name] - {""})),
                "r-package",
                requested="" in self._parents[name],
                requires=tuple(map(str, description.dependencies)),
                license=description.fields.get("License") or None,
            )
            parts.append(Part(package, self._client.locate(link)))
        return parts
