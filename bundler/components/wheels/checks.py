"""Checks that the wheels of an environment can be installed, and side by side."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from bundler.components.arrival import Arrival
from bundler.components.wheels.contents import Wheel, wheels_of
from bundler.errors import NoSolutionError
from bundler.events import Note
from bundler.format.manifest import Manifest
from bundler.python_env.wheel_layout import entry_points
from bundler.system import text

_NATIVE_LIBRARY = re.compile(r"\.(so|pyd|dll|dylib)\b")


def check_wheels_coexist(manifest: Manifest, arrivals: Mapping[str, Arrival]) -> Iterator[Note]:
    for environment in manifest.environments:
        wheels = wheels_of(environment, arrivals)
        for wheel in wheels.values():
            entry_points(wheel.filename, text.decode(wheel.read_info("entry_points.txt")))
        _require_no_file_where_a_folder_goes(wheels)
        yield from _overwritten_libraries(wheels)


def _require_no_file_where_a_folder_goes(wheels: Mapping[str, Wheel]) -> None:
    owners = {member.name: name for name, wheel in wheels.items() for member in wheel.members}
    for name, wheel in wheels.items():
        folders = {member.name.rpartition("/")[0] for member in wheel.members}
        if clash := min(folders & owners.keys(), default=None):
            why = f"{clash} is a file in one and a folder in the other"
            raise NoSolutionError(f"{owners[clash]} and {name} cannot both be installed", why, hint="leave one out")


def _overwritten_libraries(wheels: Mapping[str, Wheel]) -> Iterator[Note]:
    """One warning for each pair of packages that write different code to one path."""
    first_writers: dict[str, tuple[str, int]] = {}
    reported = set()
    for name, wheel in wheels.items():
        for member in wheel.members:
            owner, crc = first_writers.setdefault(member.name, (name, member.crc))
            if crc != member.crc and (owner, name) not in reported and _NATIVE_LIBRARY.search(member.name):
                reported.add((owner, name))
                words = f"{owner} and {name} both install {member.name}, differently; {name} wins"
                yield Note(name, words, warning=True)
