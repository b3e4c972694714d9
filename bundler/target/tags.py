"""A target's wheel tags and marker values. Nothing here may come from the running machine."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import product
from typing import Iterable, Iterator

from packaging.tags import compatible_tags, cpython_tags, mac_platforms

from bundler.system import text
from bundler.target.model import Target

_OLD_MANYLINUX = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}
_SYSTEMS = {
    "linux": ("posix", "linux", "Linux"),
    "windows": ("nt", "win32", "Windows"),
    "macos": ("posix", "darwin", "Darwin"),
}


def _pair(version: str | None) -> tuple[int, int]:
    first, second, *_ = (*text.numbers(version or ""), 0, 0)
    return first, second


def _platform_tags(target: Target) -> Iterator[str]:
    if target.os == "windows":
        yield "win_amd64"
    elif target.os == "macos":
        yield from mac_platforms(_pair(target.macos), target.cpu)
    else:
        for minor in range(_pair(target.glibc)[1], 4, -1):
            yield f"manylinux_2_{minor}_{target.cpu}"
            yield from (f"{old}_{target.cpu}" for old, glibc in _OLD_MANYLINUX.items() if glibc == f"2.{minor}")
        yield f"linux_{target.cpu}"


@lru_cache(maxsize=None)
def tag_ranks(target: Target) -> dict[str, int]:
    """Every tag that the target can load, numbered from the most preferred."""
    python = _pair(target.python)
    interpreter = f"cp{python[0]}{python[1]}"
    abi = interpreter + ("t" if target.python_series.endswith("t") else "")
    platforms = list(_platform_tags(target))
    tags = [*cpython_tags(python, [abi], platforms), *compatible_tags(python, interpreter, platforms)]
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(map(str, tags)))}


def wheel_tags(filename: str) -> list[str]:
    """The tags in a wheel's name. The WHEEL file inside is often wrong; the name is what counts."""
    pythons, abis, platforms = (part.split(".") for part in filename[: -len(".whl")].lower().split("-")[-3:])
    return ["-".join(parts) for parts in product(pythons, abis, platforms)]


def rank(filename: str, target: Target) -> int | None:
    """How well a wheel suits the target: lower is better, and ``None`` is not at all."""
    ranks = tag_ranks(target)
    return min((ranks[tag] for tag in wheel_tags(filename) if tag in ranks), default=None)


def system_floor(filenames: Iterable[str]) -> str | None:
    """The oldest glibc or macOS that loads all of these wheels, going by their names."""
    floors = []
    for filename in filenames:
        offered = []
        for tag in wheel_tags(filename):
            platform = tag.rpartition("-")[2]
            if match := re.match(r"(?:manylinux|macosx)_([0-9]+)_([0-9]+)_", platform):
                offered.append(f"{match[1]}.{match[2]}")
            elif old := _OLD_MANYLINUX.get(platform.partition("_")[0]):
                offered.append(old)
        if offered:
            floors.append(min(offered, key=text.numbers))
    return max(floors, key=text.numbers, default=None)


@lru_cache(maxsize=None)
def marker_values(target: Target) -> dict[str, str]:
    """Every marker variable: packaging would fill one that is left out from the host."""
    os_name, sys_platform, system = _SYSTEMS[target.os]
    macos = _pair(target.macos)
    darwin = macos[1] + 4 if macos[0] == 10 else macos[0] + (9 if macos[0] < 26 else -1)
    return {
        "implementation_name": "cpython",
        "implementation_version": target.python_full,
        "os_name": os_name,
        "platform_machine": "AMD64" if target.os == "windows" else target.cpu,
        "platform_python_implementation": "CPython",
        "platform_release": {"macos": f"{darwin}.0.0", "windows": "10", "linux": "0"}[target.os],
        "platform_system": system,
        "platform_version": "",
        "python_full_version": target.python_full,
        "python_version": text.minor(target.python_full),
        "sys_platform": sys_platform,
    }


def marker_for(target: Target) -> str:
    """A marker that holds on the target's platform and series of Python."""
    values = marker_values(target)
    return " and ".join(f"{key} == '{values[key]}'" for key in ("sys_platform", "platform_machine", "python_version"))
