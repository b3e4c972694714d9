"""`bundle status`: what a destination got from which bundle, and whether it is still as it was installed.

It takes no lock, writes nothing and runs nothing that was installed.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from bundler.errors import BundleError, UsageError
from bundler.events import SILENT, Listener, Note
from bundler.install import lower_layer
from bundler.install.components import INSTALLERS
from bundler.install.differences import Difference, added_files, altered_files
from bundler.install.history import Event, History, size_of
from bundler.install.installer import ForeignPackage
from bundler.install.lower_layer import LowerLayer
from bundler.install.options import Change, InstallOptions
from bundler.install.receipt import RECEIPT, Install, Receipt, require_receipt, split_key
from bundler.install.recording import read_history
from bundler.install.stamps import touched_at
from bundler.python_env import layers
from bundler.python_env.venvs import is_same_folder
from bundler.python_env.wheel_layout import INSTALLER_NAME
from bundler.system import recovery


@dataclass(frozen=True)
class InstalledPackage:
    name: str
    version: str
    role: str
    bundle: str | None  # the id of the bundle that it came from, which format 1 did not record
    bundle_name: str | None


@dataclass(frozen=True)
class OtherPackage:
    """One that another tool installed."""

    name: str
    version: str
    installer: str | None
    added: bool  # whether it came after the first install here, and not before

    def describe(self) -> str:
        return f"{self.installer or 'another tool'} installed {self.name} {self.version}"


@dataclass(frozen=True)
class KeptState:
    state: int
    size: int  # two states may share some of it


@dataclass(frozen=True)
class LowerStatus:
    """The environment that the venv is layered on."""

    root: Path
    reachable: bool
    packages: list[InstalledPackage] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)  # since the venv's last install


@dataclass
class Status:
    destinations: list[Path]
    installs: list[Install] = field(default_factory=list)  # those that it stands on now, the oldest first
    history: list[Event] = field(default_factory=list)  # every install and rollback
    kept: list[KeptState] = field(default_factory=list)  # what `rollback` can go to
    packages: list[InstalledPackage] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    others: list[OtherPackage] = field(default_factory=list)
    files: int = 0  # how many were checked
    cut_short: bool = False  # a change is under way, or was stopped half-way
    rollback_size: int | None = None  # the room that the kept states hold together, if there are any
    lower: LowerStatus | None = None  # its files count among `files` and `differences`

    @property
    def ok(self) -> bool:
        if self.lower and (self.lower.changes or not self.lower.reachable):
            return False
        return not (self.differences or self.cut_short or any(other.added for other in self.others))


def status(
    venv: Path | None = None,
    executable: str | None = None,
    listener: Listener = SILENT,
    *,
    prefix: Path | None = None,
    r_library: Path | None = None,
) -> Status:
    """Read every installed file where these say; by default, where an install with no flags would go."""
    roots = find_destinations(InstallOptions(venv=venv, interpreter=executable, prefix=prefix, r_library=r_library))
    report = Status(roots)
    named = set(map(str, roots))  # an install into several is listed once, from the one that led it
    leaders: dict[Path, Receipt | None] = {}
    for root in roots:
        if recovery.is_cut_short(root):
            report.cut_short = True
            words = f"a change to {root} is under way or was cut short; the next install or rollback settles it"
            listener.note(Note("recovery", words, warning=True))
            continue
        receipt = require_receipt(root)
        differences, others = compare(root, receipt, listener)
        report.installs += [install for install in receipt.installs if install.led_from not in named]
        report.packages += _packages(receipt)
        report.differences += differences
        report.others += others
        report.files += sum(len(entry.files) for entry in receipt.packages.values())
        _warn_if_moved(root, receipt, listener)
        if record := layers.read_record(root):
            _add_lower_layer(report, record, listener)
        led_from = receipt.installs[-1].led_from
        leaders.setdefault(Path(led_from or root), None if led_from else receipt)
    for leader, leaders_receipt in leaders.items():
        _add_history(report, read_history(leader, leaders_receipt))
    return report


def _add_lower_layer(report: Status, record: layers.LayerRecord, listener: Listener) -> None:
    """What its owner did with pip before this venv came is no change to the venv's user."""
    lower = LowerLayer(Path(record.lower))
    if not lower_layer.is_reachable(record):
        report.lower = LowerStatus(lower.root, reachable=False)
        return
    packages = {}
    for root, receipt in reversed(list(lower.receipts.items())):
        packages.update({(package.role, package.name): package for package in _packages(receipt)})
        if receipt.installs:
            differences, _ = compare(root, receipt, listener)
            report.differences += [difference for difference in differences if difference.kind != "added"]
            report.files += sum(len(entry.files) for entry in receipt.packages.values())
    for name, distribution in lower.distributions.items():
        if distribution.installer != INSTALLER_NAME or ("wheel", name) not in packages:
            packages["wheel", name] = InstalledPackage(name, distribution.metadata.version, "wheel", None, None)
    report.lower = LowerStatus(lower.root, True, list(packages.values()), lower.changes_since(record))


def _add_history(report: Status, history: History) -> None:
    report.history += history.events
    states = [state for state in history.states if not history.replaced_receipts(state)]
    report.kept += [KeptState(state.number, size_of(state)) for state in sorted(states, key=lambda each: each.number)]
    if states:
        report.rollback_size = (report.rollback_size or 0) + size_of(*states)


def find_destinations(options: InstallOptions) -> list[Path]:
    """The folders that *options* name; or else the first component's default that has been installed into."""
    hint = "name the folder that install was given, with --venv, --prefix or --r-library"
    named = [folder for folder in (options.venv, options.prefix, options.r_library) if folder]
    for folder in named:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder", hint=hint)
    if named:
        return list(dict.fromkeys(folder.resolve() for folder in named))

    reasons = []
    for installer in INSTALLERS:
        try:
            default = installer.default_destination(options)
        except BundleError as error:
            # --interpreter is a Python to one component and an Rscript to another.
            reasons.append(error.what)
            continue
        if default and (default / RECEIPT).is_file():
            return [default.resolve()]
        if default:
            reasons.append(f"nothing was installed in {default}")
    raise UsageError("found no install to look at", *reasons, hint=hint)


def foreign_packages(root: Path, receipt: Receipt) -> list[ForeignPackage]:
    return list(chain.from_iterable(installer.foreign(root, receipt.packages) for installer in INSTALLERS))


def compare(
    root: Path, receipt: Receipt, listener: Listener, *, since: int = 0
) -> tuple[list[Difference], list[OtherPackage]]:
    """How *root* differs from its receipt. With *since*, a time in nanoseconds, only in what was touched from then."""
    foreign = foreign_packages(root, receipt)
    # One line says that pip replaced torch better than ten thousand about its files.
    superseded = {package.entry_key for package in foreign}
    entries = {entry_key: entry for entry_key, entry in receipt.packages.items() if entry_key not in superseded}
    claimed = set(chain.from_iterable(package.paths for package in foreign))
    differences = altered_files(root, entries, listener, since) + added_files(root, receipt, claimed, since)
    others = [_other(package, receipt, root) for package in foreign if touched_at(package.marker) >= since]
    return differences, others


def _other(package: ForeignPackage, receipt: Receipt, root: Path) -> OtherPackage:
    is_neighbour = package.marker.relative_to(root).as_posix() in receipt.neighbours
    was_there_first = is_neighbour and package.entry_key not in receipt.packages
    _, name = split_key(package.entry_key)
    return OtherPackage(name, package.version, package.installer, added=not was_there_first)


def _warn_if_moved(root: Path, receipt: Receipt, listener: Listener) -> None:
    named_roots = {entry.names_root for entry in receipt.packages.values() if entry.names_root}
    for named in sorted(named_roots):
        if not is_same_folder(named, root):
            words = f"{root} was moved here from {named}, which its scripts still name: install the bundle again"
            listener.note(Note("moved", words, warning=True))


def _packages(receipt: Receipt) -> list[InstalledPackage]:
    bundle_names = {install.id: install.name for install in receipt.installs}
    packages = []
    for entry_key, entry in receipt.packages.items():
        role, name = split_key(entry_key)
        if entry.sha256:  # the venv itself came from no file of a bundle
            bundle_name = bundle_names.get(entry.bundle or "")
            packages.append(InstalledPackage(name, entry.version, role, entry.bundle, bundle_name))
    return packages
