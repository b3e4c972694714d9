"""Refuses a package that was measured to fail beside this torch, and suggests a rehearsal where none was measured."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from packaging.version import Version

from bundler.catalog import measured, torch
from bundler.catalog.measured import Measurement
from bundler.checks.files import PlannedFiles
from bundler.errors import NoSolutionError
from bundler.events import SUGGESTION, Note
from bundler.format.manifest import AnyManifest, Environment, Package
from bundler.system import graph, text

# Projects tend to test against the torch releases of about the last year.
_MUCH_YOUNGER = timedelta(days=365)


@dataclass(frozen=True)
class MeasurementsCheck:
    """For a fetch that is not rehearsed: a rehearsal sees for itself."""

    force: bool

    def __call__(self, manifest: AnyManifest, files: PlannedFiles) -> Iterator[Note]:
        for environment in manifest.environments:
            wheels = {wheel.name: wheel for wheel in environment.having("wheel")}
            if "torch" not in wheels:
                continue
            torch_version = wheels["torch"].version
            measurements = measured.beside(torch_version)
            rows = measurements.packages if measurements else {}
            for name in sorted(rows.keys() & wheels.keys()):
                yield from self._on_measured(wheels[name], rows[name], torch_version)
            unmeasured = [wheel for wheel in _built_on_torch(environment) if wheel.requested and wheel.name not in rows]
            yield from _on_unmeasured(unmeasured, torch_version, files)

    def _on_measured(self, package: Package, measurement: Measurement, torch_version: str) -> Iterator[Note]:
        if not measurement.has_failed:
            return
        what = f"no release of {package.name} is known to work beside torch {text.minor(torch_version)}"
        why = f"with {measurement.version}, {measurement.evidence}"
        # One that only comes as a dependency may never be imported.
        if measurement.rules_out(Version(package.version)) and package.requested and not self.force:
            otherwise = "--rehearse-script tries your own job, and --force carries it untried"
            raise NoSolutionError(what, why, hint=f"{_other_torch_for(package.name)}. {otherwise}")
        yield Note(package.name, f"{what}: {why}", warning=True)


def _other_torch_for(name: str) -> str:
    for measurements in reversed(measured.every_series()):
        row = measurements.packages.get(name)
        if row and row.outcome == measured.WORKS:
            return f"choose another torch: it works with `{measurements.backend} torch=={measurements.torch}`"
    return "choose another torch"


def _built_on_torch(environment: Environment) -> list[Package]:
    """The packages that need torch, however indirectly, other than those that are released with it."""
    wheels = {wheel.name: wheel for wheel in environment.having("wheel")}
    dependents = graph.reachable(["torch"], lambda name: wheels.keys() & wheels[name].required_by)
    return [wheels[name] for name in sorted(dependents.keys() - {"torch", *torch.COMPANIONS})]


def _on_unmeasured(packages: list[Package], torch_version: str, files: PlannedFiles) -> Iterator[Note]:
    released = torch.release_date(Version(torch_version))
    younger = [
        package for package in packages if released and _uploaded_after(package, released + _MUCH_YOUNGER, files)
    ]
    if younger:
        names = [f"{package.name} {package.version}" for package in younger]
        words = (
            f"fetch again with --rehearse to be sure: {text.some(names)} came out more than a year after torch "
            f"{torch_version}, and the pairing has not been measured"
        )
        yield Note("rehearsal", words, topic=SUGGESTION)


def _uploaded_after(package: Package, day: date, files: PlannedFiles) -> bool:
    return (files.links[package.file].uploaded or "")[:10] > day.isoformat()
