"""A CycloneDX 1.6 bill of materials."""

from __future__ import annotations

import uuid
from typing import Any
from urllib.parse import quote

from bundler import __version__
from bundler.format.manifest import File, Manifest, Package
from bundler.report.licences import licence

_PURL_TYPES = {"wheel": "pypi", "r-package": "cran"}


def _component(file: File, name: str, kind: str) -> dict[str, Any]:
    facts = {"path": file.path, "hash-origin": file.hash_origin, "built-from": file.built_from}
    facts["carried"] = "true" if file.carried else "false"
    component: dict[str, Any] = {
        "type": kind,
        "bom-ref": file.path,
        "name": name,
        "hashes": [{"alg": "SHA-256", "content": file.sha256}],
        "properties": [{"name": f"torch-bundler:{key}", "value": value} for key, value in facts.items() if value],
    }
    if file.url:
        component["externalReferences"] = [{"type": "distribution", "url": quote(file.url, safe="%/:=&?~+@")}]
    return component


def _library(file: File, name: str, version: str, role: str, stated: str | None = None) -> dict[str, Any]:
    # Advisories are filed against 2.0.1, and scanners skip a version that PyPI does not have, like 2.0.1+cu117.
    public = version.partition("+")[0]
    component = _component(file, name, "library")
    component["version"] = version
    component["purl"] = f"pkg:{_PURL_TYPES.get(role, 'generic')}/{quote(name)}@{quote(public)}"
    if public != version:
        component["properties"].append({"name": "torch-bundler:advisory-version", "value": public})
    if role == "libtorch" or (role, name) == ("wheel", "torch"):
        component["cpe"] = f"cpe:2.3:a:linuxfoundation:pytorch:{public}:*:*:*:*:*:*:*"
    if found := licence(stated):
        component["licenses"] = [{"expression": found.expression}]
        component["properties"].append({"name": "torch-bundler:stated-licence", "value": found.stated})
    return component


def sbom(manifest: Manifest) -> dict[str, Any]:
    packages: dict[str, Package] = {}
    depends: dict[str, set[str]] = {"bundle": {file.path for file in manifest.added}}
    for environment in manifest.environments:
        files = {package.name: package.file for package in environment.packages}
        for package in environment.packages:
            packages[package.file] = package
            depends.setdefault(package.file, set())
            for parent in [files[name] for name in package.required_by if name in files] + [
                "bundle"
            ] * package.requested:
                depends.setdefault(parent, set()).add(package.file)
    components = [
        _library(manifest.by_path[path], each.name, each.version, each.role, each.license)
        for path, each in sorted(packages.items())
    ]
    components += [_component(file, file.name, "file") for file in manifest.added]
    for file in manifest.installer:
        name, _, rest = file.name.partition("-")
        components.append(
            {**_library(file, name, rest.partition("-")[0], "wheel"), "description": "inside install.pyz"}
        )
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, f"{manifest.id} {manifest.base} {manifest.created}").urn,
        "version": 1,
        "metadata": {
            **({"timestamp": manifest.created} if manifest.created else {}),
            "tools": {"components": [{"type": "application", "name": "torch-bundler", "version": __version__}]},
            "component": {"type": "application", "bom-ref": "bundle", "name": "bundle", "version": manifest.id},
        },
        "components": components,
        "dependencies": [{"ref": ref, "dependsOn": sorted(others)} for ref, others in sorted(depends.items())],
    }
