"""Names the shared libraries that a wheel links to, and that neither the bundle nor a base system has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from bundler.catalog.libraries import libraries as catalog
from bundler.checks.files import BundleFiles
from bundler.checks.native_code import NativeCode, alternatives, with_linked
from bundler.components.elf import Library
from bundler.components.programs.archives import CondaArchive
from bundler.events import TARGET, Note
from bundler.format.manifest import Manifest, Package
from bundler.format.programs import PROGRAM
from bundler.net.cache import Cache
from bundler.system import text

_MOST_NAMED = 6


@dataclass(frozen=True)
class SystemLibrariesCheck:
    cache: Cache

    def __call__(self, manifest: Manifest, files: BundleFiles) -> Iterator[Note]:
        for environment in manifest.environments:
            code = NativeCode(environment, files, self.cache)
            available = _AvailableLibraries(code, files)
            for package in code.add_ons():
                yield from _notes_on(package, code.libraries(package), available)


class _AvailableLibraries:
    """The libraries that will be there on the target."""

    def __init__(self, code: NativeCode, files: BundleFiles) -> None:
        self._code = code
        self._files = files

    def missing_for(self, library: Library, siblings: Sequence[Library]) -> set[str]:
        needed = set().union(*(part.needed for part in with_linked(library, siblings)))
        needed.difference_update(sibling.name for sibling in siblings)
        return {name for name in needed if not catalog().comes_with_the_machine(name) and name not in self._in_bundle}

    @cached_property
    def _in_bundle(self) -> set[str]:
        """Worked out only when it is needed, since an update may have to fetch its base's files for it."""
        environment = self._code.environment
        paths = chain.from_iterable(map(self._code.library_paths, environment.having("wheel")))
        names = {path.rpartition("/")[2] for path in paths}
        for program in environment.having(PROGRAM):
            download = self._files.of(program)
            names |= CondaArchive(download.verified.path, download.file.name).library_names()
        return names


def _notes_on(package: Package, libraries: Sequence[Library], available: _AvailableLibraries) -> Iterator[Note]:
    for_modules: set[str] = set()
    for_plugins: set[str] = set()
    for group in alternatives(library for library in libraries if not catalog().is_optional(library.path)):
        fewest = min((available.missing_for(library, libraries) for library in reversed(group)), key=len)
        if any(library.is_extension for library in group):
            for_modules |= fewest
        else:
            for_plugins |= fewest
    for_plugins -= for_modules

    name = f"{package.name} {package.version}"
    if for_modules:
        words = f"{name} needs {_listed(for_modules)}: {_advice(for_modules)}"
        yield Note(package.name, words, warning=True, topic=TARGET)
    if for_plugins:
        words = f"some parts of {name} need {_listed(for_plugins)}: {_advice(for_plugins)}"
        yield Note(package.name, words, topic=TARGET)


def _listed(names: set[str]) -> str:
    return text.some(sorted(names), _MOST_NAMED)


def _advice(names: set[str]) -> str:
    lack = f"neither the bundle nor a minimal system has {'them' if len(names) > 1 else 'it'}"
    flags = catalog().with_flags(sorted(names))
    uncarried = {name for name in names if not catalog().carrier(name)}
    if not flags:
        return f"{lack}; see that the target does, or carry the conda-forge package that does with --with"
    if uncarried:
        return f"{lack}; add `{flags}`, and see that the target has {_listed(uncarried)}"
    return f"{lack}; unless the target does, add `{flags}`"
