"""pylock.toml, the standard's lock. `--locked` plans one without solving; `-r` and `-c` come here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from packaging import pylock
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename

from bundler.errors import NoSolutionError, UsageError
from bundler.net import urls
from bundler.request.readers.lock import Lock, add_lock, file_url, other_than_pypi
from bundler.request.readers.reader import InputFile, Reader, Reading
from bundler.request.readers.requirement_line import git_url, within
from bundler.request.readers.table import Table, parse_toml
from bundler.request.requirement import Requirement
from bundler.target import tags
from bundler.target.model import Target

Artifact = (
    pylock.PackageVcs | pylock.PackageDirectory | pylock.PackageArchive | pylock.PackageWheel | pylock.PackageSdist
)


class PylockReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        return file.is_named("pylock.toml", "pylock.*.toml") or (
            file.has("lock-version =") and file.has("created-by =")
        )

    def read(self, file: InputFile, reading: Reading) -> None:
        lock = PylockFile(parse_toml(file.content, file.path), reading)
        releases = {
            id(artifact): _release(package, artifact, file.path)
            for package in lock.packages
            for artifact in _artifacts(package)
        }

        def select(target: Target) -> Iterator[Requirement]:
            return (releases[id(artifact)] for _, artifact in lock.select(target))

        add_lock(Lock(list(releases.values()), select), file, reading)


class PylockFile:
    """A valid lock, with the extras and groups that were chosen of it."""

    def __init__(self, document: Table, reading: Reading, *, with_own_project: bool = False) -> None:
        self.path = document.path
        try:
            self._lock = pylock.Pylock.from_dict(document.data)
        except pylock.PylockValidationError as error:
            raise UsageError(f"{self.path} is not a valid pylock.toml", str(error), hint="export it again") from error
        extras = set(self._lock.extras or ())
        groups: set[str] = set(map(canonicalize_name, self._lock.dependency_groups or ()))
        default_groups: set[str] = set(map(canonicalize_name, self._lock.default_groups or ()))
        reading.offer(self.path, extras, groups - (default_groups - reading.groups))
        self._extras = reading.extras & extras
        self._groups = default_groups | (reading.groups & groups)

        self.packages: Sequence[pylock.Package] = self._lock.packages
        self._own_projects = [package for package in self.packages if _is_own_project(package) and not with_own_project]
        for package in self._own_projects:
            reading.inputs.projects.append(self.path.parent)
            reading.inputs.remarks.append(f"carried what {package.name} needs: its own code is not in the bundle")

    def select(self, target: Target) -> list[tuple[pylock.Package, Artifact]]:
        """Each package that the target takes, with its best file."""
        selection = self._lock.select(
            environment=cast(Any, tags.marker_values(target)),
            tags=[Tag(*tag.split("-")) for tag in tags.tag_ranks(target)],
            extras=self._extras,
            dependency_groups=self._groups,
        )
        try:
            return [(package, artifact) for package, artifact in selection if package not in self._own_projects]
        except pylock.PylockSelectError as error:
            raise NoSolutionError(
                f"{self.path} does not cover {target.describe()}",
                str(error),
                hint="give the --platform and --python that it was made for",
            ) from error


def _is_own_project(package: pylock.Package) -> bool:
    return bool(package.directory and Path(package.directory.path) == Path())


def _artifacts(package: pylock.Package) -> Iterator[Artifact]:
    yield from filter(None, (package.vcs, package.directory, package.archive, package.sdist))
    yield from package.wheels or ()


def _release(package: pylock.Package, artifact: Artifact, lock_path: Path) -> Requirement:
    version = (
        parse_wheel_filename(artifact.filename)[1] if isinstance(artifact, pylock.PackageWheel) else package.version
    )
    release = Requirement(package.name, SpecifierSet(f"=={version}" if version else ""), origin=str(lock_path))
    path = urls.local_path(artifact.path or "", lock_path.parent)
    if isinstance(artifact, pylock.PackageDirectory):
        return replace(release, url=within(file_url(path), artifact.subdirectory or ""))
    if isinstance(artifact, pylock.PackageVcs):
        repository = artifact.url or file_url(path)
        return replace(release, url=git_url(repository, artifact.commit_id, artifact.subdirectory or ""))

    sha256 = artifact.hashes.get("sha256", "").lower()
    release = replace(release, hashes=frozenset([sha256] if sha256 else []))
    url = file_url(path) if artifact.path and path.is_file() else artifact.url
    if not url:
        # A bundle's own lock has only paths. Away from the bundle, an index may have the same bytes.
        return replace(release, index=other_than_pypi(package.index or ""))
    subdirectory = artifact.subdirectory if isinstance(artifact, pylock.PackageArchive) else None
    return replace(release, url=within(url, subdirectory or ""))
