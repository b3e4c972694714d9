"""The way in to building wheels from source. The rest of it is loaded only for a request that may build."""

from __future__ import annotations

from bundler.components.planned import SettledRequest
from bundler.request.services import Services
from bundler.solver.finder import Build


def builder_for(settled: SettledRequest, services: Services) -> Build | None:
    """None unless the request has --build-sdists, or names a project of the user's own."""
    inputs = settled.inputs
    has_own_project = any(line.is_own_project for line in (*inputs.requirements, *inputs.constraints))
    if not (settled.request.build_sdists or has_own_project):
        return None
    from bundler.components.wheels.build import Builder
    from bundler.components.wheels.build_places import BuildPlaces

    return Builder(services, settled.sources, BuildPlaces(settled.request, services), inputs.build_constraints)
