"""Plans the models and datasets that a rehearsed job was seen to download."""

from __future__ import annotations

from dataclasses import replace

from bundler.components import plain_files
from bundler.components.job_downloads import HubDownload
from bundler.components.models import choice, datasets
from bundler.components.models.listings import Listings
from bundler.components.models.notes import notes_on
from bundler.components.models.repository import HubRepository, Reference
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.format.manifest import THE_JOB, InnerFile
from bundler.request.services import Services
from bundler.system import limits, text


class UsedByJob:
    def __init__(self, listings: Listings, services: Services) -> None:
        self._listings = listings
        self._notes = services.notes

    def parts_for(self, download: HubDownload, planned: PlannedEnvironment) -> list[PackagePart]:
        """All that the repository is to have. One that is planned already keeps its commit and its files."""
        present = [part for part in planned.having(download.kind) if part.package.name == download.name]
        if present:
            return [*present, *self._more_files(download, present)]

        repository = self._listings.of(Reference(download.name, download.revision, download.kind))
        self._notes.tell(download.name, f"carried {download.describe()}")
        if download.kind == datasets.ROLE:
            repository, chosen = datasets.by_use(
                repository, repository.files if download.paths is None else download.paths
            )
            model = self._listings.with_files(repository, chosen)
            notes = datasets.notes_on(repository, chosen)
        else:
            model = self._listings.with_files(repository, _files_of_model(repository, download.paths))
            notes = notes_on(model, {part.package.name for part in planned.having(download.kind)}, is_named=False)
        for note in notes:
            self._notes.add(note)
        return model.parts([THE_JOB], requested=False)

    def _more_files(self, download: HubDownload, present: list[PackagePart]) -> list[PackagePart]:
        package = present[0].package
        lacking = sorted(set(download.paths or ()).difference(part.package.contents[0].name for part in present))
        if not lacking:
            return []
        repository = self._listings.of(Reference(package.name, package.version, download.kind))
        self._notes.tell(package.name, f"carried {text.some(lacking)} of {package.name} too: the job downloads that")
        links = self._listings.with_files(repository, lacking).files
        return plain_files.parts_of(replace(package, contents=()), {InnerFile(path): links[path] for path in lacking})


def _files_of_model(repository: HubRepository, read: frozenset[str] | None) -> list[str]:
    """Those that were *read*, and every other small file, which another release of the library may want."""
    if read is None:
        return choice.choose(repository.name, list(repository.files), (), ())
    weights = choice.copies_among(repository.files)
    small = {path for path, link in repository.files.items() if (link.size or 0) <= limits.TEXT_FILE_BYTES}
    return [path for path in repository.files if path in read or (path in small and path not in weights)]
