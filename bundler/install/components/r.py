"""Installs R packages into a library, and libtorch and lantern where R torch looks for them.

install.R does the same for machines with no Python; keep the two in step.
"""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Sequence

from bundler.errors import MisfitError, UsageError
from bundler.format import programs
from bundler.format.manifest import Package
from bundler.install import machine
from bundler.install.components import libtorch, r_check
from bundler.install.components.rscript import R, installed_version
from bundler.install.installer import Entries, Finish, Installer, InstallPlan, having
from bundler.install.options import Change, InstallOptions
from bundler.install.receipt import ReceiptEntry, key
from bundler.install.staging import Staging
from bundler.install.stamps import stamp_tree
from bundler.python_env.check import Step
from bundler.system import disk, text
from bundler.target.model import Target

_ROLE = "r-package"


def _fingerprint(folder: Path) -> str | None:
    description = folder / "DESCRIPTION"
    return disk.sha256_of(description) if description.is_file() else None


def _has_torch(packages: Sequence[Package]) -> bool:
    return any(package.name == "torch" for package in having(packages, _ROLE))


def _carried_rscript(destination: Path | None) -> str | None:
    """That of an R which a bundle brought along."""
    return shutil.which("Rscript", path=destination / programs.FOLDER / "lib" / "R" / "bin") if destination else None


@dataclass(frozen=True)
class RPlan(InstallPlan):
    r_packages: Sequence[Package] = ()  # those that arrive, in the order of their dependencies
    libraries: Sequence[Package] = ()  # libtorch and lantern, if they arrive


class RInstaller(Installer[RPlan]):
    component = "r"
    flags = ("r_library", "prefix")

    @classmethod
    def default_destination(cls, options: InstallOptions) -> Path | None:
        return R(options.interpreter).user_library

    @classmethod
    def check(cls, options: InstallOptions) -> list[Step]:
        prefix = options.prefix.resolve() if options.prefix and libtorch.has_lantern(options.prefix) else None
        is_named = bool(options.names_rscript or prefix or options.r_library)
        if not (is_named or (shutil.which("Rscript") and libtorch.names_no_python(options))):
            return []

        r = R(options.interpreter if options.names_rscript else _carried_rscript(options.r_library or options.prefix))
        libraries = [options.r_library.resolve()] if options.r_library else r.libraries
        library = next((library for library in libraries if installed_version(library / "torch")), None)
        if not library:
            why = f"there is no torch package in {text.listing(map(str, libraries), 'or')}"
            return [Step("find R torch", "failed", why)] if is_named else []
        # With no flag, a TORCH_HOME that holds a lantern is the user's own way to say --prefix.
        if not prefix and r.torch_home and not libtorch.has_lantern(library / "torch"):
            prefix = r.torch_home
        places = r_check.RTorchPaths(library, prefix)
        advice = r_check.advice_on(r_check.missing_settings(r, places))
        return [*r_check.check(r, places), *(Step("R's settings", "warning", line) for line in advice)]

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
        home = self._home
        if self.environment.having(_ROLE):
            return [self._library, home.root]
        if home.ours_alone and not os.access(home.folder, os.W_OK):
            raise MisfitError(
                f"{home.folder} is read-only", hint="give --prefix a folder of your own for the libraries"
            )
        return [home.root]

    @cached_property
    def _library(self) -> Path:
        return (self.options.r_library or self._r.user_library).resolve()

    @cached_property
    def _home(self) -> libtorch.Home:
        torch = self._torch or self._library / "torch"
        if self.options.prefix and self.environment.having(*libtorch.ROLES):
            return libtorch.Home(folder=self.options.prefix.resolve(), root=self.options.prefix.resolve())
        # Inside the torch package, the libraries belong to the receipt of the R library that holds it.
        return libtorch.Home(folder=torch.resolve(), root=torch.resolve().parent, ours_alone=True)

    @cached_property
    def _torch(self) -> Path | None:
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

    def plan(self, packages: Sequence[Package], entries: Entries) -> RPlan:
        machine.require_vc_runtime(self.environment, self.source.added, self.notices)
        r_packages = having(packages, _ROLE)
        package_changes = [self._change(package, entries[self._library]) for package in r_packages]
        changing = [package for package, change in zip(r_packages, package_changes) if change.action != "keep"]
        self._warn_of_downgrades(package_changes)
        if not self.provided.rscript:  # a carried R brings its own compilers, and cannot be asked yet
            self._require_build_tools(changing)
            machine.warn_of_missing_toolkits(self.environment.needs, self._r.library_path, self.notices)
            if stale := r_check.stale_home(self._r, self._places):
                self.notices.warn("TORCH_HOME", stale)

        emptied = self._home.ours_alone and _has_torch(changing)
        libraries = libtorch.plan_libraries(self, packages, entries[self._home.root], self._home, emptied=emptied)
        arriving = {self._library: list(changing)}
        arriving.setdefault(self._home.folder, []).extend(libraries.arriving_packages)
        changes = [*package_changes, *libraries.changes]
        return RPlan(changes, arriving, r_packages=changing, libraries=libraries.arriving_packages)

    @property
    def _places(self) -> r_check.RTorchPaths:
        library = self._torch.parent if self._torch else self._library
        return r_check.RTorchPaths(library, prefix=None if self._home.ours_alone else self._home.folder)

    def _warn_of_downgrades(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if text.numbers(change.previous or "") > text.numbers(change.version or ""):
                words = f"{change.name} {change.previous} in {self._library} is downgraded to {change.version}"
                self.notices.warn(change.name, f"{words}; to keep it, give --r-library another folder")

    def _require_build_tools(self, arriving: Sequence[Package]) -> None:
        needs = self.environment.needs
        # Format 1 did not record which of the packages are compiled.
        names = [package.name for package in arriving if package.name in needs.to_compile or not needs.to_compile]
        if needs.compiler and names and (missing := self._r.missing_build_tools()):
            self.notices.refuse_unless_forced(
                MisfitError(
                    f"R cannot compile {text.listing(names)} on this machine",
                    *(f"it lacks {tool}" for tool in missing),
                    hint="load a compiler's module, or fetch again with `--with r-base`, or with binary packages",
                )
            )

    def _change(self, package: Package, entries: dict[str, ReceiptEntry]) -> Change:
        entry, folder = entries.get(key(_ROLE, package.name)), self._library / package.name
        if entry and self.came_from(package, entry) and entry.fingerprint == _fingerprint(folder):
            return self.change_for(package, entry, self._library)
        old_version = installed_version(folder)
        return Change(package.name, "replace" if old_version else "install", package.version, previous=old_version)

    def stage(self, plan: RPlan, staging: Staging, entries: Entries) -> None:
        # Unpacking verifies, so it comes first: damage is not to be found only after a long compile.
        unpacked = self.source.unpack_trees(plan.libraries, lambda: staging.scratch(self._home.root))
        if plan.r_packages:
            self._stage_packages(plan.r_packages, staging, entries[self._library])
        if unpacked:
            beside = entries[self._home.root]
            spared = self._files_of_torch(beside)
            libtorch.stage_libraries(unpacked, self.source, staging, beside, self._home, spared)

    def _files_of_torch(self, entries: dict[str, ReceiptEntry]) -> list[Path]:
        """The package has lantern's headers too. The libraries in a pre-built one do give way to the archives'."""
        entry = entries.get(key(_ROLE, "torch"))
        if not (entry and self._home.ours_alone):
            return []
        return [self._home.folder / name for name in entry.files if not name.startswith("lib/")]

    def _stage_packages(self, arriving: Sequence[Package], staging: Staging, entries: dict[str, ReceiptEntry]) -> None:
        built, downloads = staging.scratch(self._library), staging.scratch(self._library)
        files = self.source.in_parallel(
            arriving, lambda package, advance: self.source.copy(package, downloads, advance)
        )
        # The manifest lists them in the order of their dependencies.
        for number, package in enumerate(arriving, 1):
            count = f"{number} of {len(arriving)}"
            self.notices.step(f"Installing the R package {package.name} {package.version} ({count})")
            self._r.install_package(files[package], built, self._library, partial(self._report, package))

        for package in arriving:
            staged, live = built / package.name, self._library / package.name
            entry = self.source.entry(package, self._library, live, stamp_tree(staged))
            entries[key(_ROLE, package.name)] = replace(entry, fingerprint=_fingerprint(staged))
            staging.remove(live)
            staging.add(staged, live)

    def _report(self, package: Package, progress: str) -> None:
        self.notices.step(f"{package.name}: {progress}")

    def finish(self, plan: RPlan) -> Finish:
        steps = []
        if self.options.check and self._torch and self._torch.is_dir():
            self.notices.step("Checking R torch")
            steps = r_check.check(self._r, self._places, gpu_in_doubt=self.provided.gpu_in_doubt)
        settings = r_check.missing_settings(self._r, self._places)
        if not self._torch:
            settings.pop("R_LIBS_USER", None)  # nothing lies in that library
        return Finish(steps, [*r_check.advice_on(settings), "Use it in R with: library(torch)"])
