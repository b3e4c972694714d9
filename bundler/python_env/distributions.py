"""The packages that are in a Python environment already, whichever tool put them there, and their RECORD files."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
import zipfile
from contextlib import suppress
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

from installer.records import Hash, InvalidRecordEntry, RecordEntry, parse_record_file
from packaging.utils import canonicalize_name

from bundler.archive.wheel import Metadata, parse_metadata
from bundler.errors import IntegrityError
from bundler.python_env.interpreter import SCRIPTS, Interpreter
from bundler.python_env.wheel_rules import entry_points
from bundler.system import text

SUFFIXES = (".dist-info", ".egg-info", ".egg-link", ".egg")
EGG_LIST = "easy-install.pth"
_TOP_MODULE = re.compile(r"(?!tests?/)([A-Za-z]\w*)(?:/__init__)?\.py")
_SITES = ("lib*/python*/site-packages", "lib/python*/dist-packages", "Lib/site-packages")


def parse_record(data: bytes) -> Iterator[RecordEntry]:
    """Like pip, take the path from a row that is otherwise malformed."""
    lines = filter(None, text.decode(data).splitlines())
    while True:
        try:
            for row in parse_record_file(lines):
                yield RecordEntry.from_elements(*row)
            return
        except InvalidRecordEntry as error:
            yield RecordEntry(next(iter(error.elements)), None, None)


def recorded_sha256(entry: RecordEntry) -> str | None:
    """In hex, if the entry states one."""
    if entry.hash_ and entry.hash_.name == "sha256":
        with suppress(ValueError):
            digest = base64.urlsafe_b64decode(f"{entry.hash_.value}=")
            return digest.hex() if len(digest) == 32 else None
    return None


def record_entry(path: str, sha256: str, size: int) -> RecordEntry:
    encoded = base64.urlsafe_b64encode(bytes.fromhex(sha256)).decode().rstrip("=")
    return RecordEntry(path, Hash("sha256", encoded), size)


def _lines(data: bytes) -> list[str]:
    return [line.strip() for line in text.decode(data).splitlines() if line.strip()]


class Distribution:
    """*path* is what marks it in site-packages, and ends in one of :data:`SUFFIXES`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Only an egg-link's name has no version after it.
        project = path.stem if path.suffix == ".egg-link" else path.stem.partition("-")[0]
        self.name: str = canonicalize_name(project)

    @cached_property
    def import_path(self) -> Path | None:
        """The line that an egg or a `setup.py develop` has in easy-install.pth."""
        if self.path.suffix == ".egg-link":
            return self.path.parent.joinpath(*_lines(self.path.read_bytes())[:1])
        return self.path if self.path.suffix == ".egg" else None

    @cached_property
    def _info(self) -> Path:
        """The folder of its metadata."""
        if self.path.suffix == ".egg":
            return self.path / "EGG-INFO"
        if self.import_path:
            infos = (info for info in self.import_path.glob("*.egg-info") if Distribution(info).name == self.name)
            return next(infos, self.path)
        return self.path

    def read(self, name: str) -> bytes:
        """A file of its metadata. Empty if there is none."""
        with suppress(OSError, KeyError, zipfile.BadZipFile):
            if self.path.suffix == ".egg" and self.path.is_file():
                with zipfile.ZipFile(self.path) as egg:
                    return egg.read(f"EGG-INFO/{name}")
            if self.path.suffix == ".egg-info" and self.path.is_file() and name == "PKG-INFO":
                return self.path.read_bytes()  # as distutils wrote it
            return (self._info / name).read_bytes()
        return b""

    @cached_property
    def metadata(self) -> Metadata:
        return parse_metadata(self.read("METADATA") or self.read("PKG-INFO"))

    @cached_property
    def record(self) -> bytes:
        return self.read("RECORD")

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.record).hexdigest()

    @property
    def requested(self) -> bool:
        return (self.path / "REQUESTED").exists()

    @cached_property
    def direct_url(self) -> dict[str, Any]:
        """Where it came from, if that was no index. conda's packages name the folder that they were built in."""
        with suppress(ValueError, TypeError):
            return {} if self.installer == "conda" else dict(json.loads(self.read("direct_url.json")))
        return {"url": self.import_path.as_uri()} if self.path.suffix == ".egg-link" and self.import_path else {}

    @property
    def is_editable(self) -> bool:
        return self.path.suffix == ".egg-link" or bool(self.direct_url.get("dir_info", {}).get("editable"))

    @cached_property
    def installer(self) -> str:
        """The tool that installed it, if that is known."""
        stated = text.decode(self.read("INSTALLER")).strip()
        return stated or ("conda" if self._conda_files else "")

    @cached_property
    def root(self) -> Path:
        """The environment's own folder, above Lib/site-packages or lib/python3.11/site-packages."""
        library = self.path.parents[1]
        return library.parent if os.name == "nt" else library.parent.parent

    @cached_property
    def files(self) -> dict[str, str | None] | None:
        """Its files by absolute path, with their recorded SHA-256; or ``None`` if nothing says which they are."""
        if self.record:
            site = os.path.join(self.path.parent, "")
            hashes = {os.path.join(site, entry.path): recorded_sha256(entry) for entry in parse_record(self.record)}
            return {os.path.normpath(path): sha256 for path, sha256 in hashes.items()}
        paths = self._unrecorded_files()
        return None if paths is None else dict.fromkeys(map(os.path.normpath, paths))

    @property
    def main_module(self) -> str | None:
        """The top-level module that is named like it, or else its only public one, as PIL is Pillow's."""
        matches = (_TOP_MODULE.fullmatch(entry.path) for entry in parse_record(self.record))
        modules = {match[1] for match in matches if match}
        namesakes = [module for module in modules if canonicalize_name(module) == self.name]
        return namesakes[0] if namesakes else (modules.pop() if len(modules) == 1 else None)

    def _unrecorded_files(self) -> Sequence[Path] | None:
        """The lists that older tools keep, the most exact first."""
        if self.import_path:
            return self.launchers()  # the rest is inside the egg, or is the user's own project
        if listed := _lines(self.read("installed-files.txt")):
            return [self.path / line for line in listed]
        if self._conda_files:
            return self._conda_files
        if self.path.suffix == ".egg-info" and (self.path / "top_level.txt").is_file():
            return self._top_level_files() + self.launchers()
        return None

    @cached_property
    def _conda_files(self) -> list[Path]:
        """Those of the conda package that brought this distribution and no other."""
        packages = sorted(self.root.glob("conda-meta/*.json"), key=lambda package: self.name not in package.name)
        for package in packages:
            data = package.read_bytes()
            if os.fsencode(self.path.name) not in data:
                continue
            with suppress(ValueError, LookupError, TypeError):
                listing = json.loads(data)
                paths = [self.root / name for name in listing["files"]]
                site = self.path.parent
                tops = {site / path.relative_to(site).parts[0] for path in paths if site in path.parents}
                if {top for top in tops if top.suffix in SUFFIXES} == {self.path} and listing["name"] != "python":
                    return paths
        return []

    def _top_level_files(self) -> list[Path]:
        """What pip removes for an egg-info: each top-level module, but not a namespace that others share."""
        site = self.path.parent
        modules = set(_lines(self.read("top_level.txt"))) - set(_lines(self.read("namespace_packages.txt")))
        paths = []
        for module in sorted(filter(str.isidentifier, modules)):
            package = site / module
            if package.is_symlink():
                paths.append(package)
            else:
                paths += [path for path in package.rglob("*") if path.is_symlink() or not path.is_dir()]
            paths += [path for path in site.glob(f"{module}.*") if path.suffix in (".py", ".pyc", ".so", ".pyd")]
        return paths

    def launchers(self) -> list[Path]:
        """The commands that an installer makes of its entry points."""
        try:
            scripts = entry_points(self.path.name, text.decode(self.read("entry_points.txt")))
        except IntegrityError:
            return []  # names that we would not write, we do not remove either
        endings = (".exe", "-script.py") if os.name == "nt" else ("",)
        return [self.root / SCRIPTS / f"{script.name}{ending}" for script, ending in product(scripts, endings)]


def sites_under(root: Path) -> list[Path]:
    """The site-packages of the environment in *root*, found without running its Python."""
    candidates = list(chain.from_iterable(sorted(root.glob(pattern)) for pattern in _SITES))
    # Of several names for one folder, such as through lib64 or conda's python3.1, take the one with no link in it.
    candidates.sort(key=lambda site: site.parent.resolve() != site.parent)
    by_real_path: dict[Path, Path] = {}
    for site in candidates:
        by_real_path.setdefault(site.resolve(), site)
    return list(by_real_path.values())


def installed(sites: Iterable[Path]) -> list[Distribution]:
    paths = chain.from_iterable(sorted(site.iterdir()) for site in sites if site.is_dir())
    found = [Distribution(path) for path in paths if path.suffix in SUFFIXES]
    return [each for each in found if not _came_inside_a_wheel(each, found)]


def _came_inside_a_wheel(distribution: Distribution, others: Iterable[Distribution]) -> bool:
    """Some wheels hold an .egg-info folder by accident. It is then a part of that wheel, and no package."""
    if distribution.path.suffix != ".egg-info":
        return False
    listed = b"\n" + os.fsencode(distribution.path.name) + b"/"
    return any(listed in b"\n" + other.record for other in others if other is not distribution)


def is_installed(name: str, python: Interpreter) -> bool:
    return any(distribution.name == name for distribution in installed(python.sites))


def egg_list_without(site: Path, leaving: Iterable[Distribution]) -> bytes | None:
    """What easy-install.pth in *site* is to hold once these have left; ``None`` if it need not change."""
    gone = {os.path.realpath(distribution.import_path) for distribution in leaving if distribution.import_path}
    if not (gone and (site / EGG_LIST).is_file()):
        return None
    lines = (site / EGG_LIST).read_bytes().splitlines(keepends=True)
    return b"".join(line for line in lines if os.path.realpath(site / os.fsdecode(line.strip())) not in gone)
