"""The files that one fetch has verified. A plan that is mended shares most of them with the plan before it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bundler.components.downloaded import DownloadedFile
from bundler.events import SILENT, Listener
from bundler.fetch.gather import gather
from bundler.format.manifest import File
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.net.verified import VerifiedFile


class Downloads:
    def __init__(self, client: Client, output: Path, staging: Path | None, base_location: Path | None) -> None:
        """*staging* is where a bundle that is a folder is put together."""
        self._client = client
        self._output = output
        self._staging = staging
        self._base_location = base_location
        self._verified: dict[tuple[str, str], VerifiedFile] = {}  # by path in the bundle, and the link's key

    def for_bundle(self, links: Mapping[str, Link], listener: Listener) -> dict[str, VerifiedFile]:
        """The files of the plan that is to be written. The staging folder then holds these and no others."""
        if self._staging:
            wanted = {(path, link.key) for path, link in links.items()}
            for slot, verified in list(self._verified.items()):
                is_staged = self._staging in verified.path.parents
                if is_staged and slot not in wanted:
                    verified.path.unlink()
                if is_staged != (slot in wanted):
                    del self._verified[slot]
        return self._bring(links, self._staging, listener)

    def for_trial(self, links: Mapping[str, Link], listener: Listener) -> dict[str, VerifiedFile]:
        """Whatever is new stays in the cache."""
        return self._bring(links, None, listener)

    def from_base(self, file: File, link: Link) -> DownloadedFile:
        link = self._client.locate(link)
        if self._base_location and (beside := self._base_location / file.path).is_file():
            link = replace(link, path=beside)
        return DownloadedFile(file, link, self._bring({file.path: link}, None, SILENT)[file.path])

    def _bring(self, links: Mapping[str, Link], staging: Path | None, listener: Listener) -> dict[str, VerifiedFile]:
        if lacking := {path: link for path, link in links.items() if (path, link.key) not in self._verified}:
            for path, verified in gather(lacking, self._output, staging, self._client, listener).items():
                self._verified[path, links[path].key] = verified
        return {path: self._verified[path, link.key] for path, link in links.items()}
