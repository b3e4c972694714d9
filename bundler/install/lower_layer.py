"""The environment that a venv is layered on: what it holds, and how that has changed. Nothing here writes to it."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Collection, Sequence

from bundler.errors import BundleError, UsageError
from bundler.format.components import COMPONENTS
from bundler.format.manifest import Environment, Manifest, Package
from bundler.format.programs import PROGRAM, STARTER
from bundler.install.options import Change, InstallOptions
from bundler.install.receipt import Receipt, ReceiptEntry, key, read_receipt, split_key
from bundler.python_env import interpreter, layers, venvs
from bundler.python_env.distributions import Distribution
from bundler.python_env.interpreter import Interpreter, python_in
from bundler.python_env.layers import LayerRecord
from bundler.system import recovery

_WHEEL = "wheel"


class LowerLayer:
    """If it is layered itself, it stands for the layers below it too."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.roots = layers.roots_from(root)

    @cached_property
    def python(self) -> Interpreter:
        return interpreter.ask(python_in(self.root))

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        return layers.distributions_in(self.roots)

    @cached_property
    def receipts(self) -> dict[Path, Receipt]:
        """An environment that pip or conda made has an empty one."""
        return {root: read_receipt(root) for root in self.roots}

    @cached_property
    def entries(self) -> dict[str, ReceiptEntry]:
        """What bundles installed there, by key."""
        found: dict[str, ReceiptEntry] = {}
        for receipt in reversed(list(self.receipts.values())):
            found.update({name: entry for name, entry in receipt.packages.items() if entry.sha256})
        return found

    def holds(self, package: Package, digest: str) -> bool:
        """Whether it has this very package. Of another tool's, only the version is known."""
        entry = self.entries.get(key(package.role, package.name))
        if package.role != _WHEEL:
            return bool(entry and entry.sha256 == digest)
        distribution = self.distributions.get(package.name)
        if not distribution:
            return False
        if entry and entry.fingerprint == distribution.fingerprint:
            return entry.sha256 == digest
        return distribution.metadata.version == package.version

    def narrowed(self, environment: Environment, manifest: Manifest, own_keys: Collection[str]) -> Environment:
        """*environment* without the models, programs and the like that a venv with *own_keys* gets from here.

        Its wheels stay, since the requirements of both layers are judged together. Conda packages work only in one
        folder, so the venv gets all of them or none.
        """

        def is_inherited(package: Package) -> bool:
            is_own = key(package.role, package.name) in own_keys
            return not is_own and self.holds(package, manifest.digest_of(package) or "")

        roles = set(chain.from_iterable(each.roles for each in COMPONENTS.values() if each.needs_python)) - {_WHEEL}
        inherited = set(filter(is_inherited, environment.having(*roles)))
        if all(map(is_inherited, environment.having(PROGRAM, STARTER))):
            inherited.update(environment.having(*COMPONENTS["programs"].roles))
        return replace(environment, packages=tuple(each for each in environment.packages if each not in inherited))

    def files_by_hash(self) -> dict[str, Path]:
        """The files that lie there just as a bundle carried them, such as a model's, or the conda packages."""
        files = {}
        for root, receipt in self.receipts.items():
            for entry_key, entry in receipt.packages.items():
                if split_key(entry_key)[0] != _WHEEL:
                    files.update({stamp.sha256 or "": Path(path) for path, stamp in entry.stamps(root).items()})
        return files

    def contents(self) -> dict[str, str]:
        """As `LayerRecord.packages` has them."""
        others = {name: entry for name, entry in self.entries.items() if split_key(name)[0] != _WHEEL}
        contents = {name: f"{entry.version} {entry.sha256}" for name, entry in others.items()}
        for name, distribution in self.distributions.items():
            contents[key(_WHEEL, name)] = f"{distribution.metadata.version} {distribution.fingerprint}"
        return contents

    def changes_since(self, record: LayerRecord) -> list[Change]:
        old, new = record.packages, self.contents()
        changes = []
        for entry_key in sorted(old.keys() | new.keys()):
            if old.get(entry_key) != new.get(entry_key):
                action = "install" if entry_key not in old else "replace" if entry_key in new else "remove"
                version, previous = (side.get(entry_key, "").rpartition(" ")[0] or None for side in (new, old))
                changes.append(Change(split_key(entry_key)[1], action, version, previous))
        return changes


def is_reachable(record: LayerRecord) -> bool:
    """It is not if it was deleted, closed to this user or made anew with another Python, or is not mounted."""
    return all(os.access(site, os.R_OK | os.X_OK) for site in record.sites)


def describe(change: Change) -> str:
    if change.action != "replace":
        return f"{change.name} {change.version} is new" if change.version else f"{change.name} is gone"
    if change.version == change.previous:
        return f"{change.name} {change.version} is another build"
    return f"{change.name} went from {change.previous} to {change.version}"


def for_install(manifest: Manifest, options: InstallOptions) -> tuple[LowerLayer | None, Sequence[Environment]]:
    """What the venv is to be layered on, if anything, and the bundle's environments as that leaves them."""
    components = chain.from_iterable(environment.components for environment in manifest.environments)
    if not any(component.needs_python for component in components):
        if options.layer_on:
            raise UsageError("--layer-on is for a bundle that goes into a venv", hint="leave it out")
        return None, manifest.environments
    root = venvs.folder_for(options.venv, options.interpreter)
    lower = _find(options, root)
    if not lower:
        return None, manifest.environments
    own_keys = read_receipt(root).packages.keys()
    return lower, [lower.narrowed(environment, manifest, own_keys) for environment in manifest.environments]


def _find(options: InstallOptions, root: Path) -> LowerLayer | None:
    """The one that --layer-on names, or else the one that the venv in *root* is layered on already."""
    record = layers.read_record(root)
    if not options.layer_on:
        if record and not is_reachable(record):
            raise BundleError(
                f"{root} is layered on {record.lower}, which is gone or cannot be read",
                hint="mount it, or give --layer-on the environment that has taken its place",
            )
        return _settled(LowerLayer(Path(record.lower))) if record else None

    lower = options.layer_on.resolve()
    if os.path.isdir(lower) and not os.access(lower, os.R_OK | os.X_OK):
        raise BundleError(f"you may not read {lower}", hint=f"ask its owner to run: chmod -R a+rX {lower}")
    if not os.path.lexists(python_in(lower)):
        raise UsageError(f"there is no Python environment in {lower}", hint="give --layer-on the shared one's folder")
    layer = LowerLayer(lower)
    if any(each in root.parents or venvs.is_same_folder(each, root) for each in layer.roots):
        raise UsageError(
            f"{root} cannot be layered on itself, or on a folder that holds it",
            hint="give --venv a folder of your own, elsewhere",
        )
    return _settled(layer)


def _settled(layer: LowerLayer) -> LowerLayer:
    for root in filter(recovery.is_cut_short, layer.roots):
        raise BundleError(f"a change to {root} is under way or was cut short", hint="try again once it has ended")
    return layer
