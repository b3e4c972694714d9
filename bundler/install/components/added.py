"""What `--add` carried. A folder goes into --prefix if that is given; all else is verified and stays in the bundle."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import Sequence

from bundler.format.manifest import Environment, Package
from bundler.format.recorded_request import RecordedRequest, UpdateStep
from bundler.install.components.plain_files import FilesPlan, Placement, PlainFiles
from bundler.install.installer import Entries, Finish, Installer, InstallPlan, having
from bundler.install.receipt import split_key
from bundler.install.staging import Staging

ROLE = "folder"


class AddedInstaller(Installer[InstallPlan]):
    component = "added"

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        """They belong to no environment, so they go with any."""
        return True

    def plan(self, packages: Sequence[Package], entries: Entries) -> InstallPlan:
        self.source.require_sound([file for file in self.source.added if file.carried])
        return InstallPlan()

    def finish(self, plan: InstallPlan) -> Finish:
        next_steps = []
        for file in filter(lambda file: file.carried, self.source.added):
            path = self.source.path_of(file)
            where = f"at {path}" if path else "which `unpack` extracts"
            next_steps.append(f"The bundle also carries {file.name}, {where}")
        return Finish(next_steps=next_steps)


class AddedFoldersInstaller(Installer[FilesPlan]):
    component = "added"
    flags = ("prefix",)

    @classmethod
    def applies_to_update(cls, request: RecordedRequest) -> bool:
        return ROLE in request.unlisted_roles or bool(_dropped_folders(request.steps))

    @property
    def _prefix(self) -> Path | None:
        return self.options.prefix.resolve() if self.options.prefix else None

    def destinations(self) -> Sequence[Path]:
        return [self._prefix] if self._prefix else []

    def plan(self, packages: Sequence[Package], entries: Entries) -> FilesPlan:
        folders = having(packages, ROLE)
        if self._prefix:
            placements = [Placement(folder, self._prefix / folder.name) for folder in folders]
            return PlainFiles(self, self._prefix, editable=True).plan(placements, entries[self._prefix])
        pieces = chain.from_iterable(folder.split() for folder in folders)
        self.source.require_sound([file for file in map(self.source.file, pieces) if file.carried])
        return FilesPlan(packages=folders)

    def stage(self, plan: FilesPlan, staging: Staging, entries: Entries) -> None:
        if self._prefix:
            PlainFiles(self, self._prefix, editable=True).stage(plan, staging, entries[self._prefix])

    def finish(self, plan: FilesPlan) -> Finish:
        names = [folder.name for folder in plan.packages]
        if self._prefix:
            return Finish(next_steps=[f"The folder {name} is in {self._prefix / name}" for name in names])
        advice = "add --prefix DIR to have it put there"
        next_steps = [f"The bundle also carries the folder {name}: {advice}" for name in names]
        for name in _dropped_folders(self.source.request.steps[-1:]):
            next_steps.append(f"This update drops the folder {name}: add --prefix DIR to have it removed from there")
        return Finish(next_steps=next_steps)


def _dropped_folders(steps: Sequence[UpdateStep]) -> list[str]:
    dropped = chain.from_iterable(step.dropped for step in steps)
    return [name for role, name in (split_key(former.key) for former in dropped) if role == ROLE]
