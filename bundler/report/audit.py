"""Lists for a vulnerability scanner, in the form of a requirements file.

The bundle's own requirements.txt will not do. Advisories are filed against torch 2.0.1, and a scanner passes over
2.0.1+cu117 without a finding, since PyPI has no such version.
"""

from __future__ import annotations

from typing import Iterable

from bundler.format.components import ROLES, Role
from bundler.format.manifest import File, Manifest

_INSTALLER_LIST = "audit-installer.txt"
_HEADER = "# For a vulnerability scanner, not for installing: each version is the one that advisories name.\n"


def public_version(version: str) -> str:
    return version.partition("+")[0]


def advisory_name(name: str, role: Role) -> str | None:
    """The PyPI project under which a package's advisories are filed, if there is one."""
    return name if role.purl_type == "pypi" else role.advisory_name


def name_and_version(wheel: File) -> tuple[str, str]:
    name, _, rest = wheel.name.partition("-")
    return name, rest.partition("-")[0]


def audit_lists(manifest: Manifest) -> dict[str, str]:
    """The lists, by file name. Each environment has its own, as pip-audit refuses two versions of a name in one."""
    lists = {}
    for environment in manifest.environments:
        pins = [
            (project, package.version)
            for package in environment.packages
            if (project := advisory_name(package.name, ROLES[package.role]))
        ]
        if pins:
            lists[f"audit-{environment.name}.txt"] = _as_requirements(pins)
    if manifest.installer:
        lists[_INSTALLER_LIST] = _as_requirements(map(name_and_version, manifest.installer))
    return lists


def _as_requirements(pins: Iterable[tuple[str, str]]) -> str:
    lines = {f"{name}=={public_version(version)}\n" for name, version in pins}
    return _HEADER + "".join(sorted(lines))
