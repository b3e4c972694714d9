"""Warns of an environment that is larger than the free space that the probe saw."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from bundler.checks.files import BundleFiles
from bundler.events import TARGET, Note
from bundler.format.manifest import Manifest
from bundler.system import text

_GB = 10**9


def check_free_space(manifest: Manifest, files: BundleFiles) -> Iterator[Note]:
    """It is no refusal, since the destination may be on another disk. Install measures that one."""
    for environment in manifest.environments:
        free_gb = environment.target.system.free_gb
        arriving = [file for file in chain.from_iterable(map(manifest.files_of, environment.packages)) if file.carried]
        size = sum(file.unpacked_size or file.size for file in arriving)
        if free_gb is not None and size > free_gb * _GB:
            words = f"installed, {environment.name} takes {text.size(size)}, and the probe saw {free_gb} GB free"
            yield Note("space", f"{words}: make room there, or install on another disk", warning=True, topic=TARGET)
