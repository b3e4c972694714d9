"""The checks that a bundle must pass before fetch calls it done."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from bundler.checks.coexistence import check_wheels_coexist
from bundler.checks.files import BundleFiles
from bundler.checks.hashes import check_published_hashes
from bundler.checks.measurements import MeasurementsCheck
from bundler.checks.system_libraries import SystemLibrariesCheck
from bundler.checks.torch_symbols import TorchSymbolsCheck
from bundler.components.planned import SettledRequest
from bundler.events import Note
from bundler.format.manifest import Manifest
from bundler.request.services import Services


class Check(Protocol):
    def __call__(self, manifest: Manifest, files: BundleFiles) -> Iterable[Note]:
        """Give notes on the environments of *manifest*, or raise to refuse the bundle.

        A ``FailedCheckError`` has fetch look for other releases, with which the check is called again.
        """


def static_checks(settled: SettledRequest, services: Services) -> list[Check]:
    """Those of every fetch. They run none of the bundle's code."""
    cache = services.client.cache
    checks: list[Check] = [
        check_published_hashes,
        check_wheels_coexist,
        TorchSymbolsCheck(cache, settled.request.force),
        SystemLibrariesCheck(cache),
    ]
    if not (settled.request.wants_rehearsal or settled.request.locked):
        checks.append(MeasurementsCheck(settled.request.force))
    return checks
