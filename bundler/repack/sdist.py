"""Reads an sdist, which is untrusted, as a tree of files that can be listed, matched and read.

The contents go one after another into a single scratch file, so no name from the archive is ever a path on this host.
"""

from __future__ import annotations

import gzip
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import IO, cast

from bundler.archive import names
from bundler.archive.members import ZIP_ERRORS, can_decode
from bundler.repack.declined import DeclinedError
from bundler.system import limits, text

MOST_MEMBERS = 100_000
MOST_UNPACKED_BYTES = 2**30
# tarfile reads extended headers whole, and keeps them. A member may use what earlier ones have left.
_HEADER_BYTES_AT_FIRST, _HEADER_BYTES_PER_MEMBER = 2**16, 3072
_MOST_GLOBAL_HEADERS = 20  # each is copied to every member
_MOST_LOOKS = 20_000_000  # at a name, in all listing and matching; a project of 10,000 files takes under a tenth
_LONGEST_PATH = 1000
_CHUNK = 2**20
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, RecursionError, *ZIP_ERRORS)


@dataclass(frozen=True)
class _Stored:
    offset: int
    size: int
    is_executable: bool


class _MeteredStream:
    """Stops the reader of a tar from taking more bytes than it has been allowed."""

    def __init__(self, stream: gzip.GzipFile) -> None:
        self._stream = stream
        self.allowance = _HEADER_BYTES_AT_FIRST

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if self.allowance < 0:
            raise DeclinedError("its archive has a header of absurd size")
        return self._stream.read(size)


class Sdist:
    """Paths are relative to the archive's one top folder, which is itself the folder ""."""

    def __init__(self, archive: IO[bytes], filename: str, scratch: IO[bytes]) -> None:
        """*scratch* is an empty file, which must stay open for as long as this is used."""
        self._scratch = scratch
        self._files: dict[str, _Stored] = {}
        self._folders: dict[str, set[str]] = {"": set()}
        self._top: str | None = None
        self._members = 0
        self._looks = 0
        try:
            if filename.endswith(".zip"):
                self._read_zip(archive)
            else:
                self._read_tar(archive)
        except _DAMAGE as error:
            raise DeclinedError("its archive is damaged") from error
        if both := self._files.keys() & self._folders.keys():
            raise DeclinedError(f"its {min(both)!r} is both a file and a folder")

    def is_file(self, path: str) -> bool:
        return path in self._files

    def is_folder(self, path: str) -> bool:
        return path in self._folders

    def is_executable(self, path: str) -> bool:
        return self._files[path].is_executable

    def size(self, path: str) -> int:
        return self._files[path].size

    def names_in(self, folder: str) -> list[str]:
        inner = self._folders.get(folder, ())
        self._count_looks(1 + len(inner))
        return sorted(inner)

    def matches(self, name: str, patterns: Sequence[str]) -> bool:
        """As `fnmatch` does, whatever the host's view of case."""
        self._count_looks(sum(1 + len(pattern) // 20 for pattern in patterns))
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    def _count_looks(self, looks: int) -> None:
        self._looks += looks
        if self._looks > _MOST_LOOKS:
            raise DeclinedError("its patterns for files are too involved to follow")

    def walk(self, folder: str, *, hidden: bool = True) -> Iterator[str]:
        """Every file and folder below *folder*. Without *hidden*, names that begin with a dot are passed over."""
        ahead = [folder]
        while ahead:
            parent = ahead.pop()
            for name in self.names_in(parent):
                if hidden or not name.startswith("."):
                    path = posixpath.join(parent, name)
                    ahead.append(path)
                    yield path

    def glob(self, pattern: str, *, recursive: bool = True, hidden: bool = False) -> list[str]:
        """The files and folders that `glob.glob` would find. With *hidden*, a wildcard matches a leading dot too."""
        found = {""}
        for part in inside(pattern).split("/"):
            matches: set[str] = set()
            for folder in filter(self.is_folder, found):
                if part == "**" and recursive:
                    matches.update([folder], self.walk(folder, hidden=hidden))
                else:
                    matches.update(self._matching(folder, part, hidden or part.startswith(".")))
            found = matches
        return sorted(found)

    def _matching(self, folder: str, pattern: str, hidden: bool) -> Iterator[str]:
        for name in self.names_in(folder):
            if self.matches(name, [pattern]) and (hidden or not name.startswith(".")):
                yield posixpath.join(folder, name)

    def chunks(self, path: str) -> Iterator[bytes]:
        stored = self._files[path]
        for start in range(0, stored.size, _CHUNK):
            self._scratch.seek(stored.offset + start)
            yield self._scratch.read(min(_CHUNK, stored.size - start))

    def read(self, path: str) -> bytes:
        if not self.is_file(path):
            raise DeclinedError(f"it lacks {path}")
        if self.size(path) > limits.TEXT_FILE_BYTES:
            raise DeclinedError(f"its {path} is over {text.size(limits.TEXT_FILE_BYTES)}")
        return b"".join(self.chunks(path))

    def read_text(self, path: str) -> str:
        return text.decode(self.read(path)).replace("\r\n", "\n")

    def _read_tar(self, archive: IO[bytes]) -> None:
        links = {}
        stream = _MeteredStream(gzip.GzipFile(fileobj=archive, mode="rb"))
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|", encoding="utf-8") as tar:
            for member in tar:
                path = self._admit(member.name)
                if member.size < 0 or member.issparse() or len(tar.pax_headers) > _MOST_GLOBAL_HEADERS:
                    raise tarfile.ReadError(member.name)
                stream.allowance += _HEADER_BYTES_PER_MEMBER + (member.size if member.isfile() else 0)
                if member.isfile():
                    self._store(path, cast(IO[bytes], tar.extractfile(member)), member.size, member.mode)
                elif member.issym():
                    links[path] = posixpath.join(posixpath.dirname(path), member.linkname)
                elif member.islnk():
                    links[path] = self._admit(member.linkname)
                elif not member.isdir():
                    raise DeclinedError(f"its {path!r} is neither a file nor a folder")

        for path, pointed_at in links.items():
            stored = self._files.get(posixpath.normpath(pointed_at))
            if not stored:
                raise DeclinedError(f"its {path!r} is a link to something other than one of its own files")
            self._add(path, stored)

    def _read_zip(self, archive: IO[bytes]) -> None:
        with zipfile.ZipFile(archive) as zipped:
            for member in zipped.infolist():
                path = self._admit(member.orig_filename)
                mode = member.external_attr >> 16
                if stat.S_ISLNK(mode):
                    raise DeclinedError(f"its {path!r} is a link")
                if not can_decode(member):
                    raise DeclinedError("its archive is encrypted, or compressed in an unusual way")
                if not member.is_dir():
                    with zipped.open(member) as content:
                        self._store(path, content, member.file_size, mode)

    def _admit(self, name: str) -> str:
        """The path of a member below the top folder."""
        self._members += 1
        if max(self._members, len(self._folders)) > MOST_MEMBERS:
            raise DeclinedError(f"it has over {MOST_MEMBERS:,} files or folders")
        name = name.removeprefix("./").removesuffix("/")
        if name in ("", "."):
            return ""
        if len(name) > _LONGEST_PATH or not _is_plain_text(name):
            raise DeclinedError(f"the name {name[:80]!r} in it is too long, or is not plain text")
        if risk := names.escape_risk(name, windows=False):
            raise DeclinedError(f"the name {name!r} in it is not safe: {risk}")
        top, _, path = name.partition("/")
        if names.is_litter(top):
            return top
        self._top = self._top or top
        if top != self._top:
            raise DeclinedError("its files are not all in one folder")
        return path

    def _store(self, path: str, content: IO[bytes], size: int, mode: int) -> None:
        offset = self._scratch.tell()
        if offset + size > MOST_UNPACKED_BYTES:
            raise DeclinedError(f"it unpacks to over {text.size(MOST_UNPACKED_BYTES)}")
        while chunk := content.read(_CHUNK):
            self._scratch.write(chunk)
        self._add(path, _Stored(offset, self._scratch.tell() - offset, bool(mode & stat.S_IXUSR)))

    def _add(self, path: str, stored: _Stored) -> None:
        self._files[path] = stored
        while path:
            path, name = posixpath.split(path)
            siblings = self._folders.setdefault(path, set())
            if name in siblings:
                break
            siblings.add(name)


def _is_plain_text(name: str) -> bool:
    """No control character, and no byte that was not UTF-8. `isprintable` would depend on the host's Unicode tables."""
    return not any(character < " " or "\ud800" <= character <= "\udfff" for character in name)


def inside(*parts: str) -> str:
    """A path that a build file gives, in the form that `Sdist` takes."""
    path = posixpath.normpath(posixpath.join("", *parts))
    if len(path) > _LONGEST_PATH:
        raise DeclinedError("its build uses a path of absurd length")
    if path.startswith("/") or path.partition("/")[0] == ".." or "\\" in path:
        raise DeclinedError(f"its build uses the path {path!r}, which is not inside it")
    return "" if path == "." else path
