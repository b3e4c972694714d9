"""Reads a manifest. It is untrusted input, so all that later goes into a path, a command or a page is checked here."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator, TypeVar

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bundler import __version__
from bundler.archive.names import escape_risk, folders_of
from bundler.errors import IntegrityError, UsageError
from bundler.format.components import KINDS, ROLES
from bundler.format.manifest import (
    INSTALLER,
    MANIFEST,
    SHA256,
    SIGNATURE,
    SUMS,
    AnyManifest,
    Draft,
    Environment,
    Job,
    Manifest,
    ModelFacts,
    Package,
)
from bundler.format.recorded_request import request_faults, requirement_faults
from bundler.replay import addresses
from bundler.system import limits, records, text
from bundler.target.model import PLATFORMS, PYTHON

Record = TypeVar("Record", Draft, Manifest)

NEWEST_FORMAT = 3
_PLAIN_WORD = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._+!-]*")  # conda has names such as _openmp_mutex
_PATCH_TEST = r"python_full_version [<>!]= '3\.[0-9]{1,2}\.[0-9]{1,3}'"
_PATCH_MARKER = re.compile(f"{_PATCH_TEST}( and {_PATCH_TEST}){{0,30}}")
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_URL = re.compile(r"https?://[\w.:\[\]-]+/[!-~]*", re.ASCII)
_REPLAY_KEY = re.compile(r"[0-9a-f]{16}/[0-9a-f]{32}")
_HEADER = re.compile(r"[A-Za-z-]+: [ -~\x80-\xff]*")
MODEL_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def read_manifest(data: bytes) -> Manifest:
    return _read(Manifest, data)


def read_draft(data: bytes) -> Draft:
    """The output of a dry run, which may lack hashes; a finished manifest will do too."""
    return _read(Draft, data)


def _read(record: type[Record], data: bytes) -> Record:
    if len(data) > limits.MANIFEST_BYTES:
        raise _damaged(f"it is larger than {text.size(limits.MANIFEST_BYTES)}")
    try:
        parsed = json.loads(data)
        _require_known_format(parsed)
        manifest = records.load(record, parsed)
    except records.RecordError as error:
        raise _damaged(str(error)) from error
    except (ValueError, RecursionError) as error:
        raise _damaged(f"it is cut off or is not JSON: {error}") from error
    if fault := next(_faults(manifest), None):
        raise _damaged(fault)
    return manifest


def _damaged(why: str) -> IntegrityError:
    return IntegrityError(f"{MANIFEST} is damaged", why, hint="copy it again from where the bundle was fetched")


def _require_known_format(parsed: Any) -> None:
    version = parsed.get("format_version") if isinstance(parsed, dict) else None
    if isinstance(version, int) and version > NEWEST_FORMAT:
        raise UsageError(
            f"this bundle has format {version}, and torch-bundler {__version__} reads up to format {NEWEST_FORMAT}",
            hint=f"use {parsed.get('created_by', 'a newer torch-bundler')} or later, or the bundle's own {INSTALLER}",
        )


def _faults(manifest: AnyManifest) -> Iterator[str]:
    if manifest.format_version < 1:
        yield "format_version should be 1 or more"
    if not manifest.environments:
        yield "it has no environments"
    if manifest.id is not None and not SHA256.fullmatch(manifest.id):
        yield "id is not a SHA-256"
    yield from _word_faults(*filter(None, (manifest.name, manifest.base_name)))
    yield from _path_faults(manifest)
    for file in (*manifest.files, *manifest.installer):
        if file.sha256 is not None and not SHA256.fullmatch(file.sha256):
            yield f"{file.path} has no valid sha256"
        if file.size is not None and not 0 <= file.size < 2**63:
            yield f"{file.path} has no valid size"
        if file.replay_key and not (_REPLAY_KEY.fullmatch(file.replay_key) and _is_url(file.url or "")):
            yield f"{file.path} has no valid replay_key or url"
        if not (file.carried or manifest.base):
            yield f"{file.path} is left to a base, and there is none"
    yield from request_faults(manifest.request) if manifest.request else ()
    for environment in manifest.environments:
        yield from _package_faults(environment, manifest)
        yield from _environment_faults(environment)
        for record in manifest.rehearsals_of(environment):
            yield from _job_faults(record.job, environment, manifest) if record.job else ()


def _job_faults(job: Job, environment: Environment, manifest: AnyManifest) -> Iterator[str]:
    if bool(job.command) == bool(job.script):
        yield "a job should have either a command or a script"
    for place in filter(None, (job.script, *job.files, *job.folders.keys() - {"."})):
        if risk := escape_risk(place, windows=False):
            yield f"the path {place!r} is not inside the job's folder: {risk}"
    folders = {package.name for package in environment.having("folder")}
    if not (folders.issuperset(job.folders.values()) and manifest.by_path.keys() >= set(job.files.values())):
        yield "the job names a file or a folder that is not listed"


def _path_faults(manifest: AnyManifest) -> Iterator[str]:
    # In lower case, as FAT32 compares names.
    seen = {MANIFEST.lower(), SUMS.lower(), SIGNATURE.lower()}
    for path in [*(file.path for file in manifest.files), *manifest.generated]:
        if risk := escape_risk(path, windows=True):
            yield f"the path {path!r} is not inside the bundle: {risk}"
        if path.lower() in seen:
            yield f"the path {path!r} is listed twice"
        seen.add(path.lower())


def _package_faults(environment: Environment, manifest: AnyManifest) -> Iterator[str]:
    if len({(package.role, package.name) for package in environment.packages}) < len(environment.packages):
        yield f"{environment.name} lists a package twice"
    for package in environment.packages:
        yield from _word_faults(package.version)
        if package.role == "response":
            yield from _response_faults(package)
        else:
            yield from _model_faults(package.name, package.model) if package.model else _word_faults(package.name)
        yield from _contents_faults(package)
        yield from requirement_faults(package.stated_requires)
        if package.role not in ROLES:
            yield f"the role {package.role!r} is unknown"
        elif ROLES[package.role].has_contents != bool(package.contents):
            yield f"{package.name} {'is an archive, and lists' if package.contents else 'lists no'} contents"
        for path in (package.file, *package.paths):
            if path not in manifest.by_path:
                yield f"{package.name} names the file {path!r}, which is not listed"


def _model_faults(name: str, model: ModelFacts) -> Iterator[str]:
    if not MODEL_NAME.fullmatch(name):
        yield f"{name!r} is not a valid name for a model"
    if risk := escape_risk(model.revision, windows=False):  # it becomes a file's name
        yield f"{model.revision!r} is not a valid revision: {risk}"
    try:
        is_table = isinstance(json.loads(model.info), dict)
    except (ValueError, RecursionError):
        is_table = False
    if not is_table:
        yield f"the info of {name} is not a JSON object"
    for path in model.left_out:
        if risk := escape_risk(path, windows=False):
            yield f"the path {path!r} is not inside {name}: {risk}"


def _response_faults(package: Package) -> Iterator[str]:
    facts = package.response
    if not _URL.fullmatch(package.name):
        yield f"{package.name!r} is not a URL"
    if not (facts and _REPLAY_KEY.fullmatch(facts.key) and 200 <= facts.status < 600):
        yield f"{package.name} has no valid key or status"
    elif not all(_HEADER.fullmatch(f"{name}: {value}") for name, value in facts.headers.items()):
        yield f"{package.name} has a malformed header"
    if [inner.name for inner in package.contents] != ["body"]:
        yield f"{package.name} should have one file, its body"


def _is_url(url: str) -> bool:
    try:
        return bool(_URL.fullmatch(addresses.normalised(url)))
    except ValueError:
        return False


def _contents_faults(package: Package) -> Iterator[str]:
    names = [inner.name for inner in package.contents]
    if len(set(names)) < len(names) or folders_of(names).intersection(names):
        yield f"{package.name} has two files or folders of one name"
    for name in names:
        if risk := escape_risk(name, windows=False):
            yield f"the path {name!r} is not inside {package.name}: {risk}"


def _environment_faults(environment: Environment) -> Iterator[str]:
    target = environment.target
    yield from _word_faults(environment.name, environment.backend)
    for name, value in environment.variables.items():
        if not (VARIABLE_NAME.fullmatch(name) and value.isprintable()):
            yield f"{name!r} is not a valid variable"
    if target.platform not in PLATFORMS:
        yield f"the platform {target.platform!r} is unknown"
    for name in target.system.odd_names():
        yield f"{name!r} is not the name of a program or a library"
    try:
        SpecifierSet(environment.needs.requires_python or "")
    except InvalidSpecifier:
        yield f"{environment.needs.requires_python!r} is not a range of Python versions"
    for package in environment.packages:
        if package.marker and not _PATCH_MARKER.fullmatch(package.marker):
            yield f"{package.name} has a marker that is not about patch levels of Python"
    if environment.kind not in KINDS:
        yield f"the kind {environment.kind!r} is unknown"
        return
    for component in environment.components:
        if component.needs_python and not PYTHON.fullmatch(target.python or ""):
            yield f"{target.python!r} is not a Python version"
        if component.one_of_roles and not environment.having(*component.one_of_roles):
            yield f"{environment.name} has no {component.one_of_roles[0]}"


def _word_faults(*words: str) -> Iterator[str]:
    for word in words:
        if not _PLAIN_WORD.fullmatch(word):
            yield f"{word!r} is not a valid name or version"
