"""The seam between the comparison and a real tool. To add one, subclass `Tool` and list it in test_oracle.py."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.oracle.projects import PACKAGE_EXTRA, Dependency, Feature, World

_MACHINES = {
    "linux-x86_64": ("posix", "linux", "Linux", "x86_64"),
    "linux-aarch64": ("posix", "linux", "Linux", "aarch64"),
    "windows-x86_64": ("nt", "win32", "Windows", "AMD64"),
    "macos-arm64": ("posix", "darwin", "Darwin", "arm64"),
}
PLATFORMS = tuple(_MACHINES)


@dataclass(frozen=True)
class Question:
    """What would be installed on this machine, with these extras and groups and no others?"""

    platform: str
    python: str  # with its patch level
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    def marker_values(self):
        """Written out here, since an oracle must not lean on the code that it judges."""
        names = ("os_name", "sys_platform", "platform_system", "platform_machine")
        values = dict(zip(names, _MACHINES[self.platform], strict=True))
        return {**values, "python_full_version": self.python, "python_version": self.python.rpartition(".")[0]}

    def meets(self, marker, extra=""):
        return not marker or Marker(str(marker)).evaluate({**self.marker_values(), "extra": extra})


class Installed(NamedTuple):
    name: str
    version: str
    index: str  # GENERAL or PRIVATE


class Tool(ABC):
    features: Feature  # those that its projects may use
    lock_file: str
    locks_for_every_machine = True
    project_file: str | None = "pyproject.toml"  # None if fetch reads only the lock

    def __init__(self, find, folder: Path, indexes: dict[str, str]):
        """*find* is the fixture `tool`. The project goes in *folder*. *indexes* has the URL of each, by its name."""
        self.find, self.folder, self.indexes = find, folder, indexes

    @abstractmethod
    def write(self, world: World) -> None:
        """Write the project as this tool's users would. It must name the general index in place of PyPI."""

    @abstractmethod
    def lock(self) -> bool:
        """Lock it with the real tool. False if the tool finds no solution; any other failure is an error."""

    @abstractmethod
    def would_install(self, questions: list[Question]) -> list[set[Installed] | None]:
        """The tool's own answer to each, from its lock and without the user's projects. None if it refuses."""

    def is_unusable(self, world: World, question: Question, installed: set[Installed]) -> bool:
        """Whether the tool's answer would not work on that machine, so that fetch must refuse the lock."""
        return False

    def overlooks_the_project(self, world: World, question: Question, installed: set[Installed]) -> bool:
        """Whether the tool's answer goes against its own project file, which fetch then follows."""
        return False

    def without_spares(self, world: World, question: Question, installed: set[Installed]) -> set[Installed]:
        """The part of the tool's answer that the project needs, where its lock can give more."""
        return installed

    def index_of(self, url):
        """The name of the index that serves this page or file."""
        return next(name for name, index in self.indexes.items() if url.startswith(index.removesuffix("simple")))


def is_incomplete(world, question, installed, with_extra=()):
    """Whether one of the *installed* releases needs another Python, or a package that is not among them."""
    names = {package.name for package in installed}
    for release in world.releases:
        if (release.name, release.version, release.index) not in installed:
            continue
        extra = PACKAGE_EXTRA if release.name in with_extra else ""
        needed = {each.name for each in map(Requirement, release.requires) if question.meets(each.marker, extra)}
        if question.python not in SpecifierSet(release.requires_python) or not needed <= names:
            return True
    return False


def needed_names(world, question, installed):
    """The names that the project leads to on that machine, through the *installed* releases."""
    project = world.project
    groups = {*question.groups}.union(*(project.included_groups.get(name, []) for name in question.groups))
    waiting = [Dependency(project.name, extras=question.extras), *project.dependencies]
    for name in groups:
        waiting += project.groups[name]
    waiting = [Requirement(str(each)) for each in waiting if question.meets(each.marker)]
    releases = {each.name: each for each in world.releases if (each.name, each.version, each.index) in installed}
    excluded = {each.name for each in world.overrides if not each.specifier}

    seen = set()
    while waiting:
        requirement = waiting.pop()
        for extra in ("", *requirement.extras):
            if requirement.name in excluded or (requirement.name, extra) in seen:
                continue
            seen.add((requirement.name, extra))
            if requirement.name == project.name:
                lines = map(str, project.extras.get(extra, ()))
            else:
                lines = releases[requirement.name].requires if requirement.name in releases else ()
            waiting += [each for each in map(Requirement, lines) if question.meets(each.marker, extra)]
    return {name for name, _ in seen} - {project.name}
