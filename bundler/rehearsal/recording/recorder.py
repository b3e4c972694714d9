"""Answers the requests of one run of the job, and keeps what was downloaded and what was refused."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from bundler.components.job_downloads import CheckpointDownload, JobDownload, RecordedResponse
from bundler.components.models.listings import Listings
from bundler.errors import BundleError
from bundler.format.manifest import Environment
from bundler.net import urls
from bundler.rehearsal.recording import rules
from bundler.rehearsal.recording.hub_files import HubFiles
from bundler.rehearsal.recording.web import Web
from bundler.replay import addresses, hub
from bundler.replay.messages import Answer, HttpRequest
from bundler.request import model
from bundler.request.services import Services

MOST_URLS = 20_000  # each is described in the manifest, whose size is bounded


@dataclass(frozen=True)
class Refusal:
    """A request that got no answer, so that the job saw it fail as it would on the target."""

    request: str  # its method and URL, as they may be shown
    why: str
    hint: str
    is_download: bool = True  # a job that goes on without one has not passed
    is_chatter: bool = False


class Recorder:
    def __init__(self, environment: Environment, options: model.Request, services: Services) -> None:
        self._may_record = not options.no_record
        self._services = services
        listings = Listings(services)
        self._web = Web(services.client, rules.AddressRules.of(options), lambda: listings.hub.endpoint)
        self._hub_files = HubFiles(environment, options, listings, services)
        self._downloads: dict[str, CheckpointDownload | RecordedResponse] = {}  # by URL
        self._refusals: dict[str, Refusal] = {}  # by URL
        self._own_servers: set[rules.Host] = set()
        self.hosts: set[str] = set()  # all that the job asked through the hook

    @property
    def downloads(self) -> list[JobDownload]:
        return [*self._hub_files.downloads(), *(self._downloads[url] for url in sorted(self._downloads))]

    @property
    def refusals(self) -> list[Refusal]:
        """In the order of their requests. The job may have asked a server of its own before that was listening."""
        return [each for url, each in list(self._refusals.items()) if rules.host_of(url) not in self._own_servers]

    def answer(self, message: dict[str, Any]) -> Answer | None:
        """*message* is from observer.py. None leaves the request to fail, or to what the environment holds."""
        if not urls.is_web_address(message["url"]):
            return None
        request = HttpRequest(message["method"], addresses.normalised(message["url"]), body=message["body"])
        self.hosts.add(urls.origin(request.url).hostname)
        if message["is_own_server"]:
            self._own_servers.add(rules.host_of(request.url))
            return None
        question = hub.question_in(request.url)
        is_carried = bool(question and self._hub_files.is_carried(question))
        refusal = self._refusal_of(request, question, is_checkpoint=message["is_checkpoint"])
        if not refusal:
            try:
                return self._fetch(request, question, is_checkpoint=message["is_checkpoint"])
            except BundleError as error:
                refusal = self._failure_of(request, error)
        # Libraries probe for a model's optional files, and the environment says for itself that it has none.
        if not (is_carried and request.method == "HEAD"):
            self._refusals[request.url] = refusal
        return None

    def _refusal_of(
        self, request: HttpRequest, question: hub.Question | None, *, is_checkpoint: bool
    ) -> Refusal | None:
        shown, host = _shown(request), urls.host(request.url)
        if rules.is_chatter(request.url):
            hint = "turn that off, as with a variable for --env: the target has no network"
            return Refusal(shown, "telemetry and version checks are not sent", hint, is_download=False, is_chatter=True)
        if request.method not in ("GET", "HEAD") and not (question and question.about == "paths-info"):
            hint = f"the target cannot reach {host}, so the job must do without it"
            return Refusal(shown, "only GET and HEAD are recorded", hint, is_download=False)
        if len(self._downloads) >= MOST_URLS:
            return Refusal(shown, f"a job can download {MOST_URLS} URLs", "put the files in one archive, or use --add")
        if self._may_record:
            return None
        flag = f"--{'checkpoint' if is_checkpoint else 'add'} {addresses.without_secrets(request.url)}"
        if question:
            revision = "" if question.revision == hub.DEFAULT_REVISION else f"@{question.revision}"
            flag = f"--{question.kind} {question.name}{revision}"
        return Refusal(shown, "--no-record lets no request out", f"add `{flag}`, or leave out --no-record")

    def _fetch(self, request: HttpRequest, question: hub.Question | None, *, is_checkpoint: bool) -> Answer | None:
        if question and (answer := self._hub_files.answer(request, question)):
            return answer
        if question and question.revision == hub.DEFAULT_REVISION:
            # By this the installed environment knows that "main" is not the revision that it holds.
            info_url = hub.info_url(question.kind, question.name)
            self._downloads[info_url] = self._recorded(info_url)
        if request.method == "POST":
            return None
        response = self._recorded(request.url)
        is_weights = is_checkpoint and response.status == 200 and response.body.url == request.url
        self._downloads[request.url] = CheckpointDownload(response.body) if is_weights else response
        body = response.body
        path = str(self._services.client.cache.path_of(body.sha256 or "")) if body.size else None
        return Answer(response.status, {"ETag": f'"{body.sha256}"', **dict(response.headers)}, body.size or 0, path)

    def _recorded(self, url: str) -> RecordedResponse:
        """Once in a fetch, however often the job is run."""

        def record() -> RecordedResponse:
            self._services.notes.listener.step(f"Fetching {addresses.without_secrets(url)} for the job")
            return self._web.record(url)

        return self._services.client.prefetcher.once(("recorded", url), record)

    def _failure_of(self, request: HttpRequest, error: BundleError) -> Refusal:
        refusal = Refusal(_shown(request), "; ".join([error.what, *error.why]), error.hint or "")
        if not hub.question_in(request.url) and "--mirror http" not in refusal.hint:
            # The downloader's own hints speak of indexes.
            hint = "see that this host can download it with no login, or give --mirror a place that has it"
            refusal = replace(refusal, hint=hint)
        return replace(refusal, why=addresses.without_secrets_in(self._services.client.session.redact(refusal.why)))


def _shown(request: HttpRequest) -> str:
    url = addresses.without_secrets(request.url)
    return url if request.method in ("GET", "HEAD") else f"{request.method} {url}"
