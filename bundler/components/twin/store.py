"""Gets the parts of a twin from conda-forge, and keeps each in the cache, so that a later twin needs no network."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.catalog.twin import twin_packages
from bundler.components.planned import PackagePart
from bundler.components.programs import on_this_host
from bundler.components.programs.specs import SUBDIRS, python_spec
from bundler.components.twin.contents import Runtime
from bundler.events import Listener
from bundler.net.client import Client
from bundler.request import targets
from bundler.request.programs import ProgramSpec
from bundler.system import process, text

# Where each conda prefix lies inside a twin. It is linked for that path, so no path of the host's gets into a build.
BASE, PYTHON, COMPILER, STAND_INS = "/opt/twin/base", "/opt/twin/python", "/opt/twin/compiler", "/opt/twin/stand-ins"

# What is taken of a sysroot, which also has half a gigabyte of locales and static libraries; and its place in /usr.
_OF_GLIBC = {
    r"lib64/([^/]+\.so\.[0-9]+|[^/]+-[0-9.]+\.so)": r"lib64/\1",
    r"lib/(ld-linux[^/]+)": r"lib/\1",
    r"(?:usr/)?lib64/(gconv/.+)": r"lib64/\1",
    r"(?:usr/)?lib(?:64)?/(locale/C\.utf8/.+)": r"lib/\1",
    r"(?:usr/)?s?bin/(getconf|getent|iconv|ldconfig|ldd|locale)": r"bin/\1",
}
_OF_GCC = re.compile(r"(?:.*/)?lib(?:64)?/((?:libstdc\+\+|libgcc_s)\.so\.[0-9.]+)")
# conda's Python would lend these to every wheel, through its RPATH. A system's own Python does not.
_GCC_PACKAGES = ("_openmp_mutex", "libgcc", "libgcc-ng", "libgomp", "libstdcxx", "libstdcxx-ng")
_OLDEST_GLIBC = "2.17"
_UNUSED = r"/(test|idlelib|lib2to3|tkinter|turtledemo|pydoc_data)/"


@dataclass(frozen=True)
class TwinStore:
    conda_channel: str | None
    client: Client
    listener: Listener

    def bubblewrap(self) -> Path:
        return self._prefix([ProgramSpec("bubblewrap")], _OLDEST_GLIBC, BASE, "bubblewrap") / "bin" / "bwrap"

    def base(self) -> Path:
        """A shell and its utilities, which run on any glibc."""
        specs = [ProgramSpec(name) for name in twin_packages().base.packages]
        return self._prefix(specs, _OLDEST_GLIBC, BASE, "a shell")

    def python(self, series: str) -> Path:
        """It takes the place of the target's own Python, and runs on any glibc."""
        spec = python_spec(series, exactly=False)

        def link(folder: Path) -> None:
            parts = _without_gcc_libraries(self._solve([spec], _OLDEST_GLIBC))
            on_this_host.link(parts, folder, self.client, seen_at=PYTHON)
            # It is read-only in the twin, where it would compile its standard library at every start.
            process.run(
                [folder / "bin" / "python", "-I", "-m", "compileall", "-qq", "-j0", "-x", _UNUSED, folder / "lib"]
            )

        return self._kept(f"{PYTHON} of {spec}", f"Python {series}", link)

    def python_with(self, programs: Sequence[ProgramSpec], series: str, glibc: str) -> Path:
        """Solved afresh, as the bundle's are, so that a build links to the very libraries that travel."""
        parts = self._solve([*programs, python_spec(series, exactly=False)], glibc)
        key = f"{PYTHON} of {sorted(str(part.link.sha256) for part in parts)}"
        words = text.listing([f"Python {series}", *map(str, programs)])
        return self._kept(key, words, lambda folder: on_this_host.link(parts, folder, self.client, seen_at=PYTHON))

    def compiler(self, specs: Sequence[ProgramSpec], glibc: str) -> Path:
        return self._prefix(specs, glibc, COMPILER, "a compiler")

    def stand_ins(self, specs: Sequence[ProgramSpec], glibc: str) -> Path:
        return self._prefix(specs, glibc, STAND_INS, text.listing(dict.fromkeys(spec.name for spec in specs)))

    def system(self, runtime: Runtime) -> Path:
        """The start of a /usr: glibc with its own programs, libstdc++ and libgcc_s."""
        sysroot = f"sysroot_{SUBDIRS[targets.host().platform]}={runtime.glibc}"
        specs = [sysroot, *twin_packages().glibcxx[runtime.glibcxx]]

        def unpack(folder: Path) -> None:
            glibc, *gcc = on_this_host.newest_archives(specs, self.conda_channel, self.client)
            glibc.extract(folder, _place_of_glibc_file)
            for archive in gcc:
                archive.extract(folder, _place_of_gcc_file)

        return self._kept(f"/usr of {specs}", f"glibc {runtime.glibc} and GLIBCXX_{runtime.glibcxx}", unpack)

    def _prefix(self, specs: Sequence[ProgramSpec], glibc: str, seen_at: str, words: str) -> Path:
        def link(folder: Path) -> None:
            on_this_host.link(self._solve(specs, glibc), folder, self.client, seen_at=seen_at)

        return self._kept(f"{seen_at} of {sorted(map(str, specs))} for glibc {glibc}", words, link)

    def _solve(self, specs: Sequence[ProgramSpec], glibc: str) -> list[PackagePart]:
        return on_this_host.solve(specs, replace(targets.host(), glibc=glibc), self.conda_channel, self.client)

    def _kept(self, key: str, words: str, fill: Callable[[Path], None]) -> Path:
        """The cache's folder for *key*. *fill* makes it, the first time."""
        cache, session = self.client.cache, self.client.session
        key = f"twin {targets.host().platform} {self.conda_channel} {key}"
        kept = cache.unpacked(key)
        with cache.lock(key, session.stop, lambda: session.announce(key, f"Waiting for another run to get {words}")):
            if not kept.is_dir():
                self.listener.step(f"Getting {words} for the twin, from conda-forge")
                with cache.workspace() as workspace:
                    fill(workspace / "new")
                    (workspace / "new").rename(kept)
        return kept


def _without_gcc_libraries(parts: list[PackagePart]) -> list[PackagePart]:
    if any(part.package.name == "icu" for part in parts):  # some builds of sqlite need it, and it needs libstdc++
        return parts
    return [part for part in parts if part.package.name not in _GCC_PACKAGES]


def _place_of_glibc_file(member: str) -> str | None:
    path = member.partition("/sysroot/")[2]
    for pattern, place in _OF_GLIBC.items():
        if match := re.fullmatch(pattern, path):
            return match.expand(place)
    return None


def _place_of_gcc_file(member: str) -> str | None:
    match = _OF_GCC.fullmatch(member)
    return f"lib64/{match[1]}" if match else None
