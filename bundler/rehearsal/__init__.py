"""The rehearsal: install the planned environment on the connected host, and run it with no network.

It is a check like those of bundler.checks, but it runs the packages' code, so it happens only when the request asks for
it. Read check.py first. Downloaded code runs only inside a `Sandbox`, and one set of files is run once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from bundler.checks import DownloadCheck
from bundler.checks.files import BundleFiles
from bundler.components.planned import SettledRequest
from bundler.format.manifest import AnyManifest, Manifest, RehearsalRecord
from bundler.request.services import Services


def checks(
    settled: SettledRequest, services: Services, fetch_quietly: Callable[[SettledRequest], BundleFiles], scratch: Path
) -> dict[str, DownloadCheck]:
    """The rehearsal, if it is asked for. Otherwise a lock's record of an earlier one may still hold."""
    if settled.request.wants_rehearsal:
        from bundler.rehearsal.check import Rehearsal

        return {"the rehearsal": Rehearsal(settled, services, scratch, fetch_quietly)}
    return {"the lock's rehearsals": partial(_earlier_records, settled.lock.manifest)} if settled.lock else {}


def _earlier_records(lock: AnyManifest, manifest: Manifest, files: BundleFiles) -> Iterable[RehearsalRecord]:
    return lock.rehearsals if lock.id == manifest.id else ()
