"""What else a package of a planned environment could have been. The answers come from the pages that planning read."""

from __future__ import annotations

from packaging.version import Version

from bundler.components.planned import PlannedEnvironment, SettledRequest
from bundler.components.wheels.problem import WheelRequest
from bundler.format.manifest import Environment
from bundler.request.requirement import Requirement
from bundler.request.services import Services
from bundler.solver.candidates import Candidate, Rejection
from bundler.solver.facts import Facts
from bundler.torch_rules.torch_source import IndexSource, TorchSource


def releases_of(name: str, environment: Environment, settled: SettledRequest, services: Services) -> list[Version]:
    """The final releases that have a wheel for the target and that the user's own lines allow, newest first."""
    return [candidate.version for candidate in _wheels(name, _facts(environment, settled, services))]


def requirements_of(
    name: str, version: Version, environment: Environment, settled: SettledRequest, services: Services
) -> list[Requirement] | None:
    """What a release needs on the target, with no extra. ``None`` if it is not one that could be installed there."""
    facts = _facts(environment, settled, services)
    candidate = next((candidate for candidate in _wheels(name, facts) if candidate.version == version), None)
    if not candidate:
        return None
    needs = facts.needs(candidate)
    return None if isinstance(needs, Rejection) else list(needs)


def _facts(environment: Environment, settled: SettledRequest, services: Services) -> Facts:
    source = None
    if environment.source:
        kind = IndexSource if environment.source == IndexSource.name else TorchSource
        source = kind(services.client, settled.sources, environment.backend, environment.target)
    return WheelRequest(PlannedEnvironment(environment), settled, services, with_torch=False).facts(source)


def _wheels(name: str, facts: Facts) -> list[Candidate]:
    facts.add_index(name)
    listing = facts.listing(name)
    allowed = listing.meeting_all(facts.standing(name)) & listing.indexed
    candidates = (candidate for _, candidate in listing.candidates(allowed))
    wheels = [candidate for candidate in candidates if not (candidate.is_source or facts.reluctance(candidate))]
    return sorted(wheels, key=lambda wheel: wheel.version, reverse=True)
