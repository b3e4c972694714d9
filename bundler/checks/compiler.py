"""Warns of a package that compiles code on first use, where no compiler travels and the probe saw none."""

from __future__ import annotations

from collections.abc import Iterator

from bundler.checks.files import PlannedFiles
from bundler.components.programs.system_needs import known_needs, on_target
from bundler.events import TARGET, Note
from bundler.format.manifest import AnyManifest
from bundler.format.programs import TOOLCHAINS


def check_compiler(manifest: AnyManifest, files: PlannedFiles) -> Iterator[Note]:
    """That happens to a lock, which is taken as it is, and when conda-forge is out of reach."""
    for environment in manifest.environments:
        if any(need.name in TOOLCHAINS and need.carried_by for need in environment.system_needs):
            continue
        for need in known_needs([wheel.name for wheel in environment.having("wheel")], environment.target):
            if not on_target(need, environment.target, environment.backend):
                words = f"{need.reason}: add `--with compiler`, unless the target has GCC and Python's headers"
                yield Note(need.name, words, warning=True, topic=TARGET)
