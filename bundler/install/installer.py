"""The base class of a component's offline side, and the values that pass between it and the driver.

An installer is made for one environment. The driver calls `survey`, `destinations`, `plan`, `stage` and `finish`, in
that order. At each step the installers take turns in the order of `components.INSTALLERS`, and at `finish` in the
reverse. An installer keeps no state between steps: `plan` returns all that `stage` and `finish` need.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Collection, Dict, Generic, Mapping, Sequence, TypeVar

from bundler.errors import MisfitError
from bundler.format.components import COMPONENTS
from bundler.format.manifest import Environment, Package
from bundler.format.recorded_request import RecordedRequest
from bundler.install.file_source import FileSource
from bundler.install.lower_layer import LowerLayer
from bundler.install.options import MOST_LISTED, Change, InstallOptions, Notices
from bundler.install.receipt import ReceiptEntry
from bundler.install.requests.merge import Merge
from bundler.install.staging import Staging
from bundler.python_env.activation import Additions
from bundler.python_env.check import Step
from bundler.python_env.interpreter import Interpreter
from bundler.system import text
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

    lower: LowerLayer | None = None  # what the venv is layered on; the driver gives it
    merge: Merge = field(default_factory=Merge)  # from `plan` on: what is needed, and what an update removes
    python: Program | None = None  # from `survey` on: what a new venv is made from
    rscript: Program | None = None  # from `survey` on
    activation: dict[str, Additions] = field(default_factory=dict)  # by component; read when the venv is staged
    surplus: Collection[str] = ()  # from `stage` on: the keys of the entries that the driver removes after it
    venv: Interpreter | None = None  # its folders are right from `plan` on; it runs from `finish` on
    gpu_in_doubt: bool = False  # the user was warned that this GPU may not suit the backend


@dataclass(frozen=True)
class ForeignPackage:
    """A package that another tool put in a destination."""

    entry_key: str  # the one that it would have in the receipt
    version: str
    installer: str | None
    marker: Path  # the file or folder that shows that it is installed
    paths: Collection[str]  # its files


@dataclass(frozen=True)
class InstallPlan:
    """What one installer will do. One that has more to tell its own `stage` returns a subclass."""

    changes: Sequence[Change] = ()
    arriving: Mapping[Path, Sequence[Package]] = field(default_factory=dict)  # what is read, by where it needs room
    makes_environment: bool = False
    spared: Collection[str] = ()  # the keys of entries that --exact is to leave, though the bundle lacks them
    displaced: Sequence[ForeignPackage] = ()  # those that it replaces or removes, which a rollback brings back whole

    @property
    def arriving_packages(self) -> list[Package]:
        return list(chain.from_iterable(self.arriving.values()))


Plan = TypeVar("Plan", bound=InstallPlan)


@dataclass(frozen=True)
class Finish:
    check: Sequence[Step] = ()
    next_steps: Sequence[str] = ()


@dataclass(eq=False)
class Installer(ABC, Generic[Plan]):
    """Only `plan` must be overridden. The driver locks, checks files and space, writes the receipts and commits."""

    component: ClassVar[str]  # its name in format/components.py
    flags: ClassVar[tuple[str, ...]] = ()  # which of venv, prefix and r_library say where it goes

    environment: Environment
    options: InstallOptions
    source: FileSource
    notices: Notices
    provided: Provided

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        """Whether it takes part in installing *environment*."""
        return COMPONENTS[cls.component] in environment.components

    @classmethod
    def applies_to_update(cls, request: RecordedRequest) -> bool:
        """Whether it takes part even so, since an earlier bundle of the chain may have used its destination."""
        return False

    @classmethod
    def check(cls, options: InstallOptions) -> list[Step]:
        """For `bundle check`, with no bundle: test what *options* point at. No steps, if it is another component's."""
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
        """Return *machine* with the facts that decide whether the environment fits. Write nothing: it may not."""
        return machine

    def destinations(self) -> Sequence[Path]:
        """The absolute folders that it changes, the main one first. Each is locked, and may have a receipt."""
        return ()

    @abstractmethod
    def plan(self, packages: Sequence[Package], entries: Entries) -> Plan:
        """Decide what changes, and raise if it cannot be done. Write nothing: --dry-run stops after this.

        *packages* are the environment's, of every component, less those that --only leaves out.
        """

    def stage(self, plan: Plan, staging: Staging, entries: Entries) -> None:
        """Carry out *plan* through *staging*, so that it can be undone, and record each package in *entries*."""

    def finish(self, plan: Plan) -> Finish:
        """Test the result, which is committed by now, and say how to use it. A fault is a failed step, not an error."""
        return Finish()

    @property
    def python(self) -> Interpreter:
        """The Python environment, for a component that needs one, from `plan` on."""
        assert self.provided.venv, "the venv's installer comes first"
        return self.provided.venv

    def came_from(self, package: Package, entry: ReceiptEntry | None) -> bool:
        """Whether the receipt shows that what is installed came from this very file, and may stay."""
        if not entry or (self.options.reinstall and self.source.has(package)):
            return False
        return entry.sha256 == self.source.digest(package)

    def change_for(self, package: Package, entry: ReceiptEntry | None, root: Path) -> Change:
        """What installing *package* amounts to, going by its *entry* in the receipt of *root*."""
        if not entry:
            return Change(package.name, "install", package.version)
        if not self.came_from(package, entry):
            return Change(package.name, "replace", package.version, previous=entry.version)
        return Change(package.name, "keep" if entry.is_intact(root) else "repair", package.version)

    def protect_work(self, folder: Path, work: Sequence[str]) -> None:
        """Refuse to overwrite the user's own *work* in *folder*, a line for each file, unless they force it."""
        if work:
            hint = "move it away, give another --prefix, or add --force to overwrite it"
            reasons = text.some_lines(work, MOST_LISTED)
            self.notices.refuse_unless_forced(
                MisfitError(f"{folder} holds work that would be lost", *reasons, hint=hint)
            )


AnyInstaller = Installer[Any]


def having(packages: Sequence[Package], *roles: str) -> list[Package]:
    return [package for package in packages if package.role in roles]
