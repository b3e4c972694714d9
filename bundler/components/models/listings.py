"""Lists each repository once in a fetch, for the plans and the rehearsal alike."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from bundler.components.models.model import Model, with_small_files
from bundler.components.models.repository import HubRepository, Reference
from bundler.request.services import Services

if TYPE_CHECKING:
    from bundler.components.models.hub import Hub


class Listings:
    def __init__(self, services: Services) -> None:
        self._services = services

    @cached_property
    def hub(self) -> Hub:
        from bundler.components.models.hub import Hub

        return Hub(self._services.client.session, self._services.notes)

    def of(self, reference: Reference) -> HubRepository:
        def ask() -> HubRepository:
            self._services.notes.listener.step(f"Listing {reference.name}")
            return self.hub.repository(reference)

        return self._services.client.prefetcher.once(reference, ask)

    def with_files(self, repository: HubRepository, chosen: list[str]) -> Model:
        client = self._services.client
        reference = Reference(repository.name, repository.commit, repository.kind)
        with self.hub.explaining_refusals(reference):
            model = client.prefetcher.once((reference, *chosen), lambda: with_small_files(repository, chosen, client))
        return replace(model, repository=repository)
