"""manifest.json: what a bundle holds and why. manifests/manifest.schema.json describes the same shape."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Dict, Iterator, Optional, Tuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bundler import __version__
from bundler.archive.names import escape_risk
from bundler.errors import IntegrityError, UsageError
from bundler.events import Note
from bundler.system import limits, records, text
from bundler.target.model import PLATFORMS, PYTHON, Needs, Target

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SUMS = "SHA256SUMS"
SIGNATURE = "SHA256SUMS.sig"
INSTALLER = "install.pyz"
KINDS = ("wheels", "libtorch", "r", "source")
ROLES = ("wheel", "libtorch", "lantern", "r-package", "tree")

SHA256 = re.compile(r"[0-9a-f]{64}")
_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+!-]*")


@dataclass(frozen=True)
class File:
    """One upstream file. In a plan, what only a download can tell is ``None``."""

    path: str
    size: Optional[int]
    sha256: Optional[str]
    url: Optional[str] = None
    hash_origin: str = "index"  # index, lock, first-download, local-file or built
    carried: bool = True
    built_from: Optional[str] = None
    unpacked_size: Optional[int] = None
    longest_path: Optional[int] = None
    executables: Optional[int] = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    file: str
    required_by: Tuple[str, ...] = ()
    role: str = "wheel"
    requested: bool = False
    extras: Tuple[str, ...] = ()
    requires: Tuple[str, ...] = ()  # what applies on this target, with these extras
    requires_python: Optional[str] = None
    license: Optional[str] = None
    commits: Dict[str, str] = field(default_factory=dict, hash=False)  # of a tree: "." and each submodule's folder


@dataclass(frozen=True)
class Environment:
    name: str
    kind: str
    backend: str
    target: Target
    needs: Needs
    packages: Tuple[Package, ...]
    source: Optional[str] = None  # where the torch family came from: pypi or pytorch
    channel: str = "release"
    abi: Optional[str] = None

    def having(self, *roles: str) -> list[Package]:
        return [package for package in self.packages if package.role in roles]


@dataclass(frozen=True)
class Manifest:
    format_version: int
    id: Optional[str]
    files: Tuple[File, ...]
    environments: Tuple[Environment, ...]
    notes: Tuple[Note, ...] = ()
    base: Optional[str] = None
    created: Optional[str] = None
    created_by: str = f"torch-bundler {__version__}"
    installer: Tuple[File, ...] = ()  # the wheels inside install.pyz
    generated: Tuple[str, ...] = ()  # the files that fetch wrote itself, such as README.txt

    @cached_property
    def by_path(self) -> dict[str, File]:
        return {file.path: file for file in self.files}

    @property
    def carried(self) -> list[File]:
        return [file for file in self.files if file.carried]

    @property
    def carried_size(self) -> int:
        return sum(file.size or 0 for file in self.carried)

    @property
    def added(self) -> list[File]:
        """The files that belong to no environment: those of `--add`."""
        used = {package.file for environment in self.environments for package in environment.packages}
        return [file for file in self.files if file.path not in used]

    @property
    def paths(self) -> list[str]:
        """Every file that the bundle should hold, but for the optional signature."""
        return sorted({MANIFEST, SUMS, *self.generated, *(file.path for file in self.carried)})

    def identity(self) -> str | None:
        """A hash of what the bundle installs. A delta has the same one as the whole bundle that it stands for."""
        if any(file.sha256 is None for file in self.files):
            return None
        contents = [
            [
                each.kind,
                each.backend,
                each.target.platform,
                each.target.python_series,
                *sorted(f"{package.name} {self.by_path[package.file].sha256}" for package in each.packages),
            ]
            for each in self.environments
        ]
        added = sorted(f"{file.name} {file.sha256}" for file in self.added)
        return hashlib.sha256(json.dumps([sorted(contents), added]).encode()).hexdigest()

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def to_bytes(self) -> bytes:
        return (json.dumps(self.to_json(), indent=1, sort_keys=True) + "\n").encode()


def read_manifest(data: bytes, *, plan: bool = False) -> Manifest:
    """Parse and check a manifest. With *plan*, take the output of a dry run too, which may lack hashes."""
    try:
        if len(data) > limits.MANIFEST_BYTES:
            raise records.RecordError(f"it is larger than {text.size(limits.MANIFEST_BYTES)}")
        parsed = json.loads(data)
        _require_known_format(parsed)
        manifest = records.load(Manifest, parsed)
        for fault in _faults(manifest, plan):
            raise records.RecordError(fault)
    except (ValueError, RecursionError) as error:
        why = str(error) if isinstance(error, records.RecordError) else f"it is cut off or is not JSON: {error}"
        raise IntegrityError(
            f"{MANIFEST} is damaged", why, hint="copy it again from where the bundle was fetched"
        ) from None
    return manifest


def _require_known_format(parsed: Any) -> None:
    version = parsed.get("format_version") if isinstance(parsed, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UsageError(
            f"this bundle has format {version}, and torch-bundler {__version__} reads up to format {FORMAT_VERSION}",
            hint=f"use {parsed.get('created_by', 'a newer torch-bundler')} or later, or the bundle's own {INSTALLER}",
        )


def _faults(manifest: Manifest, plan: bool) -> Iterator[str]:
    if manifest.format_version < 1:
        yield "format_version should be 1"
    if not manifest.environments:
        yield "it has no environments"
    seen = {MANIFEST.lower(), SUMS.lower(), SIGNATURE.lower()}
    for path in [*(file.path for file in manifest.files), *manifest.generated]:
        if risk := escape_risk(path, windows=True):
            yield f"the path {path!r} is not inside the bundle: {risk}"
        if path.lower() in seen:
            yield f"the path {path!r} is listed twice"
        seen.add(path.lower())
    for file in (*manifest.files, *manifest.installer):
        if not (plan if file.sha256 is None else SHA256.fullmatch(file.sha256)):
            yield f"{file.path} has no valid sha256"
        if not (plan if file.size is None else 0 <= file.size < 2**63):
            yield f"{file.path} has no valid size"
        if not (file.carried or manifest.base):
            yield f"{file.path} is left to a base, and there is none"
    if not (plan or SHA256.fullmatch(manifest.id or "")):
        yield "id is not a SHA-256"
    for environment in manifest.environments:
        yield from _environment_faults(environment, manifest)


def _environment_faults(environment: Environment, manifest: Manifest) -> Iterator[str]:
    target = environment.target
    words = [environment.name, environment.backend]
    if environment.kind not in KINDS:
        yield f"the kind {environment.kind!r} is unknown"
    if target.platform not in PLATFORMS:
        yield f"the platform {target.platform!r} is unknown"
    if environment.kind in ("wheels", "source") and not PYTHON.fullmatch(target.python or ""):
        yield f"{target.python!r} is not a Python version"
    try:
        SpecifierSet(environment.needs.requires_python or "")
    except InvalidSpecifier:
        yield f"{environment.needs.requires_python!r} is not a range of Python versions"
    if environment.kind in ("libtorch", "r") and not environment.having("libtorch", "r-package"):
        yield f"{environment.name} has no libtorch"
    if len({(package.role, package.name) for package in environment.packages}) < len(environment.packages):
        yield f"{environment.name} lists a package twice"
    for package in environment.packages:
        words += [package.name, package.version]
        if package.role not in ROLES:
            yield f"the role {package.role!r} is unknown"
        if package.file not in manifest.by_path:
            yield f"{package.name} names the file {package.file!r}, which is not listed"
    # These go into paths, commands and pages.
    yield from (f"{word!r} is not a valid name or version" for word in words if not _WORD.fullmatch(word))
