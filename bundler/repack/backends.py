"""Lists the build back ends whose work can be read from their configuration, and chooses an sdist's."""

from __future__ import annotations

from collections.abc import Callable

from bundler.repack import other_backends, setuptools_backend
from bundler.repack.contents import BuildResult
from bundler.repack.declined import DeclinedError
from bundler.repack.metadata import PkgInfo
from bundler.repack.pyproject import BuildTable, read_pyproject
from bundler.repack.sdist import Sdist

# A reader gives exactly what its back end would build, or raises DeclinedError.
Reader = Callable[[Sdist, PkgInfo, BuildTable], BuildResult]

_READERS: dict[str, Reader] = {
    "setuptools.build_meta": setuptools_backend.read,
    "setuptools.build_meta:__legacy__": setuptools_backend.read,
    "flit_core.buildapi": other_backends.read_flit,
    "hatchling.build": other_backends.read_hatchling,
    "poetry.core.masonry.api": other_backends.read_poetry,
    "poetry.masonry.api": other_backends.read_poetry,
}


def read_contents(sdist: Sdist, pkg_info: PkgInfo) -> BuildResult:
    pyproject = read_pyproject(sdist)
    build_system = pyproject.table("build-system")
    backend = build_system.text("build-backend") or "setuptools.build_meta:__legacy__"
    if build_system.texts("backend-path"):
        raise DeclinedError("it brings a build back end of its own")
    if backend not in _READERS:
        raise DeclinedError(f"it is built by {backend[:80]}")
    try:
        return _READERS[backend](sdist, pkg_info, pyproject)
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        # A setup.py can hand over any value in any place, and a build would stop at it likewise.
        raise DeclinedError("one of its build's settings is of the wrong type") from error
