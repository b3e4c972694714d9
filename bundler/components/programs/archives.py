"""Reads a conda package, of either format, without linking it."""

from __future__ import annotations

import json
import os
import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import zstandard

from bundler.archive.names import escape_risk
from bundler.errors import IntegrityError

_MALFORMED = (tarfile.TarError, zipfile.BadZipFile, zstandard.ZstdError, EOFError, KeyError, ValueError)
_UNREADABLE = (*_MALFORMED, OSError)


class CondaArchive(NamedTuple):
    path: Path
    name: str  # says which format it has, as a path in the cache does not

    def read(self, member: str) -> bytes:
        content = self._read_if_there(member)
        if content is None:
            raise self._unreadable(f"it lacks {member}")
        return content

    def sizes(self) -> dict[str, int]:
        """The size of each file that linking it makes, by its path in the prefix."""
        listing = self._read_if_there("info/paths.json")
        if listing is None:  # packages from before 2017 list only names
            return dict.fromkeys(self.read("info/files").decode().splitlines(), 0)
        try:
            return {entry["_path"]: entry.get("size_in_bytes", 0) for entry in json.loads(listing)["paths"]}
        except (ValueError, LookupError, TypeError) as error:
            raise self._unreadable("its info/paths.json is not a list of files") from error

    def library_names(self) -> set[str]:
        """The names of its shared libraries for Linux, such as libGL.so.1."""
        return {name for folder, name in map(posixpath.split, self.sizes()) if folder == "lib" and ".so" in name}

    def extract(self, folder: Path, place_of: Callable[[str], str | None]) -> None:
        """Write each file or link for which *place_of* gives a path in *folder*. A link must stay in its own folder."""
        try:
            with self._tar_holding("") as tar:
                for entry in tar:
                    place = place_of(entry.name.removeprefix("./"))
                    if not place or escape_risk(place, windows=False) or os.path.lexists(folder / place):
                        continue
                    (folder / place).parent.mkdir(parents=True, exist_ok=True)
                    if entry.issym():
                        (folder / place).symlink_to(posixpath.basename(entry.linkname))
                    elif content := tar.extractfile(entry):
                        (folder / place).write_bytes(content.read())
                        (folder / place).chmod(0o755)
        except _MALFORMED as error:
            raise self._unreadable(str(error)) from error

    def _read_if_there(self, member: str) -> bytes | None:
        try:
            with self._tar_holding(member) as tar:
                entry = next((entry for entry in tar if entry.name.removeprefix("./") == member), None)
                content = tar.extractfile(entry) if entry else None
                return content.read() if content else None
        except _UNREADABLE as error:
            raise self._unreadable(str(error)) from error

    @contextmanager
    def _tar_holding(self, member: str) -> Iterator[tarfile.TarFile]:
        if not self.name.endswith(".conda"):
            with tarfile.open(self.path, "r|bz2") as tar:
                yield tar
            return
        # A zip of two tars: one describes the package, and the other holds its files.
        section = "info" if member.startswith("info/") else "pkg"
        with zipfile.ZipFile(self.path) as outer:
            sections = {name.partition("-")[0]: name for name in outer.namelist()}
            stream = zstandard.ZstdDecompressor().stream_reader(outer.open(sections[section]), read_across_frames=True)
            with stream, tarfile.open(fileobj=stream, mode="r|") as tar:
                yield tar

    def _unreadable(self, why: str) -> IntegrityError:
        hint = "the channel publishes it like this; give --with another version, or name another --conda-channel"
        return IntegrityError(f"{self.name} is not a conda package that can be used", why, hint=hint)
