"""The files of `--add`. They are verified and pointed at, and stay in the bundle."""

from __future__ import annotations

from typing import Sequence

from bundler.format.manifest import Environment, Package
from bundler.install.installer import Entries, Finish, Installer, Plan


class AddedInstaller(Installer):
    component = "added"

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        """They belong to no environment, so they go with any."""
        return True

    def plan(self, packages: Sequence[Package], entries: Entries) -> Plan:
        self._files = [file for file in self.supply.added if file.carried]
        self.supply.require_sound(self._files)
        return Plan()

    def finish(self) -> Finish:
        next_steps = []
        for file in self._files:
            path = self.supply.path_of(file)
            where = f"at {path}" if path else "which `unpack` extracts"
            next_steps.append(f"The bundle also carries {file.name}, {where}")
        return Finish(next_steps=next_steps)
