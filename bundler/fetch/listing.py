"""What exists, from the catalog alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from bundler.catalog import archives, torch
from bundler.components.libtorch import plan as libtorch
from bundler.components.r import plan as r
from bundler.request import targets
from bundler.request.model import Request
from bundler.target.model import Target
from bundler.torch_rules import choose


@dataclass(frozen=True)
class Offer:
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


def _builds(kind: str, target: Target, abi: str | None) -> list[torch.Build]:
    abi = libtorch.abi_on(target, abi)
    if kind == "r":
        return [
            r.as_torch_build(each)
            for each in archives.r_builds()
            if (each.platform, each.abi) == (target.platform, abi)
        ]
    if kind == "libtorch":
        return [replace(build, pythons=(), on_pypi=False) for build in libtorch.builds(target.platform, abi)]
    return list(torch.builds(target.platform))


def offers(request: Request, say: Callable[[str], None] = lambda _: None) -> list[tuple[Target, list[Offer]]]:
    kind, named = request.kind or "wheels", choose.named_backends(request.backend)
    found = []
    for target in targets.targets_of(request, kind, (), say):
        builds, rows = _builds(kind, target, request.abi), []
        for backend in sorted(
            {build.backend for build in builds if not named or build.backend in named}, key=torch.backend_order
        ):
            ours = [build for build in builds if build.backend == backend]
            fits = [build for build in ours if not build.misfits(target)]
            shown = (fits or ours)[0]
            rows.append(
                Offer(
                    backend,
                    target.platform,
                    tuple(build.version for build in ours),
                    tuple(build.version for build in fits),
                    shown.pythons,
                    shown.needs.gpu_architectures,
                    shown.needs.driver,
                    shown.needs.glibc,
                    shown.on_pypi,
                    None if fits else shown.misfits(target)[0].reason,
                )
            )
        found.append((target, rows))
    return found
