"""Installs wheels into the Python environment."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Collection, Mapping, Sequence

from bundler.errors import BundleError
from bundler.events import Advance
from bundler.format.manifest import Package
from bundler.install.components import mixtures, shared_blocks, wheel_changes
from bundler.install.components.wheel_changes import Present
from bundler.install.installer import Entries, Finish, ForeignPackage, Installer, InstallPlan, having
from bundler.install.options import Change, InstallOptions
from bundler.install.receipt import ReceiptEntry, key, read_receipt, split_key, written_at
from bundler.install.staging import Staging
from bundler.install.stamps import record_stamps, seems_intact
from bundler.python_env import distributions, layers, shadowing, venvs
from bundler.python_env.check import Step, check_python
from bundler.python_env.distributions import EGG_LIST, Distribution
from bundler.python_env.wheel_layout import INSTALLER_NAME, Layout
from bundler.system import disk, process, text

ROLE = "wheel"


@dataclass(frozen=True)
class WheelsPlan(InstallPlan):
    packages: Sequence[Package] = ()  # the bundle's, whether they arrive or are kept
    present: Mapping[str, Present] = field(default_factory=dict)
    leaving: Sequence[Distribution] = ()
    staying: Sequence[Distribution] = ()


class WheelsInstaller(Installer[WheelsPlan]):
    component = "wheels"

    @classmethod
    def check(cls, options: InstallOptions) -> list[Step]:
        python = options.find_python()
        if not python:
            return []
        receipt = read_receipt(python.root)
        has_torch = key(ROLE, "torch") in receipt.packages or layers.sees(python, "torch")
        if not (has_torch or receipt.installs):
            return []
        modules = ["torch"] if has_torch else []
        if not has_torch or layers.read_record(python.root):  # the lower layer may have changed beneath them
            requested = [each for each in distributions.installed(python.sites) if each.requested]
            modules += filter(None, (distribution.main_module for distribution in requested))
        return check_python(python, modules) + shadowing.warnings(python)

    @classmethod
    def foreign(cls, root: Path, entries: Mapping[str, ReceiptEntry]) -> list[ForeignPackage]:
        if not any(split_key(entry_key)[0] == ROLE for entry_key in entries):
            return []
        return _foreign_among(distributions.installed(distributions.sites_under(root)), root, entries)

    def plan(self, packages: Sequence[Package], entries: Entries) -> WheelsPlan:
        bundled = {package.name: package for package in having(packages, ROLE)}
        installed = distributions.installed(self.python.sites)
        present = self._survey_packages(bundled, installed, entries[self.python.root])
        not_bundled = present.keys() - {package.name for package in self.environment.having(ROLE)}
        exact = self.options.exact and bool(self.environment.having(ROLE))
        spared = self._spared_by_exact(not_bundled, present) if exact else set()
        inherited = self._survey_lower_layer(bundled, hidden=present)
        present.update(inherited)
        merge = self.provided.merge
        decision = wheel_changes.decide(
            list(bundled.values()),
            present,
            # Markers are read as fetch read them, which also works under --force on a system that it does not know.
            replace(self.environment.target, python=self.python.version),
            readable={name for name, package in bundled.items() if self.source.has(package)},
            surplus=not_bundled - spared if exact else {name for name in present if key(ROLE, name) in merge.leaving},
            wanted=[name for name in present if key(ROLE, name) in merge.wanted],
            force=self.options.force,
        )
        packages = [package for package in bundled.values() if package.name in decision.actions]
        arriving = [package for package in packages if decision.actions[package.name] != "keep"]
        packages = [package for package in packages if package in arriving or package.name not in inherited]
        leaving = [old for old in installed if decision.actions.get(old.name, "keep") != "keep"]
        for distribution in leaving:
            _require_listed_files(distribution)
        for warning in decision.warnings:
            self.notices.warn("requirements", warning)

        changes = []
        for name, action in decision.actions.items():
            version = bundled[name].version if name in bundled else None
            previous = present[name].metadata.version if name in present and action != "keep" else None
            changes.append(Change(name, action, version, previous))
        site = self.python.schemes["platlib"]
        destination = site if site in entries else self.python.root
        return WheelsPlan(
            changes,
            {destination: arriving},
            spared=[key(ROLE, name) for name in spared],
            displaced=_foreign_among(leaving, self.python.root, entries[self.python.root]),
            packages=packages,
            present={name: facts for name, facts in present.items() if name not in inherited},
            leaving=leaving,
            staying=[old for old in installed if old not in leaving],
        )

    def _survey_packages(
        self, bundled: Mapping[str, Package], installed: Sequence[Distribution], entries: Mapping[str, ReceiptEntry]
    ) -> dict[str, Present]:
        root = self.python.root
        shared = _shared_paths(installed)
        present: dict[str, Present] = {}
        for distribution in installed:
            name = distribution.name
            entry = entries.get(key(ROLE, name))
            # Two of one name are what an interrupted tool leaves, and then neither counts as ours.
            ours = entry if entry and entry.fingerprint == distribution.fingerprint and name not in present else None
            identical = name in bundled and self.came_from(bundled[name], ours)
            present[name] = Present(
                metadata=distribution.metadata,
                installer=distribution.installer,
                requested=distribution.requested or bool(entry and entry.requested),
                extras=ours.extras if ours else None,
                identical=identical,
                intact=_is_intact(ours, root, shared) if ours and identical else True,
                moved=bool(ours and ours.names_root and not venvs.is_same_folder(ours.names_root, root)),
                clashes=_clashes(distribution, shared),
            )
        return present

    def _survey_lower_layer(self, bundled: Mapping[str, Package], hidden: Collection[str]) -> dict[str, Present]:
        """They count as asked for, so that none is removed. One that is replaced is only hidden."""
        lower = self.provided.lower
        if not lower:
            return {}
        inherited = {}
        for name, distribution in lower.distributions.items():
            if name not in hidden:
                identical = name in bundled and lower.holds(bundled[name], self.source.digest(bundled[name]))
                inherited[name] = Present(
                    distribution.metadata, "layer", requested=True, extras=(), identical=identical
                )
        return inherited

    def _spared_by_exact(self, names: Collection[str], present: Mapping[str, Present]) -> set[str]:
        """conda would go on believing in its packages, and without pip, `pip` would be another Python's."""
        spared = sorted(name for name in names if name == "pip" or present[name].installer == "conda")
        if spared:
            self.notices.tell("exact", f"--exact leaves {text.listing(spared)}: pip and conda's packages always stay")
        return set(spared)

    def stage(self, plan: WheelsPlan, staging: Staging, entries: Entries) -> None:
        root = self.python.root
        recorded = entries[root]
        requested = {package.name for package in plan.packages if package.requested}
        requested.update(name for name, old in plan.present.items() if old.requested)
        if plan.leaving:
            self._stage_removals(plan, staging)
        for distribution in plan.leaving:
            recorded.pop(key(ROLE, distribution.name), None)

        site = self.python.schemes["platlib"]
        other_sites = shared_blocks.sibling_sites(root, site, staging.scratch(site)) if plan.arriving_packages else []

        def unpack(package: Package, advance: Advance) -> tuple[Layout, ReceiptEntry]:
            scratch = staging.scratch(site)
            members = shared_blocks.unpack_wheel(package, scratch, self.source, other_sites, advance)
            layout = Layout(self.source.file(package).name, scratch, members, self.python)
            fingerprint = layout.finish(package.name in requested)
            entry = self.source.entry(package, root, layout.site, record_stamps(layout.record.values(), layout.crcs))
            names_root = str(root) if layout.names_interpreter else None
            return layout, replace(entry, fingerprint=fingerprint, names_root=names_root)

        unpacked = self.source.in_parallel(plan.arriving_packages, unpack)
        for package in plan.arriving_packages:  # in the manifest's order, so a shared path always has one writer
            layout, recorded[key(ROLE, package.name)] = unpacked[package]
            for folder, live in layout.folders():
                staging.add(folder, live)
        for package in plan.packages:
            entry_key, extras = key(ROLE, package.name), _extras_asked(package, plan.present.get(package.name))
            recorded[entry_key] = replace(recorded[entry_key], requested=package.name in requested, extras=extras)

    def _stage_removals(self, plan: WheelsPlan, staging: Staging) -> None:
        """A shared path goes only with its last owner."""
        still_owned = set(chain.from_iterable(distribution.files or () for distribution in plan.staying))
        inside = os.path.join(self.python.root, "")
        for distribution in plan.leaving:
            staging.remove(distribution.path)
            paths = [path for path in distribution.files or () if path not in still_owned and path.startswith(inside)]
            staging.remove_files(paths)
        for site in self.python.sites:
            staging.keep_folder(site)
            egg_list = distributions.egg_list_without(site, plan.leaving)
            if egg_list is not None:
                staging.write(site / EGG_LIST, egg_list)

    def finish(self, plan: WheelsPlan) -> Finish:
        python = self.python
        if self.options.compile:
            self.notices.step("Compiling bytecode")
            # Wheels ship templates and Python 2 files that do not compile; pip passes over them too.
            process.run([python.executable, "-I", "-m", "compileall", "-qq", "-j0", *python.sites])
        steps = []
        has_torch = any(change.name == "torch" and change.version for change in plan.changes)
        checks_torch = has_torch or key(ROLE, "torch") in self.provided.merge.staying
        if self.options.check and checks_torch:
            self.notices.step("Checking the environment")
            steps = check_python(python, gpu_in_doubt=self.provided.gpu_in_doubt, keep_bytecode=True)
        if self.options.check:
            unchecked = [each for each in self._unchecked(plan) if not (checks_torch and each.name == "torch")]
            if unchecked:
                self.notices.step("Importing what now has other dependencies than it was fetched with")
                steps += mixtures.check_imports(python, unchecked, gpu_in_doubt=self.provided.gpu_in_doubt)
            steps += shadowing.warnings(python)
        self._tell_if_no_pip()
        return Finish(steps)

    def _unchecked(self, plan: WheelsPlan) -> list[Distribution]:
        bundled = {package.name: package for package in self.environment.having(ROLE)}
        replaced = [change.name for change in plan.changes if change.previous not in (None, change.version)]
        staying = self.provided.merge.staying
        kept = [name for name, each in bundled.items() if staying.get(each.key, each.version) != each.version]
        if not (replaced or kept):
            return []
        installed = {each.name: each for each in layers.visible(self.python)}
        machine = replace(self.environment.target, python=self.python.version)
        return mixtures.unchecked(installed, machine, bundled, replaced, kept)

    def _tell_if_no_pip(self) -> None:
        if layers.sees(self.python, "pip"):
            return
        is_carried = any(package.name == "pip" for package in self.environment.having(ROLE))
        cure = "install again with `--only pip`" if is_carried else "name pip at fetch"
        self.notices.tell(
            "pip",
            "this environment has no pip: `pip` would run another Python's, and `%pip` fails in a notebook. "
            f"To have one, {cure}",
        )


def _foreign_among(
    installed: Sequence[Distribution], root: Path, entries: Mapping[str, ReceiptEntry]
) -> list[ForeignPackage]:
    packages = []
    for distribution in installed:
        entry_key = key(ROLE, distribution.name)
        # One of ours whose RECORD was edited is a package with a changed file, and no other tool's.
        is_ours = entry_key in entries and distribution.installer in (INSTALLER_NAME, "")
        if is_ours and str(distribution.path / "RECORD") in entries[entry_key].paths(root):
            continue
        paths = [*(distribution.files or ()), *disk.files_under(str(distribution.path))]
        version, installer = distribution.metadata.version, distribution.installer or None
        packages.append(ForeignPackage(entry_key, version, installer, distribution.path, paths))
    return packages


def _extras_asked(package: Package, old: Present | None) -> tuple[str, ...] | None:
    """In this install or an earlier one."""
    earlier = old.extras if old else ()
    if earlier is None:
        return None
    return tuple(sorted({*earlier, *package.extras})) if package.requested else earlier


def _require_listed_files(distribution: Distribution) -> None:
    if distribution.files is None:
        tool = distribution.installer or "the tool that installed it"
        raise BundleError(
            f"cannot replace or remove {distribution.name}",
            f"{distribution.path} does not say which files belong to it, so they would stay behind",
            hint=f"remove it with {tool}, or by hand; or install into a new --venv",
        )


def _shared_paths(installed: Sequence[Distribution]) -> dict[str, list[Distribution]]:
    """The paths that have more than one owner, with their owners."""
    owners = defaultdict(list)
    for distribution in installed:
        for path in distribution.files or ():
            owners[path].append(distribution)
    return {path: sharing for path, sharing in owners.items() if len(sharing) > 1}


def _is_intact(entry: ReceiptEntry, root: Path, shared: Mapping[str, object]) -> bool:
    """A shared path has the content of its last writer, so it only has to be there."""
    installed_at = written_at(root)
    return all(
        os.path.exists(path) if path in shared else seems_intact(path, stamp, installed_at)
        for path, stamp in entry.stamps(root).items()
    )


def _clashes(distribution: Distribution, shared: Mapping[str, Sequence[Distribution]]) -> frozenset[str]:
    own = distribution.files or {}
    clashing: set[str] = set()
    for path in own.keys() & shared:
        clashing.update(other.name for other in shared[path] if (other.files or {})[path] != own[path])
    return frozenset(clashing)
