"""Says, from a project's page alone, which of its sdists are worth trying to repack, and which need compiling."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from packaging.version import Version

from bundler.net.index import IndexFile
from bundler.net.link import Link
from bundler.solver.indexes import Releases


def sdist_of(files: Sequence[IndexFile]) -> Link | None:
    """A release's sdist, unless the release has a wheel with compiled code, which repacking could not match."""
    if any(_is_compiled(name) for name in _wheel_names(files)):
        return None
    sdists = [file for file in files if not file.filename.endswith(".whl")]
    return min(sdists, key=lambda file: file.filename).link if sdists else None


def is_among_compiled_releases(releases: Releases, version: Version) -> bool:
    """Whether a later release, or the last earlier one with wheels, has only wheels with compiled code.

    The source of such a project is compiled too, or else is a placeholder from its first days.
    """
    for other, files in releases.items():  # newest first
        wheels = _wheel_names(files)
        if wheels and all(map(_is_compiled, wheels)):
            return True
        if wheels and other < version:
            break
    return False


def is_compiled_by_publisher(releases: Releases, version: Version) -> bool:
    """Whether this release has a wheel with compiled code, or a later one has only such wheels.

    Without the second, a release from before the project had wheels would be preferred to the source of the newest.
    """
    if any(map(_is_compiled, _wheel_names(releases[version]))):
        return True
    later = (_wheel_names(files) for other, files in releases.items() if other > version)
    return any(wheels and all(map(_is_compiled, wheels)) for wheels in later)


def _wheel_names(files: Iterable[IndexFile]) -> list[str]:
    return [file.filename for file in files if file.filename.endswith(".whl")]


def _is_compiled(wheel_name: str) -> bool:
    return not wheel_name.endswith("-any.whl")
