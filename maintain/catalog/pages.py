"""The pages of the PyTorch index: live, or from saved lists of their files."""

from __future__ import annotations

import gzip
import zlib
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

import msgspec
from packaging.utils import canonicalize_name

from bundler.catalog import backends
from bundler.errors import UsageError
from bundler.net import index
from bundler.net.client import Client
from bundler.net.failures import AbsentError


class Pages(Protocol):
    def backends(self) -> set[str]: ...

    def projects(self, backend: str) -> set[str]: ...

    def paths(self, backend: str, project: str) -> list[str]:
        """Of the files that a page lists, like /whl/cpu/torch-2.6.0+cpu-cp312-cp312-linux_x86_64.whl."""


class LivePages:
    def __init__(self, client: Client, root: str) -> None:
        self._client = client
        self._root = root.rstrip("/")

    def backends(self) -> set[str]:
        """torch's page at the root lists its files for every backend, each in that backend's folder."""
        folders = {Path(path).parent.name for path in self._paths_on(f"{self._root}/torch/")}
        return set(filter(backends.LABEL.fullmatch, folders))

    def projects(self, backend: str) -> set[str]:
        return set(map(canonicalize_name, index.read_projects(self._client.session, f"{self._root}/{backend}")))

    def paths(self, backend: str, project: str) -> list[str]:
        try:
            return self._paths_on(f"{self._root}/{backend}/{project}/")
        except AbsentError:  # even a project that the backend's own page lists may answer 403
            return []

    def _paths_on(self, url: str) -> list[str]:
        return [unquote(urlsplit(entry.link.url or "").path) for entry in self._client.page(url)]


class SavedPages:
    """A JSON file, perhaps gzipped, that maps each backend, and then each project, to the paths on its page."""

    def __init__(self, path: Path) -> None:
        try:
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            self._lists = msgspec.json.decode(content, type=dict[str, dict[str, list[str]]])
        except (OSError, EOFError, zlib.error, msgspec.DecodeError) as error:
            hint = 'it must be JSON like {"cpu": {"torch": ["/whl/cpu/torch-....whl"]}}'
            raise UsageError(f"cannot read the lists in {path}", str(error), hint=hint) from error

    def backends(self) -> set[str]:
        return set(filter(backends.LABEL.fullmatch, self._lists))

    def projects(self, backend: str) -> set[str]:
        return set(self._lists[backend])

    def paths(self, backend: str, project: str) -> list[str]:
        return [unquote(path) for path in self._lists[backend].get(project, [])]
