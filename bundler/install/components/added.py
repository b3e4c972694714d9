"""What `--add` carried. A folder goes into --prefix if that is given; all else is verified and stays in the bundle."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from bundler.format.manifest import Environment, Package
from bundler.install.components.plain_files import Placement, PlainFiles
from bundler.install.installer import Entries, Finish, Installer, InstallPlan, having
from bundler.install.staging import Staging

ROLE = "folder"


class AddedInstaller(Installer):
    component = "added"

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        """They belong to no environment, so they go with any."""
        return True

    def plan(self, packages: Sequence[Package], entries: Entries) -> InstallPlan:
        self._files = [file for file in self.supply.added if file.carried]
        self.supply.require_sound(self._files)
        return InstallPlan()

    def finish(self) -> Finish:
        next_steps = []
        for file in self._files:
            path = self.supply.path_of(file)
            where = f"at {path}" if path else "which `unpack` extracts"
            next_steps.append(f"The bundle also carries {file.name}, {where}")
        return Finish(next_steps=next_steps)


class AddedFoldersInstaller(Installer):
    component = "added"
    flags = ("prefix",)

    def destinations(self) -> Sequence[Path]:
        self._prefix = self.options.prefix.resolve() if self.options.prefix else None
        return [self._prefix] if self._prefix else []

    def plan(self, packages: Sequence[Package], entries: Entries) -> InstallPlan:
        self._folders = having(packages, ROLE)
        if not self._prefix:
            files = [self.supply.file(piece) for folder in self._folders for piece in folder.split()]
            self.supply.require_sound([file for file in files if file.carried])
            return InstallPlan()
        placements = [Placement(folder, self._prefix / folder.name) for folder in self._folders]
        self._files = PlainFiles(self, self._prefix, placements, editable=True)
        return self._files.plan(entries[self._prefix])

    def stage(self, staging: Staging, entries: Entries) -> None:
        if self._prefix:
            self._files.stage(staging, entries[self._prefix])

    def finish(self) -> Finish:
        return Finish(next_steps=[self._whereabouts(folder.name) for folder in self._folders])

    def _whereabouts(self, name: str) -> str:
        if self._prefix:
            return f"The folder {name} is in {self._prefix / name}"
        return f"The bundle also carries the folder {name}: add --prefix DIR to have it put there"
