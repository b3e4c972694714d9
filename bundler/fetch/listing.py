"""Lists the backends that exist for each target, for `bundle list`. It reads only the catalog."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bundler.catalog import torch
from bundler.components import registry
from bundler.format.components import DEFAULT_KIND, preset
from bundler.request import targets
from bundler.request.model import Request
from bundler.target.model import Target
from bundler.torch_rules import choose


@dataclass(frozen=True)
class AvailableBackend:
    """A backend on a target."""

    backend: str
    platform: str
    releases: tuple[str, ...]  # newest first
    fitting: tuple[str, ...]
    # Of the newest release that fits, or else of the newest.
    pythons: tuple[str, ...]
    gpu_architectures: tuple[str, ...]
    driver: str | None
    glibc: str | None
    on_pypi: bool
    misfit: str | None


@dataclass(frozen=True)
class AvailableBackends:
    release_label: str  # what the releases are of
    by_target: dict[Target, list[AvailableBackend]]


def available_backends(request: Request, tell_assumption: Callable[[str], None]) -> AvailableBackends:
    kind = request.kind or DEFAULT_KIND
    leader = registry.leader_of(kind)
    named = choose.named_backends(request.backend)
    by_target = {}
    for target in targets.targets_of(request, preset(kind), (), tell_assumption):
        builds = leader.known_builds(target, request.abi)
        backends = {build.backend for build in builds if not named or build.backend in named}
        summaries = []
        for backend in sorted(backends, key=torch.backend_order):
            of_backend = [build for build in builds if build.backend == backend]
            summaries.append(_summary(of_backend, target))
        by_target[target] = summaries
    return AvailableBackends(leader.release_label, by_target)


def _summary(builds: Sequence[torch.Build], target: Target) -> AvailableBackend:
    fitting = [build for build in builds if not build.misfits(target)]
    shown = (fitting or builds)[0]
    return AvailableBackend(
        backend=shown.backend,
        platform=target.platform,
        releases=tuple(build.version for build in builds),
        fitting=tuple(build.version for build in fitting),
        pythons=shown.pythons,
        gpu_architectures=shown.needs.gpu_architectures,
        driver=shown.needs.driver,
        glibc=shown.needs.glibc,
        on_pypi=shown.on_pypi,
        misfit=None if fitting else shown.misfits(target)[0].reason,
    )
