"""Opens what --base names: a bundle, its manifest, a file from `bundle probe --venv`, or an environment's receipt.

The last two describe what is installed, and say nothing of where its files came from. They become a manifest here, and
`with_files_found` then asks each provider for the addresses, so that the checks can read those files.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bundler.catalog import backends
from bundler.components.planned import EarlierBundle, PackagePart, SettledRequest
from bundler.errors import BundleError, UsageError
from bundler.fetch.providers import Providers
from bundler.format import probe_file
from bundler.format.bundle import open_manifest
from bundler.format.manifest import MANIFEST, File, Manifest, format_version_for
from bundler.format.manifest_reader import read_manifest
from bundler.format.pack.reader import Password
from bundler.format.probe_file import Installed
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.services import Services
from bundler.request.sources import addresses_in_flags
from bundler.system import records, text, threads

_TEXT_SUFFIXES = (".json", ".txt", "")
_NAME = "installed-environment"
_MOST_NAMED = 8
_PROBE_AGAIN = "run `bundle probe --venv DIR -o probe.json` on the target, and give that file to --base"


@dataclass(frozen=True)
class Base:
    manifest: Manifest
    installed: Installed | None = None  # if it is a probe's file or a receipt
    has_machine: bool = False  # whether the file describes the target too, as --target's does


def open_base(path: Path, password: Password | None) -> Base:
    document = _document_in(path)
    try:
        if probe_file.KEY in document:
            _require_known_format(document[probe_file.KEY])
            installed = records.load(Installed, document[probe_file.KEY])
            return Base(_manifest_of(installed), installed, has_machine=True)
        if "packages" in document and "bundle" in document:
            installed = _in_receipt(document, path)
            return Base(_manifest_of(installed), installed)
    except records.RecordError as error:
        raise UsageError(f"{path} is damaged", str(error), hint=_PROBE_AGAIN) from error
    if "platform" in document:
        what = f"{path} describes a machine, and no environment on it"
        raise UsageError(what, hint=f"give it to --target; or {_PROBE_AGAIN}")
    return Base(open_manifest(path, password))


def _document_in(path: Path) -> dict[str, Any]:
    """Empty for a bundle, and for a manifest that is no JSON: `open_manifest` has the words for that."""
    if path.suffix.lower() not in _TEXT_SUFFIXES or not path.is_file():
        return {}
    try:
        return text.json_object_in(text.decode(path.read_bytes())) or {}
    except ValueError as error:
        if not path.suffix or path.name == MANIFEST:
            return {}
        hint = f"copy it again; or {_PROBE_AGAIN}"
        raise UsageError(f"{path} is damaged", f"it is not valid JSON: {error}", hint=hint) from error


def _require_known_format(table: Any) -> None:
    version = table.get("format") if isinstance(table, dict) else None
    if isinstance(version, int) and version > probe_file.FORMAT:
        raise UsageError("that probe is from a later torch-bundler", hint="upgrade the one on this host")


def _in_receipt(document: dict[str, Any], path: Path) -> Installed:
    from bundler.install.requests.description import as_recorded
    from bundler.install.requests.record import InstalledRequest

    request = records.load(InstalledRequest, document.get("request") or {})
    if not request.environment:
        raise UsageError(
            f"{path} is a receipt of an earlier release, which kept too little to plan from",
            hint=f"{_PROBE_AGAIN}; any new install.pyz has that command",
        )
    return as_recorded(request)


def _manifest_of(installed: Installed) -> Manifest:
    environment = installed.environment
    if installed.torch_build:
        is_labelled = "+" in next(iter(each.version for each in environment.packages if each.name == "torch"), "")
        backend = backends.of_torch(installed.torch_build) or "cpu"
        environment = replace(environment, backend=backend, source="pytorch" if is_labelled else "pypi")
    version = format_version_for([environment])
    request = replace(installed.request, from_probe=True)
    draft = Manifest(version, probe_file.NO_CONTENT, installed.files, (environment,), name=_NAME, request=request)
    manifest = read_manifest(json.dumps(draft.to_json()).encode())  # it is untrusted input, as a manifest is
    return replace(manifest, id=manifest.identity())


def require_own_index(installed: Installed, request: Request, inputs: Inputs) -> None:
    """Without it, a private package would be looked for on the general index."""
    if installed.has_own_index and not (addresses_in_flags(request) or inputs.addresses or request.no_index):
        raise UsageError(
            "that environment was fetched with an index of its own, and a probe holds no address",
            hint="name it again, with --index-url, --extra-index-url or --find-links",
        )


def with_files_found(settled: SettledRequest, installed: Installed, services: Services) -> EarlierBundle:
    """The base, with a link to each file that can be had. A wheel that cannot is never replaced by its namesake."""
    base = settled.base
    assert base
    (environment,) = base.manifest.environments
    providers = Providers(settled, services)
    parts = []
    for package in environment.packages:
        parts += [PackagePart(piece, base.links[piece.file]) for piece in package.split()]

    def find(part: PackagePart) -> Link | None:
        if part.package.key in installed.from_urls:
            return None
        try:
            return providers.of(part.package).find_again(part, environment)
        except BundleError as error:
            services.notes.listener.detail(f"{part.package.name} was not found again: {error.what}")
            return None

    services.notes.listener.step("Looking up what is installed")
    links, files, unpublished = dict(base.links), dict(base.manifest.by_path), {}
    for (package, _), link in zip(parts, threads.run_all(find, parts, CONNECTIONS, patience=0), strict=True):
        path = package.file
        if link:
            links[path] = link
            url = link.url and services.client.session.redact(link.url)
            files[path] = File(
                path, link.size or 0, link.sha256 or "", url, link.hash_origin, built_from=link.built_from
            )
        elif package.role == "wheel":
            unpublished[package.key] = f"{package.name} {package.version}"
        if package.key in installed.damaged:
            files[path] = replace(files[path], sha256=probe_file.NO_CONTENT)

    named = {line.name for line in settled.inputs.requirements if not line.is_inherited}
    named.update(re.split(r"[<>=!~ ]", word.strip())[0] for word in settled.request.upgrade_package)
    staying = {key for key in unpublished if key.partition(" ")[2] not in named}
    if staying:
        names = text.some([unpublished[key] for key in sorted(staying)], _MOST_NAMED)
        services.notes.tell("base", f"no index here has the installed {names}: that stays, unless you name it")
    if installed.damaged:
        names = text.some([key.partition(" ")[2] for key in installed.damaged], _MOST_NAMED)
        services.notes.warn("base", f"files of {names} are changed or gone on the target, so that travels again")
    inherited = replace(base.inherited, upgraded=base.inherited.upgraded - staying, unpublished=frozenset(staying))
    return EarlierBundle(replace(base.manifest, files=tuple(files.values())), links, inherited)
