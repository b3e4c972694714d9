"""Every provider, in the order in which they plan."""

from __future__ import annotations

from collections.abc import Collection

from bundler.components.added import AddedProvider
from bundler.components.libtorch.provider import LibtorchProvider
from bundler.components.models.provider import ModelsProvider
from bundler.components.programs.provider import ProgramsProvider
from bundler.components.provider import LeadingProvider, Provider
from bundler.components.r.provider import RProvider
from bundler.components.source.provider import SourceProvider
from bundler.components.wheels.provider import WheelsProvider
from bundler.errors import UsageError
from bundler.format.components import KINDS
from bundler.request.model import Request
from bundler.system import text

PROVIDERS: tuple[type[Provider], ...] = (
    ProgramsProvider,  # before R's, whose packages are chosen for the R that travels
    SourceProvider,
    WheelsProvider,
    LibtorchProvider,
    RProvider,
    ModelsProvider,
    AddedProvider,
)

_SHORT_FLAGS = {"requirement_files": "-r", "constraint_files": "-c", "override_files": "--override"}


def leader_of(kind: str) -> type[LeadingProvider]:
    leaders = {provider.name: provider for provider in PROVIDERS if issubclass(provider, LeadingProvider)}
    return leaders[KINDS[kind][0]]


def providers_for(request: Request, components: Collection[str]) -> list[type[Provider]]:
    """The providers of these components, and of any others that the request asks for."""
    providers = [provider for provider in PROVIDERS if provider.name in components or provider.is_asked_for(request)]
    understood = {option for provider in providers for option in provider.options}
    for option in (option for provider in PROVIDERS for option in provider.options):
        if getattr(request, option) and option not in understood:
            raise _does_not_apply(option)
    return providers


def _does_not_apply(option: str) -> UsageError:
    flag = _SHORT_FLAGS.get(option) or f"--{option.replace('_', '-')}"
    components = {provider.name for provider in PROVIDERS if option in provider.options}
    kinds = [f"`--kind {kind}`" for kind, preset in KINDS.items() if components.intersection(preset)]
    hint = f"add {text.listing(kinds, 'or')}, or leave it out" if kinds else "leave it out"
    return UsageError(f"{flag} does not apply to this kind of bundle", hint=hint)
