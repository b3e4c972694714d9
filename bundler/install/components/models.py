"""Puts models and checkpoints inside the Python environment, where its libraries find them with nothing set."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from bundler.format.manifest import Package
from bundler.install.components.plain_files import FilesPlan, Placement, PlainFiles
from bundler.install.installer import Entries, Finish, Installer, having
from bundler.install.options import Change, InstallOptions
from bundler.install.receipt import ReceiptEntry, key, written
from bundler.install.staging import Staging
from bundler.install.stamps import Stamp
from bundler.python_env.check import Step
from bundler.python_env.model_store import ModelStore
from bundler.system import text
from bundler.target.model import Target

MODEL, CHECKPOINT = "model", "checkpoint"
_HOOK = "model-defaults"
_HOOK_KEY = key("environment", _HOOK)


class ModelsInstaller(Installer[FilesPlan]):
    component = "models"

    @classmethod
    def check(cls, options: InstallOptions) -> list[Step]:
        python = options.find_python()
        if not python:
            return []
        store = ModelStore(python)
        if not (store.has_models or store.has_checkpoints):
            return []
        obstacles = store.obstacles(models=store.has_models, checkpoints=store.has_checkpoints)
        return [store.check(), *(Step("models", "warning", obstacle) for obstacle in obstacles)]

    @property
    def _store(self) -> ModelStore:
        return ModelStore(self.python)

    def survey(self, machine: Target) -> Target:
        """Weights suit any system and any Python, so a bundle of nothing else fits wherever it is taken."""
        if any(not package.contents for package in self.environment.packages):
            return machine
        return replace(machine, platform=self.environment.target.platform, python=self.environment.target.python)

    def plan(self, packages: Sequence[Package], entries: Entries) -> FilesPlan:
        models, checkpoints = having(packages, MODEL), having(packages, CHECKPOINT)
        placements = [self._placement_of(model) for model in models]
        placements += [Placement(checkpoint, self._store.checkpoints) for checkpoint in checkpoints]
        root = self.python.root
        plan = PlainFiles(self, root, editable=False).plan(placements, entries[root])
        for obstacle in self._store.obstacles(models=bool(models), checkpoints=bool(checkpoints)):
            self.notices.warn("models", obstacle)

        if placements and not plan.changing and not self._has_current_hook(entries[root].get(_HOOK_KEY)):
            return replace(plan, changes=[*plan.changes, Change(_HOOK, "repair")])
        return plan

    def _placement_of(self, model: Package) -> Placement:
        """As huggingface_hub lays out its cache, but with the files themselves where it has links."""
        commit = model.version
        # "main" too, whatever was fetched, since that is what code which names no revision asks for.
        revisions = {"main", model.model.revision if model.model else commit} - {commit}
        return Placement(
            model,
            folder=self._store.hub / f"models--{model.name.replace('/', '--')}",
            below=f"snapshots/{commit}/",
            extras={f"refs/{revision}": commit.encode() for revision in sorted(revisions)},
        )

    def _has_current_hook(self, entry: ReceiptEntry | None) -> bool:
        return bool(entry and entry == self._hook_entry() and entry.is_intact(self.python.root))

    def _hook_entry(self) -> ReceiptEntry:
        root = self.python.root
        stamps = {
            path.relative_to(root).as_posix(): Stamp.of(content) for path, content in self._store.hook_files().items()
        }
        return ReceiptEntry(version="1", sha256="", folder=".", files=written(stamps), essential=True)

    def stage(self, plan: FilesPlan, staging: Staging, entries: Entries) -> None:
        root_entries = entries[self.python.root]
        PlainFiles(self, self.python.root, editable=False).stage(plan, staging, root_entries)
        if plan.packages and not self._has_current_hook(root_entries.get(_HOOK_KEY)):
            for path, content in self._store.hook_files().items():
                staging.write(path, content)
            root_entries[_HOOK_KEY] = self._hook_entry()

    def finish(self, plan: FilesPlan) -> Finish:
        next_steps = []
        if models := having(plan.packages, MODEL):
            names = text.listing(model.name for model in models)
            next_steps.append(f"These load by name, with no network: {names}")
        if checkpoints := having(plan.packages, CHECKPOINT):
            names = text.listing(checkpoint.contents[0].name for checkpoint in checkpoints)
            next_steps.append(f"torch.hub and torchvision find these with no network: {names}")
        steps = [self._store.check()] if next_steps and self.options.check else []
        return Finish(check=steps, next_steps=next_steps)
