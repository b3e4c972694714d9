"""The builds of torch that exist, and what each needs of a machine."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from itertools import chain, product

from packaging.version import Version

from bundler.catalog.data import load, within
from bundler.system import text
from bundler.target import fit
from bundler.target.model import Needs, Target

COMPANIONS = ("torchvision", "torchaudio")
_GPU_VENDORS = {"cu": "nvidia", "rocm": "amd", "xpu": "intel"}


@dataclass(frozen=True)
class OddBuild:
    """A build that has other Pythons than the rest of its series, or none because it was skipped."""

    torch: str
    platform: str
    backend: str
    pythons: tuple[str, ...]


@dataclass(frozen=True)
class Series:
    """torch.toml says what each field means."""

    releases: tuple[dict[str, str], ...]
    pythons: tuple[str, ...]
    glibc: str
    macos: str
    backends: dict[str, tuple[str, ...]]
    more_pythons: dict[str, tuple[str, ...]] = field(default_factory=dict)
    odd_builds: tuple[OddBuild, ...] = ()
    pypi: dict[str, str] = field(default_factory=dict)
    pypi_lacks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    newer_glibc: tuple[str, ...] = ()
    glibc_below: str = ""
    complete: bool = True

    def pythons_of(self, version: str, backend: str, platform: str) -> tuple[str, ...]:
        """None at all for a build that does not exist."""
        if backend not in self.backends.get(platform, ()):
            return ()
        for odd in self.odd_builds:
            if (odd.torch, odd.backend, odd.platform) == (version, backend, platform):
                return odd.pythons
        return self.pythons + self.more_pythons.get(platform, ())


@dataclass(frozen=True)
class Releases:
    series: tuple[Series, ...]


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
    pypi_lacks: tuple[str, ...] = ()  # the Pythons that only the PyTorch index has it for

    @property
    def released(self) -> date:
        return versions()[self.version]

    def is_on_pypi_for(self, target: Target) -> bool:
        return self.on_pypi and not (target.python and target.python_series in self.pypi_lacks)

    def misfits(self, target: Target) -> list[fit.Misfit]:
        """What rules this build out for *target*."""
        misfits = fit.blocking_misfits(self.needs, target)
        if target.python and target.python_series not in self.pythons:
            reason = f"it has wheels for Python {text.listing(self.pythons)}; the target has {target.python}"
            misfits.append(fit.Misfit("python", reason))
        return misfits


def _series() -> tuple[Series, ...]:
    return load(Releases, "torch.toml").series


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


def architectures(version: str, backend: str, platform: str) -> tuple[str, ...]:
    for row in _backends().kernels:
        if backend in row.backends and platform in row.platforms and within(version, row.torch):
            return row.architectures
    return ()


def _needs(series: Series, version: str, backend: str, platform: str) -> Needs:
    needs = replace(backend_needs(backend, platform), gpu_architectures=architectures(version, backend, platform))
    if platform.startswith("linux"):
        glibc = "2.28" if {backend, platform} & set(series.newer_glibc) else series.glibc
        return replace(needs, glibc=glibc, glibc_below=series.glibc_below or None)
    return replace(needs, macos=series.macos) if platform == "macos-arm64" else needs


@cache
def builds(platform: str) -> tuple[Build, ...]:
    """Every known build for a platform, newest first."""
    known = []
    for series in reversed(_series()):
        for release, backend in product(reversed(series.releases), series.backends.get(platform, ())):
            version = release["torch"]
            if pythons := series.pythons_of(version, backend, platform):
                companions = {name: release[name] for name in COMPANIONS}
                on_pypi = series.pypi.get(platform, "cpu") == backend
                needs = _needs(series, version, backend, platform)
                pypi_lacks = series.pypi_lacks.get(platform, ())
                known.append(Build(version, backend, platform, pythons, companions, on_pypi, needs, pypi_lacks))
    return tuple(known)


def builds_of(backend: str, platform: str) -> list[Build]:
    return [build for build in builds(platform) if build.backend == backend]


def find(version: Version, backend: str, platform: str) -> Build | None:
    return next((build for build in builds_of(backend, platform) if build.version == version.public), None)


def nearest_with_kernels(version: Version, backend: str, platform: str) -> Build | None:
    """The backend's last release up to *version* whose GPUs are known, or else its first after."""
    known = [build for build in builds_of(backend, platform) if build.needs.gpu_architectures]
    earlier = [build for build in known if Version(build.version) <= version]
    return next(iter(earlier or reversed(known)), None)


@cache
def versions() -> Mapping[str, date]:
    """Every known release, with its date."""
    releases = chain.from_iterable(series.releases for series in _series())
    return {release["torch"]: date.fromisoformat(release["date"]) for release in releases}


def is_same_release(one: str, other: str | None) -> bool:
    """A build from source calls itself 2.0.1a0, or 2.1.0.dev20230601."""
    suffix = re.compile(r"[a-z+].*")
    return text.numbers(suffix.sub("", one)) == text.numbers(suffix.sub("", other or ""))


def release_date(version: Version) -> date | None:
    """``None`` for a release that the catalog does not know."""
    return versions().get(version.public)


@cache
def backends() -> tuple[str, ...]:
    names: set[str] = set()
    for series in _series():
        names.update(*series.backends.values())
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
