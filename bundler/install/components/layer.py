"""Joins a venv to the environment that it is layered on, and checks that the two still go together.

It writes a .pth file, a launcher for each of the lower layer's Python commands, and links to the lower layer's files in
the folders that both layers have. All of that is one entry of the receipt, which every install works out afresh.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Collection, Iterator, Mapping, Sequence

from packaging.requirements import InvalidRequirement
from packaging.utils import canonicalize_name

from bundler.errors import MisfitError, UsageError
from bundler.format.manifest import Environment, Package
from bundler.format.programs import FOLDER, PROGRAM
from bundler.install import lower_layer
from bundler.install.components import program_files
from bundler.install.components.venv import VenvInstaller
from bundler.install.installer import Entries, Installer, InstallPlan
from bundler.install.lower_layer import LowerLayer
from bundler.install.options import Change, InstallOptions
from bundler.install.receipt import ReceiptEntry, key, owned_paths, written
from bundler.install.staging import Staging
from bundler.install.stamps import is_bytecode, stamp_tree
from bundler.python_env import distributions, layers, micromamba
from bundler.python_env.activation import Additions
from bundler.python_env.check import Step
from bundler.python_env.distributions import Distribution
from bundler.python_env.interpreter import SCRIPTS, Interpreter
from bundler.python_env.layers import LayerRecord
from bundler.system import disk, text
from bundler.target import pep508, probe
from bundler.target.model import Target

KEY = key("environment", "layer")
_STEP = "lower layer"
# A script for Python, or one in which sh starts Python since the path is too long or has a space.
_PYTHON_SCRIPT = re.compile(rb"#!.*python|#!/bin/sh\n.*exec.*python")


@dataclass(frozen=True)
class LayerPlan(InstallPlan):
    record: LayerRecord | None = None


class LayerInstaller(Installer[LayerPlan]):
    component = "layer"

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        return VenvInstaller.applies(environment)

    @classmethod
    def check(cls, options: InstallOptions) -> list[Step]:
        python = options.find_python()
        record = layers.read_record(python.root) if python else None
        if not (python and record):
            return []
        if not lower_layer.is_reachable(record):
            return [Step(_STEP, "failed", f"{record.lower} is gone, cannot be read, or has another Python now")]
        changes = LowerLayer(Path(record.lower)).changes_since(record)
        if not changes:
            return [Step(_STEP, "ok", f"{record.lower} is as it was")]
        what = f"{record.lower} has changed: {text.some(list(map(lower_layer.describe, changes)))}"
        if unmet := list(_unmet_requirements(python, changes)):
            return [Step(_STEP, "failed", f"{what}. Now {text.some(unmet)}: fetch an update for this venv")]
        return [Step(_STEP, "warning", f"{what}. Every requirement still holds.")]

    def plan(self, packages: Sequence[Package], entries: Entries) -> LayerPlan:
        lower, root = self.provided.lower, self.python.root
        if not lower:
            return LayerPlan()
        if not self.python.is_venv:
            raise UsageError(f"{root} is no venv, so it cannot be layered", hint="give --venv a new folder")
        if lower.python.series != self.python.series:
            raise MisfitError(
                f"{root} cannot be layered on {lower.root}",
                f"it has Python {self.python.version}, and the lower layer has {lower.python.version}",
                hint="give --venv a new folder, and no --interpreter",
            )
        self._require_one_torch(packages, lower)
        self.provided.activation[self.component] = self._additions(lower)

        old = layers.read_record(root)
        new = LayerRecord(str(lower.root), tuple(map(str, lower.python.sites)), lower.contents())
        if not old or old.lower != new.lower:
            self.notices.tell("layer", f"{root} is layered on {lower.root}, and needs that to stay where it is")
        elif changes := lower.changes_since(old):
            described = text.some(list(map(lower_layer.describe, changes)))
            self.notices.tell("layer", f"{lower.root} has changed since the last install here: {described}")
        entry = entries[root].get(KEY)
        is_current = old == new and entry and entry.is_intact(root)
        return LayerPlan(makes_environment=not is_current, record=new)

    def _require_one_torch(self, packages: Sequence[Package], lower: LowerLayer) -> None:
        """The lower layer's compiled packages were built for its own."""
        theirs = lower.distributions.get("torch")
        ours = next((package for package in packages if (package.role, package.name) == ("wheel", "torch")), None)
        if not (ours and theirs) or lower.holds(ours, self.source.digest(ours)):
            return
        if not distributions.is_installed("torch", self.python):
            error = MisfitError(
                f"this bundle would put a second torch on top of {lower.root}",
                f"it has another torch, {ours.version}, than the {theirs.metadata.version} there",
                hint=f"run `probe --venv {text.quoted(lower.root)}`, and give its file to `fetch --base`",
            )
            self.notices.refuse_unless_forced(error)

    def _additions(self, lower: LowerLayer) -> Additions:
        """What activating the lower layer would do, unless this venv has programs of its own."""
        commands = [self.python.root / SCRIPTS, *(root / SCRIPTS for root in lower.roots)]
        if self.environment.having(PROGRAM):
            return Additions()
        for root, receipt in lower.receipts.items():
            prefix = micromamba.prefix_in(root / FOLDER)
            if prefix.is_dir():
                theirs = program_files.for_venv(program_files.additions_of(prefix), root, receipt.packages)
                return replace(theirs, commands=list(dict.fromkeys([*commands, *theirs.commands])))
        return Additions(commands=commands)

    def stage(self, plan: LayerPlan, staging: Staging, entries: Entries) -> None:
        lower, root = self.provided.lower, self.python.root
        if not (lower and plan.record):
            return
        old = entries[root].pop(KEY, None)
        foreign = [each for each in distributions.installed(self.python.sites) if each.installer != "bundle"]
        taken = owned_paths(entries[root].values(), root).union(*(each.files or () for each in foreign))
        own_keys = {*entries[root], *(key("wheel", each.name) for each in foreign)}
        seen = [each for name, each in lower.distributions.items() if key("wheel", name) not in own_keys]

        tree = staging.scratch(root)

        def staged(live: Path) -> Path:
            path = tree / live.relative_to(root)
            path.parent.mkdir(parents=True, exist_ok=True)
            return path

        staged(root / layers.RECORD).write_bytes(plan.record.to_bytes())
        staged(self.python.schemes["purelib"] / layers.PTH).write_bytes(layers.pth_content(plan.record.sites))
        for live, content in _launchers(seen, lower, self.python).items():
            if not {str(live), str(live.with_suffix(".exe"))} & taken:
                staged(live).write_bytes(content)
                disk.make_executable(staged(live))
        for live, original in _shared_packages(seen, self.python, taken).items():
            if str(live) not in taken:
                _link(original, staged(live))

        new = ReceiptEntry(version="1", sha256="", folder=".", files=written(stamp_tree(tree)), essential=True)
        if new != old or plan.makes_environment:
            staging.remove_files(path for path in (old.paths(root) if old else ()) if path not in taken)
            staging.add(tree, root)
        entries[root][KEY] = new


def _launchers(seen: Sequence[Distribution], lower: LowerLayer, python: Interpreter) -> dict[Path, bytes]:
    """The lower layer's own torchrun or pip would start its own Python, which does not see this venv."""
    folders = {str(root / SCRIPTS) for root in lower.roots}
    launchers = {}
    for path in chain.from_iterable(distribution.files or () for distribution in seen):
        if os.path.dirname(path) not in folders or not _is_for_python(path):
            continue
        live = python.schemes["scripts"] / os.path.basename(path)
        if os.name == "nt":
            launchers[live.with_suffix(".cmd")] = f'@"%~dp0python.exe" "{path}" %*\r\n'.encode("oem", "replace")
        else:
            launchers[live] = os.fsencode(f'#!/bin/sh\nexec {shlex.join([str(python.executable), path])} "$@"\n')
    return launchers


def _is_for_python(script: str) -> bool:
    """On Windows a launcher ends in a zip, which Python can run."""
    try:
        with open(script, "rb") as file:
            return bool(_PYTHON_SCRIPT.match(file.read(1024))) or (os.name == "nt" and zipfile.is_zipfile(file))
    except OSError:
        return False


def _shared_packages(seen: Sequence[Distribution], python: Interpreter, taken: Collection[str]) -> dict[Path, str]:
    """Python reads a package such as `nvidia` from one folder only, though several wheels put files into it."""
    site = os.path.join(python.schemes["purelib"], "")
    own_folders = {path[len(site) :].partition(os.sep)[0] for path in taken if path.startswith(site)}
    links = {}
    for distribution in seen:
        their_site = os.path.join(distribution.path.parent, "")
        for path in distribution.files or ():
            name = path[len(their_site) :]
            top, is_folder, _ = name.partition(os.sep)
            if path.startswith(their_site) and is_folder and top in own_folders and not is_bytecode(path):
                links[Path(site + name)] = path
    return links


def _link(original: str, link: Path) -> None:
    if os.name == "nt":  # a link takes a privilege there
        shutil.copy2(original, link)
    else:
        link.symlink_to(original)


def _unmet_requirements(python: Interpreter, changes: Sequence[Change]) -> Iterator[str]:
    """Those between the two layers, in which a package that has changed takes part."""
    machine = Target(probe.platform_name(), python=python.version)
    visible: Mapping[str, Distribution] = {each.name: each for each in layers.visible(python)}
    own = {each.name for each in distributions.installed(python.sites)}
    changed = {change.name for change in changes} - own
    for name, distribution in visible.items():
        with suppress(InvalidRequirement):
            for requirement in distribution.metadata.requirements(machine):
                needed = canonicalize_name(requirement.name)
                pair = {name, needed}
                version = visible[needed].metadata.version if needed in visible else None
                if pair & own and pair & changed and not (version and pep508.allows(requirement, version)):
                    yield f"{name} needs {pep508.without_marker(requirement)}"
