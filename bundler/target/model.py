"""The target, and what an environment needs of one."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Dict, Optional, Tuple

from bundler.system import text

PLATFORMS = ("linux-x86_64", "linux-aarch64", "windows-x86_64", "macos-arm64", "macos-x86_64")
PYTHON = re.compile(r"3\.([0-9]{1,2})(?:\.([0-9]{1,3}))?(t?)")
_FILE_NAME = re.compile(r"\w[\w+.-]{0,200}", re.ASCII)


def series_of(python: str) -> str:
    """The part of a Python's version that decides which wheels load: ``3.11`` or ``3.13t``."""
    return text.minor(python) + ("t" if python.endswith("t") else "")


@dataclass(frozen=True)
class ProbedSystem:
    """What the probe saw on a machine. With nothing in it, it is a minimal system, which is what a preset means."""

    programs: Tuple[str, ...] = ()  # those of `probe.PROGRAMS` that are on PATH, and the compilers
    compilers: Dict[str, str] = field(default_factory=dict, hash=False)  # versions by command: {"g++": "8.5.0"}
    python_headers: Tuple[str, ...] = ()  # each series, such as 3.11, whose Python has its Python.h
    libraries: Tuple[str, ...] = ()  # all that the loader finds, such as libGL.so.1
    cpu_features: Optional[Tuple[str, ...]] = None  # those of `probe.CPU_FEATURES`; None if they are not known
    free_gb: Optional[int] = None  # in the user's home or in the probe's working folder, whichever has more

    def odd_names(self) -> list[str]:
        """Those that cannot be the name of a file, as each becomes in a twin."""
        return [name for name in (*self.programs, *self.libraries) if not _FILE_NAME.fullmatch(name)]


@dataclass(frozen=True)
class SystemParts:
    """What an environment uses of a `ProbedSystem`, and so does not carry."""

    programs: Tuple[str, ...] = ()
    libraries: Tuple[str, ...] = ()
    python_headers: bool = False

    def __or__(self, other: SystemParts) -> SystemParts:
        programs = tuple(sorted({*self.programs, *other.programs}))
        libraries = tuple(sorted({*self.libraries, *other.libraries}))
        return SystemParts(programs, libraries, self.python_headers or other.python_headers)

    def names(self) -> list[str]:
        return [*self.programs, *self.libraries, *(["Python's headers"] if self.python_headers else [])]


@dataclass(frozen=True)
class Target:
    """A machine. ``None`` means not known; ``gpus=()`` means known to have no GPU."""

    platform: str
    python: Optional[str] = None  # 3.11, 3.11.7, or 3.13t for the free-threaded build
    glibc: Optional[str] = None
    glibcxx: Optional[str] = None
    macos: Optional[str] = None
    gpus: Optional[Tuple[str, ...]] = None  # sm_80, gfx90a or xpu
    driver: Optional[str] = None
    r_version: Optional[str] = None
    system: ProbedSystem = ProbedSystem()

    @property
    def has_python_headers(self) -> bool:
        return self.python_series in self.system.python_headers

    @property
    def os(self) -> str:
        return self.platform.partition("-")[0]

    @property
    def cpu(self) -> str:
        return self.platform.partition("-")[2]

    @property
    def python_series(self) -> str:
        return series_of(self.python or "")

    @property
    def python_full(self) -> str:
        """The Python version with its patch level, which is taken as the oldest when it is not known."""
        return ".".join([*(self.python or "").rstrip("t").split("."), "0"][:3])

    def describe(self) -> str:
        facts = (
            ("Python", self.python),
            ("R", self.r_version),
            ("glibc", self.glibc),
            ("macOS", self.macos),
            ("GPU", " ".join(self.gpus or ())),
            ("driver", self.driver),
        )
        return ", ".join([self.platform, *(f"{name} {value}" for name, value in facts if value)])


@dataclass(frozen=True)
class Needs:
    """What an environment asks of a machine. Fetch writes it down, so that install needs no catalog."""

    glibc: Optional[str] = None
    glibc_below: Optional[str] = None
    glibcxx: Optional[str] = None
    macos: Optional[str] = None
    requires_python: Optional[str] = None
    gpu_vendor: Optional[str] = None  # nvidia, amd or intel
    gpu_architectures: Tuple[str, ...] = ()
    driver: Optional[str] = None
    driver_for_ptx: Optional[str] = None
    r_series: Optional[str] = None
    r_version: Optional[str] = None
    vc_runtime: bool = False
    compiler: bool = False  # for R packages that travel as source
    to_compile: Tuple[str, ...] = ()  # their names
    cuda_toolkit: Optional[str] = None  # its version, where more than the driver is needed
    libraries: Tuple[str, ...] = ()  # what the archives link to, and neither they nor every system has
    from_system: SystemParts = SystemParts()
