"""One requirement as pip spells it: a name with versions, a URL or a path."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement as Pep508Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from bundler.archive import wheel
from bundler.net import urls
from bundler.net.repacker import names_an_sdist
from bundler.request.readers.reader import LineError, Reading
from bundler.request.readers.table import Table
from bundler.request.requirement import COMMAND_LINE, Requirement

_URL = re.compile(r"(git\+)?(https?|file|ssh|git):", re.IGNORECASE)
_PROJECT_FILES = ("pyproject.toml", "setup.py")
_ARCHIVES = (".whl", ".tar.gz", ".zip", ".tgz", ".tar.bz2")


def parse_requirement(line: str, origin: str) -> Requirement:
    """Any URL or path in it is left as it was written: see `with_checked_url`."""
    try:
        requirement = _bare_location(line) or Requirement.of(Pep508Requirement(line))
        if requirement.marker:
            requirement.marker.evaluate({"extra": ""})  # one that cannot be evaluated would drop the line in silence
    except (ValueError, KeyError, RecursionError) as error:
        raise LineError(_fix_for(line, error)) from error
    if requirement.name.endswith(("-txt", "-toml", "-in", "-lock", "-yml", "-yaml")) and os.path.isfile(line):
        raise LineError("that is a file; give it with -r")
    if requirement.name == "pkg-resources":
        raise LineError("this is an accident of Debian's pip, and no package; remove it")
    return replace(requirement, origin=origin)


def with_checked_url(requirement: Requirement, folder: Path, reading: Reading) -> Requirement:
    """*requirement* with its URL checked, or with its path, taken from *folder*, as a URL."""
    url = requirement.url
    if not url or requirement.name in reading.overridden:
        return replace(requirement, url=None)
    if urls.is_remote(url):
        urls.check_url(url)
    elif not _URL.match(url) or url.lower().startswith("file:"):
        location, hash_sign, fragment = url.partition("#")
        path = existing_path(location, folder)
        if not path:
            name = requirement.name
            fix = f"write {name}==VERSION in its place" if name else "correct the path or remove the line"
            raise LineError(f"that path is not on this machine; {fix}", name)
        url = path.absolute().as_uri() + hash_sign + fragment
        if requirement.origin == COMMAND_LINE and path.is_dir():
            if not (fragment or any((path / name).is_file() for name in _PROJECT_FILES)):
                raise LineError(f"that folder has no {' or '.join(_PROJECT_FILES)}; --add carries a folder as it is")
            return replace(
                requirement, url=Path(os.path.abspath(path)).as_uri() + hash_sign + fragment, is_own_project=True
            )

    if urls.filename(url).endswith(".whl"):
        return _of_wheel(requirement, url)
    # With a marker it may be for another machine. If it is not, the solver asks for the flag.
    if not (reading.may_build or requirement.marker or names_an_sdist(url)):
        raise LineError("this is source code", requirement.name, is_source=True)
    return replace(requirement, url=url)


def existing_path(location: str, folder: Path) -> Path | None:
    """pip takes some paths from the file's folder and some from the current one, so try both."""
    for spelling in (location, location.replace("\\", "/")):
        for base in (folder, Path()):
            path = urls.local_path(spelling, base)
            if os.path.exists(path):
                return path
    return None


def git_url(repository: str, revision: str, subdirectory: str) -> str:
    """The URL of a revision of a repository, as pip spells it."""
    if scp_style := re.fullmatch(r"(\w+@[\w.-]+):/?(.*)", repository):
        repository = f"ssh://{scp_style[1]}/{scp_style[2]}"
    url = "git+" + repository.removeprefix("git+")
    return with_subdirectory(f"{url}@{revision}" if revision else url, subdirectory)


def source_location(source: Table) -> str | None:
    """The URL or path in a dependency's table, which uv and Poetry write alike."""
    if "git" in source:
        revision = source.text("rev") or source.text("tag") or source.text("branch")
        return git_url(source.text("git"), revision, source.text("subdirectory"))
    location = source.text("url") or source.text("path") or source.text("file")
    return with_subdirectory(location, source.text("subdirectory")) if location else None


def with_subdirectory(url: str, subdirectory: str) -> str:
    return f"{url}#subdirectory={subdirectory}" if subdirectory else url


def and_markers(first: Marker | None, second: Marker | None) -> Marker | None:
    return Marker(f"({first}) and ({second})") if first and second else first or second


def _of_wheel(requirement: Requirement, url: str) -> Requirement:
    filename = urls.filename(url)
    is_unversioned = wheel.lacks_version(filename)
    try:
        name, version, _, _ = parse_wheel_filename(wheel.with_version(filename, "0") if is_unversioned else filename)
    except InvalidWheelFilename as error:
        raise LineError(f"that is not a wheel's name ({error}); give the file its own name back") from error
    if requirement.name not in ("", name):
        raise LineError(f"that is a wheel of {name}; correct the name")
    return replace(requirement, name=name, url=url, specifier=SpecifierSet("" if is_unversioned else f"=={version}"))


def _bare_location(line: str) -> Requirement | None:
    """A line that is a URL or a path, with no name before it."""
    if re.match(r"[\w.-]+\s*(\[.*\])?\s*@", line):
        return None
    location, _, marker = line.partition("; " if _URL.match(line) else ";")
    location, extras = location.strip().strip("\"'"), ""
    if with_extras := re.fullmatch(r"(.*)\[([\w ,.-]*)\]", location, re.DOTALL):
        location, extras = with_extras.groups()
    is_path = location.startswith((".", "~")) or re.search(r"[/\\]", location) or location.endswith(_ARCHIVES)
    if not (is_path or _URL.match(location)):
        return None
    egg = re.search(r"[#&]egg=([\w.-]+)", location)
    return Requirement(
        canonicalize_name(egg[1]) if egg else "",
        extras=frozenset(canonicalize_name(extra) for extra in re.findall(r"[\w.-]+", extras)),
        url=location,
        marker=Marker(marker) if marker.strip() else None,
    )


def _fix_for(line: str, error: Exception) -> str:
    if match := re.fullmatch(r"([\w.-]+)\s*=\s*([0-9][\w.]*)(=\S+)?", line):
        return f"that is conda's spelling; write {match[1]}=={match[2]}"
    if match := re.fullmatch(r"([\w.-]+)\s+([0-9][\w.+]*)", line):
        return f"that is how `pip list` prints it; write {match[1]}=={match[2]}"
    if re.match(r"(python3? -m )?pip3? install |[\w.=+-]+ +[A-Za-z]", line):
        return "this looks like a pip command, or several packages; put each package on a line of its own"
    return f"not a requirement ({str(error).splitlines()[0]}); write it like name>=1.0"
