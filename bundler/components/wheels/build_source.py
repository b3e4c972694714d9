"""Puts what is to be built into a folder: unpacks an sdist, checks out a repository, or finds a local project."""

from __future__ import annotations

import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

from bundler.archive import unpacker
from bundler.archive.members import Member
from bundler.components.project_copy import ProjectCopy
from bundler.errors import BundleError, IntegrityError, UsageError
from bundler.net import urls
from bundler.net.client import Client
from bundler.net.git import Checkout, GitRepository
from bundler.net.link import Link
from bundler.net.verified import VerifiedFile


@dataclass(frozen=True)
class SourceTree:
    name: str
    origin: str  # where it came from, for the manifest
    root: Path
    subdirectory: str  # where the project lies under the root
    content_id: str | None  # a hash or a commit. None for the user's own folder, which can change at any time.
    own_files: ProjectCopy | None = None  # of the user's own folder

    @property
    def project(self) -> Path:
        return self.root / self.subdirectory

    @property
    def identity(self) -> str | None:
        return self.content_id and f"{self.content_id}/{self.subdirectory}"

    def project_to_build(self, scratch: Path) -> Path:
        """A copy under *scratch*, so that what a failed try leaves behind cannot reach the next one's wheel."""
        if self.own_files:
            return self.own_files.write(scratch) / self.subdirectory
        # Some builds take their version from the folder's name.
        return shutil.copytree(self.root, scratch / self.root.name, symlinks=True) / self.subdirectory


def lay_out(client: Client, source: Link, subdirectory: str, folder: Path) -> SourceTree:
    """*folder* does not exist yet, and is there to be filled."""
    folder.mkdir()
    content_id = own_files = None
    if source.url and not urls.is_remote(source.url):
        repository = GitRepository.parse(source.url)
        content_id = Checkout(client.session, repository, folder).fetch()["."]
        root, origin = folder, repository.origin(content_id)
    elif source.path and source.path.is_dir():
        root, origin = source.path, "a local project"  # the folder's name is the host's own
        own_files = ProjectCopy(root)
        for note in own_files.notes:
            client.session.listener.note(note)
    else:
        sdist = client.downloader.verified(source)
        content_id = sdist.sha256
        root = _unpack_sdist(sdist, source.filename, folder)
        origin = f"{source.url or source.filename}#sha256={sdist.sha256}"

    tree = SourceTree(source.filename, origin, root, subdirectory, content_id, own_files)
    if not tree.project.is_dir():
        raise UsageError(f"{source.filename} has no folder {subdirectory}", hint="check #subdirectory= in its URL")
    return tree


def unpack_zip(archive: VerifiedFile, filename: str, folder: Path) -> list[Member]:
    with archive.path.open("rb") as file:
        return unpacker.unpack(file, filename, archive.size, archive.sha256, folder)


def _unpack_sdist(sdist: VerifiedFile, filename: str, folder: Path) -> Path:
    """Return the root of the source, which is usually the archive's one folder."""
    if filename.endswith(".zip"):
        unpack_zip(sdist, filename, folder)
    else:
        _unpack_tar(sdist, filename, folder)
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _unpack_tar(sdist: VerifiedFile, filename: str, folder: Path) -> None:
    if not hasattr(tarfile, "data_filter"):
        raise BundleError("this Python cannot unpack an sdist safely", hint="use 3.10.12, 3.11.4 or later")
    try:
        with tarfile.open(sdist.path) as tar:
            tar.extractall(folder, filter="data")
    except (tarfile.TarError, EOFError) as error:
        raise IntegrityError(f"{filename} is not a safe archive", str(error), hint="tell its publisher") from error
