"""The plain data of planning: the request as providers see it, and the environment that they fill in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from packaging.specifiers import SpecifierSet

from bundler.components.wheels.adjustments import PlanAdjustments
from bundler.format.manifest import AnyManifest, Environment, Package, PlannedFile
from bundler.format.programs import PROGRAM
from bundler.format.recorded_request import VARIABLE, RequestLine, package_key
from bundler.net.link import Link
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.requirement import Requirement
from bundler.request.sources import Sources
from bundler.target.model import Target

T = TypeVar("T")


class PackagePart(NamedTuple):
    """A package, and where its file is to be had. One with several files is a part for each: see `Package.split`."""

    package: Package
    link: Link


@dataclass(frozen=True)
class PlannedEnvironment:
    """An environment whose packages have yet to be given their paths in the bundle."""

    environment: Environment
    parts: tuple[PackagePart, ...] = ()
    requirements: tuple[Requirement, ...] = ()  # Python packages that the components planned so far need beside them
    conditional_needs: tuple[Requirement, ...] = ()  # those of its wheels that depend on Python's patch level
    names_at_urls: Mapping[str, str] = field(default_factory=dict)  # of the requirements that are only a URL or path
    forks: tuple[PlannedEnvironment, ...] = ()  # further environments, for patch levels that need other releases

    def with_forks(self) -> list[PlannedEnvironment]:
        return [replace(self, forks=()), *self.forks]

    @property
    def backend(self) -> str:
        return self.environment.backend

    @property
    def target(self) -> Target:
        return self.environment.target

    def having(self, *roles: str) -> list[PackagePart]:
        return [part for part in self.parts if part.package.role in roles]

    def adding(self, parts: Iterable[PackagePart], **environment_fields: Any) -> PlannedEnvironment:
        environment = replace(self.environment, **environment_fields)
        return replace(self, environment=environment, parts=(*self.parts, *parts))


@dataclass(frozen=True)
class Inherited:
    """What a fetch keeps of an earlier bundle's request. Packages go by their keys."""

    lines: tuple[RequestLine, ...] = ()
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    dropped: frozenset[str] = frozenset()  # no wheel is among them: which of those are needed, only solving tells
    dropped_files: frozenset[str] = frozenset()  # the names of added files
    upgraded: frozenset[str] = frozenset()
    unpublished: frozenset[str] = frozenset()  # installed wheels that no index has, which stay as they are


@dataclass(frozen=True)
class EarlierBundle:
    """The base of an update, or the manifest that `--locked` names."""

    manifest: AnyManifest
    links: dict[str, Link]  # by path in that bundle
    inherited: Inherited

    @classmethod
    def of(cls, manifest: AnyManifest, inherited: Inherited, expand_variables: Callable[[str], str]) -> EarlierBundle:
        return cls(manifest, {file.path: _link_to(file, expand_variables) for file in manifest.files}, inherited)

    def planned(self, environment: Environment) -> PlannedEnvironment:
        """The environment without what is dropped. Its parts, which a plan may keep, lack what is upgraded too."""
        staying = tuple(package for package in environment.packages if package.key not in self.inherited.dropped)
        kept = [package for package in staying if package.key not in self.inherited.upgraded]
        pieces = chain.from_iterable(package.split() for package in kept)
        parts = tuple(PackagePart(piece, self.links[piece.file]) for piece in pieces)
        dropped = self.inherited.dropped
        needs = tuple(need for need in environment.system_needs if package_key(PROGRAM, need.name) not in dropped)
        variables = {
            name: value for name, value in environment.variables.items() if package_key(VARIABLE, name) not in dropped
        }
        environment = replace(environment, packages=staying, system_needs=needs, variables=variables)
        return PlannedEnvironment(environment, parts)

    @property
    def added(self) -> list[PlannedFile]:
        """Its single added files, less those that are dropped."""
        return [file for file in self.manifest.added if file.name not in self.inherited.dropped_files]

    def counterparts(self, backend: str, target: Target) -> list[Environment]:
        """Its environments for that backend, platform and Python series. Patch levels may each have their own."""
        wanted = (backend, target.platform, target.python_series)
        environments = self.manifest.environments
        return [
            each for each in environments if (each.backend, each.target.platform, each.target.python_series) == wanted
        ]

    def counterpart(self, backend: str, target: Target) -> PlannedEnvironment | None:
        """Its environment for the same backend, platform and Python."""
        alike = self.counterparts(backend, target)
        fitting = [each for each in alike if target.python_full in SpecifierSet(each.needs.requires_python or "")]
        return self.planned((fitting or alike)[0]) if alike else None


def _link_to(file: PlannedFile, expand_variables: Callable[[str], str]) -> Link:
    return Link(
        filename=file.name,
        url=expand_variables(file.url) if file.url else None,
        sha256=file.sha256,
        size=file.size,
        hash_origin=file.hash_origin,
        replay_key=file.replay_key,
        built_from=file.built_from and expand_variables(file.built_from),
    )


@dataclass(frozen=True)
class SettledRequest:
    """A request once its files, and this host's settings, have been read."""

    request: Request
    kind: str
    inputs: Inputs
    sources: Sources
    base: EarlierBundle | None
    lock: EarlierBundle | None
    # These two are for planning again, after a check or a rehearsal has found fault with a plan.
    adjustments: PlanAdjustments = field(default_factory=PlanAdjustments)
    is_trial: bool = False  # only whether there is a plan matters, so no cure is sought and no choice explained

    def adjustments_to(self, environment: Environment, of_class: type[T]) -> list[T]:
        return [each for each in self.adjustments.of(environment) if isinstance(each, of_class)]

    def base_of(self, backend: str, target: Target) -> PlannedEnvironment | None:
        return self.base.counterpart(backend, target) if self.base else None
