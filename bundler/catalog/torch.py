"""The builds of torch that exist, and what each needs of a machine."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cache

from packaging.version import Version

from bundler.catalog.data import load, within
from bundler.system import text
from bundler.target import fit
from bundler.target.model import Needs, Target

COMPANIONS = ("torchvision", "torchaudio")


@dataclass(frozen=True)
class _Series:
    releases: tuple[dict[str, str], ...]
    pythons: tuple[str, ...]
    glibc: str
    macos: str
    backends: dict[str, tuple[str, ...]]
    more_pythons: dict[str, tuple[str, ...]] = field(default_factory=dict)
    pypi: dict[str, str] = field(default_factory=dict)
    newer_glibc: tuple[str, ...] = ()
    glibc_below: str = ""
    complete: bool = True


@dataclass(frozen=True)
class _Releases:
    series: tuple[_Series, ...]


@dataclass(frozen=True)
class _Kernels:
    backends: tuple[str, ...]
    architectures: tuple[str, ...]
    torch: str = ""
    platforms: tuple[str, ...] = ("linux-x86_64", "windows-x86_64")


@dataclass(frozen=True)
class _Backends:
    driver: dict[str, dict[str, str]]
    driver_for_ptx: dict[str, dict[str, str]]
    kernels: tuple[_Kernels, ...]


@dataclass(frozen=True)
class Build:
    """One release of torch, for one backend and platform."""

    version: str
    backend: str
    platform: str
    pythons: tuple[str, ...]
    companions: dict[str, str]
    on_pypi: bool
    needs: Needs

    def misfits(self, target: Target) -> list[fit.Misfit]:
        """What rules this build out for *target*."""
        found = [misfit for misfit in fit.misfits(self.needs, target) if misfit.subject != "ptx"]
        if target.python and target.python_series not in self.pythons:
            reason = f"it has wheels for Python {text.listing(self.pythons)}; the target has {target.python}"
            found.append(fit.Misfit("python", reason))
        return found


def _series() -> tuple[_Series, ...]:
    return load(_Releases, "torch.toml").series


def backend_needs(backend: str, platform: str) -> Needs:
    """What holds for every release of a backend, also those that the catalog does not know."""
    table, system = load(_Backends, "backends.toml"), platform.partition("-")[0]
    cuda = backend.startswith("cu")
    return Needs(
        gpu_vendor="nvidia" if cuda else "amd" if backend.startswith("rocm") else "intel" if backend == "xpu" else None,
        driver=table.driver.get(backend[2:-1], {}).get(system) if cuda else None,
        driver_for_ptx=table.driver_for_ptx.get(backend, {}).get(system),
        vc_runtime=system == "windows" and backend != "none",
    )


def _needs(series: _Series, version: str, backend: str, platform: str) -> Needs:
    rows = load(_Backends, "backends.toml").kernels
    matching = (row for row in rows if backend in row.backends and platform in row.platforms)
    linux = platform.startswith("linux")
    return replace(
        backend_needs(backend, platform),
        gpu_architectures=next((row.architectures for row in matching if within(version, row.torch)), ()),
        glibc=("2.28" if {backend, platform} & set(series.newer_glibc) else series.glibc) if linux else None,
        glibc_below=series.glibc_below or None if linux else None,
        macos=series.macos if platform == "macos-arm64" else None,
    )


@cache
def builds(platform: str) -> tuple[Build, ...]:
    """Every known build for a platform, newest first."""
    return tuple(
        Build(
            release["torch"],
            backend,
            platform,
            series.pythons + series.more_pythons.get(platform, ()),
            {name: release[name] for name in COMPANIONS},
            series.pypi.get(platform, "cpu") == backend,
            _needs(series, release["torch"], backend, platform),
        )
        for series in reversed(_series())
        for release in reversed(series.releases)
        for backend in series.backends.get(platform, ())
    )


def find(version: Version, backend: str, platform: str) -> Build | None:
    return next((each for each in builds(platform) if (each.version, each.backend) == (version.public, backend)), None)


@cache
def versions() -> frozenset[str]:
    return frozenset(release["torch"] for series in _series() for release in series.releases)


@cache
def backends() -> tuple[str, ...]:
    found = {backend for series in _series() for names in series.backends.values() for backend in names}
    return tuple(sorted(found, key=backend_order))


def backend_order(backend: str) -> tuple[str, tuple[int, ...]]:
    return backend.rstrip("0123456789."), text.numbers(backend)


def may_have_newer(backend: str, platform: str) -> bool:
    """Whether the live index could have releases of this backend that the catalog lacks."""
    last_complete = max(index for index, series in enumerate(_series()) if series.complete)
    recent = _series()[last_complete:]
    if platform.startswith("macos") and backend != "cpu":
        return False
    return backend not in backends() or any(backend in series.backends.get(platform, ()) for series in recent)
