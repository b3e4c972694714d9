"""[tool.pdm] in a pyproject.toml: its sources, and the settings under `resolution`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import chain
from urllib.parse import quote

from packaging.utils import canonicalize_name

from bundler.net import urls
from bundler.request.inputs import Address, AddressUse, Inputs
from bundler.request.readers import uv_settings
from bundler.request.readers.lock import other_than_pypi
from bundler.request.readers.project import Project, requirements_from_lines
from bundler.request.readers.reader import Reading, RequirementRole
from bundler.request.readers.requirement_line import with_checked_url
from bundler.request.readers.table import Table
from bundler.request.requirement import Requirement, never
from bundler.request.sources import is_for_torch

_MAIN_SOURCE = "pypi"


def read_tables(project: Project, requirements: Iterable[Requirement], reading: Reading) -> list[Requirement]:
    """Apply the settings. Return the constraints, also added, that tie packages to the sources that include them."""
    pdm, inputs = project.document.table("tool", "pdm"), reading.inputs
    resolution = pdm.table("resolution")
    for override in _overrides(project, reading):
        with reading.catch_errors(override.origin, str(override)):
            reading.add(with_checked_url(override, project.folder, reading), RequirementRole.OVERRIDE)
    add_exclusions(project.document, reading)
    if resolution.flag("allow-prereleases"):
        uv_settings.apply_setting("prerelease", "allow", resolution.origin("allow-prereleases"), inputs)
    for key in ("exclude-newer", "no-binary"):
        uv_settings.apply_setting(key, resolution.data.get(key), resolution.origin(key), inputs)
    if "exclude-newer-override" in resolution:
        inputs.warnings.append(f"did not apply {resolution.origin('exclude-newer-override')}: give pdm.lock to -r")

    included = chain.from_iterable(source.texts("include_packages") for source in pdm.tables("source"))
    names = {requirement.name for requirement in requirements}
    names.update(canonicalize_name(pattern) for pattern in included if not _is_wildcard(pattern))
    ties = []
    for name in sorted(names - {""}):
        if index := index_for(name, project.document, inputs):
            ties.append(Requirement(name, index=index, origin=pdm.origin("source")))
    inputs.constraints += ties
    for source in pdm.tables("source"):
        if source.texts("exclude_packages") and not _is_explicit(source):
            inputs.warnings.append(f"did not apply {source.origin('exclude_packages')}: give pdm.lock to -r")
        is_shared = source.text("name") != _MAIN_SOURCE and not (_is_explicit(source) or _is_flat(source))
        if is_shared and not (resolution.flag("respect-source-order") or is_for_torch(source.text("url"))):
            inputs.remarks.append(
                f"took from the source {source.text('name')} whatever it has, where PDM takes the newest release of "
                "any source: give pdm.lock to -r for PDM's own choice"
            )
    return ties


def add_exclusions(document: Table, reading: Reading) -> set[str]:
    """Take out the packages that PDM neither locks nor installs, and return their names."""
    resolution = document.table("tool", "pdm", "resolution")
    names: set[str] = set(map(canonicalize_name, resolution.texts("excludes")))
    for name in sorted(names):
        reading.add(Requirement(name, origin=resolution.origin("excludes"), condition=never), RequirementRole.OVERRIDE)
    return names


def overridden_names(document: Table) -> set[str]:
    return set(map(canonicalize_name, document.table("tool", "pdm", "resolution", "overrides")))


def addresses(document: Table, inputs: Inputs) -> Iterator[Address]:
    """The sources that any package may come from.

    They are asked before PyPI, unless `respect-source-order` puts them after it. PDM would otherwise take the newest
    release of them all, which may be a stranger's.
    """
    pdm = document.table("tool", "pdm")
    sources = pdm.tables("source")
    names = [source.text("name") for source in sources]
    is_ordered = pdm.table("resolution").flag("respect-source-order")
    for position, source in enumerate(sources):
        # One with no URL is described in PDM's own configuration on the host.
        if not source.text("url"):
            inputs.warnings.append(
                f"did not use the source {names[position]}, which has no url: give --extra-index-url"
            )
            continue
        if _is_flat(source):
            use = AddressUse.FIND_LINKS
        elif names[position] == _MAIN_SOURCE:
            use = AddressUse.MAIN_INDEX
        else:
            use = (
                AddressUse.FALLBACK_INDEX
                if is_ordered and _MAIN_SOURCE not in names[position:]
                else AddressUse.EXTRA_INDEX
            )
        if not _is_explicit(source):
            yield Address(_url(source, inputs), use, pdm.origin("source"))


def index_for(name: str, document: Table, inputs: Inputs) -> str | None:
    """The source whose `include_packages` has the package, which may then come from no other."""
    for source in document.table("tool", "pdm").tables("source"):
        if source.text("url") and any(fnmatchcase(name, pattern) for pattern in source.texts("include_packages")):
            url = _url(source, inputs)
            if _is_flat(source):
                inputs.flat_indexes.add(url)
            return other_than_pypi(url)
    return None


def _overrides(project: Project, reading: Reading) -> list[Requirement]:
    """Each value is a URL, a range or a bare version."""
    table = project.document.table("tool", "pdm", "resolution", "overrides")
    overrides = []
    for name in table:
        value = table.text(name)
        joint = " @ " if "://" in value else "==" if value[:1].isdigit() else ""
        overrides += requirements_from_lines([name + joint + value], table.origin(name), project.folder, reading)
    return overrides


def _url(source: Table, inputs: Inputs) -> str:
    written = source.required_text("url").replace("file:///${PROJECT_ROOT}", ".")
    url = uv_settings.location_of(inputs.expand(written), source.path.parent)
    if not (source.text("username") and urls.is_remote(url)):
        return url
    user, password = (quote(inputs.expand(source.text(key)), safe="") for key in ("username", "password"))
    return urls.redact(url).replace("://", f"://{user}:{password}@", 1)


def _is_flat(source: Table) -> bool:
    return source.text("type").startswith("find")


def _is_wildcard(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def _is_explicit(source: Table) -> bool:
    """Whether it serves only some packages, whose names are all known before anything is resolved."""
    return "*" in source.texts("exclude_packages") and not any(map(_is_wildcard, source.texts("include_packages")))
