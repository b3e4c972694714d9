"""Rehearses the first job of popular packages beside a torch release, and writes down what each one needs.

    python -m maintain.measure 2.4.1 [PACKAGE ...]    measure those named, or else those not yet measured
    python -m maintain.measure --table                rewrite the table in docs/measured.md

docs/measured.md says more.
"""

from __future__ import annotations

import argparse
import dataclasses
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import tomli
import tomli_w
from packaging.requirements import Requirement as Pep508Requirement

from bundler.catalog import measured, torch
from bundler.catalog.measured import MeasuredAdjustment, Measurement, Measurements
from bundler.checks import run_checks
from bundler.checks.failure import FailedCheckError
from bundler.components.planned import SettledRequest
from bundler.components.wheels.adjustments import Adjustment
from bundler.errors import BundleError, NoSolutionError, UsageError
from bundler.events import SILENT
from bundler.fetch.downloads import Downloads
from bundler.fetch.driver import checks_for
from bundler.fetch.mender import Mender
from bundler.fetch.opening import open_request
from bundler.fetch.planning import Planner
from bundler.format.manifest import Environment
from bundler.request.model import Request
from bundler.request.requirement import COMMAND_LINE, Requirement
from bundler.request.services import Notes, Services
from bundler.system import disk, records, text
from bundler.target import probe

JOBS = Path(__file__).with_name("first_jobs.toml")
TABLE = Path(__file__).resolve().parents[1] / "docs" / "measured.md"
_HEADER = "# Written by `python -m maintain.measure`.\n\n"
_SCRIPT = "first_job.py"


@dataclass(frozen=True)
class Job:
    field: str
    code: str
    beside: tuple[str, ...] = ()  # other packages that the job itself imports


def read_jobs(path: Path) -> dict[str, Job]:
    tables = tomli.loads(path.read_text("utf-8"))
    return {name: records.load(Job, table, strict=True) for name, table in tables.items()}


def measure_all(request: Request, version: str, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Measurement]]:
    """Each result is saved at once, and the later packages are planned with it."""
    with (
        open_request(request, SILENT, dry_run=False, password=None) as (settled, services),
        services.client.cache.workspace() as scratch,
    ):
        downloads = Downloads(services.client, None)
        for name, job in jobs.items():
            _save(version, request, name, None)
            script = scratch / name / _SCRIPT
            script.parent.mkdir()
            script.write_text(job.code, "utf-8")
            asked = _asking_for(settled, [name, *job.beside], script)
            own_services = replace(services, notes=Notes(SILENT, services.client.session.redact))
            measurement = _measure(name, asked, own_services, downloads, scratch)
            _save(version, request, name, measurement)
            yield name, measurement


def _asking_for(settled: SettledRequest, lines: Sequence[str], script: Path) -> SettledRequest:
    requirements = [Requirement.of(Pep508Requirement(line), COMMAND_LINE) for line in lines]
    inputs = replace(settled.inputs, requirements=[*settled.inputs.requirements, *requirements])
    return replace(settled, request=replace(settled.request, rehearse_script=script, add=[str(script)]), inputs=inputs)


def _measure(
    name: str, settled: SettledRequest, services: Services, downloads: Downloads, scratch: Path
) -> Measurement:
    today = date.today().isoformat()
    planner = Planner(settled, services)
    mender = Mender(planner, downloads, SILENT)
    checks = checks_for(settled, services, mender, scratch)
    try:
        files = downloads.for_trial(planner.plan())
        while (report := run_checks(checks, files)).failure:
            files = downloads.for_trial(mender.next_plan(files, report, checks))
    except FailedCheckError as error:
        failure = error.failure
        outcome = measured.UNSETTLED if error.is_cut_short else measured.FAILS
        if not failure.progress:
            outcome = measured.REFUSED
        evidence = _evidence(f"{failure.what} ({failure.error})", name)
        return Measurement(outcome, today, _version_of(name, failure.environment), evidence)
    except NoSolutionError as error:
        return Measurement(measured.REFUSED, today, evidence="; ".join([error.what, *error.why[-2:]]))
    adjustments = files.adjustments.of(files.manifest.environments[0])
    to_versions = [adjustment for adjustment in adjustments if isinstance(adjustment, Adjustment)]
    changes = tuple(_change(adjustment, name) for adjustment in to_versions if adjustment.reason)
    return Measurement(measured.WORKS, today, _version_of(name, files.manifest.environments[0]), changes=changes)


def _version_of(name: str, environment: Environment) -> str:
    return next(wheel.version for wheel in environment.having("wheel") if wheel.name == name)


def _change(adjustment: Adjustment, name: str) -> MeasuredAdjustment:
    return MeasuredAdjustment(adjustment.requirement, _evidence(adjustment.reason, name), adjustment.add)


def _evidence(reason: str, name: str) -> str:
    """The words as a user will read them, who ran no rehearsal."""
    reason = reason.replace(f"`run {_SCRIPT}`", f"a first job with {name}")
    return reason.replace("fails in the rehearsal", "was seen to fail beside this torch")


def _save(version: str, request: Request, name: str, measurement: Measurement | None) -> None:
    earlier = measured.beside(version)
    packages = {other: row for other, row in earlier.packages.items() if other != name} if earlier else {}
    if measurement:
        packages[name] = measurement
    host = f"{probe.platform_name()}, Python {text.minor(probe.python_version())}"
    table = dataclasses.asdict(Measurements(version, request.backend[0], host, dict(sorted(packages.items()))))
    disk.write_whole(measured.path_for(version), (_HEADER + tomli_w.dumps(_without_empty(table))).encode())


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty(item) for key, item in value.items() if item or key == "packages"}
    return [_without_empty(item) for item in value] if isinstance(value, tuple) else value


def table_lines(jobs: Mapping[str, Job]) -> list[str]:
    """A package that simply works beside every torch gets no row."""
    columns = measured.every_series()
    lines = ["| package | field | " + " | ".join(f"torch {column.torch}" for column in columns) + " |"]
    lines.append("|---" * (2 + len(columns)) + "|")
    for name, job in sorted(jobs.items(), key=lambda item: (item[1].field, item[0])):
        cells = [_cell(name, column.packages.get(name)) for column in columns]
        if any(cell.startswith("**") or not cell[0].isdigit() for cell in cells):
            lines.append(f"| {name} | {job.field} | {' | '.join(cells)} |")
    return lines


def _cell(name: str, measurement: Measurement | None) -> str:
    if not measurement:
        return "not measured"
    if measurement.outcome != measured.WORKS:
        return measurement.outcome
    others = [
        f"`{change.requirement}`" for change in measurement.changes if not change.requirement.startswith(f"{name}<")
    ]
    version = f"**{measurement.version}**" if measurement.changes else measurement.version
    return f"{version} with {text.listing(others)}" if others else version


def _request_for(version: str) -> Request:
    """For the build that PyPI has, since every host reaches that."""
    builds = [build for build in torch.builds(probe.platform_name()) if build.version == version and build.on_pypi]
    if not builds:
        raise UsageError(f"the catalog has no torch {version} for this host", hint="add the release first")
    return Request(backend=[builds[0].backend], requirements=[f"torch=={version}"], no_installer=True)


def _run(version: str, names: Sequence[str], jobs: Mapping[str, Job]) -> None:
    if unknown := [name for name in names if name not in jobs]:
        raise UsageError(f"there is no first job for {text.listing(unknown)}", hint=f"write one in {JOBS.name}")
    earlier = measured.beside(version)
    names = names or [name for name in jobs if not earlier or name not in earlier.packages]
    started = time.monotonic()
    for name, measurement in measure_all(_request_for(version), version, {name: jobs[name] for name in names}):
        remarks = [change.requirement for change in measurement.changes] or [measurement.evidence]
        print(
            f"{time.monotonic() - started:5.0f} s", name, measurement.version, measurement.outcome, *remarks, flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("torch", nargs="?")
    choice.add_argument("--table", action="store_true")
    parser.add_argument("packages", nargs="*")
    arguments = parser.parse_args()
    jobs = read_jobs(JOBS)
    if arguments.table:
        page = re.sub(
            r"(?m)^\| package \|.*\n(\|.*\n)*", lambda _: "\n".join(table_lines(jobs)) + "\n", TABLE.read_text()
        )
        TABLE.write_text(page)
        return
    try:
        _run(arguments.torch, arguments.packages, jobs)
    except BundleError as error:
        parser.exit(error.exit_code, f"error: {error}\nhint: {error.hint}\n")


if __name__ == "__main__":
    main()
