"""The papers that scanners read: a CycloneDX 1.6 bill of materials, and requirements files for pip-audit.

The bundle's own requirements.txt will not do. Advisories are filed against torch 2.0.1, and a scanner passes over
2.0.1+cu117 without a finding, since PyPI has no such version.
"""

from __future__ import annotations

import uuid
from typing import Any, Dict, Iterable, Mapping, Sequence
from urllib.parse import quote

from bundler import __version__
from bundler.format.components import ROLES, Role
from bundler.format.manifest import INSTALLER, Environment, File, Manifest, Package
from bundler.report.inventory import Item, host_of, key_of

Json = Dict[str, Any]

_ROOT = "bundle"
_INSTALLER_LIST = "audit-installer.txt"
_HEADER = "# For a vulnerability scanner, not for installing: each version is the one that advisories name.\n"


def _public_version(version: str) -> str:
    return version.partition("+")[0]


def advisory_name(name: str, role: Role) -> str | None:
    """The PyPI project under which a package's advisories are filed, if there is one."""
    return name if role.purl_type == "pypi" else role.advisory_name


def _name_and_version(wheel: File) -> tuple[str, str]:
    name, _, rest = wheel.name.partition("-")
    return name, rest.partition("-")[0]


def audit_lists(manifest: Manifest) -> dict[str, str]:
    """The lists, by file name. Each environment has its own, as pip-audit refuses two versions of a name in one."""
    lists = {}
    for environment in manifest.environments:
        pins = []
        for package in environment.packages:
            if project := advisory_name(package.name, ROLES[package.role]):
                pins.append((project, package.version))
        if pins:
            lists[f"audit-{environment.name}.txt"] = _as_requirements(pins)
    if manifest.installer:
        lists[_INSTALLER_LIST] = _as_requirements(map(_name_and_version, manifest.installer))
    return lists


def _as_requirements(pins: Iterable[tuple[str, str]]) -> str:
    lines = {f"{name}=={_public_version(version)}\n" for name, version in pins}
    return _HEADER + "".join(sorted(lines))


def sbom(manifest: Manifest, items: Sequence[Item]) -> Json:
    """It describes the whole environment. What an update leaves to its base has the property carried=false."""
    tool = {"type": "application", "name": "torch-bundler", "version": __version__}
    subject = {"type": "application", "bom-ref": _ROOT, "name": manifest.name or "bundle", "version": manifest.id}
    metadata: Json = {"tools": {"components": [tool]}, "component": subject}
    if manifest.created:
        metadata["timestamp"] = manifest.created
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, f"{manifest.id} {manifest.base} {manifest.created}").urn,
        "version": 1,
        "metadata": metadata,
        "components": [*map(_component, items), *map(_installer_library, manifest.installer)],
        "dependencies": _dependencies(manifest),
    }


def _properties(facts: Mapping[str, str | None]) -> list[Json]:
    return [{"name": f"torch-bundler:{name}", "value": value} for name, value in facts.items() if value]


def _as_url(address: str) -> str:
    return quote(address, safe="%/:=&?~+@")


def _file_fields(file: File) -> Json:
    facts = {
        "path": file.path,
        "hash-origin": file.hash_origin,
        "built-from": file.built_from,
        "carried": "true" if file.carried else "false",
    }
    fields: Json = {"hashes": [{"alg": "SHA-256", "content": file.sha256}], "properties": _properties(facts)}
    if file.url:
        fields["externalReferences"] = [{"type": "distribution", "url": _as_url(file.url)}]
    return fields


def _component(item: Item) -> Json:
    component: Json = {"type": item.role.sbom_type, "bom-ref": item.key, "name": item.name, "properties": []}
    if item.plain_files:
        component["components"] = [
            {"type": "file", "name": name, **_file_fields(file)} for name, file in item.plain_files.items()
        ]
    else:
        component.update(_file_fields(item.file))
    if item.model:
        component["externalReferences"] = [{"type": "vcs", "url": _as_url(item.model.origin)}]
    if item.supplier:
        component["supplier"] = {"name": item.supplier}
    if item.licence:
        component["licenses"] = [{"expression": item.licence.expression}]
        component["properties"] += _properties({"stated-licence": item.licence.stated})
    if item.version:
        _add_version(component, item)
    return component


def _add_version(component: Json, item: Item) -> None:
    advisory_version = _public_version(item.version)
    component["version"] = item.version
    component["purl"] = _purl(item.role.purl_type, item.name, advisory_version)
    if advisory_version != item.version:
        component["properties"] += _properties({"advisory-version": advisory_version})
    if advisory_name(item.name, item.role) == "torch":
        component["cpe"] = f"cpe:2.3:a:linuxfoundation:pytorch:{advisory_version}:*:*:*:*:*:*:*"


def _purl(ecosystem: str, name: str, version: str) -> str:
    return f"pkg:{ecosystem}/{quote(name)}@{quote(version)}"


def _installer_library(file: File) -> Json:
    name, version = _name_and_version(file)
    component = {
        "type": "library",
        "bom-ref": file.path,
        "name": name,
        "version": version,
        "purl": _purl("pypi", name, version),
        "description": f"inside {INSTALLER}",
        **_file_fields(file),
    }
    if host := host_of(file.url):
        component["supplier"] = {"name": host}
    return component


def _dependencies(manifest: Manifest) -> list[Json]:
    needs: dict[str, set[str]] = {_ROOT: {file.path for file in manifest.added}}
    for environment in manifest.environments:
        for package in environment.packages:
            key = key_of(package, manifest)
            needs.setdefault(key, set())
            if package.requested:
                needs[_ROOT].add(key)
            for parent in _parents(package, environment):
                needs.setdefault(key_of(parent, manifest), set()).add(key)
    return [{"ref": key, "dependsOn": sorted(needs[key])} for key in sorted(needs)]


def _parents(package: Package, environment: Environment) -> list[Package]:
    """A conda package and a wheel may share a name. The one of this package's own role is then meant."""
    parents: dict[str, Package] = {}
    for candidate in environment.packages:
        if candidate.name in package.required_by and (candidate.name not in parents or candidate.role == package.role):
            parents[candidate.name] = candidate
    return list(parents.values())
