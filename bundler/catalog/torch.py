"""The builds of torch that exist, and what each needs of a machine."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache

from packaging.version import Version

from bundler.catalog.data import load, within
from bundler.system import text
from bundler.target import fit
from bundler.target.model import Needs, Target

COMPANIONS = ("torchvision", "torchaudio")
_GPU_VENDORS = {"cu": "nvidia", "rocm": "amd", "xpu": "intel"}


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
    source: str
    torch: str = ""
    platforms: tuple[str, ...] = ("linux-x86_64", "windows-x86_64")


@dataclass(frozen=True)
class _Backends:
    need_sdists: tuple[str, ...]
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
        misfits = fit.blocking_misfits(self.needs, target)
        if target.python and target.python_series not in self.pythons:
            reason = f"it has wheels for Python {text.listing(self.pythons)}; the target has {target.python}"
            misfits.append(fit.Misfit("python", reason))
        return misfits


def _series() -> tuple[_Series, ...]:
    return load(_Releases, "torch.toml").series


def _backends() -> _Backends:
    return load(_Backends, "backends.toml")


def needs_sdists(backend: str) -> bool:
    return backend in _backends().need_sdists


def backend_needs(backend: str, platform: str) -> Needs:
    """What holds for every release of a backend, also those that the catalog does not know."""
    system = platform.partition("-")[0]
    vendor = _GPU_VENDORS.get(backend_order(backend)[0])
    cuda_major = backend[len("cu") : -1] if vendor == "nvidia" else ""
    return Needs(
        gpu_vendor=vendor,
        driver=_backends().driver.get(cuda_major, {}).get(system),
        driver_for_ptx=_backends().driver_for_ptx.get(backend, {}).get(system),
        vc_runtime=system == "windows" and backend != "none",
    )


def _architectures(version: str, backend: str, platform: str) -> tuple[str, ...]:
    for row in _backends().kernels:
        if backend in row.backends and platform in row.platforms and within(version, row.torch):
            return row.architectures
    return ()


def _needs(series: _Series, version: str, backend: str, platform: str) -> Needs:
    needs = replace(backend_needs(backend, platform), gpu_architectures=_architectures(version, backend, platform))
    if platform.startswith("linux"):
        glibc = "2.28" if {backend, platform} & set(series.newer_glibc) else series.glibc
        return replace(needs, glibc=glibc, glibc_below=series.glibc_below or None)
    return replace(needs, macos=series.macos) if platform == "macos-arm64" else needs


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
    wanted = (version.public, backend)
    return next((build for build in builds(platform) if (build.version, build.backend) == wanted), None)


def nearest_with_kernels(version: Version, backend: str, platform: str) -> Build | None:
    """The backend's last release up to *version* whose GPUs are known, or else its first after."""
    known = [build for build in builds(platform) if build.backend == backend and build.needs.gpu_architectures]
    earlier = [build for build in known if Version(build.version) <= version]
    return next(iter(earlier or reversed(known)), None)


@cache
def versions() -> frozenset[str]:
    return frozenset(release["torch"] for series in _series() for release in series.releases)


def is_same_release(one: str, other: str | None) -> bool:
    """A build from source calls itself 2.0.1a0, or 2.1.0.dev20230601."""
    suffix = re.compile(r"[a-z+].*")
    return text.numbers(suffix.sub("", one)) == text.numbers(suffix.sub("", other or ""))


def release_date(version: Version) -> date | None:
    """``None`` for a release that the catalog does not know."""
    releases = (release for series in _series() for release in series.releases if release["torch"] == version.public)
    return next((date.fromisoformat(release["date"]) for release in releases), None)


@cache
def backends() -> tuple[str, ...]:
    names = {backend for series in _series() for listed in series.backends.values() for backend in listed}
    return tuple(sorted(names, key=backend_order))


def backend_order(backend: str) -> tuple[str, tuple[int, ...]]:
    return backend.rstrip("0123456789."), text.numbers(backend)


def may_have_newer(backend: str, platform: str) -> bool:
    """Whether the live index could have releases of this backend that the catalog lacks."""
    last_complete = max(index for index, series in enumerate(_series()) if series.complete)
    recent = _series()[last_complete:]
    if platform.startswith("macos") and backend != "cpu":
        return False
    return backend not in backends() or any(backend in series.backends.get(platform, ()) for series in recent)
