"""Answers the job's questions about a model or a dataset from the hub's listing, and notes the files that it wants."""

from __future__ import annotations

import json
import threading
from dataclasses import dataclass, field

from bundler.components.job_downloads import HubDownload
from bundler.components.models import choice
from bundler.components.models.listings import Listings
from bundler.components.models.model import download_file
from bundler.components.models.repository import HubRepository, Reference
from bundler.format.manifest import Environment, Package
from bundler.replay.hub import DEFAULT_REVISION, Listing, Question
from bundler.replay.messages import Answer, HttpRequest
from bundler.request.model import ExtraOptions
from bundler.request.services import Services
from bundler.system import text


@dataclass
class _Used:
    repository: HubRepository
    revisions: set[str]  # the names by which the job knows its commit
    paths: set[str] = field(default_factory=set)


class HubFiles:
    """For one run of the job. The first revision that it asks for is the one that the repository travels at."""

    def __init__(self, environment: Environment, options: ExtraOptions, listings: Listings, services: Services) -> None:
        self._carried = {(package.role, package.name): package for package in environment.packages if package.model}
        self._excluded = options.model_exclude
        self._listings = listings
        self._services = services
        self._used: dict[tuple[str, str], _Used] = {}
        self._lock = threading.Lock()

    def is_carried(self, question: Question) -> bool:
        """Whether the environment has the repository at that revision, so that it can answer for itself."""
        package = self._carried.get((question.kind, question.name))
        return bool(package and _listing_of_package(package).answers_to(question.revision))

    def answer(self, request: HttpRequest, question: Question) -> Answer | None:
        """None for a second revision of a repository."""
        used = self._use(question)
        if not used:
            return None
        repository = used.repository
        excluded = choice.matching_any(self._excluded, repository.name, repository.files)
        files = {
            path: (link.size or 0, link.sha256 or "") for path, link in repository.files.items() if path not in excluded
        }
        if question.about == "resolve" and question.path in files:
            used.paths.add(question.path)
        listing = Listing(
            repository.name, repository.commit, [question.revision], json.loads(repository.facts.info), files
        )
        return listing.answer(request, question, lambda path: self._download(repository, path))

    def _use(self, question: Question) -> _Used | None:
        key = (question.kind, question.name)
        package = self._carried.get(key)
        if package and not self.is_carried(question):
            return None
        if key in self._used and question.revision == self._used[key].repository.commit:
            return self._used[key]
        revision = package.version if package else question.revision
        repository = self._listings.of(Reference(question.name, revision, question.kind))
        with self._lock:
            used = self._used.setdefault(key, _Used(repository, set()))
        if used.repository.commit != repository.commit:
            return None
        used.revisions.add(question.revision)
        return used

    def _download(self, repository: HubRepository, path: str) -> str:
        link, client = repository.files[path], self._services.client

        def download() -> str:
            self._services.notes.listener.step(f"Fetching {link.url} ({text.size(link.size or 0)}) for the job")
            with self._listings.hub.explaining_refusals(Reference(repository.name, repository.commit, repository.kind)):
                return str(download_file(link, client).path)

        return client.prefetcher.once(("for the job", link.url), download)

    def downloads(self) -> list[HubDownload]:
        """What the environment lacks."""
        downloads = []
        for key, used in sorted(self._used.items()):
            if used.paths or key not in self._carried:
                # It will answer to its commit and to "main" anyway.
                others = sorted(used.revisions - {DEFAULT_REVISION, used.repository.commit})
                revision = others[0] if others else used.repository.facts.revision
                downloads.append(HubDownload(*key, revision, frozenset(used.paths)))
        return downloads


def _listing_of_package(package: Package) -> Listing:
    revisions = [DEFAULT_REVISION, package.model.revision] if package.model else []
    return Listing(package.name, package.version, revisions, {}, {})
