"""Reads a bundle's files from a pack, in place, and decrypts them if need be."""

from __future__ import annotations

import io
import zipfile
from contextlib import contextmanager
from typing import IO, Any, Callable, Iterator, cast

from bundler.archive.members import LOCAL_HEADER, ZIP_ERRORS, is_encrypted
from bundler.archive.names import is_litter
from bundler.errors import BundleError, IntegrityError, UsageError
from bundler.format.integrity.problems import FileProblem
from bundler.format.manifest import MANIFEST
from bundler.format.pack import passphrase
from bundler.format.pack.files import HOW_TO_NAME, PackFiles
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
        ) from error
    return pyzipper


class WrongPassphraseError(IntegrityError):
    """The pack does not open with the passphrase given."""


class PackReader:
    """Reads a bundle's files by their paths in the bundle, whatever folder the zip has them in."""

    def __init__(self, files: PackFiles, ask_password: Password | None) -> None:
        self.files = files
        self.volumes = Volumes(files.paths)
        self._ask_password = ask_password
        self._password = b""
        self._decoder: Any = None
        try:
            infos = self.volumes.directory()
        except ZIP_ERRORS as error:
            raise self._no_directory(error) from error
        top = self._top_folder(infos)
        self._infos = {
            info.filename[len(top) :]: info
            for info in sorted(infos, key=lambda info: info.header_offset)
            if info.filename.startswith(top) and not info.filename.endswith("/")
        }

    def _no_directory(self, error: Exception) -> BundleError:
        with self.volumes.window() as whole:
            looks_like_zip = whole.read(2) == b"PK"
        if not (looks_like_zip or self.files.listed):
            return UsageError(f"{self.files.name} is not a bundle", hint=HOW_TO_NAME)
        # zipfile's words for a file in which it finds no end record.
        has_end = "not a zip file" not in str(error)
        problems = self.files.check(has_end=has_end) or [FileProblem(self.files.name, "altered", str(error))]
        return self.files.damage(problems)

    def _top_folder(self, infos: list[zipfile.ZipInfo]) -> str:
        """Where the manifest is, with a slash. A zip made by hand may have any folder around it, or none."""
        tops = [info.filename[: -len(MANIFEST)] for info in infos if f"/{info.filename}".endswith(f"/{MANIFEST}")]
        if not tops:
            self.require_intact_volumes()
            raise IntegrityError(f"{self.files.name} is not a bundle", f"it holds no {MANIFEST}")
        return min(tops, key=lambda top: (is_litter(top), len(top)))

    @property
    def encrypted(self) -> bool:
        return bool(self._password)

    @property
    def decodes(self) -> bool:
        """Whether members are encrypted or compressed, and so can only be read from start to end."""
        return self._decoder is not None

    def require_intact_volumes(self) -> None:
        """Raise, naming them, if any volumes differ from the checksum list."""
        if problems := self.files.check():
            raise self.files.damage(problems)

    def names(self) -> list[str]:
        return list(self._infos)

    def size(self, name: str) -> int | None:
        return self._infos[name].file_size if name in self._infos else None

    def open(self, name: str) -> IO[bytes]:
        """A stored member can be read in any order. One that is encrypted or compressed is not seekable."""
        info = self._infos[name]
        if is_encrypted(info) or info.compress_type != zipfile.ZIP_STORED:
            return cast(IO[bytes], _InOrder(self._decode(info), name))
        header_start = max(0, info.header_offset)
        with _unreadable(name), self.volumes.window(header_start, LOCAL_HEADER.size) as header:
            _, name_length, extra_length = LOCAL_HEADER.unpack(header.read())
        data_start = header_start + LOCAL_HEADER.size + name_length + extra_length
        return cast(IO[bytes], self.volumes.window(data_start, info.file_size))

    def _decode(self, info: zipfile.ZipInfo) -> IO[bytes]:
        decoder_class = aes().AESZipFile if is_encrypted(info) else zipfile.ZipFile
        with _unreadable(info.filename):
            if not isinstance(self._decoder, decoder_class):
                self._decoder = decoder_class(self.volumes.window())
        if is_encrypted(info) and not self._password:
            return self._unlock(info)
        # Once the passphrase has opened one member, a member that it does not open is damaged.
        with _unreadable(info.filename):
            return cast(IO[bytes], self._decoder.open(info.filename, pwd=self._password))

    def _unlock(self, info: zipfile.ZipInfo) -> IO[bytes]:
        """Ask for the passphrase, and open the first encrypted member with it."""
        if not self._ask_password:
            raise UsageError(f"{self.files.name} is encrypted", hint="give its passphrase")
        encodings = passphrase.encodings_to_try(self._ask_password())
        for encoded in encodings:
            self._password = encoded
            with _unreadable(info.filename):
                try:
                    return cast(IO[bytes], self._decoder.open(info.filename, pwd=self._password))
                except RuntimeError as error:
                    if "password" not in str(error):
                        raise
        hint = "it is not UTF-8 text; save it as that" if encodings[1:] else "check its spelling and case"
        raise WrongPassphraseError(f"the passphrase for {self.files.name} is wrong", hint=hint)


@contextmanager
def _unreadable(name: str) -> Iterator[None]:
    try:
        yield
    except (BundleError, OSError):
        raise
    except Exception as error:  # pyzipper has exception classes of its own, and raises bare built-in ones too
        raise IntegrityError(f"{name} is altered", str(error), hint="copy the pack again") from error


class _InOrder(io.RawIOBase):
    def __init__(self, member: IO[bytes], name: str) -> None:
        self._member = member
        self._name = name

    def read(self, size: int | None = -1) -> bytes:
        with _unreadable(self._name):
            return self._member.read(-1 if size is None else size)

    def close(self) -> None:
        self._member.close()
        super().close()
