"""Lays out packages that travel as plain files: models, checkpoints and added folders."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Mapping, Sequence

from bundler.archive.names import escape_risk
from bundler.archive.unpacker import AlteredError
from bundler.errors import IntegrityError, MisfitError
from bundler.events import Advance
from bundler.format.manifest import Package
from bundler.format.writer import Content
from bundler.install import machine
from bundler.install.installer import AnyInstaller, InstallPlan
from bundler.install.options import MOST_LISTED, Change
from bundler.install.receipt import ReceiptEntry, key, split_key
from bundler.install.staging import Staging
from bundler.install.stamps import Stamp, has_content, has_size
from bundler.system import disk, text


@dataclass(frozen=True)
class Placement:
    """Where a package's files go."""

    package: Package
    folder: Path
    below: str = ""  # what stands between the folder and each file's own name, with a slash at its end
    extras: Mapping[str, bytes] = field(default_factory=dict)  # small files to write, by their paths from the folder


@dataclass(frozen=True)
class FilesPlan(InstallPlan):
    """A piece is a package cut down to one of its files."""

    packages: Sequence[Package] = ()
    changing: Sequence[Placement] = ()
    pieces: Mapping[Package, Path] = field(default_factory=dict)  # each one to write, and where it goes
    copies: Mapping[Package, Path] = field(default_factory=dict)  # the installed file, for those that the bundle lacks


class PlainFiles:
    """One installer's packages in one destination. Only the files that differ from what is there are written.

    An update leaves the files that did not change to its base, though they may go to a new place, as a model's do at
    each commit. Unless the base is given, those are copied from where they were installed.
    """

    def __init__(self, installer: AnyInstaller, root: Path, *, editable: bool) -> None:
        """People may work in files that are *editable*, so one that differs is work to protect and not damage."""
        self._installer, self._source = installer, installer.source
        self._root, self._editable = root, editable

    def plan(self, placements: Sequence[Placement], entries: Mapping[str, ReceiptEntry]) -> FilesPlan:
        packages = [placement.package for placement in placements]
        recorded = self._recorded_files({package.role for package in packages}, entries)
        changes, changing, pieces = [], [], {}
        for placement in placements:
            package = placement.package
            entry = entries.get(key(package.role, package.name))
            wanted = self._files_to_write(placement, recorded)
            change = self._installer.change_for(package, entry, self._root)
            if change.action == "repair" and self._editable and not wanted:
                change = Change(package.name, "keep", package.version)
            elif change.action == "keep" and (wanted or not self._has_extras(placement, recorded)):
                change = Change(package.name, "repair", package.version)
            changes.append(change)
            if change.action == "keep":
                continue

            changing.append(placement)
            self._require_possible_paths(placement)
            if self._editable:
                self._protect_work(placement, wanted, entry)
            pieces.update(wanted)

        installed = {stamp.sha256: Path(path) for path, stamp in recorded.items() if has_size(path, stamp)}
        lacking = {piece: self._source.file(piece).sha256 for piece in pieces if not self._source.has(piece)}
        copies = {piece: installed[sha256] for piece, sha256 in lacking.items() if sha256 in installed}
        if copies:
            size = sum(self._source.file(piece).size for piece in pieces)
            disk.require_space((self._root, size), hint="free some space: the old files stay until the new are whole")
        arriving = {self._root: [piece for piece in pieces if piece not in copies]}
        return FilesPlan(changes, arriving, packages=packages, changing=changing, pieces=pieces, copies=copies)

    def _recorded_files(self, roles: set[str], entries: Mapping[str, ReceiptEntry]) -> dict[str, Stamp]:
        """The files of every package of these roles. One model may share a tokenizer with another."""
        recorded = {}
        for entry_key, entry in entries.items():
            if split_key(entry_key)[0] in roles:
                recorded.update(entry.stamps(self._root))
        return recorded

    def _files_to_write(self, placement: Placement, recorded: Mapping[str, Stamp]) -> dict[Package, Path]:
        wanted = {}
        for piece in placement.package.split():
            live = placement.folder / (placement.below + piece.contents[0].name)
            stamp = self._stamp_of(piece)
            is_there = live.is_file() if self._editable else has_size(live, stamp)
            is_current = is_there and recorded.get(str(live)) == stamp
            if not is_current or (self._installer.options.reinstall and self._source.has(piece)):
                wanted[piece] = live
        return wanted

    def _has_extras(self, placement: Placement, recorded: Mapping[str, Stamp]) -> bool:
        """An earlier release may have written others."""
        extras = placement.extras.items()
        return all(recorded.get(str(placement.folder / name)) == Stamp.of(content) for name, content in extras)

    def _stamp_of(self, piece: Package) -> Stamp:
        file = self._source.file(piece)
        return Stamp(file.size, sha256=file.sha256)

    def _stamps(self, placement: Placement) -> dict[str, Stamp]:
        """Of all its files once it is installed, by their paths from its folder."""
        pieces = placement.package.split()
        stamps = {placement.below + piece.contents[0].name: self._stamp_of(piece) for piece in pieces}
        for name, content in placement.extras.items():
            stamps[name] = Stamp.of(content)
        return stamps

    def _leaving(self, placement: Placement, entry: ReceiptEntry | None) -> list[str]:
        staying = {str(placement.folder / name) for name in self._stamps(placement)}
        return [path for path in entry.paths(self._root) if path not in staying] if entry else []

    def _require_possible_paths(self, placement: Placement) -> None:
        names = list(self._stamps(placement))
        forbidden = [name for name in names if escape_risk(name, windows=os.name == "nt")]
        if forbidden:
            raise MisfitError(
                f"{placement.package.name} has names that this system forbids",
                *text.some_lines(forbidden, MOST_LISTED),
                hint="fetch it again for this platform, without those files",
            )
        longest = max(len(str(placement.folder.relative_to(self._root) / name)) for name in names)
        machine.require_short_paths({placement.package.name: longest}, self._root, self._installer.notices)

    def _protect_work(self, placement: Placement, wanted: Mapping[Package, Path], entry: ReceiptEntry | None) -> None:
        old_stamps = entry.stamps(self._root) if entry else {}
        new_stamps = {str(live): self._stamp_of(piece) for piece, live in wanted.items()}
        # A file can stand where a folder is to be, and a folder of files where a file is to be.
        parents = set(chain.from_iterable(live.parents for live in wanted.values()))
        at_risk = {str(parent) for parent in parents if self._root in parent.parents and parent.is_file()}
        at_risk.update(chain.from_iterable(map(disk.files_under, new_stamps)))
        at_risk.update(filter(os.path.isfile, self._leaving(placement, entry)))
        work = []
        for path in sorted(at_risk):
            known = [stamps[path] for stamps in (old_stamps, new_stamps) if path in stamps]
            if not any(has_content(path, stamp) for stamp in known):
                what = "was edited" if path in old_stamps else "was not put there by bundle"
                work.append(f"{os.path.relpath(path, self._root)} {what}")
        self._installer.protect_work(placement.folder, work)

    def stage(self, plan: FilesPlan, staging: Staging, entries: dict[str, ReceiptEntry]) -> None:
        def bring(piece: Package, advance: Advance) -> Path:
            scratch = staging.scratch(self._root)
            if piece in plan.copies:
                path = self._copy_installed(piece, plan.copies[piece], scratch, advance)
            else:
                path = self._source.copy(piece, scratch, advance)
            if piece.contents[0].executable:
                disk.make_executable(path)
            return path

        for piece, path in self._source.in_parallel(list(plan.pieces), bring).items():
            staging.add(path, plan.pieces[piece])
        for placement in plan.changing:
            package = placement.package
            entry_key = key(package.role, package.name)
            staging.remove_files(self._leaving(placement, entries.get(entry_key)))
            for name, content in placement.extras.items():
                staging.write(placement.folder / name, content)
            entries[entry_key] = self._source.entry(package, self._root, placement.folder, self._stamps(placement))

    def _copy_installed(self, piece: Package, installed: Path, scratch: Path, advance: Advance) -> Path:
        file = self._source.file(piece)
        content = Content(file.name, file.size, file.sha256, lambda: installed.open("rb", buffering=0))
        try:
            content.save_in(scratch, advance)
        except AlteredError as error:
            raise IntegrityError(
                f"this update needs {installed}, which has changed since it was installed",
                "the update leaves that file to its base",
                hint="add --base with the path of that bundle, and again for each one that it builds on",
            ) from error
        return scratch / file.name
