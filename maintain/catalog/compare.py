"""Brings the catalog's series into line with what is published."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from bundler.catalog import torch
from bundler.catalog.torch import OddBuild, Series
from bundler.system import text
from maintain.catalog.published import OnIndex, OnPypi, Where
from maintain.catalog.wheels import PLATFORMS, in_order

Builds = dict[Where, tuple[str, ...]]  # those of one release, each with its Pythons


def corrected(catalog: Sequence[Series], index: OnIndex, pypi: OnPypi) -> list[Series]:
    known = {
        release["torch"]: _builds_in(series, release["torch"]) for series in catalog for release in series.releases
    }
    oldest = min(map(Version, known))
    every_series = list(catalog)
    for version in sorted(pypi.releases, key=Version):
        if version not in known and Version(version) > oldest:
            every_series = _with_release(every_series, version, pypi)
    return [_corrected_series(series, known, index, pypi) for series in every_series]


def _builds_in(series: Series, version: str) -> Builds:
    builds = {
        (platform, backend): series.pythons_of(version, backend, platform)
        for platform, listed in series.backends.items()
        for backend in listed
    }
    return {where: pythons for where, pythons in builds.items() if pythons}


def _with_release(catalog: list[Series], version: str, pypi: OnPypi) -> list[Series]:
    """A patch release joins its series, unless PyPI's build or a floor has changed."""
    position = sum(Version(series.releases[0]["torch"]) < Version(version) for series in catalog)
    before, earlier, after = catalog[: position - 1], catalog[position - 1], catalog[position:]
    wheels = {platform: pypi.wheels(version, platform) for platform in PLATFORMS}
    builds = {platform: pypi.backend_of(listed[0]) for platform, listed in wheels.items() if listed}

    def floor_on(platform: str, earlier_floor: str) -> str:
        """Tags have understated it, so it is taken never to go down."""
        stated = min(filter(None, (wheel.floor for wheel in wheels[platform])), key=text.numbers, default="0")
        return max(earlier_floor, stated, key=text.numbers)

    new = Series(
        releases=(pypi.release_row(version),),
        pythons=(),
        backends={},
        pypi={platform: backend for platform, backend in builds.items() if backend != "cpu"},
        glibc=floor_on("linux-x86_64", earlier.glibc),
        macos=floor_on("macos-arm64", earlier.macos),
        complete=False,
    )
    is_patch = text.minor(version) == text.minor(earlier.releases[0]["torch"])
    if is_patch and (new.pypi, new.glibc, new.macos) == (earlier.pypi, earlier.glibc, earlier.macos):
        releases = sorted([*earlier.releases, *new.releases], key=lambda release: Version(release["torch"]))
        return [*before, replace(earlier, releases=tuple(releases)), *after]
    return [*before, earlier, new, *after]


def _corrected_series(series: Series, known: dict[str, Builds], index: OnIndex, pypi: OnPypi) -> Series:
    builds: dict[str, Builds] = {}
    pypi_lacks: dict[str, tuple[str, ...]] = {}
    previous: Builds = {}
    for version in (release["torch"] for release in series.releases):
        # Until the index is seen to differ, a patch release has the builds of the one before it.
        builds[version] = previous = _as_on_index(known.get(version, previous), version, index)
        for platform in PLATFORMS:
            where = (platform, series.pypi.get(platform, "cpu"))
            if on_pypi := {wheel.python for wheel in pypi.wheels(version, platform)}:
                on_index = {wheel.python for wheel in index.releases.get(version, {}).get(where, [])}
                is_seen = version in index.releases and where[1] in index.backends
                index_only = on_index - on_pypi if is_seen else series.pypi_lacks.get(platform, ())
                builds[version][where] = in_order([*on_pypi, *index_only])
                pypi_lacks[platform] = in_order([*pypi_lacks.get(platform, ()), *index_only])

    return replace(
        _described(series, builds),
        pypi_lacks={platform: pythons for platform, pythons in pypi_lacks.items() if pythons},
        newer_glibc=tuple(dict.fromkeys([*series.newer_glibc, *_tagged_for_newer_glibc(series, index)])),
        complete=series.complete or all(version in index.releases for version in builds),
    )


def _as_on_index(builds: Builds, version: str, index: OnIndex) -> Builds:
    """An index says nothing of a release that is newer than it, or of a backend that it has no page for."""
    if version not in index.releases:
        return dict(builds)
    unseen = {where: pythons for where, pythons in builds.items() if where[1] not in index.backends}
    seen = {where: in_order(wheel.python for wheel in wheels) for where, wheels in index.releases[version].items()}
    return unseen | seen


def _tagged_for_newer_glibc(series: Series, index: OnIndex) -> Iterator[str]:
    for release in series.releases:
        for (platform, backend), wheels in sorted(index.releases.get(release["torch"], {}).items()):
            is_newer = all(text.numbers(wheel.floor or "") > text.numbers(series.glibc) for wheel in wheels)
            if is_newer and platform.startswith("linux") and platform not in series.newer_glibc:
                yield backend if platform == "linux-x86_64" else platform


def _described(series: Series, builds: dict[str, Builds]) -> Series:
    """*series* with these builds: what most of a platform's have in common, and then those that differ."""
    backends, usual_pythons = {}, {}
    for platform in PLATFORMS:
        ours = [
            (where[1], pythons) for each in builds.values() for where, pythons in each.items() if where[0] == platform
        ]
        if ours:
            backends[platform] = tuple(sorted({backend for backend, _ in ours}, key=torch.backend_order))
            usual_pythons[platform] = Counter(pythons for _, pythons in sorted(ours)).most_common(1)[0][0]

    shared = set.intersection(*map(set, usual_pythons.values()))
    more_pythons = {platform: in_order(set(pythons) - shared) for platform, pythons in usual_pythons.items()}
    odd_builds = [
        OddBuild(version, platform, backend, pythons)
        for version in builds
        for platform in backends
        for backend in backends[platform]
        if set(pythons := builds[version].get((platform, backend), ())) != set(usual_pythons[platform])
    ]
    return replace(
        series,
        backends=backends,
        pythons=in_order(shared),
        more_pythons={platform: pythons for platform, pythons in more_pythons.items() if pythons},
        odd_builds=tuple(odd_builds),
    )


def left_to_do(catalog: Sequence[Series], index: OnIndex) -> Iterator[str]:
    """What no list of files can tell."""
    without_kernels: dict[str, set[str]] = {}
    without_driver = set()
    for series in catalog:
        for version in (release["torch"] for release in series.releases):
            for platform, backend in _builds_in(series, version):
                needs = torch.backend_needs(backend, platform)
                if needs.gpu_vendor in ("nvidia", "amd") and not torch.architectures(version, backend, platform):
                    without_kernels.setdefault(backend, set()).add(platform)
                if needs.gpu_vendor == "nvidia" and not needs.driver:
                    without_driver.add(backend)
    for backend, platforms in sorted(without_kernels.items()):
        yield f"backends.toml has no kernels for {backend} on {text.listing(sorted(platforms))}"
    for backend in sorted(without_driver):
        yield f"backends.toml has no driver for {backend}"
    for name in index.projects_without_a_route():
        yield f"packages.toml has no route for {name}, which the index builds for a backend"


def not_compared(catalog: Sequence[Series], index: OnIndex) -> Iterator[str]:
    versions = [release["torch"] for series in catalog for release in series.releases]
    if unseen := [version for version in versions if version not in index.releases]:
        yield f"the index has no torch {text.listing(unseen, 'or')}"
    backends = {backend for series in catalog for listed in series.backends.values() for backend in listed}
    if unseen := sorted(backends - index.backends, key=torch.backend_order):
        yield f"the index has no page for {text.listing(unseen, 'or')}"
    newest = max(map(Version, versions))
    if early := [version for version in index.releases if Version(version) > newest]:
        yield f"PyPI has no torch {text.listing(sorted(early, key=Version), 'or')} yet"
