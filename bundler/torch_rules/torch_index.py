"""The PyTorch index, or a copy of it, for one backend."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from urllib.parse import unquote, urlsplit

import msgspec
from packaging.version import InvalidVersion, Version

from bundler.catalog import backends
from bundler.catalog.packages import packages
from bundler.net.client import Client
from bundler.net.failures import AbsentError
from bundler.net.index import IndexFile
from bundler.request.sources import Sources

# The files that lie directly in these folders are listed on every backend's page.
SHARED_FOLDERS = ("whl", "test", "nightly")


class TorchIndex:
    def __init__(self, client: Client, sources: Sources, backend: str) -> None:
        self._client = client
        self._sources = sources
        self._backend = backend

    def describe(self) -> str:
        return self._client.session.redact(self._roots()[0])

    def entries(self, name: str) -> list[IndexFile]:
        on_flat_pages = list(chain.from_iterable(map(self._client.page, self._sources.torch_pages)))
        for root in self._roots():
            # It answers 403 for what it lacks, and normalises nothing: the trailing slash matters.
            with suppress(AbsentError):
                return self._client.page(f"{root}/{name}/") + on_flat_pages
        return on_flat_pages

    def _roots(self) -> list[str]:
        """The addresses that may be this backend's index, in the order to try."""
        sources = self._sources
        beside_pages = [url.rpartition("/")[0] for url in sources.torch_pages]
        root = sources.torch_index or next(iter(beside_pages), packages().torch_index)
        its_backend, its_channel = backends.in_url(root)
        if its_backend or root.endswith("/simple"):
            return [root]
        if its_channel:
            return [f"{root}/{self._backend}"]
        channel = "" if sources.channel == "release" else f"/{sources.channel}"
        below = f"{root}{channel}/{self._backend}"
        # A site's own copy may have no folder for the backend.
        return [below, root] if sources.torch_index and not root.endswith("/whl") else [below]


def folder_of(entry: IndexFile) -> str:
    """The name of the folder that the file lies in, which says more than the page that lists it."""
    return unquote(urlsplit(entry.link.url or "").path).rpartition("/")[0].rpartition("/")[2]


def version_of(entry: IndexFile) -> Version | None:
    """Of a wheel."""
    parts = entry.filename.split("-")
    with suppress(InvalidVersion, IndexError):
        return Version(parts[1])
    return None


def first_uploads(entries: Sequence[IndexFile]) -> dict[Version, str]:
    """When each release's first wheel was uploaded."""
    dates: dict[Version, str] = {}
    for entry in entries:
        version = version_of(entry)
        if version and entry.uploaded:
            dates[version] = min(entry.uploaded, dates.get(version, entry.uploaded))
    return dates


def with_true_dates(entries: Sequence[IndexFile], on_general_index: Sequence[IndexFile]) -> list[IndexFile]:
    """The index's own dates are modification times, which move when a file is touched, so none of them is kept.

    A release gets the date of its first file on the general index, and a nightly the date in its version.
    """
    dates = first_uploads(on_general_index)

    def date_of(version: Version | None) -> str | None:
        if not version:
            return None
        night = str(version.dev)
        if len(night) == len("20260101"):
            return f"{night[:4]}-{night[4:6]}-{night[6:]}T00:00:00Z"
        return dates.get(Version(version.public))

    return [msgspec.structs.replace(entry, upload_time=date_of(version_of(entry))) for entry in entries]
