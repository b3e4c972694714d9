"""Makes a clean copy of the user's own project, so that building or running it neither reads nor leaves stale files.

The copy has what git tracks, and whatever else the project's own ignore files let through. It never has the products
of an earlier build, a venv, an earlier bundle, or a secret that git does not track.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from bundler.archive.names import is_litter
from bundler.components.added_folder import Reason, files_of_packs, reason_to_leave_out
from bundler.errors import UsageError
from bundler.events import Note
from bundler.net import git_settings
from bundler.system import limits, process, text

_IGNORE_FILE = ".gitignore"
# setuptools packs whatever an earlier build left in these, including modules that have since been deleted.
_BUILD_PRODUCTS = ("/build/", "/dist/", "*.egg-info/", "/.eggs/", "/.tox/", "/.nox/")
_MOST_NAMED = 8


class _IgnoreRules(NamedTuple):
    folder: Path  # where its patterns start
    patterns: GitIgnoreSpec


class ProjectCopy:
    """The files of the project in a folder. They are listed when this is made, and copied by `write`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._repository = _repository_of(self._folder)
        self._top = self._repository or self._folder
        self.files: list[Path] = []
        self._size = 0
        self._ignored_modules: list[str] = []
        self._left_out: dict[Reason, list[str]] = {}

        above = [parent for parent in reversed(self._folder.parents) if parent.is_relative_to(self._top)]
        rules = [_IgnoreRules(self._folder, GitIgnoreSpec.from_lines(_BUILD_PRODUCTS))]
        rules += _rules_in(self._top / ".git" / "info" / "exclude", self._top)
        for parent in above:
            rules += _rules_in(parent / _IGNORE_FILE, parent)
        self._walk(self._folder, rules, real_parents=(), is_ignored=False)
        # A project in a larger repository often takes its read-me, licence or version from a folder above it.
        self.files += sorted(path for path in self._tracked if path.parent in above and path.is_file())

    def write(self, scratch: Path) -> Path:
        """Copy the files to a new folder in *scratch*, and return the project's own folder in the copy."""
        top = scratch / (self._top.name or "project")  # some builds take their version from the folder's name
        if self._repository:
            _copy_history(self._repository, top)
        project = top / self._folder.relative_to(self._top)
        project.mkdir(parents=True, exist_ok=True)
        for path in self.files:
            copy = top / path.relative_to(self._top)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        return project

    @property
    def notes(self) -> list[Note]:
        """Warnings about what was left out, though the project may need it."""
        lines = [f"{text.some(names, _MOST_NAMED)}: {reason.value}" for reason, names in self._left_out.items()]
        if self._ignored_modules:
            lines.append(f"{text.some(self._ignored_modules, _MOST_NAMED)}: the project's ignore files name them")
        advice = "to keep one, `git add --force` it"
        return [Note("project", f"the copy of your project lacks {line}; {advice}", warning=True) for line in lines]

    @cached_property
    def _tracked(self) -> set[Path]:
        """The files that git tracks, and the folders that hold them."""
        if not self._repository:
            return set()
        files = {self._repository / name for name in _git_names(self._repository, "ls-files", "--recurse-submodules")}
        folders = {file.parent for file in files}
        return files.union(folders, *(folder.parents for folder in folders))

    def _walk(
        self, folder: Path, rules: Sequence[_IgnoreRules], real_parents: tuple[Path, ...], *, is_ignored: bool
    ) -> None:
        """An ignored folder is entered only for the tracked files in it."""
        if folder.resolve() in real_parents:
            return  # a link to a folder that holds it
        real_parents = (*real_parents, folder.resolve())
        rules = [*rules, *_rules_in(folder / _IGNORE_FILE, folder)]
        pack_files = files_of_packs(folder)
        for path in sorted(folder.iterdir()):
            ignored = is_ignored or _is_ignored(path, rules)
            is_tracked = path in self._tracked and path.resolve().is_relative_to(self._top)
            if not is_tracked and self._leaves_out(path, ignored=ignored, is_pack=path.name in pack_files):
                continue
            if path.is_dir():
                self._walk(path, rules, real_parents, is_ignored=ignored and not path.is_symlink())
            elif path.is_file():
                self._take(path)

    def _leaves_out(self, path: Path, *, ignored: bool, is_pack: bool) -> bool:
        name = path.relative_to(self._folder).as_posix()
        if ignored:
            # Builds write _version.py themselves.
            is_module = path.suffix == ".py" and path.stem != "_version"
            if is_module and (path.parent / "__init__.py").is_file():
                self._ignored_modules.append(name)
            return True
        if is_pack or is_litter(path.name):
            return True
        reason = reason_to_leave_out(path, self._top)
        if reason in (Reason.SECRET, Reason.OUTSIDE):
            self._left_out.setdefault(reason, []).append(name)
        return reason is not None

    def _take(self, path: Path) -> None:
        self.files.append(path)
        self._size += path.stat().st_size
        if len(self.files) > limits.PROJECT_FILES or self._size > limits.PROJECT_BYTES:
            raise UsageError(
                f"the project in {self._folder} is too large to copy",
                f"it has more than {limits.PROJECT_FILES} files or {text.size(limits.PROJECT_BYTES)}, "
                f"counted up to {path.relative_to(self._folder)}",
                hint=f"name its data and results in {_IGNORE_FILE}; --add carries a folder of data",
            )


def _rules_in(ignore_file: Path, folder: Path) -> list[_IgnoreRules]:
    if not ignore_file.is_file():
        return []
    lines = [line for line in text.read_text(ignore_file).splitlines() if _is_pattern(line)]
    return [_IgnoreRules(folder, GitIgnoreSpec.from_lines(lines))]


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line, such as a Windows path that ends in a backslash."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _is_ignored(path: Path, rules: Sequence[_IgnoreRules]) -> bool:
    """The nearest file that has a pattern for it decides."""
    ending = "/" if path.is_dir() else ""
    for folder, patterns in reversed(rules):
        verdict = patterns.check_file(path.relative_to(folder).as_posix() + ending).include
        if verdict is not None:
            return verdict
    return False


def _git(folder: Path, *arguments: str | Path, stdin: bytes = b"") -> process.Completed:
    environment = {**git_settings.inherited_environment(), "GIT_OPTIONAL_LOCKS": "0"}
    return process.run(["git", *arguments], stdin=stdin, folder=folder, environment=environment)


def _git_names(folder: Path, command: str, *arguments: str) -> set[str]:
    listed = _git(folder, command, "-z", *arguments)
    return set(filter(None, os.fsdecode(listed.stdout).split("\0"))) if listed.ok else set()


def _repository_of(folder: Path) -> Path | None:
    """The work tree that tracks the project. One that merely lies around it, such as the home folder, is not it."""
    if not (shutil.which("git") and _git_names(folder, "ls-files")):
        return None
    return Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").stdout.strip())).resolve()


def _copy_history(repository: Path, copy: Path) -> None:
    """Builds ask git for the version and the list of files. It gives the answers that it gives in *repository*."""
    cloned = _git(repository, "clone", "--quiet", "--no-checkout", ".", copy.absolute())
    if not cloned.ok:
        raise UsageError(f"git could not copy {repository}", *cloned.last_errors(3), hint="check it with `git fsck`")
    _git(copy, "update-index", "-z", "--index-info", stdin=_git(repository, "ls-files", "-z", "--stage").stdout)
    # A file that was left out of the copy must not count as deleted, or the version would say "dirty".
    unchanged = _git_names(repository, "ls-files") - _git_names(repository, "ls-files", "--modified")
    _git(copy, "update-index", "-z", "--assume-unchanged", "--stdin", stdin=os.fsencode("\0".join(unchanged)))
