"""Says how a repacked wheel differs from a built one, in all that reaches an installed environment."""

from __future__ import annotations

import configparser
import re
from collections.abc import Iterator
from itertools import product
from zipfile import ZipFile

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from bundler.archive.wheel import parse_metadata
from bundler.target import pep508

# Markers are compared by what they decide, since tools spell the same one differently.
_PYTHONS = ("2.7", "3.4", "3.6", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14")
_SYSTEMS = (("linux", "Linux", "posix"), ("darwin", "Darwin", "posix"), ("win32", "Windows", "nt"))


def differences(repacked: ZipFile, built: ZipFile) -> list[str]:
    ours, theirs = _facts(repacked), _facts(built)
    lines = [f"only repacked: {key}" for key in sorted(ours.keys() - theirs.keys())]
    lines += [f"only built: {key}" for key in sorted(theirs.keys() - ours.keys())]
    return lines + [f"differs: {key}" for key in sorted(ours.keys() & theirs.keys()) if ours[key] != theirs[key]]


def _facts(wheel: ZipFile) -> dict[str, object]:
    facts: dict[str, object] = {}
    for member in wheel.infolist():
        top, _, rest = member.filename.partition("/")
        if member.is_dir():
            continue
        if not top.endswith(".dist-info"):
            path = re.sub(r"^[^/]+\.data/", ".data/", member.filename)
            facts[path] = (wheel.read(member), bool(member.external_attr >> 16 & 0o100))
        elif rest == "METADATA":
            facts.update(_metadata_facts(wheel.read(member)))
        elif rest == "entry_points.txt":
            facts.update(_entry_points(wheel.read(member).decode()))
        elif rest == "WHEEL":
            facts["is pure"] = b"-none-any" in wheel.read(member)
    return facts


def _metadata_facts(content: bytes) -> Iterator[tuple[str, object]]:
    metadata = parse_metadata(content)
    yield "name and version", (metadata.name, Version(metadata.version))
    yield "Requires-Python", SpecifierSet(pep508.repair_specifier(metadata.requires_python or ""))
    yield "extras", set(metadata.extras)

    holds_in: dict[str, set[tuple[str, str, str]]] = {}
    for requirement in map(pep508.parse, metadata.requires):
        extras = sorted(map(canonicalize_name, requirement.extras))
        limits = sorted(map(str, requirement.specifier))
        places = holds_in.setdefault(
            f"{canonicalize_name(requirement.name)} {extras} {limits} {requirement.url}", set()
        )
        for python, (platform, system, os_name), extra in product(_PYTHONS, _SYSTEMS, ("", *metadata.extras)):
            values = {"python_version": python, "python_full_version": f"{python}.0", "extra": extra}
            values |= {"sys_platform": platform, "platform_system": system, "os_name": os_name}
            if not requirement.marker or requirement.marker.evaluate(values):
                places.add((python, platform, extra))
    for name, places in holds_in.items():
        yield f"requirement {name}", places


def _entry_points(content: str) -> Iterator[tuple[str, object]]:
    parser = configparser.ConfigParser(delimiters="=", interpolation=None)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(content)
    for group in parser.sections():
        for name, value in parser[group].items():
            yield f"entry point {group} {name}", value.replace(" ", "")
