"""What the readers of locks share: adding a lock's releases to the request, and evaluating its markers."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from bundler.catalog import backends, torch
from bundler.catalog.packages import packages
from bundler.errors import NoSolutionError, UsageError
from bundler.net import urls
from bundler.net.index import PYPI
from bundler.request.inputs import Address, BackendClue
from bundler.request.readers.reader import InputFile, Reading, RequirementRole
from bundler.request.requirement import Requirement
from bundler.request.sources import is_for_torch
from bundler.system import text
from bundler.system.graph import reachable
from bundler.target import patch_levels, tags
from bundler.target.model import Target

_EXTRA_TEST = re.compile(r"""\bextra\s*([=!]=)\s*(["'][^"']*["'])""")
# How PyPI lays its files out, as its mirrors do too.
_ON_PYPI = re.compile(r"/packages/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/")


Select = Callable[[Target], Iterable[Requirement]]  # the releases of a lock that one target takes


def add_lock(releases: Iterable[Requirement], select: Select, file: InputFile, reading: Reading) -> list[Requirement]:
    """Add a lock's releases for all targets. Each applies only to the targets for which *select* gives it."""
    # Older locks of Poetry and PDM are walked from the project beside them, whose markers name patch levels too.
    project = file.path.with_name("pyproject.toml")
    markers_in = file.content + (text.read_text(project) if project.is_file() else "")
    on_machine = patch_levels.cached(lambda target: _one_of_each(select(target), file.path, target), markers_in)

    @cache
    def selected(target: Target) -> dict[str, Requirement]:
        """Where the patch level is not known, for the first that the lock is for."""
        for machine in patch_levels.machines(target) if patch_levels.is_unknown(target) else ():
            with suppress(NoSolutionError):
                return on_machine(machine)
        return on_machine(target)

    def only_where_selected(release: Requirement) -> Requirement:
        return replace(release, condition=lambda target: selected(target).get(release.name) is release)

    def backend_on(target: Target) -> str | None:
        if release := selected(target).get("torch"):
            return _backend_of(release, target)
        return "none" if reading.inputs.locked else None

    requirements = [only_where_selected(release) for release in releases]
    if file.role is RequirementRole.REQUIREMENT:
        reading.add_locked(requirements)
        cure = f"give the project to -r and {file.path.name} to -c, which holds its versions and not its build of torch"
        reading.inputs.backend_clues.append(BackendClue(backend_on, str(file.path), cure, is_locked=True))
    else:
        for requirement in requirements:
            if not packages().is_pinned_by_torch(requirement.name):
                reading.add(_for_any_backend(requirement), file.role)
    return requirements


def add_indexes_instead_of_pypi(
    addresses: Iterable[Address], releases: Iterable[Requirement], file: InputFile, reading: Reading
) -> None:
    """If a lock took nothing from PyPI, a package that it lacks is looked for on the project's own indexes."""
    if file.role is RequirementRole.REQUIREMENT and all(release.index or release.url for release in releases):
        reading.inputs.addresses += [address for address in addresses if not is_for_torch(address.location)]


def not_covered(path: Path, target: Target, *why: str) -> NoSolutionError:
    hint = "give the --platform and --python that it was made for"
    return NoSolutionError(f"{path} does not cover {target.describe()}", *why, hint=hint)


def lock_marker_holds(marker: str, target: Target, extras: Collection[str] = ()) -> bool:
    """Whether a lock's marker holds. Unlike a wheel's, it may test for several extras at once."""
    if marker in ("", "<empty>"):  # the second is how Poetry writes one that never holds
        return not marker
    values: dict[str, str | frozenset[str]] = {**tags.marker_values(target), "extras": frozenset(extras)}
    try:
        return _with_a_set_of_extras(marker).evaluate(values, context="lock_file")
    except (ValueError, RecursionError, UndefinedComparison, UndefinedEnvironmentName) as error:
        raise UsageError(f"the lock has a marker that makes no sense: {marker}", hint="lock again") from error


def with_extras_decided(marker: Marker | None, extras: Collection[str]) -> Marker | None:
    """A project's own marker, with each test of `extra` made one that always or never holds, as *extras* decide."""

    def decided(test: re.Match[str]) -> str:
        is_chosen = canonicalize_name(test[2][1:-1]) in extras
        return f"os_name {'!=' if is_chosen == (test[1] == '==') else '=='} ''"

    return Marker(_EXTRA_TEST.sub(decided, str(marker))) if marker and "extra" in str(marker) else marker


def other_than_pypi(index_url: str) -> str | None:
    """None for PyPI's URL: any mirror of PyPI may serve what a lock took from there, since the hashes are checked."""
    is_pypi = urls.host(index_url) in (urls.host(PYPI), "pypi.python.org")
    return None if is_pypi or not index_url else index_url


def is_file_of_pypi(url: str) -> bool:
    """Whether a locked file came from PyPI or a mirror of it, so that any of them may serve it by its hash."""
    return bool(_ON_PYPI.search(url))


def likely_roots(needs: Mapping[str, set[str]]) -> list[Requirement]:
    """What a project asked for, going by what each package in its lock *needs*: those that no other accounts for."""
    needed = set().union(*needs.values())
    roots: list[str] = []
    accounted_for: set[str] = set()
    # Those that something needs come last, and count only if they are in a cycle, as torch and triton are.
    for name in sorted(needs, key=lambda name: name in needed):
        if name not in accounted_for:
            roots.append(name)
            accounted_for.update(reachable([name], lambda current: needs.get(current, set()) - accounted_for))
    return [Requirement(name) for name in roots]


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
    """The release without the build that was locked, if it is torch or of its family."""
    if not packages().in_family(requirement.name):
        return requirement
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
