"""Applies this host's pip, uv and Poetry settings to a request. Each setting gets a note, whether it is used or not."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from bundler.errors import UsageError
from bundler.net import urls
from bundler.request import settings
from bundler.request.inputs import Address, AddressUse, Inputs
from bundler.request.model import Request
from bundler.request.readers import uv_settings
from bundler.request.readers.reader import RequirementRole
from bundler.request.readers.table import Table, load_toml
from bundler.request.reading import start_reading
from bundler.request.sources import is_for_torch

_PIP_ADDRESSES = {
    "index-url": AddressUse.MAIN_INDEX,
    "extra-index-url": AddressUse.EXTRA_INDEX,
    "find-links": AddressUse.FIND_LINKS,
}
_ADDRESS_VARIABLES = {
    "UV_INDEX_URL": AddressUse.MAIN_INDEX,
    "UV_EXTRA_INDEX_URL": AddressUse.EXTRA_INDEX,
    "UV_FIND_LINKS": AddressUse.FIND_LINKS,
    "POETRY_PYPI_MIRROR_URL": AddressUse.MAIN_INDEX,
    "PIPENV_PYPI_MIRROR": AddressUse.MAIN_INDEX,
}
_POLICY_VARIABLES = {
    "UV_INDEX_STRATEGY": "index-strategy",
    "UV_PRERELEASE": "prerelease",
    "UV_RESOLUTION": "resolution",
    "UV_EXCLUDE_NEWER": "exclude-newer",
    "UV_NO_BINARY": "no-binary",
    "UV_NO_BINARY_PACKAGE": "no-binary-package",
}
_PIP_POLICIES = {"uploaded-prior-to": "exclude-newer", "no-binary": "no-binary-package"}  # with uv's name for each
_PROJECTS_LISTS = ("constraint-dependencies", "override-dependencies", "exclude-dependencies")
_FILE_VARIABLES = {
    "UV_CONSTRAINT": RequirementRole.CONSTRAINT,
    "UV_OVERRIDE": RequirementRole.OVERRIDE,
    "UV_BUILD_CONSTRAINT": RequirementRole.BUILD_CONSTRAINT,
    "PIP_BUILD_CONSTRAINT": RequirementRole.BUILD_CONSTRAINT,
}


def add_host_settings(request: Request, inputs: Inputs) -> None:
    uv_tables = list(_uv_tables(inputs))
    pip_addresses = _pip_addresses(request, inputs)
    addresses = [
        *(address for address in pip_addresses if address.origin != settings.PIP_CONFIGURATION),
        *(Address(index.url_with_login, index.use, index.origin) for index in uv_settings.indexes_in_variables()),
        *_addresses_in_variables(),
        *chain.from_iterable(map(uv_settings.addresses_in, uv_tables)),
        *(address for address in pip_addresses if address.origin == settings.PIP_CONFIGURATION),
    ]
    inputs.addresses += [replace(address, is_from_host=True) for address in addresses]

    # A lock has chosen its releases already.
    if not (request.locked or inputs.locked):
        _add_limits(request, uv_tables, inputs)
    _require_proxy_indexes_are_replaced(request, uv_tables, inputs)


def _require_proxy_indexes_are_replaced(request: Request, uv_tables: list[Table], inputs: Inputs) -> None:
    origins = [*inputs.proxy_indexes, *(table.origin("proxy-index") for table in uv_tables if "proxy-index" in table)]
    origins += filter(settings.variable, ["UV_PROXY_INDEX"])
    if not origins:
        return
    has_general_mirror = any(not is_for_torch(mirror.partition("=")[0]) for mirror in request.mirror)
    if not (has_general_mirror or request.index_url or request.no_index):
        raise UsageError(
            "fetch does not follow uv's proxy indexes",
            f"there is one in {origins[0]}",
            hint="give its URL to --index-url, or say what it stands for with --mirror FROM=TO",
        )
    inputs.remarks.append(f"did not use the proxy index in {origins[0]}: the flags come first")


def _pip_addresses(request: Request, inputs: Inputs) -> list[Address]:
    addresses = []
    for key, use in _PIP_ADDRESSES.items():
        if setting := settings.pip_setting(key):
            addresses += [Address(location, use, setting.origin) for location in setting.value.split()]

    no_index = settings.pip_setting("no-index")
    if no_index and settings.is_true(no_index.value):
        if not (request.index_url or request.extra_index_url):
            inputs.no_index = True
            inputs.remarks.append(f"using no index, from {no_index.origin}")
            return addresses
        inputs.remarks.append(f"did not apply no-index from {no_index.origin}: the request names an index")

    # Clusters and containers point pip at wheels that were built for themselves, and that load nowhere else.
    local = [
        address
        for address in addresses
        if address.use is not AddressUse.MAIN_INDEX and not urls.is_remote(address.location)
    ]
    if local and not request.find_links:
        origins = " and ".join(dict.fromkeys(address.origin for address in local))
        inputs.warnings.append(
            f"did not use the local folders in {origins}: they are for this host. "
            "If one is for the target too, give it to --find-links or --extra-index-url"
        )
    return [address for address in addresses if address not in local]


def _addresses_in_variables() -> Iterator[Address]:
    for variable, use in _ADDRESS_VARIABLES.items():
        value = settings.variable(variable) or ""
        for location in value.split(",") if use is AddressUse.FIND_LINKS else value.split():
            if location.strip():
                yield Address(location.strip(), use, variable)


def _add_limits(request: Request, uv_tables: list[Table], inputs: Inputs) -> None:
    for variable, key in _POLICY_VARIABLES.items():
        uv_settings.apply_setting(key, settings.variable(variable), variable, inputs)
    for pips_key, key in _PIP_POLICIES.items():
        if setting := settings.pip_setting(pips_key):
            uv_settings.apply_setting(key, setting.value, setting.origin, inputs)
    if (pre := settings.pip_setting("pre")) and settings.is_true(pre.value):
        uv_settings.apply_setting("prerelease", "allow", pre.origin, inputs)
    for table in uv_tables:
        uv_settings.read_policy(table, inputs)
        _warn_of_unused(table, request, inputs)

    reading = start_reading(request, inputs=inputs)
    for variable, role in _FILE_VARIABLES.items():
        for location in (settings.variable(variable) or "").split():
            with reading.catch_errors(variable, location):
                reading.read(urls.local_path(location), role)
                inputs.remarks.append(f"using {Path(location).name}, from {variable}")
    if settings.variable("UV_EXCLUDE"):
        inputs.warnings.append("did not apply UV_EXCLUDE: an --override whose marker never holds leaves a package out")
    if (constraint := settings.pip_setting("constraint")) and not request.constraint_files:
        inputs.warnings.append(
            f"did not use the constraints in {constraint.origin}: they are for this host. "
            "If they are for the target too, give their file to -c"
        )


def _warn_of_unused(table: Table, request: Request, inputs: Inputs) -> None:
    for key in filter(table.items, _PROJECTS_LISTS):
        inputs.warnings.append(f"did not apply {table.origin(key)}: it counts only in a project that is given to -r")
    if (backend := uv_settings.first_text(table, "torch-backend")) and backend.value not in request.backend:
        inputs.warnings.append(f"did not apply {backend.origin}: name the backend, as in `fetch {backend.value}`")


def _uv_tables(inputs: Inputs) -> Iterator[Table]:
    """In uv's own order, the strongest first."""
    if named := settings.variable("UV_CONFIG_FILE"):
        yield load_toml(urls.local_path(named))
    elif not settings.is_on("UV_NO_CONFIG"):
        yield from filter(None, [_nearest_project_settings(inputs)])
        yield from (load_toml(path) for path in settings.uv_files() if os.path.isfile(path))


def _nearest_project_settings(inputs: Inputs) -> Table | None:
    here = Path(os.path.realpath(os.curdir))
    for folder in (here, *here.parents):
        if folder in inputs.settings_read:
            return None
        try:
            table = uv_settings.settings_in(folder)
        except UsageError as error:
            if os.path.isfile(folder / "uv.toml"):
                raise
            # The project that one happens to stand in may have nothing to do with this fetch.
            inputs.warnings.append(f"did not look for uv's settings in a pyproject.toml: {error.what}")
            return None
        if table is not None:
            return table
    return None
