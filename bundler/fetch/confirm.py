"""Turns a plan into a manifest, by filling in and checking what only the files themselves can tell."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timezone

from bundler.archive import wheel
from bundler.archive.members import list_members
from bundler.archive.names import escape_risk
from bundler.components.libtorch import confirm as confirm_native
from bundler.components.wheels import confirm as confirm_wheels
from bundler.components.wheels.confirm import Wheel
from bundler.errors import MisfitError
from bundler.fetch.gather import Gathered
from bundler.fetch.planning import Plan
from bundler.format.manifest import Environment, File, Manifest, PlannedFile
from bundler.system import text

_EXECUTABLE = re.compile(r"\.(so(\.[0-9.]+)?|pyd|dll|dylib|exe)$|(^|/)bin/[^/.]+$")


class _Inspection:
    def __init__(self, plan: Plan, gathered: Mapping[str, Gathered]) -> None:
        self._plan, self._gathered = plan, gathered
        self.files = {file.path: self._hashed(file) for file in plan.manifest.files}
        self._wheels: dict[str, Wheel] = {}

    def _hashed(self, file: PlannedFile) -> File:
        found = self._gathered.get(file.path)
        if not found:
            return file.measured(file.size or 0, file.sha256 or "")
        base = self._plan.context.base
        in_base = bool(base and any(old.sha256 == found.sha256 for old in base.files))
        return replace(file.measured(found.size, found.sha256), carried=not in_base)

    def _open(self, path: str, environment: Environment, role: str) -> None:
        local, file = self._gathered[path].path, self.files[path]
        members = list_members(local, file.name, links=role != "wheel")
        forbidden = (
            [each.name for each in members if escape_risk(each.name, windows=True)]
            if environment.target.os == "windows"
            else []
        )
        if forbidden:
            raise MisfitError(
                f"{file.name} has names that Windows forbids", *forbidden[:5], hint="fetch it for Linux, as under WSL"
            )
        self.files[path] = replace(
            file,
            # Whole blocks, which is what a disk gives a file.
            unpacked_size=sum(-(-member.size // 4096) * 4096 for member in members),
            longest_path=max((len(member.name) for member in members), default=0),
            executables=sum(bool(_EXECUTABLE.search(member.name)) for member in members),
        )
        if role == "wheel":
            wheel.check_layout(file.name, (member.name for member in members))
            with local.open("rb") as source:
                self._wheels[path] = Wheel(file.name, local, members, wheel.read_member(source, file.name) or b"")
            self._plan.context.client.wheels.correct(self._plan.links[path], self._wheels[path].raw_metadata)

    def confirm(self, environment: Environment) -> Environment:
        here = [package for package in environment.packages if package.file in self._gathered]
        for package in here:
            if package.role != "r-package" and package.file not in self._wheels:
                self._open(package.file, environment, package.role)
        files = {package: (self.files[package.file], self._gathered[package.file].path) for package in here}
        if environment.kind in ("libtorch", "r"):
            return confirm_native.confirm(self._plan.context, environment, files)
        wheels = {package.name: self._wheels[package.file] for package in here if package.role == "wheel"}
        # A bare linux tag states no glibc floor. Upstream's are in the catalog; those made on this host are read.
        homemade = {
            package: (file, path)
            for package, (file, path) in files.items()
            if re.search(r"-linux_\w+\.whl$", file.name) and file.hash_origin in ("built", "local-file")
        }
        if homemade:
            needs = confirm_native.linux_needs(self._plan.context, environment, homemade, environment.needs)
            environment = replace(environment, needs=needs)
        return confirm_wheels.confirm(self._plan.context, environment, wheels)


def confirm(plan: Plan, gathered: Mapping[str, Gathered]) -> Manifest:
    inspection = _Inspection(plan, gathered)
    environments = tuple(map(inspection.confirm, plan.manifest.environments))
    files = tuple(inspection.files.values())
    if unvouched := [file.name for file in files if file.hash_origin == "first-download"]:
        named = text.listing(unvouched) if len(unvouched) <= 3 else text.plural(len(unvouched), "file")
        plan.context.note("hashes", f"no SHA-256 is published for {named}: ours is first seen, not verified upstream")
    created = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    notes = tuple(sorted(plan.context.notes, key=lambda note: (not note.warning, note.subject, note.text)))
    draft = plan.manifest
    installer = tuple(file.measured(file.size or 0, file.sha256 or "") for file in draft.installer)
    manifest = Manifest(draft.format_version, "", files, environments, notes, draft.base, created, installer=installer)
    return replace(manifest, id=manifest.identity())
