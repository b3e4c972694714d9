"""Any other files that the user wants carried: those of `--add`."""

from __future__ import annotations

from dataclasses import replace

from bundler.archive.names import portable
from bundler.components.planned import Part, PlannedEnvironment
from bundler.components.provider import Provider
from bundler.errors import UsageError
from bundler.format.manifest import LOOSE_FOLDER
from bundler.net import urls
from bundler.net.link import Link, link_from_url
from bundler.request.model import Request
from bundler.target.model import Target


class AddedProvider(Provider):
    name = "added"

    @classmethod
    def is_asked_for(cls, request: Request) -> bool:
        return bool(request.add or request.base or request.locked)

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        return planned

    def folder_for(self, part: Part, target: Target) -> str:
        return LOOSE_FOLDER

    def loose_files(self) -> list[Link]:
        links = [self._link_to(location) for location in self._settled.request.add]
        earlier = self._settled.lock or self._settled.base
        if earlier:
            replaced = {portable(link.filename) for link in links}
            links += [earlier.links[file.path] for file in earlier.manifest.added if file.name not in replaced]
        return links

    def _link_to(self, location: str) -> Link:
        if urls.is_remote(location):
            link = link_from_url(location)
            return self._services.client.locate(replace(link, filename=link.filename or "download"))
        if location.lower().startswith("file:"):
            link = link_from_url(location)
        else:
            path = urls.local_path(location)
            link = Link(path.name, path=path, hash_origin="local-file")
        if not (link.path and link.path.is_file()):
            raise UsageError(
                f"{urls.redact(location)} is not a file or a URL",
                hint="--add takes one file at a time; zip a folder first",
            )
        return link
