"""manifest.json: what a bundle holds and why. manifests/manifest.schema.json describes the same shape.

A :class:`Draft` is a manifest as a plan has it, with gaps for what only a download can tell. A :class:`Manifest`
has none. :mod:`bundler.format.manifest_reader` reads and checks both.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import posixpath
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Dict, Generic, Iterable, Iterator, Optional, Tuple, TypeVar

from packaging.markers import Marker

from bundler import __version__
from bundler.events import Note
from bundler.format.components import ROLES, Component, components_of
from bundler.format.recorded_request import RecordedRequest, implied_line, package_key
from bundler.target import pep508
from bundler.target.model import Needs, Target

MANIFEST = "manifest.json"
SUMS = "SHA256SUMS"
SIGNATURE = "SHA256SUMS.sig"
INSTALLER = "install.pyz"
README = "README.txt"
LOOSE_FOLDER = "files"  # for the files that belong to no environment
WHOLE_FOLDER = "whole"  # in an update: the generated files as the whole bundle would have them
THE_JOB = "the job"  # in `Package.required_by`, for what a rehearsal saw it download

SHA256 = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class PlannedFile:
    """One upstream file, whose size and hash may be unknown until it is downloaded."""

    path: str
    size: Optional[int]
    sha256: Optional[str]
    url: Optional[str] = None
    hash_origin: str = "index"  # index, lock, first-download, local-file, built or repacked
    carried: bool = True  # false for what an update leaves to its base
    built_from: Optional[str] = None
    unpacked_size: Optional[int] = None
    longest_path: Optional[int] = None
    executables: Optional[int] = None
    replay_key: Optional[str] = None  # of an added file that answers to its URL: as `ResponseFacts.key`

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def measured(self, size: int, sha256: str) -> File:
        return File(**{**vars(self), "size": size, "sha256": sha256})


@dataclass(frozen=True)
class File(PlannedFile):
    """One upstream file of a finished bundle."""

    size: int
    sha256: str


@dataclass(frozen=True)
class InnerFile:
    """One file of a package that travels as plain files, and not as an archive."""

    name: str  # its path inside the package, which may be one that the bundle's medium would not take
    file: str = ""  # its path in the bundle
    executable: bool = False


@dataclass(frozen=True)
class ModelFacts:
    """What the hub said of a model or a dataset. The commit is the package's version."""

    origin: str  # the address of its repository
    revision: str = "main"  # the branch, tag or commit that was asked for
    library: Optional[str] = None  # the one that loads it, such as transformers or timm
    gated: bool = False  # its terms must be accepted before it can be downloaded
    info: str = "{}"  # as JSON: the rest of the hub's answer about it, which the installed environment repeats
    left_out: Dict[str, int] = field(default_factory=dict, hash=False)  # a dataset's other files, with their sizes


@dataclass(frozen=True)
class ResponseFacts:
    """The recorded answer to one URL, which is the package's name. Its body is the package's one file."""

    key: str  # what the installed environment files it under: see `replay.addresses.key_of`
    status: int = 200
    headers: Dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    file: str = ""  # its path in the bundle, which it gets once all the plan's files are known
    required_by: Tuple[str, ...] = ()
    role: str = "wheel"
    requested: bool = False
    extras: Tuple[str, ...] = ()
    requires: Tuple[str, ...] = ()  # what applies on this target, with these extras
    stated_requires: Tuple[str, ...] = ()  # the same before overrides, each with its extra; only where that differs
    requires_python: Optional[str] = None
    license: Optional[str] = None
    commits: Dict[str, str] = field(default_factory=dict, hash=False)  # of a tree: "." and each submodule's folder
    contents: Tuple[InnerFile, ...] = ()  # if it travels as plain files; `file` is then the largest of them
    model: Optional[ModelFacts] = None
    replaces: Tuple[str, ...] = ()  # the wheels that were left out, since this one installs the same module
    response: Optional[ResponseFacts] = None
    marker: Optional[str] = None  # of a wheel that only some patch levels of the target's Python need

    @property
    def key(self) -> str:
        return package_key(self.role, self.name)

    def is_for(self, machine: Target) -> bool:
        return not self.marker or pep508.marker_holds(Marker(self.marker), machine)

    @property
    def paths(self) -> list[str]:
        """Its files in the bundle."""
        return [inner.file for inner in self.contents] or [self.file]

    def split(self) -> list[Package]:
        """The package once for each of its files, for whatever handles one file at a time."""
        if not self.contents:
            return [self]
        return [dataclasses.replace(self, file=inner.file, contents=(inner,)) for inner in self.contents]


@dataclass(frozen=True)
class SystemNeed:
    """A shared library or a program that the environment needs, and that no wheel holds."""

    kind: str  # library or program
    name: str  # such as libGL.so.1 or git; or compiler or nvcc, as --with means them
    reason: str
    wheel: Optional[str] = None  # that needs it, unless the job or the user does
    requested: bool = False
    carried_by: Tuple[str, ...] = ()  # the conda packages; none if it is left to the target, where the probe saw it

    def describe(self) -> str:
        return f"{self.name}: {self.reason}"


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
    forced: Tuple[str, ...] = ()  # each need that the target does not meet, which `fetch --force` went on despite
    system_needs: Tuple[SystemNeed, ...] = ()
    variables: Dict[str, str] = field(default_factory=dict, hash=False)  # what `--env` sets wherever its Python starts

    @property
    def components(self) -> list[Component]:
        roles = [package.role for package in self.packages]
        return components_of(self.kind, [*roles, "response"] if self.variables else roles)

    def on_python(self, python: str | None) -> Environment:
        """Without the wheels that this patch level does not need."""
        machine = dataclasses.replace(self.target, python=python or self.target.python)
        return dataclasses.replace(self, packages=tuple(each for each in self.packages if each.is_for(machine)))

    def having(self, *roles: str) -> list[Package]:
        return [package for package in self.packages if package.role in roles]


@dataclass(frozen=True)
class Job:
    """The user's own command or script, and what lies in the folder that it starts in. A place is a path from there."""

    command: Optional[str] = None  # for the shell
    script: Optional[str] = None  # the place of a Python script or a notebook, if there is no command
    files: Dict[str, str] = field(default_factory=dict, hash=False)  # by place, an added file's path in the bundle
    folders: Dict[str, str] = field(default_factory=dict, hash=False)  # by place, an added folder's name

    @property
    def label(self) -> str:
        return self.command or self.script or ""

    def contents(self, environment: Environment) -> list[InnerFile]:
        """Every file of its folder, named by its place."""
        packages = {package.name: package for package in environment.having("folder")}
        contents = {place: InnerFile(place, path) for place, path in self.files.items()}
        for top, name in self.folders.items():
            for inner in packages[name].contents:
                place = posixpath.normpath(f"{top}/{inner.name}")
                contents[place] = dataclasses.replace(inner, name=place)
        return list(contents.values())


@dataclass(frozen=True)
class RehearsalRecord:
    """One environment was installed on the connected host and run there with no network, and passed."""

    environment: str  # its name
    host: str  # the platform, Python and C library that it ran on
    stand_in: bool  # whether the same releases were run as built for the host, in place of the bundle's own files
    passed: Tuple[str, ...]  # the steps, such as "import monai"
    not_proved: Tuple[str, ...] = ()  # sentences
    changes: Tuple[str, ...] = ()  # what was changed in the plan to make it pass, each with its error
    script: Optional[str] = None  # the path in the bundle of the user's own script
    job: Optional[Job] = None
    twin: bool = False  # whether that system was a twin of the target's, and not the host's own

    def describe(self) -> str:
        subject = "the same releases, as a stand-in," if self.stand_in else "these files"
        where = f"in a twin of the target ({self.host})" if self.twin else f"on {self.host}"
        return f"rehearsed: {subject} ran with no network {where}"


AnyFile = TypeVar("AnyFile", bound=PlannedFile, covariant=True)


@dataclass(frozen=True)
class BaseManifest(Generic[AnyFile]):
    """What a draft and a finished manifest share."""

    format_version: int
    id: Optional[str]
    files: Tuple[AnyFile, ...]
    environments: Tuple[Environment, ...]
    notes: Tuple[Note, ...] = ()
    base: Optional[str] = None
    created: Optional[str] = None
    created_by: str = f"torch-bundler {__version__}"
    installer: Tuple[AnyFile, ...] = ()  # the wheels inside install.pyz
    generated: Tuple[str, ...] = ()  # the files that fetch wrote itself, such as README.txt
    name: Optional[str] = None  # for people to know it by; the earliest bundles have none
    base_name: Optional[str] = None
    changes: Tuple[str, ...] = ()  # how an update differs from its base, in words
    rehearsals: Tuple[RehearsalRecord, ...] = ()
    request: Optional[RecordedRequest] = None  # releases up to 0.2.0 wrote none

    @property
    def recorded_request(self) -> RecordedRequest:
        """The request or, for an older bundle, the little that it tells: which packages were asked for, and the job."""
        if self.request:
            return self.request
        requested = (package for package in packages_of(self.environments) if package.requested)
        lines = dict.fromkeys(implied_line(package.role, package.name) for package in requested)
        scripts = tuple(posixpath.basename(record.script) for record in self.rehearsals if record.script)
        return RecordedRequest(tuple(lines), {"rehearse-script": scripts[:1]} if scripts else {})

    @property
    def label(self) -> str:
        return bundle_label(self.name, self.id)

    @property
    def base_label(self) -> str:
        return bundle_label(self.base_name, self.base)

    @property
    def is_for_windows(self) -> bool:
        return all(environment.target.os == "windows" for environment in self.environments)

    @property
    def kind(self) -> str:
        return self.environments[0].kind

    @cached_property
    def by_path(self) -> dict[str, AnyFile]:
        return {file.path: file for file in self.files}

    @property
    def carried(self) -> list[AnyFile]:
        return [file for file in self.files if file.carried]

    @property
    def carried_size(self) -> int:
        return sum(file.size or 0 for file in self.carried)

    @property
    def added(self) -> list[AnyFile]:
        """The files that belong to no environment: those of `--add`."""
        return [file for file in self.files if file.path not in self.roles_by_path]

    @cached_property
    def roles_by_path(self) -> dict[str, str]:
        """The role of the package that each file belongs to. The added files are not among them."""
        roles: dict[str, str] = {}
        for package in packages_of(self.environments):
            roles.update(dict.fromkeys(package.paths, package.role))
        return roles

    def rehearsals_of(self, environment: Environment) -> list[RehearsalRecord]:
        return [record for record in self.rehearsals if record.environment == environment.name]

    def files_of(self, package: Package) -> list[AnyFile]:
        return [self.by_path[path] for path in package.paths]

    def digest_of(self, package: Package) -> str | None:
        """A SHA-256 that changes whenever what the package installs does: that of its file, if it is an archive."""
        if not package.contents:
            return self.by_path[package.file].sha256
        files = sorted([inner.name, self.by_path[inner.file].sha256, inner.executable] for inner in package.contents)
        revision = package.model.revision if package.model else None
        response = [vars(package.response)] if package.response else []
        described = json.dumps([package.version, revision, files, *response], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()

    @property
    def paths(self) -> list[str]:
        """Every file that the bundle should hold, but for the optional signature."""
        return sorted({MANIFEST, SUMS, *self.generated, *(file.path for file in self.carried)})

    def identity(self) -> str:
        """A hash of what the bundle installs. An update has the same one as the whole bundle that it stands for.

        This is part of the format: released bundles carry the result, and are refused if it comes out differently.
        """
        environments = sorted(self._identity_of(environment) for environment in self.environments)
        added = sorted(f"{file.name} {file.sha256}" for file in self.added)
        return hashlib.sha256(json.dumps([environments, added]).encode()).hexdigest()

    def _identity_of(self, environment: Environment) -> list[str]:
        target = environment.target
        packages = sorted(f"{package.name} {self.digest_of(package)}" for package in environment.packages)
        packages += sorted(f"{package.name}; {package.marker}" for package in environment.packages if package.marker)
        packages += sorted(f"{name}={value}" for name, value in environment.variables.items())
        return [environment.kind, environment.backend, target.platform, target.python_series, *packages]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def to_bytes(self) -> bytes:
        return (json.dumps(self.to_json(), indent=1, sort_keys=True) + "\n").encode()


@dataclass(frozen=True)
class Draft(BaseManifest[PlannedFile]):
    """What a dry run prints. It has an id only if every hash is published."""

    files: Tuple[PlannedFile, ...]
    installer: Tuple[PlannedFile, ...] = ()


@dataclass(frozen=True)
class Manifest(BaseManifest[File]):
    id: str
    files: Tuple[File, ...]
    installer: Tuple[File, ...] = ()

    def as_whole(self) -> Manifest:
        """The manifest of the whole bundle that an update stands for. It has the same id."""
        files = tuple(dataclasses.replace(file, carried=True) for file in self.files)
        name = self.name and re.sub(r"-update-[0-9a-f]+$", "", self.name)
        return dataclasses.replace(self, files=files, name=name, base=None, base_name=None, changes=())


AnyManifest = BaseManifest[PlannedFile]


def bundle_label(name: str | None, bundle_id: str | None) -> str:
    """How a message names a bundle. Two fetches can share a name, so the id is given too."""
    short_id = (bundle_id or "")[:12]
    return f"{name} (bundle {short_id})" if name else f"bundle {short_id}"


def packages_of(environments: Iterable[Environment]) -> Iterator[Package]:
    for environment in environments:
        yield from environment.packages


def format_version_for(environments: Iterable[Environment]) -> int:
    """The oldest format that describes these environments truly, so that as many releases as can will open them."""
    return max(map(_format_version_of, environments), default=1)


def _format_version_of(environment: Environment) -> int:
    # A reader of format 2 counts on a Python among the programs, and would leave the others where nothing finds them.
    if any(need.carried_by for need in environment.system_needs):
        return 3
    if environment.variables:
        return 3
    return max((3 if each.marker else ROLES[each.role].format_version for each in environment.packages), default=1)
