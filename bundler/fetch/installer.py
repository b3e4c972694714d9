"""Picks the libraries that go inside install.pyz."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from packaging.utils import parse_wheel_filename

from bundler.catalog import packages
from bundler.components.planned import EarlierBundle
from bundler.errors import NetworkError, NoSolutionError
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.request.services import Services
from bundler.request.sources import Sources
from bundler.solver.finder import Finder
from bundler.system import threads
from bundler.target import tags
from bundler.target.model import Target

# Stands for the Python of a target that names none, which then gets what loads on any: abi3, and pure wheels.
_ANY_PYTHON = "3.30"
_WITHOUT = "--no-installer leaves install.pyz out, for a site that has bundle inside already"


def libraries(
    targets: Sequence[Target], sources: Sources, lock: EarlierBundle | None, services: Services
) -> list[Link]:
    client = services.client
    locked_urls = {file.sha256: file.url for file in lock.manifest.installer} if lock else {}
    finder = Finder(services, sources, targets[0])

    def locate(pin: packages.Pin) -> Link:
        link = client.locate(Link(pin.filename, locked_urls.get(pin.sha256), pin.sha256, pin.size))
        is_local = bool(link.path or client.cache.find(pin.sha256))
        if link.url or (is_local and (lock or not sources.indexes)):
            return link
        # The address is worth having all the same: the manifest records it, and a dry run prints it.
        can_do_without = is_local or services.dry_run
        try:
            listed = _listed(pin, finder)
        except NetworkError as error:
            if can_do_without:
                return link
            why = f"install.pyz needs {pin.filename}"
            raise NetworkError(error.what, *error.why, why, hint=f"{error.hint}; or {_WITHOUT}") from error
        if listed:
            return replace(link, url=listed.url, path=link.path if is_local else listed.path)
        if can_do_without:
            return link
        raise NoSolutionError(f"the package index lacks {pin.filename}, which install.pyz needs", hint=_WITHOUT)

    return threads.run_all(locate, _pins_for(targets), CONNECTIONS, patience=0)


def _pins_for(targets: Sequence[Target]) -> list[packages.Pin]:
    """The best file of each library for each target. A native library that has none is done without."""
    pins = set()
    for target in targets:
        target = replace(target, python=target.python or _ANY_PYTHON)
        for library in packages.installer_libraries():
            ranks = {pin: tags.rank(pin.filename, target) for pin in library.files}
            suitable = {pin: rank for pin, rank in ranks.items() if rank is not None}
            if suitable:
                pins.add(min(suitable, key=suitable.__getitem__))
    return sorted(pins, key=lambda pin: pin.filename)


def _listed(pin: packages.Pin, finder: Finder) -> Link | None:
    name, version, _, _ = parse_wheel_filename(pin.filename)
    entries = finder.releases(name).get(version, [])
    return next((entry.link for entry in entries if entry.filename == pin.filename), None)
