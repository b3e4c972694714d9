"""The provider of what an installed environment replays: recorded responses, and the variables of `--env`."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from bundler.archive.names import portable
from bundler.components import plain_files
from bundler.components.job_downloads import RecordedResponse
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.provider import Provider
from bundler.format.manifest import THE_JOB, InnerFile, Package, ResponseFacts
from bundler.net import urls
from bundler.net.link import Link
from bundler.replay.store import BODY
from bundler.request import job
from bundler.request.model import Request
from bundler.system import text
from bundler.target.model import Target

ROLE = "response"
NO_BODY = Link("empty", sha256=hashlib.sha256().hexdigest(), size=0)


class ResponsesProvider(Provider):
    name = "replay"

    @classmethod
    def is_asked_for(cls, request: Request) -> bool:
        return bool(request.env or request.has_job)

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        notes = self._services.notes
        base = self._settled.base_of(planned.backend, planned.target)
        recorded = {each.name: each for each in self._settled.adjustments_to(planned.environment, RecordedResponse)}
        parts = [self._part_for(recorded[name]) for name in sorted(recorded)]
        if parts:
            hosts = text.some(sorted({urls.host(name) for name in recorded}), 6)
            notes.tell(
                "replay", f"carried the answers to {text.plural(len(parts), 'URL')} that the job asks of {hosts}"
            )

        given = job.variables_of(self._settled.request)
        for name in filter(job.seems_secret, given):
            notes.warn(name, f"the value of {name} is written in the bundle, where all who handle it can read it")
        variables = {**(base.environment.variables if base else {}), **planned.environment.variables, **given}
        planned = plain_files.with_parts(planned, parts, base, [ROLE])
        return planned.adding((), variables=variables)

    def _part_for(self, response: RecordedResponse) -> PackagePart:
        facts = ResponseFacts(response.key, response.status, dict(response.headers))
        version = (response.body.sha256 or "")[:8] if response.status == 200 else str(response.status)
        package = Package(
            response.name, version, role=ROLE, required_by=(THE_JOB,), contents=(InnerFile(BODY),), response=facts
        )
        return PackagePart(package, self._available(response.body))

    def relink(self, part: PackagePart, target: Target) -> Link:
        return self._available(part.link)

    def _available(self, link: Link) -> Link:
        if link.sha256 != NO_BODY.sha256:
            return link
        self._services.client.cache.keep_bytes(b"", link.sha256 or "")
        return replace(NO_BODY, hash_origin=link.hash_origin)

    def folder_for(self, part: PackagePart, target: Target) -> str:
        return "responses" if part.link.size == 0 else f"responses/{portable(urls.host(part.package.name))}"
