"""Unpacks libtorch, for C++ or for R, leaving no library of the build that was there before."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Collection, Mapping, Sequence

from bundler.format.manifest import Package
from bundler.install import machine
from bundler.install.components import libtorch_check
from bundler.install.file_source import FileSource, UnpackedTree
from bundler.install.installer import AnyInstaller, Entries, Finish, Installer, InstallPlan, having
from bundler.install.options import InstallOptions
from bundler.install.receipt import ReceiptEntry, key, split_key
from bundler.install.staging import Staging
from bundler.python_env import distributions, venvs
from bundler.python_env.check import Step
from bundler.system import text

DEFAULT_PREFIX = "libtorch"
ROLES = ("libtorch", "lantern")
_LIBRARY = re.compile(r".+\.(so(\.[0-9.]+)?|a|dylib|dll|lib)")
# install.R has these two patterns too.
_TORCH_LIBRARY = re.compile(
    r"(lib)?(torch(_(cpu|cuda\w*|hip|xpu|python|global_deps))?|c10(_\w+)?|caffe2_\w+|lantern)\."
)
_VENDORED = re.compile(
    r"(lib)?(cu(dart|blas|dnn|fft|file|pti|rand|solver|sparse)|nccl|nv(rtc|ToolsExt|JitLink|fuser|shmem)"
    r"|gomp-|amdhip|hip|roc|rccl|MIOpen)"
)


@dataclass(frozen=True)
class Home:
    """The one folder that libtorch and lantern share."""

    folder: Path
    root: Path  # the destination whose receipt lists them
    ours_alone: bool = False  # whether no other library has any business there


def plan_libraries(
    installer: AnyInstaller,
    packages: Sequence[Package],
    entries: dict[str, ReceiptEntry],
    home: Home,
    *,
    emptied: bool = False,
) -> InstallPlan:
    """They share a folder, so when one changes, or the folder is *emptied*, all are laid out again."""
    libraries = having(packages, *ROLES)
    changes = [installer.change_for(one, entries.get(key(one.role, one.name)), home.root) for one in libraries]
    if all(change.action == "keep" for change in changes) and not emptied:
        return InstallPlan(changes, {home.folder: []})
    changes = [replace(change, action="repair") if change.action == "keep" else change for change in changes]
    return InstallPlan(changes, {home.folder: libraries})


def stage_libraries(
    unpacked: Mapping[Package, UnpackedTree],
    source: FileSource,
    staging: Staging,
    entries: dict[str, ReceiptEntry],
    home: Home,
    spared: Collection[Path] = (),
) -> None:
    """Put these in the place of whatever build is in *home*, but for the *spared* files, which are somebody else's.

    Each file goes into one entry. In two, it would look altered in one of them for ever.
    """
    taken = set(spared)
    old_entries = [entries.pop(entry_key) for entry_key in list(entries) if split_key(entry_key)[0] in ROLES]
    for entry in old_entries:
        staging.remove_files(path for path in entry.paths(home.root) if Path(path) not in taken)
    all_recorded = old_entries and all(entry.is_intact(home.root) for entry in old_entries)
    if not all_recorded:
        staging.remove_files(map(str, _unrecorded_libraries(home)))

    # Where both have a file, R torch's own installer leaves lantern's.
    for package in sorted(unpacked, key=lambda package: package.role != "lantern"):
        tree = unpacked[package]
        # Before R torch 0.10 the lantern zip was flat.
        is_flat = package.role == "lantern" and not (tree.folder / "lib").is_dir()
        folder = home.folder / "lib" if is_flat else home.folder
        stamps = {name: stamp for name, stamp in tree.stamps.items() if folder / name not in taken}
        for name in tree.stamps.keys() - stamps.keys():
            (tree.folder / name).unlink()
        taken.update(folder / name for name in stamps)
        staging.add(tree.folder, folder)
        entries[key(package.role, package.name)] = source.entry(package, home.root, folder, stamps)


def _unrecorded_libraries(home: Home) -> list[Path]:
    """What R torch or unzip put there. A prefix may be shared, so only what libtorch is known to ship counts."""
    libraries = [path for path in home.folder.glob("lib/*") if _LIBRARY.fullmatch(path.name)]
    if home.ours_alone:
        return libraries
    is_libtorch = (home.folder / "build-version").exists()
    return [
        path for path in libraries if _TORCH_LIBRARY.match(path.name) or (is_libtorch and _VENDORED.match(path.name))
    ]


def has_lantern(prefix: Path) -> bool:
    return any(prefix.glob("lib/*lantern.*"))


def names_no_python(options: InstallOptions) -> bool:
    """Whether `bundle check` was pointed at nothing, and has no Python with torch to go by either."""
    if options.venv or options.interpreter or options.prefix or options.r_library:
        return False
    return not distributions.is_installed("torch", venvs.find_or_running(None, None))


class LibtorchInstaller(Installer[InstallPlan]):
    component = "libtorch"
    flags = ("prefix",)

    @classmethod
    def default_destination(cls, options: InstallOptions) -> Path | None:
        return None if options.interpreter else Path(DEFAULT_PREFIX)

    @classmethod
    def check(cls, options: InstallOptions) -> list[Step]:
        prefix = options.prefix or (Path(DEFAULT_PREFIX) if names_no_python(options) else None)
        library = libtorch_check.library_in(prefix.resolve()) if prefix else None
        if not (prefix and library) or has_lantern(prefix):
            return []
        loading = libtorch_check.load(library)
        if loading.status == "failed":
            return [loading]
        return [loading, libtorch_check.build_and_run(prefix.resolve(), library)]

    @property
    def _home(self) -> Home:
        prefix = (self.options.prefix or Path(DEFAULT_PREFIX)).resolve()
        return Home(folder=prefix, root=prefix)

    def destinations(self) -> Sequence[Path]:
        return [self._home.root]

    def plan(self, packages: Sequence[Package], entries: Entries) -> InstallPlan:
        machine.require_vc_runtime(self.environment, self.source.added, self.notices)
        machine.warn_of_missing_toolkits(self.environment.needs, os.environ.get("LD_LIBRARY_PATH", ""), self.notices)
        return plan_libraries(self, packages, entries[self._home.root], self._home)

    def stage(self, plan: InstallPlan, staging: Staging, entries: Entries) -> None:
        if plan.arriving_packages:
            unpacked = self.source.unpack_trees(plan.arriving_packages, lambda: staging.scratch(self._home.root))
            stage_libraries(unpacked, self.source, staging, entries[self._home.root], self._home)

    def finish(self, plan: InstallPlan) -> Finish:
        command = f"cmake -DCMAKE_PREFIX_PATH={text.quoted(self._home.folder)}"
        library = libtorch_check.library_in(self._home.folder)
        steps = [libtorch_check.load(library)] if library and self.options.check else []
        # What Python cannot open may still link: this may be a login node, or the program may bring what is missing.
        steps = [replace(step, status="warning") if step.status == "failed" else step for step in steps]
        return Finish(steps, [f"Build against it with: {command}"])
