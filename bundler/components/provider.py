"""`Provider`, the interface through which fetch drives each component. docs/developing.md says how to add one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bundler.catalog.torch import Build
from bundler.components.downloaded import DownloadedFile
from bundler.components.planned import PackagePart, PlannedEnvironment, SettledRequest
from bundler.errors import NoSolutionError, UsageError
from bundler.format.manifest import Environment, File, Manifest, Package
from bundler.net.link import Link
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.services import Services
from bundler.target.model import Target


class PlanAgainError(NoSolutionError):
    """The files showed the plan to be wrong, and a new plan will be better, since it starts from what they showed."""


@dataclass(frozen=True)
class Launcher:
    """What to type to run the installer: a program, and the file in the bundle to give it."""

    program: str
    script: str


@dataclass(frozen=True)
class Instructions:
    """A component's share of the bundle's read-me."""

    launcher: Launcher | None = None
    destination: str = ""  # install's flags for it, with ~/ for the user's own folder
    afterwards: Sequence[str] = ()  # the lines that follow the install command
    closing: Sequence[str] = ()  # the lines at the end


class Provider(ABC):
    """The connected side of one component. The hooks are in the order in which fetch calls them.

    Only `plan` and `folder_for` must be written. Fetch makes a new provider for each plan that it tries.
    """

    name: ClassVar[str]  # as in bundler.format.components

    def __init__(self, settled: SettledRequest, services: Services) -> None:
        self._settled = settled
        self._services = services

    @classmethod
    def is_asked_for(cls, request: Request) -> bool:
        """Whether the request's options ask for this component. One that the kind or the base has takes part anyway."""
        return False

    @property
    def stands_alone(self) -> bool:
        """Whether a request for nothing but this component may leave the backend out."""
        return False

    def relink(self, part: PackagePart, target: Target) -> Link:
        """For `--locked`: the link to the same bytes, with what a manifest does not record, such as a login."""
        return part.link

    def find_again(self, part: PackagePart, environment: Environment) -> Link | None:
        """For a base that is a probe's file: a link to the installed part's file, with its hash and size, or None."""
        return None

    @abstractmethod
    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        """Return the environment with this component's parts and needs added, including those kept from a base.

        The same request must give the same plan on any host. Download no more than it takes to choose.
        """

    @abstractmethod
    def folder_for(self, part: PackagePart, target: Target) -> str:
        """The folder for the part's file, as a relative POSIX path in the bundle."""

    def measure(self, package: Package, download: DownloadedFile, target: Target) -> File:
        """The file's entry in the manifest, with its unpacked size. Raise if it would be unsafe to unpack."""
        return download.file

    def confirm(self, environment: Environment, downloads: Mapping[Package, DownloadedFile]) -> Environment:
        """Return the environment with the needs that its files show. Raise if they contradict the plan or the target.

        *downloads* are this component's, and leave out what an update leaves to its base. Run none of their code.
        """
        return environment

    def generated_files(self, manifest: Manifest, installer_sha256: str | None) -> dict[str, bytes]:
        """Files to write into the bundle, by path, made from the arguments alone. The hash is that of install.pyz."""
        return {}

    def instructions(self, manifest: Manifest) -> Instructions:
        """This component's part of the bundle's read-me."""
        return Instructions()


class LeadingProvider(Provider):
    """The provider of a kind's first component. It says what the request's words mean, and which backends exist."""

    fetch_command: ClassVar[str]  # for hints, with {} for the backend
    release_label: ClassVar[str] = "torch"  # what `bundle list` shows the releases of
    needs_backend: ClassVar[bool] = False  # whether `none` is refused
    default_backend: ClassVar[str | None] = None

    @classmethod
    @abstractmethod
    def read_inputs(cls, request: Request) -> Inputs:
        """The requirements on the command line and in the request's files."""

    @classmethod
    @abstractmethod
    def known_builds(cls, target: Target, abi: str | None) -> Sequence[Build]:
        """Every build in the catalog for the target's platform, newest first."""

    @abstractmethod
    def wanted_builds(self, target: Target) -> Sequence[Build]:
        """The known builds that the request's pins allow."""

    @abstractmethod
    def title(self, environment: Environment) -> list[str]:
        """The words that the bundle's name begins with."""

    def plan_from_lock(self, lock: Path, target: Target, backends: Sequence[str]) -> PlannedEnvironment:
        """Plan exactly what another tool's lock file names."""
        raise UsageError(
            f"{lock} locks Python packages, and this bundle is of kind {self._settled.kind}", hint="leave out --kind"
        )


def release_title(package: Package, name: str | None = None) -> list[str]:
    return [name or package.name, package.version.partition("+")[0]]
