"""Decides what to keep, replace and remove in a Python environment. It reads the environment and changes nothing."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence

from bundler.errors import BundleError
from bundler.format.manifest import Package
from bundler.install.job import Change, Job
from bundler.install.receipt import Entry, key
from bundler.python_env import distributions
from bundler.python_env.distributions import Distribution
from bundler.python_env.wheel_layout import INSTALLER_NAME
from bundler.target import requirements
from bundler.target.model import Target

_SEEDS = ("pip", "setuptools", "wheel")


@dataclass(frozen=True)
class WheelChanges:
    arriving: list[Package]
    leaving: list[Distribution]
    staying: list[Distribution]
    requested: set[str]
    changes: list[Change]
    warnings: list[str]

    def paths_to_remove(self, root: Path) -> Iterator[str]:
        """What the leaving packages own, with its bytecode. A shared path goes only with its last owner."""
        kept = {path for distribution in self.staying for path in distribution.files} if self.leaving else set()
        inside = os.path.join(root, "")
        for distribution in self.leaving:
            yield str(distribution.folder)
            paths = [path for path in distribution.files if path not in kept and path.startswith(inside)]
            yield from (path for path in paths if not os.path.isdir(path))
            modules = {os.path.splitext(path)[0] for path in paths if path.endswith(".py")}
            for folder in sorted({os.path.dirname(module) for module in modules}):
                cache = os.path.join(folder, "__pycache__")
                for name in os.listdir(cache) if os.path.isdir(cache) else ():
                    if os.path.join(folder, name.partition(".")[0]) in modules:
                        yield os.path.join(cache, name)


def decide(
    job: Job, packages: Sequence[Package], present: list[Distribution], receipt: Mapping[str, Entry], machine: Target
) -> WheelChanges:
    by_name = {distribution.name: distribution for distribution in present}
    shared = distributions.shared_paths(present)
    requested = {package.name for package in packages if package.requested}
    for name, distribution in by_name.items():
        entry = receipt.get(key("wheel", name))
        if distribution.requested or (entry and entry.requested):
            requested.add(name)

    def action(package: Package) -> str:
        old, entry = by_name.get(package.name), receipt.get(key("wheel", package.name))
        if not old:
            return "install"
        if not job.came_from(package, entry, old.fingerprint):
            return "replace"
        return "keep" if not job.has(package) or old.is_intact(shared) else "repair"

    actions = {package.name: action(package) for package in packages}
    replaced = [each for each in present if actions.get(each.name, "keep") != "keep"]
    orphans = _orphans(replaced, by_name, packages, requested.__contains__, machine)
    for package in packages:
        # A leaving package may have been the last to write a path that this one shares with it.
        if (
            actions[package.name] == "keep"
            and job.has(package)
            and _overwritten(by_name[package.name], replaced + orphans, shared)
        ):
            actions[package.name] = "repair"
    leaving = [each for each in present if actions.get(each.name, "keep") != "keep"] + orphans
    for distribution in leaving:
        if not distribution.files and distribution.folder.suffix == ".egg-info":
            raise BundleError(
                f"cannot replace {distribution.name}",
                f"{distribution.folder} does not say which files belong to it",
                hint="remove it with the tool that installed it, or install into a new --venv",
            )
    arriving = [package for package in packages if actions[package.name] != "keep"]
    staying = [each for each in present if each not in leaving]
    previous = {each.name: each.metadata.version for each in leaving}
    changes = [Change(each.name, actions[each.name], each.version, previous.get(each.name)) for each in packages]
    changes += [Change(each.name, "remove", None, previous[each.name]) for each in orphans]
    versions = {package.name: package.version for package in arriving}
    warnings = list(distributions.broken_by(versions, staying, machine)) if versions else []
    return WheelChanges(arriving, leaving, staying, requested, changes, warnings)


def _overwritten(distribution: Distribution, by: Sequence[Distribution], shared: set[str]) -> bool:
    mine = distribution.files
    return any(other.files[path] != mine[path] for other in by for path in shared & mine.keys() & other.files.keys())


def _orphans(
    replaced: Sequence[Distribution],
    present: Mapping[str, Distribution],
    packages: Sequence[Package],
    is_requested: Callable[[str], bool],
    machine: Target,
) -> list[Distribution]:
    """The packages that came only for those being replaced, and that nothing will need afterwards."""
    if not replaced:
        return []
    # pip marks what the user asked for from 20.2 on. With no such mark anywhere, its packages could all be wanted.
    pip_marks = any(each.installer == "pip" and each.requested for each in present.values())
    bundled = {package.name for package in packages}
    old_needs = [requirement for each in replaced for requirement in each.requirements(machine)]
    candidates = {
        name
        for name in distributions.reachable(old_needs, present, machine) - bundled
        if not is_requested(name)
        and (
            present[name].installer == INSTALLER_NAME
            or (present[name].installer == "pip" and pip_marks and name not in _SEEDS)
        )
    }
    others = {name: each for name, each in present.items() if name not in bundled}
    # Nothing records which extras were asked of a package that stays, so all of them count.
    needs = [
        requirement
        for name, each in others.items()
        if name not in candidates
        for requirement in each.requirements(machine, each.metadata.extras)
    ]
    needs += [requirements.parse(line) for package in packages for line in package.requires]
    return [present[name] for name in sorted(candidates - distributions.reachable(needs, others, machine))]
