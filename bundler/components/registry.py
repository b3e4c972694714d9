"""Every provider, in the order in which they plan."""

from __future__ import annotations

from collections.abc import Collection

from bundler.components.added import AddedProvider
from bundler.components.libtorch.provider import LibtorchProvider
from bundler.components.models.provider import ModelsProvider
from bundler.components.programs.provider import ProgramsProvider
from bundler.components.provider import LeadingProvider, Provider
from bundler.components.r.provider import RProvider
from bundler.components.responses import ResponsesProvider
from bundler.components.source.provider import SourceProvider
from bundler.components.wheels.provider import WheelsProvider
from bundler.format.components import KINDS
from bundler.request.model import Request

PROVIDERS: tuple[type[Provider], ...] = (
    SourceProvider,
    WheelsProvider,
    ProgramsProvider,  # after the wheels, whose needs it meets; before R's, which chooses for the R that travels
    LibtorchProvider,
    RProvider,
    ModelsProvider,
    ResponsesProvider,
    AddedProvider,
)


def leader_of(kind: str) -> type[LeadingProvider]:
    leaders = {provider.name: provider for provider in PROVIDERS if issubclass(provider, LeadingProvider)}
    return leaders[KINDS[kind][0]]


def providers_for(request: Request, components: Collection[str]) -> list[type[Provider]]:
    """The providers of these components, and of any others that the request asks for."""
    return [provider for provider in PROVIDERS if provider.name in components or provider.is_asked_for(request)]
