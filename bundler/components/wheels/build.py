"""Builds sdists, repositories and local projects into wheels for a target. This runs their code."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import msgspec

from bundler.components import elf
from bundler.components.wheels import build_source, torch_extension
from bundler.components.wheels.build_environment import OTHER_WAYS, BackendFailedError, BuildEnvironment
from bundler.components.wheels.build_places import BuildPlace, BuildPlaces, HostBuild
from bundler.components.wheels.build_source import SourceTree
from bundler.errors import BundleError
from bundler.events import Note
from bundler.net.link import Link
from bundler.net.repacker import names_an_sdist
from bundler.repack.declined import DeclinedError
from bundler.request import targets
from bundler.request.requirement import Requirement
from bundler.request.services import Services
from bundler.request.sources import Sources
from bundler.solver.candidates import BuildError
from bundler.solver.finder import Finder
from bundler.system import disk
from bundler.target import tags
from bundler.target.model import Needs, Target

_DEEPEST = 4  # how many times a build tool may need building in turn


@dataclass(frozen=True)
class _Built:
    """What the cache remembers of a build. The notes are given again whenever its wheel is used."""

    filename: str
    sha256: str
    notes: list[Note]


class Builder:
    def __init__(
        self,
        services: Services,
        sources: Sources,
        places: BuildPlaces,
        constraints: Sequence[Requirement] = (),
        waiting: tuple[Link, ...] = (),
    ) -> None:
        """*constraints* limit the build tools, and not what goes into the bundle.

        *waiting* are the sources whose builds wait for this builder to make their tools, the outermost first.
        """
        self._services = services
        self._client = services.client
        self._sources = sources
        self._places = places
        self._constraints = constraints
        self._waiting = waiting

    def __call__(self, source: Link, subdirectory: str, target: Target) -> Link:
        """The wheel that *source* builds into, if that suits *target*."""
        self._refuse_cycle(source)
        try:
            wheel = self._wheel_for(source, subdirectory, target)
        except BackendFailedError:
            if subdirectory or not (repacked := self._repacked(source)):
                raise
            return repacked
        if tags.rank(wheel.filename, target) is None:
            what = f"{source.filename} has compiled code, and this host cannot build it for the target"
            why = f"built here it is {wheel.filename}; the target is {target.describe()}"
            raise BuildError(what, why, hint=OTHER_WAYS)
        if target.os == "linux" and not _is_pure(wheel.filename):
            self._require_portable(wheel, target)
        return wheel

    def _wheel_for(self, source: Link, subdirectory: str, target: Target) -> Link:
        """A pure wheel is built once, for the first target that asks. A compiled one is built for each."""
        # With the waiting builds in the key, two threads can never each wait for a build that the other has begun.
        key = ("build", source.key, source.user_hashes, subdirectory, self._waiting)
        machine = (target.platform, target.python_series, target.glibc)
        once = self._client.prefetcher.once
        first_machine, wheel = once(key, lambda: (machine, self._wheel_of(source, subdirectory, target)))
        if first_machine == machine or (_is_pure(wheel.filename) and tags.rank(wheel.filename, target) is not None):
            return wheel
        return once((*key, machine), lambda: self._wheel_of(source, subdirectory, target))

    def _repacked(self, source: Link) -> Link | None:
        """An old sdist may not build with today's tools, and what is taken without --build-sdists is taken with it."""
        if not names_an_sdist(source.url or source.filename):
            return None
        try:
            wheel = self._client.repacker.wheel_of(source)
        except DeclinedError:
            return None
        self._services.notes.warn(wheel.filename, f"the build of {source.filename} failed, so it was repacked instead")
        return wheel

    def _refuse_cycle(self, source: Link) -> None:
        if source in self._waiting:
            names = [link.filename for link in self._waiting[self._waiting.index(source) :]]
            steps = [f"building {name} needs {tool}" for name, tool in pairwise([*names, source.filename])]
            raise BuildError(f"{source.filename} cannot be built until it has been built", *steps, hint=OTHER_WAYS)

    def _require_portable(self, wheel: Link, target: Target) -> None:
        with self._client.cache.workspace() as folder:
            build_source.unpack_zip(self._client.downloader.verified(wheel), wheel.filename, folder)
            libraries = elf.libraries(folder)
        try:
            elf.require_loadable(wheel.filename, libraries, target, Needs(), OTHER_WAYS)
        except BundleError as error:
            hint = f"if the target is newer than that, give --glibc; or {OTHER_WAYS}"
            raise BuildError(error.what, *error.why, hint=hint) from error

    def _wheel_of(self, source: Link, subdirectory: str, target: Target) -> Link:
        cache = self._client.cache
        with cache.workspace() as scratch:
            tree = build_source.lay_out(self._client, source, subdirectory, scratch / "source")
            built = self._built_for(target, source, tree, scratch)
        for note in built.notes:
            self._services.notes.add(note)
        path = cache.path_of(built.sha256)
        return Link(
            built.filename,
            sha256=built.sha256,
            size=path.stat().st_size,
            path=path,
            hash_origin="built",
            built_from=self._client.session.redact(tree.origin),
        )

    def _built_for(self, target: Target, source: Link, tree: SourceTree, scratch: Path) -> _Built:
        workspace = scratch / "build"

        def built_in(place: BuildPlace) -> _Built:
            return self._recall(tree, place) or self._build(source, tree, place, workspace)

        if twin := self._places.twin_for(target, tree, workspace, scratch):
            return built_in(twin)
        host = targets.host()
        built = built_in(HostBuild(host, Path(sys.executable)))
        # Only compiled code is worth looking for another Python, and perhaps downloading one.
        is_for_another_python = host.platform == target.platform and host.python_series != target.python_series
        if is_for_another_python and tags.rank(built.filename, target) is None:
            return built_in(self._places.host_for(target, scratch))
        return built

    def _cache_key(self, tree: SourceTree, place: BuildPlace) -> str:
        """Other tools may give another wheel, so all that chooses them is part of it."""
        constraints = sorted(f"{line} {line.marker} {sorted(map(str, line.hashes))}" for line in self._constraints)
        return f"wheel of {tree.identity} on {place.identity} with {constraints} before {self._sources.cutoff}"

    def _recall(self, tree: SourceTree, place: BuildPlace) -> _Built | None:
        cached = self._client.cache.recall(self._cache_key(tree, place)) if tree.identity else None
        if not cached:
            return None
        built = msgspec.json.decode(cached, type=_Built)
        path = self._client.cache.find(built.sha256)
        return built if path and disk.sha256_of(path) == built.sha256 else None

    def _build(self, source: Link, tree: SourceTree, place: BuildPlace, workspace: Path) -> _Built:
        if len(self._waiting) > _DEEPEST:
            raise BuildError(f"the tools that build {tree.name} need building in turn, without end", hint=OTHER_WAYS)
        self._services.notes.listener.step(f"Building {tree.name}")
        tool_builder = Builder(self._services, self._sources, self._places, self._constraints, (*self._waiting, source))
        finder = Finder(self._services, self._sources, place.machine, build=tool_builder)
        disk.remove_tree(workspace)
        workspace.mkdir()
        environment = BuildEnvironment(self._client, finder, self._constraints, tree, place, workspace)
        wheel, notes = torch_extension.build_without_torch(environment, tree)

        built = _Built(wheel.name, disk.sha256_of(wheel), [*environment.notes, *notes])
        self._client.cache.keep(wheel, built.sha256)
        if tree.identity:
            self._client.cache.remember(self._cache_key(tree, place), msgspec.json.encode(built))
        return built


def _is_pure(filename: str) -> bool:
    return filename.endswith("-any.whl")
