"""Where a bundle goes, as a folder or as a pack, and writing it there once it has passed its checks."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bundler.checks import Report
from bundler.checks.files import BundleFiles
from bundler.checks.reliance import with_reliances
from bundler.components.downloaded import DownloadedFile
from bundler.components.provider import Launcher
from bundler.errors import UsageError
from bundler.events import Note
from bundler.fetch import generated, naming, readme
from bundler.fetch.assemble import Plan
from bundler.fetch.downloads import OutputPlace
from bundler.fetch.large_files import LargeFiles
from bundler.format.manifest import AnyManifest, Manifest
from bundler.format.pack.reader import Password
from bundler.format.pack.writer import PackOptions, PackWriter, new_pack
from bundler.format.writer import Content, new_folder
from bundler.request import host_paths
from bundler.request.services import Services


@dataclass(frozen=True)
class Destination:
    """What the user said of the output."""

    path: Path | None  # None: in the working folder, under the bundle's own name
    pack: PackOptions
    password: Password | None  # opens an encrypted base, or an encrypted pack that is about to be replaced

    def __post_init__(self) -> None:
        if self.path and self.must_be_pack and not _is_pack(self.path):
            raise UsageError("only a pack can be split or encrypted", hint=f"give `-o {self.path.name}.zip`")

    @property
    def must_be_pack(self) -> bool:
        return self.pack.split is not None or self.pack.passphrase is not None


@dataclass(frozen=True)
class Fetched:
    manifest: Manifest
    path: Path
    files: tuple[Path, ...]  # of a pack
    base: AnyManifest | None
    launcher: Launcher | None = None


class _MovedError(Exception):
    """Unwinds the writing of a bundle whose place has changed."""


class Output(ExitStack):
    """A bundle that is being written. It appears, in place of any earlier one, only if the `with` block ends well."""

    def __init__(self, destination: Destination, services: Services) -> None:
        super().__init__()
        self._destination = destination
        self._services = services
        self._place: OutputPlace | None = None
        self._pack_writer: PackWriter | None = None
        self._replaced: Manifest | None = None

    def place_for(self, plan: Plan) -> OutputPlace:
        """Claim the bundle's place before the long work. A default name follows the plan, so it may change."""
        destination, draft = self._destination, plan.draft
        suffix = ".zip" if destination.must_be_pack else ""
        path = destination.path or naming.default_output(draft, suffix, destination.password)
        if self._place and self._place.path == path:
            return self._place
        with suppress(_MovedError), self:  # gives up any earlier place
            raise _MovedError

        # Only an update is worth asking for the passphrase of what lies there.
        self._replaced = naming.manifest_at(path, destination.password if draft.base else None)
        # An update that changed nothing has its base's id, and is not that base.
        if self._replaced and self._replaced.id == draft.base and self._replaced.base != draft.base:
            raise UsageError("an update cannot take the place of its own base", hint="give -o another path")
        client, listener = self._services.client, self._services.notes.listener
        for link in plan.installer_libraries:
            client.prefetcher.soon(partial(client.downloader.verified, link))
        if _is_pack(path):
            self._pack_writer = self.enter_context(new_pack(path, destination.pack, listener))
            self._place = OutputPlace(path)
        else:
            staging = self.enter_context(new_folder(path, listener))
            self._place = OutputPlace(path, staging, LargeFiles(client, path, staging, self._holder_of_large_files()))
        return self._place

    def _holder_of_large_files(self) -> Path:
        """Beside the bundle. It is not named after a default name, which may change with the plan."""
        if not self._destination.path:
            return Path(".bundle-downloads").absolute()
        path = self._destination.path.resolve()
        return path.parent / f".{path.name}-downloads"

    def write(self, plan: Plan, files: BundleFiles, report: Report) -> Fetched:
        """Finish the manifest, add the generated files to the downloaded ones, and give the bundle its name."""
        place = self.place_for(plan)
        notes = plan.final_notes(report.notes, self._services.notes)
        rehearsals = tuple(map(host_paths.hide_in_rehearsal, report.rehearsals))
        environments = tuple(with_reliances(each, report.reliances) for each in files.manifest.environments)
        manifest = replace(files.manifest, environments=environments, notes=notes, rehearsals=rehearsals)

        installer = generated.installer_file(plan.installer_libraries, self._services.client.downloader)
        manifest, contents = generated.seal(manifest, installer, plan.providers, self._destination.pack.key)
        if self._pack_writer:
            self._pack_writer.write(contents + [_content_of(files.downloads[file.path]) for file in manifest.carried])
        if place.staging:
            _finish_folder(place.staging, files, contents)
        if place.large_files:
            place.large_files.move_in({file.path: files.downloads[file.path].verified for file in manifest.carried})
        self.close()
        if self._replaced and self._replaced.id != manifest.id:
            words = f"this replaced {self._replaced.label}, which was in {place.path}"
            self._services.notes.listener.note(Note("output", words))

        launcher = readme.launcher_for(manifest, [provider.instructions(manifest) for provider in plan.providers])
        pack_files = tuple(self._pack_writer.written) if self._pack_writer else ()
        return Fetched(manifest, place.path, pack_files, plan.base, launcher)


def _is_pack(path: Path) -> bool:
    return path.name.lower().endswith(".zip")


def _finish_folder(staging: Path, files: BundleFiles, generated_files: list[Content]) -> None:
    for download in files.downloads.values():
        if not download.file.carried:  # only its download showed that the base has it
            download.verified.path.unlink()
    for content in generated_files:
        content.save_in(staging)


def _content_of(download: DownloadedFile) -> Content:
    verified = download.verified
    return Content(download.file.path, verified.size, verified.sha256, lambda: verified.path.open("rb", buffering=0))
