"""`Reader`, the base class of each file format, and `Reading`, which gathers what a request's files say."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar

from bundler.errors import UsageError
from bundler.net import urls
from bundler.request.bad_lines import BadLine
from bundler.request.inputs import Inputs
from bundler.request.readers.table import plain_text
from bundler.request.requirement import Requirement
from bundler.system import limits, text

_USUAL_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pixi.lock", "pylock.toml", "renv.lock")
_USUAL_PATTERNS = ("pyproject.toml", "pixi.toml", "environment*.y*ml", "requirements*.txt")


class RequirementRole(Enum):
    """What the requirements in a file are taken as."""

    REQUIREMENT = auto()
    CONSTRAINT = auto()
    OVERRIDE = auto()
    BUILD_CONSTRAINT = auto()


class Language(Enum):
    PYTHON = "Python"
    R = "R"


class LineError(Exception):
    """What is wrong with one requirement, then a semicolon and its fix."""

    def __init__(self, words: str, name: str = "", *, is_source: bool = False) -> None:
        super().__init__(words)
        self.name = name
        self.is_source = is_source


@dataclass(frozen=True)
class InputFile:
    path: Path
    content: str  # its lines end in \n
    role: RequirementRole

    def is_named(self, *patterns: str) -> bool:
        return any(Path(self.path.name.lower()).match(pattern) for pattern in patterns)

    def has(self, pattern: str) -> bool:
        """Whether a line begins with this regular expression."""
        return bool(re.search(f"^(?:{pattern})", self.content, re.MULTILINE))


class Reader(ABC):
    """One format of file."""

    language: ClassVar[Language | None] = Language.PYTHON  # of the packages that it names
    may_be_empty: ClassVar[bool] = False

    @abstractmethod
    def recognises(self, file: InputFile) -> bool:
        """Whether the file has this format, by its name or, since files get renamed, its content. Never raises."""

    @abstractmethod
    def read(self, file: InputFile, reading: Reading) -> None:
        """Add what the file says to *reading*, under `file.role`. Raise UsageError if the whole file is invalid."""


@dataclass
class Reading:
    """One request's files being read: what the user chose, and what has been gathered so far."""

    readers: Callable[[], Sequence[Reader]]  # they are loaded only if a file is read
    inputs: Inputs
    language: Language
    may_build: bool
    extras: frozenset[str]
    groups: frozenset[str]
    programs: frozenset[str]  # those of --with
    overridden: frozenset[str] = frozenset()  # by --override
    _open_paths: list[Path] = field(default_factory=list)
    _already_read: set[tuple[Path, RequirementRole]] = field(default_factory=set)
    _offered_extras: set[str] = field(default_factory=set)
    _offered_groups: set[str] = field(default_factory=set)
    _locked_requirements: set[Requirement] = field(default_factory=set)
    _files_seen: dict[Path, str] = field(default_factory=dict)  # with what reading each would give

    def read(self, path: Path, role: RequirementRole) -> None:
        real_path = Path(os.path.realpath(path))
        if real_path in self._open_paths:
            raise LineError(f"{path.name} includes itself; remove the line")
        if len(self._open_paths) >= limits.REQUIREMENT_NESTING:
            raise LineError(f"files are nested more than {limits.REQUIREMENT_NESTING} deep; flatten them")
        if (real_path, role) in self._already_read:
            return
        if os.path.isdir(path):
            raise UsageError(f"{path} is a folder", hint=suggest_files(files_in(path)) or "name a file in it")
        self._already_read.add((real_path, role))

        file = InputFile(path, plain_text(path), role)
        reader = next(reader for reader in self.readers() if reader.recognises(file))
        if reader.language not in (None, self.language):
            raise _wrong_language(path, self.language)
        if not file.content.strip():
            if not reader.may_be_empty:
                raise UsageError(f"{path} is empty", hint="have its tool write it again")
            if role is RequirementRole.REQUIREMENT:
                self.inputs.warnings.append(f"{path.name} is empty")
        self._open_paths.append(real_path)
        try:
            reader.read(file, self)
        finally:
            self._open_paths.pop()

    def requirements_in(self, path: Path) -> list[Requirement]:
        """Read another file, and return its requirements instead of adding them. Its other settings take effect."""
        start = len(self.inputs.requirements)
        self.read(path, RequirementRole.REQUIREMENT)
        requirements = self.inputs.requirements[start:]
        del self.inputs.requirements[start:]
        return requirements

    def add(self, requirement: Requirement, role: RequirementRole) -> None:
        inputs = self.inputs
        if not requirement.name and role is not RequirementRole.REQUIREMENT:
            raise LineError("it needs a name here; write it like name @ URL")
        if role is RequirementRole.OVERRIDE and requirement.name in self.overridden:
            return  # the user's own override takes the place of a project's
        lists = {
            RequirementRole.REQUIREMENT: inputs.requirements,
            RequirementRole.CONSTRAINT: inputs.constraints,
            RequirementRole.OVERRIDE: inputs.overrides,
            RequirementRole.BUILD_CONSTRAINT: inputs.build_constraints,
        }
        lists[role].append(requirement)

    def add_locked(self, requirements: Collection[Requirement]) -> None:
        """Add the requirements that make up a whole environment."""
        self.inputs.requirements += requirements
        self._locked_requirements.update(requirements)

    @contextmanager
    def catch_errors(self, origin: str, words: str) -> Iterator[None]:
        """Wraps the reading of one requirement. An error is recorded as a bad line, and reading goes on."""
        try:
            yield
        except (LineError, UsageError) as error:
            shown = urls.redact_mistyped(words)[:120]
            reason = " ".join(str(error).split())
            if isinstance(error, UsageError) and error.hint:
                reason += f"; {error.hint}"
            line = BadLine(f"{origin}: {shown}: {reason}")
            if isinstance(error, LineError):
                line = replace(line, name=error.name, is_source=error.is_source)
            if line not in self.inputs.problems:
                self.inputs.problems.append(line)

    def offer(self, path: Path, extras: Collection[str], groups: Collection[str]) -> None:
        """Record the extras and groups that a file has, and say which of them were not asked for."""
        self._offered_extras.update(extras)
        self._offered_groups.update(groups)
        for noun, unused in (("extra", set(extras) - self.extras), ("group", set(groups) - self.groups)):
            if unused:
                which = f"{noun}{'s' if len(unused) > 1 else ''} {names_listed(unused)}"
                self.inputs.remarks.append(f"did not use the {which} of {path.name}: --{noun} NAME adds one")

    def offer_environments(self, path: Path, names: Collection[str], chosen: str) -> None:
        """Record the environments that a file has, of which --group chooses one."""
        self._offered_groups.update(names)
        if others := set(names) - {chosen}:
            self.inputs.remarks.append(
                f"took the environment {chosen} of {path.name}: --group NAME takes another, of {names_listed(others)}"
            )

    def leave_out_own_code(self, names: Collection[str], folders: Iterable[Path]) -> None:
        """Record the user's own projects in a lock, whose requirements travel and whose code does not."""
        self.inputs.projects += folders
        self.inputs.metadata_edits.own_projects.update(names)

    def saw_lock(self, path: Path) -> None:
        """Record a lock beside a file that was read. It gets a note unless it is read too."""
        self._files_seen[path] = "give it to -r for exactly its releases"

    def saw_project(self, path: Path) -> None:
        """Record a pyproject.toml that the file beside it does not refer to. It gets a note unless it is read too."""
        self._files_seen[path] = "give it to -r too, for what the project itself needs"

    def require_choices_were_offered(self) -> None:
        require_offered("extra", self.extras, self._offered_extras)
        require_offered("group", self.groups, self._offered_groups)

    def finish(self) -> Inputs:
        inputs = self.inputs
        published = [each for each in inputs.requirements if not each.is_own_project]
        inputs.locked = bool(self._locked_requirements) and self._locked_requirements.issuperset(published)
        inputs.requirements[:] = [
            replace(each, is_locked=True) if each in self._locked_requirements else each for each in inputs.requirements
        ]
        paths_read = {path for path, _ in self._already_read}
        for path, advice in self._files_seen.items():
            if Path(os.path.realpath(path)) not in paths_read:
                inputs.remarks.append(f"did not use {path.name}: {advice}")
        return inputs


def require_offered(noun: str, chosen: Iterable[str], offered: Collection[str]) -> None:
    unknown = set(chosen).difference(offered)
    if not unknown:
        return
    if offered:
        hint = f"choose from {names_listed(offered)}"
    else:
        hint = f"--{noun} goes with a pyproject.toml or a lock that has {noun}s, given to -r"
    raise UsageError(f"there is no {noun} called {text.listing(sorted(unknown), 'or')}", hint=hint)


def names_listed(names: Iterable[str]) -> str:
    return text.some(sorted(names), most=30)


def files_in(folder: Path) -> list[Path]:
    """The files in a folder that look as if `-r` could read them, the most exact first."""
    paths = []
    for pattern in (*_USUAL_LOCKS, *_USUAL_PATTERNS):
        paths += sorted(folder.glob(pattern))
    return paths


def suggest_files(paths: Sequence[Path]) -> str | None:
    flags = [f"`-r {text.quoted(path)}`" for path in paths[:4]]
    return f"give {text.listing(flags, 'or')}" if flags else None


def _wrong_language(path: Path, language: Language) -> UsageError:
    if language is Language.R:
        hint = "name R packages on the command line, like `luz torch==0.13.0`"
        return UsageError(f"{path} is not a renv.lock, the only file that `--kind r` reads", hint=hint)
    return UsageError(f"{path} lists R packages", hint="add `--kind r`")
