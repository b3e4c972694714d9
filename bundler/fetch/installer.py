"""Picks the libraries that go inside install.pyz."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from bundler.catalog import packages
from bundler.errors import NetworkError, NoSolutionError
from bundler.format.manifest import PlannedFile
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.request.context import Context
from bundler.solver.finder import Finder
from bundler.system import threads
from bundler.target import tags
from bundler.target.model import Target

# Stands for the Python of a target that names none, which then gets what loads on any: abi3, and pure wheels.
_ANY_PYTHON = "3.30"
_WITHOUT = "--no-installer leaves install.pyz out, for a site that has bundle inside already"


def _pins(targets: Sequence[Target]) -> list[tuple[str, packages.Pin]]:
    chosen = {}
    for library in packages.installer_libraries():
        for target in targets:
            target = replace(target, python=target.python or _ANY_PYTHON)
            ranked = [(rank, pin) for pin in library.files if (rank := tags.rank(pin.filename, target)) is not None]
            if ranked:
                pin = min(ranked, key=lambda each: each[0])[1]
                chosen[pin.filename] = (library.name, pin)
    return [chosen[filename] for filename in sorted(chosen)]


def libraries(context: Context, targets: Sequence[Target], known: Sequence[PlannedFile]) -> list[Link]:
    """*known* are those of a lock, whose addresses then need no looking up."""
    addresses = {file.sha256: file.url for file in known}
    finder = Finder(context, targets[0], None, None)

    def locate(item: tuple[str, packages.Pin]) -> Link:
        name, pin = item
        link = context.found(Link(pin.filename, addresses.get(pin.sha256), pin.sha256, pin.size))
        at_hand = link.path or context.client.cache.find(pin.sha256)
        if link.url or (at_hand and (context.request.locked or not context.sources.indexes)):
            return link
        try:
            entries = finder.releases(name).get(Version(pin.filename.split("-")[1]), [])
        except NetworkError as error:
            if not (at_hand or context.dry_run):
                raise NetworkError(
                    error.what, *error.why, f"install.pyz needs {pin.filename}", hint=f"{error.hint}; or {_WITHOUT}"
                ) from None
            entries = []
        listed = next((entry.link for entry in entries if entry.filename == pin.filename), None)
        if not (listed or at_hand or context.dry_run):
            raise NoSolutionError(f"the package index lacks {pin.filename}, which install.pyz needs", hint=_WITHOUT)
        return replace(link, url=listed.url, path=link.path or listed.path) if listed else link

    return threads.run_all(locate, _pins(targets), CONNECTIONS, patience=0)
