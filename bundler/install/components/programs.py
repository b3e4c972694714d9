"""Links Python and the other conda packages into a folder of the destination.

Linking writes the folder's path into the files and runs the packages' scripts, so it is done at the final path. When
anything changes, the whole folder is put aside and linked afresh. The packages' own files are kept in it for that: an
update does not carry them again.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Iterable, Mapping, Sequence

from bundler.errors import UsageError
from bundler.format.manifest import Package
from bundler.format.programs import (
    ARCHIVES,
    FOLDER,
    PROGRAM,
    PYTHON,
    STARTER,
    R,
    program_named,
    wanted_programs,
    with_all_they_need,
)
from bundler.install.components import program_files
from bundler.install.components.libtorch import DEFAULT_PREFIX
from bundler.install.installer import Entries, Finish, Installer, InstallPlan, Program
from bundler.install.options import Change
from bundler.install.receipt import ReceiptEntry, key, split_key, written
from bundler.install.staging import Staging
from bundler.install.stamps import BYTECODE_FOLDER, Stamp, stamp_tree
from bundler.python_env import activation, micromamba, venvs
from bundler.python_env.check import Step
from bundler.system import disk, process, text
from bundler.target.model import Target

_FOLDER_KEY = key("environment", "programs")  # for the files that linking makes, and no package lists
_TIME_ZONES = "share/zoneinfo"
_CHECK = """
import ctypes, sqlite3, ssl, sys
ssl.create_default_context(), sqlite3.connect(":memory:").execute("select 1")
if sys.version_info >= (3, 9):
    import zoneinfo
    zoneinfo.ZoneInfo("Europe/Paris")
if sys.platform != "win32":
    import curses
"""


@dataclass(frozen=True)
class ProgramsPlan(InstallPlan):
    relinking: bool = False
    old: Mapping[str, ReceiptEntry] = field(default_factory=dict)  # the folder's entries before this install
    staying: Mapping[str, ReceiptEntry] = field(default_factory=dict)  # those of other bundles that are linked again


class ProgramsInstaller(Installer[ProgramsPlan]):
    """The programs are installed whole whatever --only says, since no package states which of them it needs."""

    component = "programs"

    @property
    def _has_venv(self) -> bool:
        return any(component.needs_python for component in self.environment.components)

    @property
    def _is_for_r(self) -> bool:
        return any(component.needs_r for component in self.environment.components)

    @cached_property
    def _prefix(self) -> Path:
        return micromamba.prefix_in(self._root / FOLDER)

    def survey(self, machine: Target) -> Target:
        if python := program_named(PYTHON, self.environment):
            suffix = "t" if self.environment.target.python_series.endswith("t") else ""
            self.provided.python = Program(micromamba.python_in(self._prefix), python.version + suffix)
        carried_r = program_named(R, self.environment)
        if carried_r and self._is_for_r and not self.options.interpreter:
            rscript = "Rscript.exe" if os.name == "nt" else "Rscript"
            self.provided.rscript = Program(self._prefix / "lib" / "R" / "bin" / rscript, carried_r.version)
        return machine

    @cached_property
    def _root(self) -> Path:
        """The destination of the component that the bundle is named for."""
        if self._has_venv:
            return venvs.folder_for(self.options.venv, self.options.interpreter)
        if not self._is_for_r:
            return (self.options.prefix or Path(DEFAULT_PREFIX)).resolve()
        folder = self.options.r_library or self.options.prefix
        if not folder:
            raise UsageError("this bundle brings programs, which go into the R library", hint="add --r-library DIR")
        return folder.resolve()

    def destinations(self) -> Sequence[Path]:
        micromamba.require_linkable(self._prefix)
        if program_named(R, self.environment) and " " in str(self._prefix):
            raise UsageError(
                f"R cannot be installed in {self._prefix}",
                "its path has a space, and R's own scripts and its compilers' settings break at one",
                hint="choose a folder whose path has none",
            )
        return [self._root]

    def plan(self, packages: Sequence[Package], entries: Entries) -> ProgramsPlan:
        old = {name: entry for name, entry in entries[self._root].items() if _is_ours(name)}
        self._require_own_folder(is_recorded=bool(old))
        bundled = {key(package.role, package.name): package for package in self._bundled}
        changes = [self._change_for(package, old) for package in bundled.values()]
        others = {name: entry for name, entry in old.items() if name not in (*bundled, _FOLDER_KEY)}
        is_dropping = any(name in self.provided.merge.leaving for name in others)
        if all(change.action == "keep" for change in changes) and not (is_dropping or (self.options.exact and others)):
            return ProgramsPlan(changes)

        self._require_not_running()
        staying = {}
        for entry_key, entry in others.items():
            if self._can_stay(entry_key, entry):
                staying[entry_key] = entry
            else:
                changes.append(Change(split_key(entry_key)[1], "remove", previous=entry.version))
        if staying and any(change.action == "replace" for change in changes):
            names = [split_key(name)[1] for name, entry in staying.items() if entry.requested]
            words = f"what an earlier bundle installed stays ({text.listing(names) or 'libraries'})"
            self.notices.warn("programs", f"{words}, though it was chosen for other versions; --exact removes it")
        # The driver refuses those that the bundle lacks, and says to name the base.
        arriving = [
            one for name, one in bundled.items() if self.source.has(one) or not self._is_kept(one, old.get(name))
        ]
        return ProgramsPlan(
            changes, {self._prefix: arriving}, spared=list(old), relinking=True, old=old, staying=staying
        )

    @property
    def _bundled(self) -> list[Package]:
        """Whatever --only says, since the environment stands on them."""
        passed_over = self.provided.merge.passed_over
        return [package for package in self.environment.having(STARTER, PROGRAM) if package.key not in passed_over]

    @cached_property
    def _wanted(self) -> set[str]:
        return wanted_programs(self.environment)

    def _require_own_folder(self, *, is_recorded: bool) -> None:
        is_in_the_way = self._prefix.is_file() or (self._prefix.is_dir() and any(self._prefix.iterdir()))
        if is_in_the_way and not (is_recorded or (self._prefix / ARCHIVES).is_dir()):
            raise UsageError(
                f"{self._prefix} holds other files", "the bundle's programs go there", hint="move it out of the way"
            )

    def _require_not_running(self) -> None:
        if os.name == "nt" and venvs.is_same_folder(sys.base_prefix, self._prefix):
            raise UsageError("Windows cannot replace the Python that is running", hint="run install.cmd in its place")

    def _change_for(self, package: Package, old: Mapping[str, ReceiptEntry]) -> Change:
        entry = old.get(key(package.role, package.name))
        change = self.change_for(package, entry, self._root)
        if change.action == "keep" and entry and not entry.requested and package.name in self._wanted:
            return replace(change, action="repair")  # it came as a dependency, and now its commands go on PATH
        stands_for_folder = package.name == PYTHON if self.provided.python else package.role == STARTER
        if change.action == "keep" and stands_for_folder and not self._is_folder_sound(old.get(_FOLDER_KEY)):
            return replace(change, action="repair")
        return change

    def _is_folder_sound(self, entry: ReceiptEntry | None) -> bool:
        """Whether it is still where it was linked, with all that linking made."""
        return bool(entry and venvs.is_same_folder(entry.names_root, self._root) and entry.is_intact(self._root))

    def _is_kept(self, package: Package, entry: ReceiptEntry | None) -> bool:
        return bool(entry and entry.sha256 == self.source.file(package).sha256 and self._kept_archive(entry))

    def _kept_archive(self, entry: ReceiptEntry) -> Path | None:
        """The file that the package was linked from, if it is still sound."""
        for name in entry.files:
            path = self._prefix / name
            if name.startswith(f"{ARCHIVES}/") and path.is_file() and disk.sha256_of(path) == entry.sha256:
                return path
        return None

    def _can_stay(self, entry_key: str, entry: ReceiptEntry) -> bool:
        """Whether a package that an earlier bundle installed, and this one does not hold, is linked again."""
        role, name = split_key(entry_key)
        if role != PROGRAM or self.options.exact or entry_key in self.provided.merge.leaving:
            return False
        archive = self._kept_archive(entry)
        if not archive:
            self.notices.warn("programs", f"{name} is removed: the copy that it would be linked from is damaged")
        return bool(archive)

    def stage(self, plan: ProgramsPlan, staging: Staging, entries: Entries) -> None:
        if plan.relinking:
            for entry_key in plan.old:
                del entries[self._root][entry_key]
            entries[self._root].update(self._relink(plan, staging))
        if self._has_venv:
            additions = program_files.additions_of(self._prefix)
            self.provided.activation[self.component] = program_files.for_venv(
                additions, self._root, entries[self._root]
            )

    def _relink(self, plan: ProgramsPlan, staging: Staging) -> dict[str, ReceiptEntry]:
        workspace = staging.scratch(self._root)
        new_entries = {**self._new_entries(), **plan.staying}
        archives = self._gather_archives(plan, new_entries, workspace)
        users_files = self._copy_users_files(plan, staging.staged(self._prefix))
        micromamba.prepare(staging.staged(self._prefix))
        staging.remove(self._prefix)
        staging.go_live()

        programs = [entry_key for entry_key in new_entries if split_key(entry_key)[0] == PROGRAM]
        self.notices.step(f"Linking {text.plural(len(programs), 'conda package')}")
        hashes = {archives[entry_key].name: new_entries[entry_key].sha256 for entry_key in programs}
        micromamba.link(hashes, self._prefix, workspace)
        (self._prefix / ARCHIVES).mkdir()
        for archive in archives.values():
            archive.rename(self._prefix / ARCHIVES / archive.name)
        self._write_beside_packages()
        return self._with_files(new_entries, archives, users_files, self._stage_time_zones(staging))

    def _new_entries(self) -> dict[str, ReceiptEntry]:
        """Without their files, and in the order of linking."""
        foundation = with_all_they_need([PYTHON, R], self.environment.having(PROGRAM))
        new_entries = {}
        for package in self._bundled:
            new_entries[key(package.role, package.name)] = replace(
                self.source.entry(package, self._root, self._prefix, {}),
                requested=package.name in self._wanted,
                essential=package.role == STARTER or package in foundation,
            )
        return new_entries

    def _gather_archives(self, plan: ProgramsPlan, wanted: Iterable[str], workspace: Path) -> dict[str, Path]:
        """Verified copies, where micromamba is to find them, by the key of their entry."""
        cache = workspace / micromamba.CACHE
        cache.mkdir()
        folders = {STARTER: workspace, PROGRAM: cache}
        copies = self.source.in_parallel(
            plan.arriving_packages, lambda package, advance: self.source.copy(package, folders[package.role], advance)
        )
        archives = {key(package.role, package.name): path for package, path in copies.items()}
        for entry_key in wanted:
            if entry_key not in archives:
                kept = self._kept_archive(plan.old[entry_key])
                assert kept, "plan found it sound, and the destination has been locked since"
                archives[entry_key] = Path(shutil.copy(kept, folders[split_key(entry_key)[0]]))
        return archives

    def _copy_users_files(self, plan: ProgramsPlan, new_prefix: Path) -> set[str]:
        """What people put among the programs, such as another language for tesseract. With no receipt none is known."""
        if not (plan.old and self._prefix.is_dir()):
            return set()
        ours = set(chain.from_iterable(entry.files for entry in plan.old.values()))
        names = {Path(path).relative_to(self._prefix).as_posix() for path in disk.files_under(str(self._prefix))}
        users = {name for name in names - ours if f"{BYTECODE_FOLDER}/" not in name}
        for name in users:
            (new_prefix / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._prefix / name, new_prefix / name, follow_symlinks=False)
        return users

    def _write_beside_packages(self) -> None:
        if self._has_venv and self.environment.target.os == "linux":
            program_files.link_libraries_for_wheels(self._prefix)
        if (self._prefix / "lib" / "R" / "etc").is_dir():
            program_files.configure_r(self._prefix, self._root if self._is_for_r and self.options.r_library else None)
        script_name, script = activation.standalone_script(program_files.additions_of(self._prefix))
        (self._prefix / script_name).write_bytes(script)

    def _stage_time_zones(self, staging: Staging) -> dict[str, Stamp]:
        """On Windows, conda's Python looks for them in the venv that it runs in. Paths start at the prefix."""
        if not (os.name == "nt" and self._has_venv and (self._prefix / _TIME_ZONES).is_dir()):
            return {}
        copy = staging.staged(self._root / _TIME_ZONES)
        shutil.copytree(self._prefix / _TIME_ZONES, copy)
        way_there = Path(os.path.relpath(self._root / _TIME_ZONES, self._prefix)).as_posix()
        return {f"{way_there}/{name}": stamp for name, stamp in stamp_tree(copy).items()}

    def _with_files(
        self,
        new_entries: Mapping[str, ReceiptEntry],
        archives: Mapping[str, Path],
        users_files: set[str],
        outside: Mapping[str, Stamp],
    ) -> dict[str, ReceiptEntry]:
        owners = {name: key(PROGRAM, owner) for name, owner in program_files.owners_of_files(self._prefix).items()}
        owners.update({f"{ARCHIVES}/{archive.name}": entry_key for entry_key, archive in archives.items()})
        stamps: dict[str, dict[str, Stamp]] = defaultdict(dict)
        for name, stamp in stamp_tree(self._prefix).items():
            if name in owners or name not in users_files:
                stamps[owners[name] if owners.get(name) in new_entries else _FOLDER_KEY][name] = stamp
        stamps[_FOLDER_KEY].update(outside)
        place = self._prefix.relative_to(self._root).as_posix()
        folder = ReceiptEntry(version="", sha256="", folder=place, names_root=str(self._root), essential=True)
        every_entry = {**new_entries, _FOLDER_KEY: folder}
        return {name: replace(entry, files=written(stamps[name])) for name, entry in every_entry.items()}

    def finish(self, plan: ProgramsPlan) -> Finish:
        venv = self.provided.venv
        stands_on_ours = bool(venv and venvs.is_same_folder(venv.base_prefix, self._prefix))
        python = venv.executable if venv and stands_on_ours else micromamba.python_in(self._prefix)
        steps = [_check_python(python)] if self.options.check and self._has_venv and self.provided.python else []
        if venv and venv.is_venv:
            if self.provided.python and not stands_on_ours:
                self.notices.tell("python", f"{self._root} keeps its own Python, and does not use the bundle's")
            return Finish(steps)
        script = text.quoted(self._prefix / "activate")
        return Finish(steps, [f"Put its programs on PATH with: {script if os.name == 'nt' else f'. {script}'}"])


def _check_python(python: Path) -> Step:
    name = "Python's own libraries"
    run = process.run([python, "-I", "-B", "-c", _CHECK])
    return Step(name, "ok") if run.ok else Step(name, "failed", " ".join(run.last_errors(1)))


def _is_ours(entry_key: str) -> bool:
    return entry_key == _FOLDER_KEY or split_key(entry_key)[0] in (PROGRAM, STARTER)
