"""`fetch` and `plan` of the public API: the steps of a fetch, in order."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from bundler import rehearsal
from bundler.checks import Checks, Report, run_checks, static_checks
from bundler.components.planned import SettledRequest
from bundler.components.provider import PlanAgainError
from bundler.errors import NetworkError
from bundler.events import SILENT, Listener, Note
from bundler.fetch.downloads import Downloads
from bundler.fetch.mender import Mender
from bundler.fetch.opening import open_request
from bundler.fetch.output import Destination, Fetched, Output
from bundler.fetch.planning import Planner
from bundler.format.manifest import AnyManifest, Draft
from bundler.format.pack.reader import Password
from bundler.format.pack.writer import PackOptions
from bundler.request.model import Request
from bundler.request.services import Services


@dataclass(frozen=True)
class Planned:
    manifest: Draft
    hosts: tuple[str, ...]  # every host that fetching it would contact, after mirrors
    base: AnyManifest | None


def fetch(
    request: Request,
    output: Path | str | None = None,
    listener: Listener = SILENT,
    *,
    pack: PackOptions | None = None,
    password: Password | None = None,
) -> Fetched:
    """Write the bundle to *output*: a folder, or a pack if it ends in .zip. By default it is named for its torch."""
    destination = Destination(Path(output) if output else None, pack or PackOptions(), password)
    try:
        return _fetch(request, destination, listener)
    except PlanAgainError:
        listener.step("The index described a file wrongly; resolving again from the file itself")
    return _fetch(request, destination, listener)


def _fetch(request: Request, destination: Destination, listener: Listener) -> Fetched:
    with open_request(request, listener, dry_run=False, password=destination.password) as (settled, services):
        planner = Planner(settled, services)
        plan = planner.plan()

        with Output(destination, services) as output, services.client.cache.workspace() as scratch:
            downloads = Downloads(services.client, request.base)
            mender = Mender(planner, downloads, listener)
            checks = checks_for(settled, services, mender, scratch)

            files = downloads.for_bundle(plan, output.place_for(plan), listener)
            report = run_checks(checks, files)
            while report.failure:
                plan = mender.next_plan(files, report, checks)
                files = downloads.for_bundle(plan, output.place_for(plan), listener)
                report = run_checks(checks, files)

            return output.write(plan, files, report)


def checks_for(settled: SettledRequest, services: Services, mender: Mender, scratch: Path) -> Checks:
    """Every check of this request, the cheapest first."""
    static = static_checks(settled, services)
    running_code = rehearsal.checks(settled, services, mender.fetch_quietly, scratch)
    return replace(static, of_downloads={**static.of_downloads, **running_code})


def plan(request: Request, listener: Listener = SILENT, *, password: Password | None = None) -> Planned:
    """A dry run: plan, check and mend as far as reading parts of files allows. *password* is for an encrypted base."""
    with open_request(request, listener, dry_run=True, password=password) as (settled, services):
        client = services.client
        planner = Planner(settled, services)
        the_plan = planner.plan()

        with client.cache.workspace() as scratch:
            downloads = Downloads(client, request.base)
            mender = Mender(planner, downloads, listener)
            checks = checks_for(settled, services, mender, scratch)
            not_made = list(checks.of_downloads)
            try:
                report = run_checks(checks, downloads.by_range(the_plan))
                while report.failure:
                    the_plan = mender.next_plan(downloads.by_range(the_plan), report, checks)
                    report = run_checks(checks, downloads.by_range(the_plan))
            except NetworkError as error:
                # A dry run is how people learn which hosts to have opened, so it goes on.
                report = Report([Note("checks", f"{error.what}, so the files could not be read", warning=True)])
                not_made = [*checks.ranged, *not_made]

        words = f"a dry run leaves these checks to the real fetch, which may change the plan: {'; '.join(not_made)}"
        listener.note(Note("checks", words, warning=request.wants_rehearsal))
        notes = the_plan.final_notes(report.notes, services.notes)
        links = [*the_plan.carried_links.values(), *the_plan.installer_libraries]
        hosts = client.session.hosts | {client.host_of(link.url) for link in links if link.url and not link.path}
        return Planned(replace(the_plan.draft, notes=notes), tuple(sorted(hosts)), the_plan.base)
