"""The providers that take part in one fetch."""

from __future__ import annotations

from collections.abc import Iterator

from bundler.components import registry
from bundler.components.added import AddedProvider
from bundler.components.planned import SettledRequest
from bundler.components.provider import LeadingProvider, Provider
from bundler.format.components import COMPONENTS, KINDS, Component
from bundler.format.manifest import Package
from bundler.net.link import Link
from bundler.request.services import Services


class Providers:
    """Those of the bundle's kind, those that an earlier bundle had, and those that the request asks for."""

    def __init__(self, settled: SettledRequest, services: Services) -> None:
        names = set(KINDS[settled.kind])
        for earlier in filter(None, (settled.base, settled.lock)):
            for environment in earlier.manifest.environments:
                names.update(component.name for component in environment.components)
        self._all = [provider(settled, services) for provider in registry.providers_for(settled.request, names)]
        leader_type = registry.leader_of(settled.kind)
        self.leader: LeadingProvider = next(provider for provider in self._all if isinstance(provider, leader_type))

    def __iter__(self) -> Iterator[Provider]:
        return iter(self._all)

    @property
    def components(self) -> list[Component]:
        return [COMPONENTS[provider.name] for provider in self._all]

    def of(self, package: Package) -> Provider:
        return next(provider for provider in self._all if package.role in COMPONENTS[provider.name].roles)

    def loose_files(self) -> list[Link]:
        """The single files of `--add`, which belong to no environment."""
        added = next((provider for provider in self._all if isinstance(provider, AddedProvider)), None)
        return added.loose_files() if added else []
