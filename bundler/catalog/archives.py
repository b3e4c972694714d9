"""The addresses of libtorch and lantern archives, and the R torch releases that go with them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain, product

from bundler.catalog.data import load, within

ABIS = ("cxx11", "pre-cxx11")


@dataclass(frozen=True)
class _Archive:
    platform: str
    name: str
    torch: str = ""
    abi: str = ""


@dataclass(frozen=True)
class _Libtorch:
    root: str
    archive: tuple[_Archive, ...]


@dataclass(frozen=True)
class _Release:
    versions: tuple[str, ...]
    libtorch: str
    linux: tuple[str, ...]
    windows: tuple[str, ...]
    pre_cxx11: tuple[str, ...] = ()
    prebuilt: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Imports:
    releases: str
    packages: tuple[str, ...]


@dataclass(frozen=True)
class _Lantern:
    folder: str
    names: dict[str, str]
    releases: str = ""


@dataclass(frozen=True)
class _MacLibtorch:
    releases: str
    platforms: tuple[str, ...]
    url: str


@dataclass(frozen=True)
class _RTorch:
    cran: str
    cdn: str
    old_host: str
    old_host_releases: str
    prebuilt: str
    part_of_r: tuple[str, ...]
    recommended: tuple[str, ...]
    release: tuple[_Release, ...]
    imports: tuple[_Imports, ...]
    lantern: tuple[_Lantern, ...]
    mac_libtorch: tuple[_MacLibtorch, ...]


def _r_torch() -> _RTorch:
    return load(_RTorch, "r-torch.toml")


def default_cran() -> str:
    return _r_torch().cran


def is_part_of_r(name: str) -> bool:
    return name in _r_torch().part_of_r


def is_recommended(name: str) -> bool:
    return name in _r_torch().recommended


def r_torch_imports(release: str) -> list[str]:
    """The packages that a release of R torch needs, if the catalog knows the release."""
    if release not in r_releases():
        return []
    return list(chain.from_iterable(row.packages for row in _r_torch().imports if within(release, row.releases)))


def libtorch_url(version: str, backend: str, platform: str, abi: str | None, channel: str = "release") -> str | None:
    """``None`` if upstream has no such archive."""
    table = load(_Libtorch, "libtorch.toml")
    rows = [row for row in table.archive if (row.platform, row.abi) == (platform, abi or "")]
    row = next((row for row in rows if within(version, row.torch)), None)
    if not row or backend == "xpu":
        return None
    build = version if platform.startswith("macos") else f"{version}%2B{backend}"
    name = row.name.format(build="latest" if channel == "nightly" else build)
    root = table.root if channel == "release" else f"{table.root}/{channel}"
    return f"{root}/{backend}/{name}"


@dataclass(frozen=True)
class RBuild:
    """One release of R torch, for one backend, platform and ABI."""

    release: str
    libtorch: str
    backend: str
    platform: str
    abi: str | None
    prebuilt: bool = False

    def _on_hosts(self, path: str) -> list[str]:
        table = _r_torch()
        hosts = [table.cdn, table.old_host] if within(self.release, table.old_host_releases) else [table.cdn]
        return [f"{host}/{path}" for host in hosts]

    def libtorch_url(self) -> str | None:
        for row in _r_torch().mac_libtorch:
            if self.platform in row.platforms and within(self.release, row.releases):
                return row.url.format(libtorch=self.libtorch, cpu=self.platform.partition("-")[2])
        return libtorch_url(self.libtorch, self.backend, self.platform, self.abi)

    def lantern_urls(self) -> list[str]:
        """The addresses to try, in order."""
        row = next(row for row in _r_torch().lantern if within(self.release, row.releases))
        path = f"{row.folder}/{row.names['pre-cxx11' if self.abi == 'pre-cxx11' else self.platform]}"
        gpu = self.backend.replace("cu", "gpu-")
        return self._on_hosts(path.format(release=self.release, backend=self.backend, gpu=gpu))

    def prebuilt_repositories(self) -> list[str]:
        kind = {"macos-x86_64": "cpu-intel", "macos-arm64": "cpu-m1"}.get(self.platform, self.backend)
        return self._on_hosts(_r_torch().prebuilt.format(kind=kind, release=self.release))


def r_releases() -> dict[str, str]:
    """The libtorch version of each R torch release, newest first."""
    releases: dict[str, str] = {}
    for row in reversed(_r_torch().release):
        releases |= dict.fromkeys(reversed(row.versions), row.libtorch)
    return releases


def r_builds() -> list[RBuild]:
    """Every combination that has a lantern, newest first."""
    builds = []
    for row in reversed(_r_torch().release):
        cuda_builds = {"linux-x86_64": row.linux, "windows-x86_64": row.windows, "macos-arm64": (), "macos-x86_64": ()}
        for release, (platform, cuda) in product(reversed(row.versions), cuda_builds.items()):
            abi = "cxx11" if platform.startswith("linux") else None
            for backend in ("cpu", *cuda):
                build = RBuild(release, row.libtorch, backend, platform, abi, prebuilt=backend in row.prebuilt)
                builds.append(build)
                if abi and backend in row.pre_cxx11:
                    builds.append(replace(build, abi="pre-cxx11", prebuilt=False))
    return builds
