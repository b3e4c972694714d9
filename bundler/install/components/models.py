"""Puts models, datasets and checkpoints inside the Python environment, where the hook of replay.py serves them."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Sequence

from bundler.format.manifest import Package
from bundler.install.components.plain_files import FilesPlan, Placement, PlainFiles
from bundler.install.installer import Entries, Finish, Installer, having
from bundler.install.staging import Staging
from bundler.python_env.store import Store
from bundler.replay import hub
from bundler.replay.store import HASH_SUFFIX, LISTING
from bundler.system import text
from bundler.target.model import Target

MODEL, DATASET, CHECKPOINT = "model", "dataset", "checkpoint"


class ModelsInstaller(Installer[FilesPlan]):
    component = "models"

    def survey(self, machine: Target) -> Target:
        """Weights suit any system and any Python, so a bundle of nothing else fits wherever it is taken."""
        if any(not package.contents for package in self.environment.packages):
            return machine
        return replace(machine, platform=self.environment.target.platform, python=self.environment.target.python)

    def plan(self, packages: Sequence[Package], entries: Entries) -> FilesPlan:
        placements = [self._place_repository(package) for package in having(packages, MODEL, DATASET)]
        placements += [self._place_checkpoint(package) for package in having(packages, CHECKPOINT)]
        root = self.python.root
        return PlainFiles(self, root, editable=False).plan(placements, entries[root])

    def _place_repository(self, package: Package) -> Placement:
        """As huggingface_hub lays out its cache, but with the files themselves where it has links."""
        commit, facts = package.version, package.model
        # "main" too, whatever was fetched, since that is what code which names no revision asks for.
        revisions = sorted({hub.DEFAULT_REVISION, facts.revision if facts else commit} - {commit})
        files = {path: (size, "") for path, size in facts.left_out.items()} if facts else {}
        for piece in package.split():
            file = self.source.file(piece)
            files[piece.contents[0].name] = (file.size, file.sha256)
        listing = hub.Listing(package.name, commit, revisions, json.loads(facts.info) if facts else {}, files)

        extras = {f"refs/{revision}": commit.encode() for revision in revisions}
        extras[LISTING] = json.dumps(listing._asdict(), sort_keys=True).encode()
        folder = Store(self.python).hub / hub.folder_name(package.role, package.name)
        return Placement(package, folder, below=f"snapshots/{commit}/", extras=extras)

    def _place_checkpoint(self, package: Package) -> Placement:
        file = self.source.file(package)
        extras = {package.contents[0].name + HASH_SUFFIX: f"{file.sha256} {file.size}\n".encode()}
        return Placement(package, Store(self.python).checkpoints, extras=extras)

    def stage(self, plan: FilesPlan, staging: Staging, entries: Entries) -> None:
        PlainFiles(self, self.python.root, editable=False).stage(plan, staging, entries[self.python.root])

    def finish(self, plan: FilesPlan) -> Finish:
        next_steps = []
        if repositories := having(plan.packages, MODEL, DATASET):
            names = text.listing(package.name for package in repositories)
            next_steps.append(f"These load by name, with no network: {names}")
        if checkpoints := having(plan.packages, CHECKPOINT):
            names = text.listing(checkpoint.contents[0].name for checkpoint in checkpoints)
            next_steps.append(f"torch.hub and torchvision find these with no network: {names}")
        return Finish(next_steps=next_steps)
