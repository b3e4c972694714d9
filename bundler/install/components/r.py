"""Installs R packages into a library, and libtorch and lantern where R torch looks for them.

install.R does the same job for machines with no Python; keep the two in step.
"""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Sequence

from bundler.errors import MisfitError, UsageError
from bundler.format.manifest import Package
from bundler.install import machine
from bundler.install.components import libtorch
from bundler.install.components.rscript import R, installed_version
from bundler.install.installer import Entries, Finish, Installer, Plan, having
from bundler.install.job import Change
from bundler.install.receipt import Entry, key
from bundler.install.staging import Staging
from bundler.install.stamps import stamp_tree
from bundler.system import disk
from bundler.target.model import Target

_ROLE = "r-package"


def _fingerprint(folder: Path) -> str | None:
    description = folder / "DESCRIPTION"
    return disk.sha256_of(description) if description.is_file() else None


def _has_torch(packages: Sequence[Package]) -> bool:
    return any(package.name == "torch" for package in having(packages, _ROLE))


class RInstaller(Installer):
    component = "r"
    flags = ("r_library", "prefix")

    @cached_property
    def _r(self) -> R:
        """One that the bundle carries cannot be asked anything before `stage`."""
        carried = self.provided.rscript
        return R(str(carried.path) if carried else self.options.interpreter)

    def survey(self, machine: Target) -> Target:
        carried = self.provided.rscript
        return replace(machine, r_version=carried.version if carried else self._r.version)

    def destinations(self) -> Sequence[Path]:
        if self.provided.rscript and not self.options.r_library:
            raise UsageError("this bundle brings its own R, which has no library yet", hint="add --r-library DIR")
        self._library = (self.options.r_library or self._r.user_library).resolve()
        self._torch = self._find_torch()
        self._has_packages = bool(self.environment.having(_ROLE))
        if self.options.prefix and self.environment.having(*libtorch.ROLES):
            prefix = self.options.prefix.resolve()
            self._home = libtorch.Home(folder=prefix, root=prefix)
        else:
            # Inside the torch package, the libraries belong to the receipt of the R library that holds it.
            folder = (self._torch or self._library / "torch").resolve()
            self._home = libtorch.Home(folder=folder, root=folder.parent, ours_alone=True)
            if not (self._has_packages or os.access(folder, os.W_OK)):
                raise MisfitError(f"{folder} is read-only", hint="give --prefix a folder of your own for the libraries")
        return [self._library, self._home.root] if self._has_packages else [self._home.root]

    def _find_torch(self) -> Path | None:
        """Where the torch package is or will be. Refuses one that the bundle's lantern does not belong to."""
        if _has_torch(self.environment.packages):
            return self._library / "torch"
        libraries = [self._library] if self.provided.rscript else [self._library, *self._r.libraries]
        folder = next((library / "torch" for library in libraries if installed_version(library / "torch")), None)
        release = next((package.version for package in self.environment.having("lantern")), None)
        if folder and installed_version(folder) != release:
            self.notices.refuse_unless_forced(
                MisfitError(
                    "this lantern belongs to another release of R torch",
                    f"it is for {release}; {folder} is {installed_version(folder)}",
                    hint=f"fetch again with `--kind r torch=={installed_version(folder)}`",
                )
            )
        if not (folder or self.options.prefix):
            raise MisfitError(
                "the R package torch is not installed, and this bundle does not carry it",
                hint=f"install torch {release} first, or give --prefix for the libraries",
            )
        return folder

    def plan(self, packages: Sequence[Package], entries: Entries) -> Plan:
        machine.require_vc_runtime(self.environment, self.supply.added, self.notices)
        r_packages = having(packages, _ROLE)
        package_changes = [self._change(package, entries[self._library]) for package in r_packages]
        self._arriving = [package for package, change in zip(r_packages, package_changes) if change.action != "keep"]

        libraries = having(packages, *libtorch.ROLES)
        emptied = self._home.ours_alone and _has_torch(self._arriving)
        library_changes = libtorch.plan_libraries(
            self, libraries, entries[self._home.root], self._home, emptied=emptied
        )
        self._libraries = [package for package, change in zip(libraries, library_changes) if change.action != "keep"]

        arriving = {self._library: list(self._arriving)}
        arriving.setdefault(self._home.folder, []).extend(self._libraries)
        return Plan(package_changes + library_changes, arriving)

    def _change(self, package: Package, entries: dict[str, Entry]) -> Change:
        entry, folder = entries.get(key(_ROLE, package.name)), self._library / package.name
        if entry and self.came_from(package, entry) and entry.fingerprint == _fingerprint(folder):
            return self.change_for(package, entry, self._library)
        old_version = installed_version(folder)
        return Change(package.name, "replace" if old_version else "install", package.version, previous=old_version)

    def stage(self, staging: Staging, entries: Entries) -> None:
        if self._libraries:
            libtorch.stage_libraries(self._libraries, self.supply, staging, entries[self._home.root], self._home)
        if self._arriving:
            self._stage_packages(staging, entries[self._library])

    def _stage_packages(self, staging: Staging, entries: dict[str, Entry]) -> None:
        built, downloads = staging.scratch(self._library), staging.scratch(self._library)
        files = self.supply.in_parallel(
            self._arriving, lambda package, advance: self.supply.copy(package, downloads, advance)
        )
        for package in self._arriving:  # the manifest lists them in the order of their dependencies
            self.notices.step(f"Installing the R package {package.name} {package.version}")
            self._r.install_package(files[package], built, self._library)

        for package in self._arriving:
            staged, live = built / package.name, self._library / package.name
            entry = self.supply.entry(package, self._library, live, stamp_tree(staged))
            entries[key(_ROLE, package.name)] = replace(entry, fingerprint=_fingerprint(staged))
            staging.remove(live)
            staging.add(staged, live)

    def finish(self) -> Finish:
        home = self._home.folder
        steps = []
        if self.options.check and self._torch and self._torch.is_dir():
            self.notices.step("Checking R torch")
            steps = self._r.make_tensor(self._torch.parent, home)

        next_steps = []
        if not self._home.ours_alone:
            next_steps.append(f'Add this line to ~/.Renviron: TORCH_HOME="{home.as_posix()}"')
        elif os.environ.get("TORCH_HOME"):
            self.notices.warn(
                "TORCH_HOME", f"TORCH_HOME is set, so R torch will look there and not in {home}; unset it"
            )
        searched = [library.resolve() for library in (self._r.user_library, *self._r.libraries)]
        if self._has_packages and self._library not in searched:
            next_steps.append(f'Add this line to ~/.Renviron: R_LIBS_USER="{self._library.as_posix()}"')
        return Finish(steps, [*next_steps, "Use it in R with: library(torch)"])
