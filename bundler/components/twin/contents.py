"""Decides what a twin holds at first, and what to add when a run fails for want of something that the target has.

This module is pure.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from bundler.catalog import machines
from bundler.catalog.libraries import libraries
from bundler.catalog.programs import programs
from bundler.catalog.twin import twin_packages
from bundler.system import text
from bundler.system.text import numbers
from bundler.target.model import Needs, SystemParts, Target

_ABSENT_VERSION = re.compile(r"version `(GLIBC|GLIBCXX|CXXABI|GCC)_([0-9.]+)' not found \(required by ([^)]*)")
_SHORTEST_STEM = 4  # a shorter name, such as that of libz or libssl, turns up in any traceback


@dataclass(frozen=True)
class Runtime:
    """The versions of the twin's C and C++ libraries."""

    glibc: str
    glibcxx: str


@dataclass(frozen=True)
class TwinContents:
    runtime: Runtime | None  # None if no twin is like enough, so that the host's own /usr takes its place
    stood_in: SystemParts = field(default_factory=SystemParts)  # what the probe saw, and a run has turned out to need


def first_contents(target: Target, needs: Needs) -> TwinContents:
    """The newest libraries that are not newer than the target's, unless the environment is known to need more."""
    available = twin_packages()
    glibc = _nearest(available.glibc, target.glibc or "", needs.glibc)
    glibcxx = _nearest(available.glibcxx, target.glibcxx or _least_glibcxx(target), needs.glibcxx)
    runtime = Runtime(glibc, glibcxx) if glibc and glibcxx else None
    return TwinContents(runtime, SystemParts(libraries=needs.from_system.libraries))


def _nearest(available: Collection[str], targets: str, needed: str | None) -> str | None:
    not_newer = text.newest(version for version in available if numbers(version) <= numbers(targets))
    return _oldest_from(available, text.newest([not_newer, needed]) or "")


def _oldest_from(available: Iterable[str], floor: str) -> str | None:
    return min((version for version in available if numbers(version) >= numbers(floor)), key=numbers, default=None)


def _least_glibcxx(target: Target) -> str:
    """For a target that states only its glibc: the oldest that any preset has whose glibc is as new."""
    presets = [preset for preset in machines.presets().values() if "glibcxx" in preset]
    alike = [preset["glibcxx"] for preset in presets if numbers(preset["glibc"]) >= numbers(target.glibc or "")]
    return min(alike, key=numbers, default=text.newest(preset["glibcxx"] for preset in presets) or "")


def contents_after(contents: TwinContents, target: Target, called: Collection[str], errors: str) -> TwinContents:
    """What the twin should hold after a failed run, which *called* these programs. The same, if it was not at fault."""
    if not contents.runtime:
        return contents
    runtime = _runtime_after(contents, contents.runtime, target, errors)
    if runtime != contents.runtime:
        return replace(contents, runtime=runtime)

    wanted_programs = [name for name in called if name in target.system.programs]
    calls_compiler = any(name in programs().compiler.commands for name in wanted_programs)
    wants_headers = target.has_python_headers and (calls_compiler or "Python.h" in errors)
    wanted = SystemParts(tuple(wanted_programs), tuple(_named_libraries(target, errors)), wants_headers)
    return replace(contents, stood_in=contents.stood_in | wanted)


def _runtime_after(contents: TwinContents, runtime: Runtime, target: Target, errors: str) -> Runtime | None:
    """Go up where the loader missed a symbol version that the target has, or may have."""
    available = twin_packages()
    newer_glibcxx = [version for version in available.glibcxx if numbers(version) > numbers(runtime.glibcxx)]
    for library, version, user in _ABSENT_VERSION.findall(errors):
        if library == "GLIBC":
            if numbers(runtime.glibc) < numbers(version) <= numbers(target.glibc or ""):
                glibc = _oldest_from(available.glibc, version)
                return replace(runtime, glibc=glibc) if glibc else None
            continue
        # CXXABI_ and GCC_ versions rise with the GLIBCXX_ ones, and only those are known of the target.
        glibcxx = _oldest_from(newer_glibcxx, version if library == "GLIBCXX" else "")
        if not target.glibcxx:
            target_has_it = True
        elif library == "GLIBCXX":
            target_has_it = numbers(version) <= numbers(target.glibcxx)
        else:
            target_has_it = numbers(runtime.glibcxx) < numbers(target.glibcxx)
        # A stand-in, and what it compiles, may need a newer libstdc++ than the target's own program does.
        is_of_stand_in = bool(contents.stood_in.names()) and "site-packages" not in user
        if glibcxx and (target_has_it or is_of_stand_in):
            return replace(runtime, glibcxx=glibcxx)
    return runtime


def _named_libraries(target: Target, errors: str) -> Iterator[str]:
    """The loader names a library in full. A package that looks for one itself says "sndfile library not found"."""
    catalog = libraries()
    words = set(re.findall(r"[\w+.-]*[\w+]", errors))
    last_words = set(re.findall(r"\w+", errors.strip().rpartition("\n")[2].lower()))
    for name in target.system.libraries:
        stem = name.partition(".so")[0].removeprefix("lib").lower()
        is_meant = len(stem) >= _SHORTEST_STEM and not last_words.isdisjoint([stem, f"lib{stem}"])
        if (name in words or (is_meant and catalog.carrier(name))) and not catalog.comes_with_the_machine(name):
            yield name


def differences(contents: TwinContents, target: Target) -> Iterator[str]:
    """What a run cannot have proved, where the twin is newer than the target. Each completes "not proved: "."""
    runtime = contents.runtime
    if not runtime:
        return
    if numbers(runtime.glibc) > numbers(target.glibc or ""):
        yield f"that it loads on glibc {target.glibc}: the oldest that a twin could run it on is {runtime.glibc}"
    glibcxx = target.glibcxx or _least_glibcxx(target)
    if numbers(runtime.glibcxx) > numbers(glibcxx):
        yield f"that it loads on GLIBCXX_{glibcxx}: the oldest that a twin could run it on is {runtime.glibcxx}"
