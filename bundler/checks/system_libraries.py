"""Finds the shared libraries that a wheel links to or opens, and that neither the bundle nor a minimal system has.

One that a module needs fails the check, with the adjustment that has it carried or left to a target that has it. What
is still missing after that is a warning.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from bundler.catalog.libraries import libraries as catalog
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles
from bundler.checks.native_code import NativeCode, alternatives, with_linked
from bundler.components.elf import Library
from bundler.components.programs.archives import CondaArchive
from bundler.events import TARGET, Note
from bundler.format.manifest import Environment, Manifest, Package, SystemNeed
from bundler.format.programs import LIBRARY, PROGRAM
from bundler.net.cache import Cache
from bundler.system import text

_MOST_NAMED = 6


@dataclass(frozen=True)
class SystemLibrariesCheck:
    cache: Cache
    may_adjust: bool  # a lock is taken as it is

    def __call__(self, manifest: Manifest, files: BundleFiles) -> Iterator[Note]:
        for environment in manifest.environments:
            code = NativeCode(environment, files, self.cache)
            available = _AvailableLibraries(code, files)
            missing = {package: _missing_for_wheel(package, code, available) for package in code.add_ons()}
            for package, library in _opened_libraries(environment, files):
                missing.setdefault(package, _Missing(set(), set())).for_modules.add(library)

            made = files.adjustments.of(environment)
            fixes = tuple(fix for fix in _fixes(missing, environment) if fix not in made)
            if fixes and self.may_adjust:
                what, error = f"{fixes[0].wheel} needs {fixes[0].name}", "the bundle does not have it"
                raise FailedCheckError(Failure(environment, what, error, hint="carry it with --with", fixes=fixes))
            for package, its_missing in missing.items():
                yield from _notes_on(package, its_missing, set(environment.target.system.libraries))


class _Missing(NamedTuple):
    for_modules: set[str]  # without these, an import fails
    for_plugins: set[str]


class _AvailableLibraries:
    """The libraries that will be there on any target."""

    def __init__(self, code: NativeCode, files: BundleFiles) -> None:
        self._code = code
        self._files = files

    def missing_for(self, library: Library, siblings: Sequence[Library], *, needs_torch: bool) -> set[str]:
        needed = set().union(*(part.needed for part in with_linked(library, siblings)))
        needed.difference_update(sibling.name for sibling in siblings)
        missing = {name for name in needed if not catalog().comes_with_the_machine(name)}
        if not missing:
            return missing
        in_wheels = missing & self._in_wheels
        # torch's own libgomp.so.1 serves only what is loaded after torch.
        if not (needs_torch or "libc10.so" in needed or any(name.startswith("libtorch") for name in needed)):
            in_wheels = {name for name in in_wheels if not catalog().travels_unasked(name, with_cuda=False)}
        return missing - in_wheels - self._in_programs

    @cached_property
    def _in_wheels(self) -> set[str]:
        """Worked out only when it is needed, since an update may have to fetch its base's files for it."""
        paths = chain.from_iterable(map(self._code.library_paths, self._code.environment.having("wheel")))
        return {path.rpartition("/")[2] for path in paths}

    @cached_property
    def _in_programs(self) -> set[str]:
        names = set()
        for program in self._code.environment.having(PROGRAM):
            download = self._files.of(program)
            names |= CondaArchive(download.verified.path, download.file.name).library_names()
        return names


def _opened_libraries(environment: Environment, files: BundleFiles) -> Iterator[tuple[Package, str]]:
    """Those that do not travel yet. No ELF table shows them, so the catalog lists them."""
    programs = [program.name for program in environment.having(PROGRAM)]
    wheels = {wheel.name: wheel for wheel in environment.having("wheel")}
    for name, wheel in wheels.items():
        library = catalog().opened_at_import(name, wheels)
        is_examined = environment.target.os == "linux" and wheel.file in files.downloads
        if library and is_examined and catalog().carrier(library) not in programs:
            yield wheel, library


def _missing_for_wheel(package: Package, code: NativeCode, available: _AvailableLibraries) -> _Missing:
    libraries = code.libraries(package)
    wheels = code.environment.having("wheel")
    needs_torch = any(wheel.name == "torch" and package.name in wheel.required_by for wheel in wheels)
    # PyQt5's modules link to the libraries in PyQt5-Qt5, and so need all that those do.
    dependencies = [other for other in code.add_ons() if package.name in other.required_by]
    linkable = [*chain.from_iterable(map(code.libraries, dependencies)), *libraries]
    groups = alternatives(library for library in libraries if not catalog().is_optional(library.path))
    on_target = set(code.environment.target.system.libraries)
    missing = _Missing(set(), set())
    for group in groups:
        choices = [available.missing_for(library, linkable, needs_torch=needs_torch) for library in reversed(group)]
        fewest = min(choices, key=lambda names: len(names - on_target))
        # A wheel's only library is no plug-in: it is opened with ctypes at import, as LightGBM's is.
        is_imported = len(groups) == 1 or any(library.is_extension for library in group)
        (missing.for_modules if is_imported else missing.for_plugins).update(fewest)
    return missing


def _fixes(missing: Mapping[Package, _Missing], environment: Environment) -> Iterator[SystemNeed]:
    with_cuda = environment.needs.gpu_vendor == "nvidia"
    for package, its_missing in missing.items():
        for name in sorted(its_missing.for_modules):
            if name in environment.target.system.libraries or catalog().travels_unasked(name, with_cuda=with_cuda):
                yield SystemNeed(LIBRARY, name, f"{package.name} loads it", wheel=package.name)


def _notes_on(package: Package, missing: _Missing, on_target: set[str]) -> Iterator[Note]:
    name = f"{package.name} {package.version}"
    for_modules = missing.for_modules - on_target
    for_plugins = missing.for_plugins - missing.for_modules - on_target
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
