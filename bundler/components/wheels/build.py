"""Builds sdists, repositories and local projects into wheels on this host. This runs their code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import msgspec

from bundler.components import elf
from bundler.components.wheels import build_source, torch_extension
from bundler.components.wheels.build_environment import OTHER_WAYS, BackendFailedError, BuildEnvironment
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
from bundler.system import disk, text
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
        constraints: Sequence[Requirement] = (),
        waiting: tuple[Link, ...] = (),
    ) -> None:
        """*constraints* limit the build tools, and not what goes into the bundle.

        *waiting* are the sources whose builds wait for this builder to make their tools, the outermost first.
        """
        self._services = services
        self._client = services.client
        self._sources = sources
        self._constraints = constraints
        self._waiting = waiting

    def __call__(self, source: Link, subdirectory: str, target: Target) -> Link:
        """The wheel that *source* builds into, if that suits *target*."""
        self._refuse_cycle(source)
        # With the waiting builds in the key, two threads can never each wait for a build that the other has begun.
        key = ("build", source.key, source.user_hashes, subdirectory, self._waiting)
        try:
            wheel = self._client.prefetcher.once(key, lambda: self._wheel_of(source, subdirectory))
        except BackendFailedError:
            if subdirectory or not (repacked := self._repacked(source)):
                raise
            return repacked
        if tags.rank(wheel.filename, target) is None:
            hint = OTHER_WAYS
            if targets.host().platform == target.platform:
                hint = f"run fetch under Python {target.python_series}; or {hint}"
            what = f"{source.filename} has compiled code, and this host cannot build it for the target"
            raise BuildError(what, f"built here it is {wheel.filename}; the target is {target.describe()}", hint=hint)
        if target.os == "linux" and not wheel.filename.endswith("-any.whl"):
            self._require_portable(wheel, target)
        return wheel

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
            members = build_source.unpack_zip(self._client.downloader.verified(wheel), wheel.filename, folder)
            libraries = elf.libraries(folder)
        try:
            elf.require_loadable(wheel.filename, libraries, target, Needs(), OTHER_WAYS)
        except BundleError as error:
            hint = f"if the target is newer than that, give --glibc; or {OTHER_WAYS}"
            raise BuildError(error.what, *error.why, hint=hint) from error
        carried = {member.name.rpartition("/")[2] for member in members}
        if unmet := elf.unmet(libraries, carried):
            words = f"{wheel.filename} links to {text.listing(unmet)}, which the target must have"
            self._services.notes.warn(wheel.filename, words)

    def _wheel_of(self, source: Link, subdirectory: str) -> Link:
        cache = self._client.cache
        with cache.workspace() as workspace:
            tree = build_source.lay_out(self._client, source, subdirectory, workspace / "source")
            built = self._recall(tree) or self._build(source, tree, workspace)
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

    def _cache_key(self, tree: SourceTree) -> str:
        """Other tools may give another wheel, so all that chooses them is part of it."""
        constraints = sorted(f"{line} {line.marker} {sorted(map(str, line.hashes))}" for line in self._constraints)
        return f"wheel of {tree.identity} on {targets.host()} with {constraints} before {self._sources.cutoff}"

    def _recall(self, tree: SourceTree) -> _Built | None:
        cached = self._client.cache.recall(self._cache_key(tree)) if tree.identity else None
        if not cached:
            return None
        built = msgspec.json.decode(cached, type=_Built)
        path = self._client.cache.find(built.sha256)
        return built if path and disk.sha256_of(path) == built.sha256 else None

    def _build(self, source: Link, tree: SourceTree, workspace: Path) -> _Built:
        if len(self._waiting) > _DEEPEST:
            raise BuildError(f"the tools that build {tree.name} need building in turn, without end", hint=OTHER_WAYS)
        self._services.notes.listener.step(f"Building {tree.name}")
        tool_builder = Builder(self._services, self._sources, self._constraints, (*self._waiting, source))
        finder = Finder(self._services, self._sources, targets.host(), build=tool_builder)
        environment = BuildEnvironment(self._client, finder, self._constraints, tree, workspace)
        wheel, notes = torch_extension.build_without_torch(environment, tree)

        built = _Built(wheel.name, disk.sha256_of(wheel), [*environment.notes, *notes])
        self._client.cache.keep(wheel, built.sha256)
        if tree.identity:
            self._client.cache.remember(self._cache_key(tree), msgspec.json.encode(built))
        return built
