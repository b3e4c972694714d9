"""The seam between the one driver and the offline side of each component.

An installer is made for one environment, and its methods are called in the order in which they stand here. At each
step the installers take turns in the order of :data:`bundler.install.components.INSTALLERS`, and at `finish` in the
reverse. The driver locks, checks files and space, writes the receipts and commits.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Collection, Dict, Mapping, Sequence

from bundler.format.components import COMPONENTS
from bundler.format.manifest import Environment, Package
from bundler.install.file_source import FileSource
from bundler.install.options import Change, InstallOptions, Notices
from bundler.install.receipt import ReceiptEntry
from bundler.install.staging import Staging
from bundler.python_env.additions import Additions
from bundler.python_env.check import Step
from bundler.python_env.interpreter import Interpreter
from bundler.target.model import Target

# For each destination, its receipt's entries by `receipt.key`. An entry's files are what status looks after.
Entries = Mapping[Path, Dict[str, ReceiptEntry]]


@dataclass(frozen=True)
class Program:
    """An interpreter that the bundle carries. It runs from the time that its installer has staged."""

    path: Path
    version: str


@dataclass
class Provided:
    """What installers tell those that come after them."""

    python: Program | None = None  # from `survey` on: what a new venv is made from
    rscript: Program | None = None  # from `survey` on
    activation: dict[str, Additions] = field(default_factory=dict)  # by component; read when the venv is staged
    venv: Interpreter | None = None  # its folders are right from `plan` on; it runs from `finish` on
    gpu_in_doubt: bool = False  # the user was warned that this GPU may not suit the backend


@dataclass(frozen=True)
class InstallPlan:
    changes: Sequence[Change] = ()
    arriving: Mapping[Path, Sequence[Package]] = field(default_factory=dict)  # what is read, by where it needs room
    makes_environment: bool = False
    spared: Collection[str] = ()  # the keys of entries that --exact is to leave, though the bundle lacks them


@dataclass(frozen=True)
class Finish:
    check: Sequence[Step] = ()
    next_steps: Sequence[str] = ()


@dataclass(frozen=True)
class ForeignPackage:
    """A package that another tool put in a destination."""

    entry_key: str  # the one that it would have in the receipt
    version: str
    installer: str | None
    marker: Path  # the file or folder that shows that it is installed
    paths: Collection[str]  # its files


class Installer:
    """Each step does nothing unless it is overridden."""

    component: ClassVar[str]  # its name in format/components.py
    flags: ClassVar[tuple[str, ...]] = ()  # which of venv, prefix and r_library say where it goes

    def __init__(
        self,
        environment: Environment,
        options: InstallOptions,
        supply: FileSource,
        notices: Notices,
        provided: Provided,
    ) -> None:
        self.environment = environment
        self.options = options
        self.supply = supply
        self.notices = notices
        self.provided = provided

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        return COMPONENTS[cls.component] in environment.components

    @classmethod
    def check(cls, options: InstallOptions) -> list[Step]:
        """For `bundle check`, with no bundle at hand: prove what lies where *options* point, if it is this one's."""
        return []

    @classmethod
    def default_destination(cls, options: InstallOptions) -> Path | None:
        """For status and rollback: where it goes when no flag names a folder."""
        return None

    @classmethod
    def foreign(cls, root: Path, entries: Mapping[str, ReceiptEntry]) -> list[ForeignPackage]:
        """For status: the packages of its sort that other tools put beside, or in the place of, these *entries*."""
        return []

    def survey(self, machine: Target) -> Target:
        """Add what decides whether the environment fits, such as Python's version. Another may yet be chosen."""
        return machine

    def destinations(self) -> Sequence[Path]:
        """The absolute folders that it changes, the main one first. Each is locked, and may have a receipt."""
        return ()

    def plan(self, packages: Sequence[Package], entries: Entries) -> InstallPlan:
        """Decide what changes, and refuse what cannot be done. Write nothing.

        *packages* are the environment's, of every component, less those that --only leaves out.
        """
        return InstallPlan()

    def stage(self, staging: Staging, entries: Entries) -> None:
        """Hand what arrives and what leaves to *staging*, and bring *entries* up to date."""

    def finish(self) -> Finish:
        """Check the result, which is live by now, and say how to use it."""
        return Finish()

    def came_from(self, package: Package, entry: ReceiptEntry | None) -> bool:
        """Whether the receipt shows that what is installed came from this very file, and may stay."""
        if not entry or (self.options.reinstall and self.supply.has(package)):
            return False
        return entry.sha256 == self.supply.digest(package)

    def change_for(self, package: Package, entry: ReceiptEntry | None, root: Path) -> Change:
        """What installing *package* amounts to, going by its *entry* in the receipt of *root*."""
        if not entry:
            return Change(package.name, "install", package.version)
        if not self.came_from(package, entry):
            return Change(package.name, "replace", package.version, previous=entry.version)
        return Change(package.name, "keep" if entry.is_intact(root) else "repair", package.version)


def having(packages: Sequence[Package], *roles: str) -> list[Package]:
    return [package for package in packages if package.role in roles]
