"""Lays out source trees in a prefix. It builds nothing."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterable, Sequence

from bundler.format.manifest import Package
from bundler.install.installer import Entries, Finish, Installer, InstallPlan, having
from bundler.install.options import Change, InstallOptions
from bundler.install.receipt import ReceiptEntry, key
from bundler.install.staging import Staging
from bundler.install.stamps import has_content

DEFAULT_PREFIX = "src"
_ROLE = "tree"


class SourceInstaller(Installer[InstallPlan]):
    component = "source"
    flags = ("prefix",)

    @classmethod
    def default_destination(cls, options: InstallOptions) -> Path | None:
        return None if options.interpreter else Path(DEFAULT_PREFIX)

    @property
    def _prefix(self) -> Path:
        return (self.options.prefix or Path(DEFAULT_PREFIX)).resolve()

    def destinations(self) -> Sequence[Path]:
        return [self._prefix]

    def plan(self, packages: Sequence[Package], entries: Entries) -> InstallPlan:
        changes, arriving = [], []
        for package in having(packages, _ROLE):
            entry = entries[self._prefix].get(key(_ROLE, package.name))
            folder = self._prefix / package.name
            # People work in source trees, so one that differs from the bundle is not damaged.
            if self.came_from(package, entry) and folder.is_dir():
                changes.append(Change(package.name, "keep", package.version))
                continue
            if entry:
                self.protect_work(folder, self._edits(entry, folder))
            changes.append(self.change_for(package, entry, self._prefix))
            arriving.append(package)
        return InstallPlan(changes, {self._prefix: arriving})

    def stage(self, plan: InstallPlan, staging: Staging, entries: Entries) -> None:
        for package, tree in self.source.unpack_trees(
            plan.arriving_packages, lambda: staging.scratch(self._prefix)
        ).items():
            entry_key, folder = key(_ROLE, package.name), self._prefix / package.name
            old = entries[self._prefix].get(entry_key)
            new_names = [name for name in tree.stamps if not (old and name in old.files)]
            self.protect_work(folder, _in_the_way(new_names, folder))
            if old:
                staging.remove_files(old.paths(self._prefix))
            staging.add(tree.folder, folder)
            entries[self._prefix][entry_key] = self.source.entry(package, self._prefix, folder, tree.stamps)

    def finish(self, plan: InstallPlan) -> Finish:
        places = [f"The source of {change.name} is in {self._prefix / change.name}" for change in plan.changes]
        return Finish(next_steps=[*places, "Nothing was built. Compilers and system packages are not in the bundle."])

    def _edits(self, entry: ReceiptEntry, folder: Path) -> list[str]:
        return [
            f"{os.path.relpath(path, folder)} was edited"
            for path, stamp in entry.stamps(self._prefix).items()
            if os.path.isfile(path) and not has_content(path, stamp)
        ]


def _in_the_way(names: Iterable[str], folder: Path) -> list[str]:
    return [
        f"{name} was not put there by bundle"
        for name in names
        if os.path.lexists(folder / name) and not (folder / name).is_dir()
    ]
