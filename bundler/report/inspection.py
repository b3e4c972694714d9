"""Reads a package's own files for its licence texts, its author, and code that runs without being imported."""

from __future__ import annotations

import configparser
import os
import posixpath
import re
import shutil
import tarfile
import tempfile
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.parser import HeaderParser
from pathlib import Path
from typing import IO, Callable, Iterator

from bundler.archive import wheel
from bundler.archive.members import ZIP_ERRORS
from bundler.errors import IntegrityError
from bundler.format.bundle import Bundle
from bundler.format.manifest import File, Package
from bundler.system import disk, limits, text

Read = Callable[[str], str]

_LONGEST_QUOTE = 160
_LICENCE_NAME = r"((un)?licen[cs]es?|copying|copyright|notices?|eula)([-_.][^/]*)?"
# Near the top of a package. Deeper ones belong to what it vendors, and its own text usually covers those.
_LICENCE_FILE = re.compile(rf"(?i)(([^/]+|info)/)?{_LICENCE_NAME}|([^/]+\.dist-info|info)/licenses/.+")
_PROGRAM_SUFFIX = re.compile(r"(?i)\.(pyi?|pyc|so|js|r|h|c|cpp)$")
_IN_SITE_PACKAGES = r"([^/]+\.data/(pure|plat)lib/)?"
_PATH_FILE = re.compile(rf"{_IN_SITE_PACKAGES}[^/]+\.pth")
_CUSTOMIZER = re.compile(rf"{_IN_SITE_PACKAGES}(site|user)customize(\.py|/__init__\.py)")
_JUPYTER_SETTING = re.compile(r"[^/]+\.data/data/etc/jupyter/.+")
_R_DESCRIPTION = re.compile(r"[^/]+/DESCRIPTION")
_CONDA_FILE_LIST = "info/paths.json"
_CONDA_PATH = re.compile(r'"_path": *"([^"]+)"')
_INSTALLED_PATH_FILE = re.compile(r"(^|/)site-packages/[^/]+\.pth$")
_LINK_SCRIPT = re.compile(r"(bin|Scripts)/\.[^/]+-(pre|post)-link\.(sh|bat)")
_PICKLE = re.compile(r"(?i)\.(bin|pt|pth|ckpt|pkl|pickle|joblib)$")
# Entry points that are loaded merely because the package is installed.
_LOADED_BY = {
    "torch.backends": "`import torch`",
    "pytest11": "pytest",
    "vllm.general_plugins": "vLLM",
}


@dataclass(frozen=True)
class Inspection:
    licence_texts: dict[str, str] = field(default_factory=dict)  # by their paths in the package
    author: str | None = None
    runs_unasked: tuple[str, ...] = ()  # a sentence for each such file
    was_read: bool = False


def inspect_package(package: Package, bundle: Bundle) -> Inspection:
    """The result is empty for a package that is left to a base, or whose archive format is not one of these."""
    file = bundle.manifest.by_path[package.file]
    try:
        if package.contents:
            return _inspect_plain_files(package, bundle)
        if file.carried and file.name.endswith((".whl", ".zip")):
            return _inspect_zip(file, bundle)
        if file.carried and file.name.endswith((".tar.gz", ".tgz", ".tar.bz2")):
            with bundle.open(file) as source:
                return _read_tar(source)
        if file.carried and file.name.endswith(".conda"):
            return _inspect_conda(file, bundle)
    except (*ZIP_ERRORS, tarfile.TarError, configparser.Error, IntegrityError):
        pass  # it has the hash that it should, so its publisher made it so; the page lists it as not looked into
    return Inspection()


def _is_licence(name: str) -> bool:
    return bool(_LICENCE_FILE.fullmatch(name)) and not (name.endswith("/") or _PROGRAM_SUFFIX.search(name))


def _read_text(source: IO[bytes]) -> str:
    with source:
        return text.decode(source.read(limits.TEXT_FILE_BYTES))


def _inspect_plain_files(package: Package, bundle: Bundle) -> Inspection:
    files = {inner.name: bundle.manifest.by_path[inner.file] for inner in package.contents}
    carried = {name: file for name, file in files.items() if file.carried}
    runs_unasked = []
    for name in carried:
        if _PICKLE.search(name):
            runs_unasked.append(f"{name} may be a pickle, which can run code when it is loaded")
        elif package.model and name.endswith(".py"):
            runs_unasked.append(f"{name} runs if the model is loaded with trust_remote_code")
    licence_texts = {name: _read_text(bundle.open(file)) for name, file in carried.items() if _is_licence(name)}
    return Inspection(licence_texts, runs_unasked=tuple(runs_unasked), was_read=True)


def _inspect_conda(file: File, bundle: Bundle) -> Inspection:
    """It is a zip of two tars, of which the small one describes the package."""
    try:
        import zstandard
    except ImportError:  # install.pyz does without it
        return Inspection()
    with _seekable(file, bundle) as source, zipfile.ZipFile(source) as archive, suppress(zstandard.ZstdError):
        for name in archive.namelist():
            if name.startswith("info-"):
                return _read_tar(zstandard.ZstdDecompressor().stream_reader(archive.open(name)))
    return Inspection()


def _read_tar(source: IO[bytes]) -> Inspection:
    """Of an R package or a conda package."""
    texts = {}
    with tarfile.open(fileobj=source, mode="r|*") as archive:
        for member in archive:
            name = posixpath.normpath(member.name)
            is_wanted = _is_licence(name) or _R_DESCRIPTION.fullmatch(name) or name == _CONDA_FILE_LIST
            if member.isfile() and is_wanted and (content := archive.extractfile(member)):
                texts[name] = _read_text(content)
    descriptions = [content for name, content in texts.items() if _R_DESCRIPTION.fullmatch(name)]
    linked_paths = _CONDA_PATH.findall(texts.get(_CONDA_FILE_LIST, ""))
    return Inspection(
        licence_texts={name: content for name, content in texts.items() if _is_licence(name)},
        author=_maintainer(descriptions[0]) if descriptions else None,
        runs_unasked=tuple(_conda_scripts(linked_paths)),
        was_read=True,
    )


def _conda_scripts(linked_paths: list[str]) -> Iterator[str]:
    for path in linked_paths:
        if _LINK_SCRIPT.fullmatch(path):
            yield f"{path} runs at install"
        elif _INSTALLED_PATH_FILE.search(path):
            yield f"{path} is read at every start of Python, and may run code"


def _maintainer(description: str) -> str | None:
    """From an R package's DESCRIPTION, without the address."""
    stated = str(HeaderParser().parsestr(description).get("Maintainer", ""))
    return " ".join(stated.partition("<")[0].split()) or None


@contextmanager
def _seekable(file: File, bundle: Bundle) -> Iterator[IO[bytes]]:
    """Decryption only runs forwards, and a zip's directory is at its end. The copy never lies on the medium."""
    with bundle.open(file) as source:
        if source.seekable():
            yield source
            return
        folder = Path(os.environ.get("BUNDLE_TMPDIR") or tempfile.gettempdir())
        disk.require_space((folder, file.size), hint="set BUNDLE_TMPDIR to a folder with more room")
        with tempfile.TemporaryFile(dir=folder) as copy:
            shutil.copyfileobj(source, copy, disk.CHUNK)
            yield copy


def _inspect_zip(file: File, bundle: Bundle) -> Inspection:
    with _seekable(file, bundle) as source, zipfile.ZipFile(source) as archive:
        names = archive.namelist()
        present = set(names)

        def read(name: str) -> str:
            return _read_text(archive.open(name)) if name in present else ""

        licence_texts = {name: read(name) for name in names if _is_licence(name)}
        if not file.name.endswith(".whl"):
            return Inspection(licence_texts, was_read=True)
        dist_info = wheel.dist_info(file.name, names)
        metadata = read(f"{dist_info}/METADATA")
        runs_unasked = [*_startup_code(names, read), *_plugins(read(f"{dist_info}/entry_points.txt"))]
    # Some wheels have the whole licence in their metadata, and no file for it.
    stated = str(HeaderParser().parsestr(metadata).get("License", ""))
    if not licence_texts and "\n" in stated.strip():
        licence_texts[f"{dist_info}/METADATA"] = stated
    author = wheel.parse_metadata(metadata.encode()).supplier
    return Inspection(licence_texts, author, tuple(runs_unasked), was_read=True)


def _startup_code(names: list[str], read: Read) -> Iterator[str]:
    for name in names:
        if _PATH_FILE.fullmatch(name):
            # The site module executes just the lines that begin so. The others add folders to the path.
            code = " ".join(line for line in read(name).splitlines() if line.startswith(("import ", "import\t")))
            if len(code) > _LONGEST_QUOTE:
                code = f"{code[:_LONGEST_QUOTE]} \u2026"
            if code:
                yield f"{name} runs at every start of Python: {code}"
        elif _CUSTOMIZER.fullmatch(name):
            yield f"{name} runs at every start of Python"
        elif _JUPYTER_SETTING.fullmatch(name):
            yield f"{name} is read by Jupyter as it starts, and may load an extension"


def _plugins(entry_points: str) -> Iterator[str]:
    groups = configparser.ConfigParser(delimiters="=", strict=False, interpolation=None)
    groups.read_string(entry_points)
    for group, loader in _LOADED_BY.items():
        if groups.has_section(group):
            for module in groups[group].values():
                yield f"{module} is loaded as a plugin by {loader}"
