"""The shared libraries in an environment's wheels. Each is read once, and then remembered in the cache."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import msgspec

from bundler.archive.members import refusing
from bundler.catalog import torch
from bundler.checks.files import BundleFiles
from bundler.components.elf import Library, read_shared_object
from bundler.format.manifest import Environment, Package
from bundler.net.cache import Cache
from bundler.system import graph, threads

T = TypeVar("T")
_LIBRARY = re.compile(r"\.so(\.[0-9][^/]*)?$")


class NativeCode:
    def __init__(self, environment: Environment, files: BundleFiles, cache: Cache) -> None:
        self.environment = environment
        self._files = files
        self._cache = cache

    def add_ons(self) -> list[Package]:
        """The wheels to examine: the compiled ones that travel, other than those released together with torch.

        Those are most of a bundle's bytes, and a library has to be inflated to its end before it can be read.
        """
        if self.environment.target.os != "linux":
            return []
        return [
            package
            for package in self.environment.having("wheel")
            if package.file in self._files.downloads
            and not self._is_released_with_torch(package)
            and self.library_paths(package)
        ]

    def _is_released_with_torch(self, package: Package) -> bool:
        if package.name in torch.COMPANIONS:
            return any(line.startswith("torch==") for line in package.requires)
        return package.name == "torch" or "torch" in package.required_by or package.name.startswith("nvidia-")

    def library_paths(self, package: Package) -> list[str]:
        def list_paths() -> list[str]:
            members = self._files.of(package).zip_members()
            return [member.name for member in members if _LIBRARY.search(member.name)]

        if package.file in self._files.downloads:
            return list_paths()
        return self._cached("libraries", package, list[str], list_paths)

    def libraries(self, package: Package, paths: Sequence[str] | None = None) -> list[Library]:
        """Those of the package's libraries at *paths*, by default all, that are built for the target's CPU."""
        wanted = self.library_paths(package) if paths is None else paths

        def read_all() -> list[Library]:
            download = self._files.of(package)

            def read(path: str) -> Library | None:
                with archive.open(members[path]) as stream:
                    return read_shared_object(path, stream)

            with refusing(download.file.name), zipfile.ZipFile(download.verified.path) as archive:
                members = {member.filename.removeprefix("./"): member for member in archive.infolist()}
                return list(filter(None, threads.run_all(read, wanted, threads.cores())))

        libraries = self._cached(f"ELF tables {wanted}", package, list[Library], read_all)
        return [library for library in libraries if library.cpu == self.environment.target.cpu]

    def _cached(self, subject: str, package: Package, shape: type[T], compute: Callable[[], T]) -> T:
        key = f"{subject} in {self._files.sha256_of(package)}"
        if stored := self._cache.recall(key):
            return msgspec.json.decode(stored, type=shape)
        answer = compute()
        self._cache.remember(key, msgspec.json.encode(answer))
        return answer


def with_linked(library: Library, siblings: Sequence[Library]) -> list[Library]:
    """The library, and those of its own wheel that are loaded with it."""
    by_name = {sibling.name: sibling for sibling in siblings}
    by_name[library.name] = library
    loaded = graph.reachable([library.name], lambda name: filter(by_name.__contains__, by_name[name].needed))
    return [by_name[name] for name in loaded]


def alternatives(libraries: Iterable[Library]) -> list[list[Library]]:
    """Groups of libraries whose paths differ only in their digits.

    A wheel may carry one build for each release of CUDA, FFmpeg or torch, and load whichever suits the machine.
    """
    groups = defaultdict(list)
    for library in libraries:
        groups[re.sub(r"[0-9]+", "", library.path)].append(library)
    return list(groups.values())
