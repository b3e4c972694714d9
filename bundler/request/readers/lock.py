"""What all locks have in common: exact releases, and a way to tell which of them a target takes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from bundler.catalog import backends, torch
from bundler.catalog.packages import packages
from bundler.errors import NoSolutionError, UsageError
from bundler.net import urls
from bundler.net.index import PYPI
from bundler.request.inputs import BackendClue
from bundler.request.readers.reader import InputFile, Reading, RequirementRole
from bundler.request.requirement import Requirement, never
from bundler.target import tags
from bundler.target.model import Target

_EXTRA_TEST = re.compile(r"""\bextra\s*([=!]=)\s*(["'][^"']*["'])""")


@dataclass(frozen=True)
class Lock:
    releases: Sequence[Requirement]  # for all targets
    select: Callable[[Target], Iterable[Requirement]]  # those of them that one target takes
    overridden: Collection[str] = ()  # the packages for which the lock set other packages' requirements aside


def add_lock(lock: Lock, file: InputFile, reading: Reading) -> None:
    @cache
    def selected(target: Target) -> dict[str, Requirement]:
        return _one_of_each(lock.select(target), file.path, target)

    def only_where_selected(release: Requirement) -> Requirement:
        return replace(release, condition=lambda target: selected(target).get(release.name) is release)

    requirements = [only_where_selected(release) for release in lock.releases]
    if file.role is not RequirementRole.REQUIREMENT:
        for requirement in requirements:
            if not packages().is_pinned_by_torch(requirement.name):
                reading.add(
                    _for_any_backend(requirement) if packages().in_family(requirement.name) else requirement, file.role
                )
        return

    reading.add_locked(requirements)
    inputs = reading.inputs
    for name in lock.overridden:
        # Also when the lock has no release of it: an override that never applies takes a package out.
        left_out = Requirement(name, origin=str(file.path), condition=never)
        for override in (*(requirement for requirement in requirements if requirement.name == name), left_out):
            reading.add(override, RequirementRole.OVERRIDE)

    def backend_on(target: Target) -> str | None:
        if release := selected(target).get("torch"):
            return _backend_of(release, target)
        return "none" if inputs.locked else None

    cure = f"give the project to -r and {file.path.name} to -c, which holds its versions and not its build of torch"
    inputs.backend_clues.append(BackendClue(backend_on, str(file.path), cure, is_locked=True))


def holds(marker: str, target: Target, extras: Collection[str] = ()) -> bool:
    """Whether a lock's marker holds. Unlike a wheel's, it may test for several extras at once."""
    if not marker:
        return True
    values: dict[str, str | frozenset[str]] = {**tags.marker_values(target), "extras": frozenset(extras)}
    try:
        return _with_a_set_of_extras(marker).evaluate(values, context="lock_file")
    except (ValueError, RecursionError, UndefinedComparison, UndefinedEnvironmentName) as error:
        raise UsageError(f"the lock has a marker that makes no sense: {marker}", hint="lock again") from error


def other_than_pypi(index_url: str) -> str | None:
    """What a lock took from PyPI may come from whichever index stands for PyPI here: the hashes hold it."""
    is_pypi = urls.host(index_url) in (urls.host(PYPI), "pypi.python.org")
    return None if is_pypi or not index_url else index_url


def file_url(path: Path) -> str:
    return path.absolute().as_uri()


@cache
def _with_a_set_of_extras(marker: str) -> Marker:
    return Marker(_EXTRA_TEST.sub(lambda test: f"{test[2]} {'in' if test[1] == '==' else 'not in'} extras", marker))


def _one_of_each(releases: Iterable[Requirement], path: Path, target: Target) -> dict[str, Requirement]:
    by_name: dict[str, Requirement] = {}
    for release in releases:
        other = by_name.setdefault(release.name, release)
        if other is not release:
            raise NoSolutionError(
                f"{path} has more than one {release.name} for {target.describe()}",
                f"it has {other} and {release}",
                hint="choose between them with --extra or --group, or lock again",
            )
    return by_name


def _for_any_backend(requirement: Requirement) -> Requirement:
    """A release of torch or its family, without the build that was locked."""
    version = (requirement.pin or "").partition("+")[0]
    specifier = SpecifierSet(f"=={version}" if version else "")
    return Requirement(requirement.name, specifier, origin=requirement.origin, condition=requirement.condition)


def _backend_of(release: Requirement, target: Target) -> str | None:
    try:
        version = Version(release.pin or "")
    except InvalidVersion:
        return None  # it is built from source
    return backend_of_release(version, release.index or release.url or "", target)


def backend_of_release(version: Version, url: str, target: Target) -> str | None:
    """Which build a locked torch is, by its label, its address, or what the catalog knows of PyPI's."""
    if named := backends.of_label(version.local) or backends.in_url(url)[0]:
        return named
    on_pypi = (build for build in torch.builds(target.platform) if build.on_pypi and build.version == version.public)
    return next((build.backend for build in on_pypi), None)
