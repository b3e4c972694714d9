"""The one way in to installing, whatever the kind."""

from __future__ import annotations

import importlib

from bundler.errors import IntegrityError, UsageError
from bundler.events import SILENT, Listener
from bundler.format.bundle import Bundle
from bundler.format.folder import Folder
from bundler.format.integrity.verify import require_files
from bundler.format.manifest import SUMS
from bundler.install.job import InstallOptions, Job, Outcome

_DESTINATIONS = {
    "wheels": ("venv",),
    "libtorch": ("prefix",),
    "r": ("prefix", "r_library"),
    "source": ("venv", "prefix"),
}


def _require_right_bases(job: Job) -> None:
    """Each base given must be one that this bundle, or another of the bases, builds on."""
    chain = {bundle.manifest.base for bundle in (job.bundle, *job.options.bases)}
    for base in job.options.bases:
        base.require_intact_manifest()
        if base.manifest.id not in chain:
            wanted = job.bundle.manifest.base
            raise IntegrityError(
                f"{base.location} is not the base of this bundle",
                f"it is bundle {(base.manifest.id or '')[:12]}",
                f"this one builds on {wanted[:12]}" if wanted else "this one is whole, and builds on none",
                hint="`show` prints the id of a bundle",
            )


def install(bundle: Bundle, options: InstallOptions | None = None, listener: Listener = SILENT) -> Outcome:
    """Install the environment that fits this machine, whole or not at all, then check it.

    A check that fails is reported in the outcome; the environment stays, so that the cause can be looked into.
    """
    job = Job(bundle, options or InstallOptions(), listener)
    with bundle.naming_volumes():
        bundle.require_intact_manifest()
    if not bundle.sums_bytes:
        job.warn("sums", f"{SUMS} is missing, so the files are checked against the manifest alone")
    _require_right_bases(job)
    kind = bundle.manifest.environments[0].kind
    for name in ("venv", "prefix", "r_library"):
        if getattr(job.options, name) and name not in _DESTINATIONS[kind]:
            flags = " and ".join(f"--{each.replace('_', '-')}" for each in _DESTINATIONS[kind])
            raise UsageError(
                f"--{name.replace('_', '-')} does not apply to a bundle of kind {kind}", hint=f"use {flags}"
            )
    added = [file for file in bundle.manifest.added if file.carried]
    with bundle.naming_volumes():
        require_files(bundle, added)
    outcome: Outcome = importlib.import_module(f"bundler.install.components.{kind}").install(job)
    for file in added:
        medium, name = bundle.locate(file.path, file.size, file.sha256) or (None, "")
        where = f"at {medium.root / name}" if isinstance(medium, Folder) else "which `unpack` extracts"
        outcome.next_steps.insert(0, f"The bundle also carries {file.name}, {where}")
    return outcome
