"""pylock.toml (PEP 751). `PylockFile` parses one, for `--locked` and for the reader behind `-r` and `-c` alike."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from packaging import pylock
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename

from bundler.errors import UsageError
from bundler.net import hashes, urls
from bundler.net.link import Link
from bundler.request.readers.lock import add_lock, file_url, not_covered, other_than_pypi
from bundler.request.readers.reader import InputFile, Reader, Reading
from bundler.request.readers.requirement_line import git_url, with_subdirectory
from bundler.request.readers.table import Table, parse_toml
from bundler.request.requirement import Requirement
from bundler.target import tags
from bundler.target.model import Target

Artifact = (
    pylock.PackageVcs | pylock.PackageDirectory | pylock.PackageArchive | pylock.PackageWheel | pylock.PackageSdist
)


@dataclass(frozen=True, eq=False)
class LockedFile:
    """One wheel, sdist, archive, folder or repository of a locked package."""

    package: pylock.Package
    link: Link  # with neither a URL nor a path if the lock gives only a path, and nothing is there
    subdirectory: str
    is_source_tree: bool


class PylockReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        is_marked = file.has("lock-version =") and file.has("created-by =")
        return file.is_named("pylock.toml", "pylock.*.toml") or is_marked

    def read(self, file: InputFile, reading: Reading) -> None:
        lock = PylockFile(parse_toml(file.content, file.path), reading)
        releases = {locked: _release(locked, file.path) for locked in lock.files.values()}
        add_lock(releases.values(), lambda target: [releases[locked] for locked in lock.select(target)], file, reading)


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

        self.files: dict[int, LockedFile] = {}  # by the id of the artifact, which is not hashable
        for package in self._lock.packages:
            if package.directory and Path(package.directory.path) == Path() and not with_own_project:
                reading.leave_out_own_code([package.name], [self.path.parent])
                continue
            artifacts = (package.vcs, package.directory, package.archive, package.sdist, *(package.wheels or ()))
            for artifact in filter(None, artifacts):
                is_tree = isinstance(artifact, pylock.PackageDirectory | pylock.PackageVcs)
                subdirectory = getattr(artifact, "subdirectory", None) or ""
                self.files[id(artifact)] = LockedFile(package, _link(artifact, self.path.parent), subdirectory, is_tree)

    def select(self, target: Target) -> list[LockedFile]:
        """The best file of each package that the target takes."""
        selection = self._lock.select(
            environment=cast(Any, tags.marker_values(target)),
            tags=[Tag(*tag.split("-")) for tag in tags.tag_ranks(target)],
            extras=self._extras,
            dependency_groups=self._groups,
        )
        try:
            return [self.files[id(artifact)] for _, artifact in selection if id(artifact) in self.files]
        except pylock.PylockSelectError as error:
            raise not_covered(self.path, target, str(error)) from error


def _link(artifact: Artifact, folder: Path) -> Link:
    path = urls.local_path(artifact.path or "", folder)
    if isinstance(artifact, pylock.PackageDirectory):
        return Link(path.resolve().name, path=path)
    if isinstance(artifact, pylock.PackageVcs):
        repository = artifact.url or file_url(path)
        return Link(urls.filename(repository), git_url(repository, artifact.commit_id, subdirectory=""))

    url = artifact.url or ""
    if url.startswith("file:") and not path.is_file():
        path = urls.local_path(url)
    filename = urls.filename(url or path.name) if isinstance(artifact, pylock.PackageArchive) else artifact.filename
    url, _, fragment = url.partition("#")
    stated = hashes.in_table(artifact.hashes) + hashes.in_fragment(fragment)
    link = Link(
        filename,
        url if urls.is_remote(url) else None,
        hashes.sha256_among(stated),
        artifact.size,
        hash_origin="lock",
        user_hashes=hashes.all_of(stated, f"{filename} in the lock"),
    )
    return replace(link, path=path) if path.is_file() else link


def _release(locked: LockedFile, lock_path: Path) -> Requirement:
    package, link = locked.package, locked.link
    is_listed_wheel = package.wheels and link.filename.endswith(".whl")
    version = parse_wheel_filename(link.filename)[1] if is_listed_wheel else package.version
    release = Requirement(package.name, SpecifierSet(f"=={version}" if version else ""), hashes=link.user_hashes)
    url = file_url(link.path) if link.path else link.url
    if not url:
        # A bundle's own lock has only paths. Away from the bundle, an index may have the same bytes.
        return replace(release, index=other_than_pypi(package.index or ""), origin=str(lock_path))
    return replace(release, url=with_subdirectory(url, locked.subdirectory), origin=str(lock_path))
