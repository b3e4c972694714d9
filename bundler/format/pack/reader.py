"""A bundle inside a zip, read in place."""

from __future__ import annotations

import io
import struct
import zipfile
from contextlib import contextmanager
from typing import IO, Any, Callable, Iterator, cast

from bundler.archive.members import ZIP_ERRORS, Tail
from bundler.archive.names import is_litter
from bundler.errors import BundleError, IntegrityError, UsageError
from bundler.format.integrity.problems import Problem
from bundler.format.manifest import MANIFEST
from bundler.format.pack.files import PackFiles
from bundler.format.pack.volumes import Volumes

Password = Callable[[], str]


def aes() -> Any:
    """pyzipper, loaded only when it is needed, since its native library may not suit this machine."""
    try:
        import pyzipper
    except (ImportError, OSError) as error:
        raise BundleError(
            "the library for encrypted packs does not load here",
            str(error),
            hint="set BUNDLE_TMPDIR to a folder with 10 MB free where programs may run, or extract it with 7-Zip",
        ) from None
    return pyzipper


class WrongPassphraseError(IntegrityError):
    """The pack does not open with the passphrase given."""


class PackReader:
    def __init__(self, files: PackFiles, password: Password | None) -> None:
        self.files = files
        self.volumes = Volumes(files.paths)
        self._ask, self._password = password, b""
        self._decoder: Any = None
        try:
            with self.volumes.window() as whole:
                infos = zipfile.ZipFile(Tail(cast(IO[bytes], whole), whole.size)).infolist()
        except ZIP_ERRORS as error:
            with self.volumes.window() as whole:
                if whole.read(2) != b"PK" and not files.listed:
                    raise UsageError(
                        f"{files.name} is not a bundle", hint="name the bundle's folder, its zip or a volume"
                    ) from None
            has_end = "not a zip file" not in str(error)
            problems = files.check(has_end=has_end) or [Problem(files.name, "altered", str(error))]
            raise files.damage(problems) from None
        tops = [info.filename[: -len(MANIFEST)] for info in infos if f"/{info.filename}".endswith(f"/{MANIFEST}")]
        if not tops:
            self.blame_volumes()
            raise IntegrityError(f"{files.name} is not a bundle", f"it holds no {MANIFEST}")
        top = min(tops, key=lambda top: (is_litter(top), len(top)))
        self._infos = {
            info.filename[len(top) :]: info
            for info in sorted(infos, key=lambda info: info.header_offset)
            if info.filename.startswith(top) and not info.filename.endswith("/")
        }

    @property
    def encrypted(self) -> bool:
        return bool(self._password)

    @property
    def decodes(self) -> bool:
        """Whether members are encrypted or compressed, and so can only be read from start to end."""
        return self._decoder is not None

    def blame_volumes(self) -> None:
        """Raise, naming them, if any volumes differ from the checksum list."""
        if problems := self.files.check():
            raise self.files.damage(problems) from None

    def names(self) -> list[str]:
        return list(self._infos)

    def size(self, name: str) -> int | None:
        return self._infos[name].file_size if name in self._infos else None

    def open(self, name: str) -> IO[bytes]:
        """A stored member can be read in any order. One that is encrypted or compressed is not seekable."""
        info = self._infos[name]
        if info.flag_bits & 1 or info.compress_type != zipfile.ZIP_STORED:
            return cast(IO[bytes], _InOrder(self._decode(info), name))
        with _unreadable(name), self.volumes.window(max(0, info.header_offset) + 26, 4) as header:
            lengths = struct.unpack("<HH", header.read())
        return cast(IO[bytes], self.volumes.window(max(0, info.header_offset) + 30 + sum(lengths), info.file_size))

    def _decode(self, info: zipfile.ZipInfo) -> IO[bytes]:
        encrypted = info.flag_bits & 1
        first = not self._password
        if encrypted and first:
            if not self._ask:
                raise UsageError(f"{self.files.name} is encrypted", hint="give its passphrase")
            self._password = self._ask().encode(errors="surrogateescape")
        opener = aes().AESZipFile if encrypted else zipfile.ZipFile
        with _unreadable(info.filename):
            if not isinstance(self._decoder, opener):
                self._decoder = opener(self.volumes.window())
            try:
                return cast(IO[bytes], self._decoder.open(info.filename, pwd=self._password))
            except RuntimeError as error:
                if not (first and "password" in str(error)):
                    raise
        raise WrongPassphraseError(f"the passphrase for {self.files.name} is wrong", hint="check its spelling and case")


@contextmanager
def _unreadable(name: str) -> Iterator[None]:
    try:
        yield
    except (BundleError, OSError):
        raise
    except Exception as error:  # pyzipper has exception classes of its own, and raises bare built-in ones too
        raise IntegrityError(f"{name} is altered", str(error), hint="copy the pack again") from None


class _InOrder(io.RawIOBase):
    def __init__(self, member: IO[bytes], name: str) -> None:
        self._member, self._name = member, name

    def read(self, size: int | None = -1) -> bytes:
        with _unreadable(self._name):
            return self._member.read(-1 if size is None else size)

    def close(self) -> None:
        self._member.close()
        super().close()
