"""Requirements as people have them: on the command line, in pip's file format, or in a pyproject.toml.

Reading never stops at a bad line. Each goes into ``problems`` with its place and its fix, so that one run tells all.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from bundler.errors import BundleError, UsageError
from bundler.format.manifest import SHA256
from bundler.net import urls
from bundler.request.model import Request
from bundler.request.spec import read_toml
from bundler.request.want import COMMAND_LINE, Want
from bundler.system import limits, text

_VARIABLE = re.compile(r"\$\{([A-Za-z0-9_]+)\}")
_SECRET_NAME = re.compile(r"TOKEN|PASS|SECRET|KEY|CRED|AUTH|PAT\b", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[\w=-]{6,}")
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])\s*=?\s*(.*)")
_URL = re.compile(r"(git\+)?(https?|file|ssh|git):", re.IGNORECASE)
_ARCHIVES = (".whl", ".tar.gz", ".zip", ".tgz", ".tar.bz2")
_SHORT = {"-r": "--requirement", "-c": "--constraint", "-i": "--index-url", "-f": "--find-links", "-e": "--editable"}
_OF_NO_EFFECT = ("--only-binary", "--prefer-binary", "--no-cache-dir", "--use-feature")
_IGNORED = {
    "--trusted-host": "certificates are always verified; give --cert for a private CA",
    "--no-binary": "published wheels are preferred to building",
}


class _LineError(Exception):
    """What is wrong with a line, and its fix."""


@dataclass
class Inputs:
    wants: list[Want] = field(default_factory=list)
    constraints: list[Want] = field(default_factory=list)
    # Each address comes with the place that named it.
    index_urls: list[tuple[str, str]] = field(default_factory=list)
    extra_index_urls: list[tuple[str, str]] = field(default_factory=list)
    find_links: list[tuple[str, str]] = field(default_factory=list)
    overrides: list[Want] = field(default_factory=list)  # each replaces every requirement on its package
    locked: bool = False  # the wants are a whole environment, to which nothing may be added
    pre: bool = False
    no_index: bool = False
    require_hashes: bool = False
    secrets: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def expand(self, words: str) -> str:
        """Fill in each ${VARIABLE}. A value that may be a secret is remembered, so that it is never shown or stored."""

        def value_of(match: re.Match[str]) -> str:
            value = os.environ.get(match[1])
            if value is None:
                raise UsageError(f"the variable {match[1]} is not set; set it")
            if (len(value) > 3 and _SECRET_NAME.search(match[1])) or ("://" in words and _TOKEN.fullmatch(value)):
                self.secrets[value] = match[0]
            return value

        return _VARIABLE.sub(value_of, words)


def logical_lines(content: str) -> Iterator[tuple[int, str]]:
    """Lines with continuations joined and comments gone, each with the number of its first line."""
    start, pieces = 1, []
    for number, line in enumerate([*re.split(r"\r\n?|\n", content), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", re.sub(r"[\u200b\ufeff]", "", line).replace("\xa0", " ")).rstrip()
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if joined := "".join(pieces).strip():
                yield start, joined
            start, pieces = number + 1, []


class Reader:
    def __init__(self, *, may_build: bool) -> None:
        self.inputs = Inputs()
        self._may_build = may_build
        self._open: list[Path] = []
        self._done: set[tuple[Path, bool]] = set()

    def add(self, line: str, origin: str, folder: Path = Path(), *, constraint: bool = False) -> None:
        try:
            expanded = self.inputs.expand(line).strip()
            if expanded.startswith("-"):
                self._option(expanded, origin, folder, constraint)
            else:
                want = self._want(expanded, origin, folder)
                (self.inputs.constraints if constraint else self.inputs.wants).append(want)
        except (_LineError, UsageError) as error:
            shown = urls.redact(re.sub(r"://\S*@", "://", line))[:120]
            self.inputs.problems.append(f"{origin}: {shown}: {' '.join(str(error).split())}")

    def add_pins(self, pins: Iterable[tuple[str, str, str]], *, constraint: bool) -> None:
        """Take the pins of :func:`settings.pins_from_variables`, for the packages that the request leaves unpinned."""
        for name, line, variable in pins:
            wants = (*self.inputs.wants, *self.inputs.constraints)
            if not any(want.name == name and (want.specifier or want.url) for want in wants):
                self.add(line, variable, constraint=constraint)
                self.inputs.remarks.append(f"pinned {line}, from {variable}")

    def read(self, path: Path, *, constraint: bool = False) -> None:
        identity = Path(os.path.realpath(path))
        if identity in self._open:
            raise _LineError(f"{path.name} includes itself; remove the line")
        if len(self._open) >= limits.REQUIREMENT_NESTING:
            raise _LineError(f"files are nested more than {limits.REQUIREMENT_NESTING} deep; flatten them")
        if (identity, constraint) in self._done:
            return
        self._done.add((identity, constraint))
        self._open.append(identity)
        try:
            if path.suffix.lower() == ".toml":
                lines = [(str(path), line) for line in _project_dependencies(path)]
            else:
                lines = [(f"{path}:{number}", line) for number, line in logical_lines(text.read_text(path))]
            for origin, line in lines:
                self.add(line, origin, path.parent, constraint=constraint)
        finally:
            self._open.pop()

    def _option(self, line: str, origin: str, folder: Path, constraint: bool) -> None:
        match = _OPTION.fullmatch(line)
        name, value = (_SHORT.get(match[1], match[1]), match[2]) if match else (line, "")
        inputs = self.inputs
        if re.search(r";\s*\w", value) and name != "--editable":
            raise _LineError("option lines take no markers; remove it, and put it on the requirements that need it")
        value, *more = re.split(r"(?:^|\s+)(?=--[a-z]|-[rcif]\s)", value, maxsplit=1)
        value = value.strip("\"'")
        addresses = {
            "--index-url": inputs.index_urls,
            "--extra-index-url": inputs.extra_index_urls,
            "--find-links": inputs.find_links,
        }
        if (not value and name in (*addresses, *_SHORT.values())) or "\0" in value:
            raise _LineError("it needs a value; add one")
        if name in ("--requirement", "--constraint"):
            if urls.is_remote(value):
                raise _LineError("a file cannot be included by URL; download it and name the copy")
            self.read(_existing(value, folder) or folder / value, constraint=constraint or name == "--constraint")
        elif name in addresses:
            path = None if urls.is_remote(value) else _existing(value, folder)
            addresses[name].append((path.absolute().as_uri() if path else urls.check_url(value), origin))
        elif name == "--editable":
            if not self._may_build:
                raise _LineError(
                    "an editable install cannot travel; remove it, or add --build-sdists to carry a wheel of it"
                )
            inputs.wants.append(self._want(value, origin, folder))
        elif name == "--pre":
            inputs.pre = True
        elif name == "--require-hashes":
            inputs.require_hashes = True
        elif name == "--no-index":
            inputs.no_index = True
        elif name in _IGNORED:
            inputs.remarks.append(f"ignored {name}: {_IGNORED[name]}")
        elif name not in _OF_NO_EFFECT:
            raise _LineError(f"{name} is not an option of requirement files; remove it")
        for rest in more:
            self._option(rest, origin, folder, constraint)

    def _want(self, line: str, origin: str, folder: Path) -> Want:
        line, *options = re.split(r"\s+(?=--[a-z]|-[fi]\s)", line)
        hashes = [re.sub(r"--hash[=\s]+", "", option).lower() for option in options if option.startswith("--hash")]
        # As copied from pytorch.org: the index on the same line as the packages.
        for option in options:
            if not option.startswith("--hash"):
                self._option(option, origin, folder, False)
        sha256s = frozenset(each[7:] for each in hashes if each.startswith("sha256:") and SHA256.fullmatch(each[7:]))
        if hashes and not sha256s:
            raise _LineError("it has no valid sha256 hash; write --hash=sha256: and 64 hex digits")
        try:
            want = _located(line) or Want.of(Requirement(line))
            want = self._with_location(want, folder) if want.url else want
            if want.marker:
                want.marker.evaluate()  # one that cannot be evaluated would drop the line in silence
        except (ValueError, RecursionError) as error:
            raise _LineError(_fix_for(line, error)) from None
        if want.name.endswith(("-txt", "-toml", "-in")) and os.path.isfile(line):
            raise _LineError("that is a file; give it with -r")
        if want.name == "pkg-resources":
            raise _LineError("this is an accident of Debian's pip, and no package; remove it")
        return replace(want, hashes=sha256s, origin=origin)

    def _with_location(self, want: Want, folder: Path) -> Want:
        url = want.url or ""
        if not _URL.match(url) or url.lower().startswith("file:"):
            path = _existing(url.partition("#")[0], folder)
            if not path:
                fix = f"write {want.name}==VERSION in its place" if want.name else "correct the path or remove the line"
                raise _LineError(f"that path is not on this machine; {fix}")
            url = path.absolute().as_uri() + "".join(url.partition("#")[1:])
        elif urls.is_remote(url):
            urls.check_url(url)
        if urls.filename(url).endswith(".whl"):
            name, version, _, _ = parse_wheel_filename(urls.filename(url))
            if want.name not in ("", name):
                raise _LineError(f"that is a wheel of {name}; correct the name")
            return replace(want, name=name, url=url, specifier=SpecifierSet(f"=={version}"))
        if not self._may_build:
            raise _LineError("this is source code; add --build-sdists to build it here, which runs its code")
        return replace(want, url=url)


def read_requirements(request: Request) -> Reader:
    reader = Reader(may_build=request.build_sdists)
    for line in request.requirements:
        reader.add(line, COMMAND_LINE)
    for path in request.requirement_files:
        reader.read(path)
    for path in request.constraint_files:
        reader.read(path, constraint=True)
    return reader


def problems_error(problems: Sequence[str], kind: type[BundleError] = UsageError) -> BundleError:
    return kind(
        f"the requirements have {text.plural(len(problems), 'problem')}",
        *problems,
        hint="nothing was changed or unpinned; mend them and run again",
    )


def _existing(location: str, folder: Path) -> Path | None:
    """pip takes some paths from the file's folder and some from the current one, so try both."""
    spellings = dict.fromkeys([location, location.replace("\\", "/")])
    paths = (urls.local_path(spelling, base) for spelling in spellings for base in (folder, Path()))
    return next((path for path in paths if os.path.exists(path)), None)


def _located(line: str) -> Want | None:
    """A line that is a URL or a path, with no name before it."""
    location, _, marker = line.partition("; " if _URL.match(line) else ";")
    location = location.strip().strip("\"'")
    match = re.fullmatch(r"(.*?)(?:\[([\w ,.-]*)\])?", location, re.DOTALL)
    if not match or re.match(r"[\w.-]+\s*(\[.*\])?\s*@", line):
        return None
    location = match[1]
    if not (
        _URL.match(location)
        or location.startswith((".", "~"))
        or re.search(r"[/\\]", location)
        or location.endswith(_ARCHIVES)
    ):
        return None
    egg = re.search(r"[#&]egg=([\w.-]+)", location)
    extras = frozenset(canonicalize_name(extra.strip()) for extra in (match[2] or "").split(",") if extra.strip())
    return Want(
        canonicalize_name(egg[1]) if egg else "",
        extras=extras,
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


def _project_dependencies(path: Path) -> list[str]:
    project: Any = read_toml(path).get("project")
    lines = project.get("dependencies", []) if isinstance(project, dict) else None
    if not isinstance(lines, list) or "dependencies" in str(project.get("dynamic")).split("'"):
        raise UsageError(
            f"{path} does not list its dependencies under [project]",
            hint="export them to a requirements file, or name the project's folder with --build-sdists; give a "
            "pylock.toml to --locked, and a spec to --spec",
        )
    return [str(line) for line in lines]
