"""Pipfile.lock: flat lists of releases, one for each category of the Pipfile."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from packaging.utils import canonicalize_name

from bundler.net import hashes, urls
from bundler.request.inputs import Address, AddressUse, Stated
from bundler.request.readers.lock import (
    add_indexes_instead_of_pypi,
    add_lock,
    file_url,
    lock_marker_holds,
    other_than_pypi,
)
from bundler.request.readers.reader import InputFile, Reader, Reading
from bundler.request.readers.requirement_line import git_url, with_subdirectory
from bundler.request.readers.table import Table, parse_json
from bundler.request.requirement import Requirement
from bundler.target import pep508
from bundler.target.model import Target

# A Pipfile may test one of these as a key of its own, like sys_platform = "== 'win32'".
_MARKER_KEYS = ("os_name", "sys_platform", "platform_machine", "platform_system", "python_version")


@dataclass(frozen=True)
class _Entry:
    release: Requirement
    marker: str
    is_default: bool  # whether it is in the default category


class PipfileLockReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        return file.is_named("pipfile.lock") or '"pipfile-spec"' in file.content

    def read(self, file: InputFile, reading: Reading) -> None:
        document = parse_json(file.content, file.path)
        meta = document.table("_meta")
        if "default" not in document:
            raise document.error("default", "is missing")
        categories = {str(canonicalize_name(key)): key for key in document if key not in ("_meta", "default")}
        if "develop" in categories:
            categories["develop" if "develop" in reading.groups else "dev"] = categories.pop("develop")
        offered = [name for name, key in categories.items() if document.table(key) or name in reading.groups]
        reading.offer(file.path, (), offered)

        keys = ["default", *(categories[name] for name in sorted(reading.groups & categories.keys()))]
        entries: list[_Entry] = []
        for key in keys:
            category = document.table(key)
            for written_name in category:
                name, entry = canonicalize_name(written_name), category.table(written_name)
                if entry.text("path") == "." or entry.text("file") == ".":
                    reading.leave_out_own_code([name], [file.path.parent])
                else:
                    entries.append(_Entry(_release(name, entry, meta, reading), _marker(entry), key == "default"))

        requires = meta.table("requires")
        python = re.match(r"3\.[0-9]+", requires.text("python_version") or requires.text("python_full_version"))
        if python:
            reading.inputs.target_defaults.setdefault("python", Stated(python[0], str(file.path)))
        releases = add_lock([entry.release for entry in entries], partial(_select, entries), file, reading)
        if first_source := _index(Table({}, file.path), meta, reading):
            address = Address(first_source, AddressUse.MAIN_INDEX, meta.origin("sources"))
            add_indexes_instead_of_pypi([address], releases, file, reading)


def _select(entries: Iterable[_Entry], target: Target) -> Iterator[Requirement]:
    """The default category's release of a package comes first. Any other two that differ are both given."""
    first_by_name: dict[str, _Entry] = {}
    for entry in entries:
        # pipenv leaves the extra that a package came in by in its marker.
        if not lock_marker_holds(entry.marker, target, pep508.extras_named(entry.marker)):
            continue
        first = first_by_name.setdefault(entry.release.name, entry)
        if first is entry or not (first.is_default or _source_of(first.release) == _source_of(entry.release)):
            yield entry.release


def _source_of(release: Requirement) -> tuple[str | None, ...]:
    return release.pin, release.url, release.index


def _marker(entry: Table) -> str:
    tests = [entry.text("markers"), *(f"{key} {entry.text(key)}" for key in _MARKER_KEYS if key in entry)]
    return " and ".join(f"({test})" for test in tests if test)


def _release(name: str, entry: Table, meta: Table, reading: Reading) -> Requirement:
    # For a repository, pipenv may record the hashes of the index's files of that version. It never uses them.
    stated = [] if "git" in entry else entry.texts("hashes")
    release = Requirement(name, hashes=hashes.any_of(stated, f"{name} in {entry.path}"), origin=str(entry.path))
    release = replace(release, extras=frozenset(map(canonicalize_name, entry.texts("extras"))))
    subdirectory = entry.text("subdirectory")
    if "git" in entry:
        return replace(release, url=git_url(_expanded(entry.text("git"), reading), entry.text("ref"), subdirectory))
    if location := entry.text("file") or entry.text("path"):
        is_remote = urls.is_remote(location)
        url = _expanded(location, reading) if is_remote else file_url(urls.local_path(location, entry.path.parent))
        return replace(release, url=with_subdirectory(url, subdirectory))
    release = replace(release, index=_index(entry, meta, reading))
    # pipenv does not resolve what the machine that locked had no need of, and installs its newest release elsewhere.
    if entry.text("version") == "*" or (_marker(entry) and "version" not in entry):
        return release
    entry.required_text("version")
    return replace(release, specifier=entry.specifier("version"))


def _index(entry: Table, meta: Table, reading: Reading) -> str | None:
    """The source that the entry names, or else the first."""
    for source in meta.tables("sources"):
        if entry.text("index") in ("", source.text("name")):
            return other_than_pypi(_expanded(source.required_text("url"), reading).rstrip("/"))
    if entry.text("index") in ("", "pypi"):
        return None
    raise entry.error("index", f"is {entry.text('index')}, which is not among the sources")


def _expanded(url: str, reading: Reading) -> str:
    """pipenv takes $NAME as well as ${NAME}."""
    return reading.inputs.expand(re.sub(r"\$(\w+)", r"${\1}", url))
