"""[tool.pdm] in a pyproject.toml: its sources, and the settings under `resolution`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import chain
from urllib.parse import quote

from packaging.utils import canonicalize_name

from bundler.net import urls
from bundler.request.inputs import Address, Inputs, Use
from bundler.request.readers import uv_settings
from bundler.request.readers.lock import other_than_pypi
from bundler.request.readers.project import Project, requirements_from_lines
from bundler.request.readers.reader import Reading, RequirementRole
from bundler.request.readers.requirement_line import with_checked_url
from bundler.request.readers.table import Table
from bundler.request.requirement import Requirement, never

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
    """The sources that any package may come from."""
    pdm = document.table("tool", "pdm")
    for source in pdm.tables("source"):
        # One with no URL is described in PDM's own configuration on the host.
        if not source.text("url"):
            inputs.warnings.append(f"did not use {source.origin('name')}, which has no url: give it to --index-url")
        elif not _is_explicit(source):
            use = Use.MAIN_INDEX if source.text("name") == _MAIN_SOURCE else Use.EXTRA_INDEX
            yield Address(_url(source, inputs), Use.FIND_LINKS if _is_flat(source) else use, pdm.origin("source"))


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
