"""Where a bundle goes, as a folder or as a pack, and writing it there once it has passed its checks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bundler.checks import Report
from bundler.checks.files import BundleFiles
from bundler.components.downloaded import DownloadedFile
from bundler.components.provider import Launcher
from bundler.errors import UsageError
from bundler.events import Note
from bundler.fetch import generated, naming, readme
from bundler.fetch.assemble import Plan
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


@dataclass(frozen=True)
class Output:
    """A bundle that is being written. It has either a staging folder or a pack writer."""

    path: Path
    staging: Path | None
    pack_writer: PackWriter | None
    key: Path | None  # signs the checksum list
    services: Services

    def write(self, plan: Plan, files: BundleFiles, report: Report) -> Fetched:
        """Finish the manifest, and add it and the other generated files to the downloaded ones."""
        notes = plan.final_notes(report.notes, self.services.notes)
        rehearsals = tuple(map(host_paths.hide_in_rehearsal, report.rehearsals))
        manifest = replace(files.manifest, notes=notes, rehearsals=rehearsals)

        installer = generated.installer_file(plan.installer_libraries, self.services.client.downloader)
        manifest, contents = generated.seal(manifest, installer, plan.providers, self.key)
        if self.pack_writer:
            self.pack_writer.write(contents + [_content_of(files.downloads[file.path]) for file in manifest.carried])
        if self.staging:
            _finish_folder(self.staging, files, contents)

        launcher = readme.launcher_for(manifest, [provider.instructions(manifest) for provider in plan.providers])
        pack_files = tuple(self.pack_writer.written) if self.pack_writer else ()
        return Fetched(manifest, self.path, pack_files, plan.base, launcher)


@contextmanager
def open_output(destination: Destination, plan: Plan, services: Services) -> Iterator[Output]:
    """Claim the bundle's place before the long work. An earlier bundle there stays unless the block ends well."""
    draft, listener, client = plan.draft, services.notes.listener, services.client
    suffix = ".zip" if destination.must_be_pack else ""
    path = destination.path or naming.default_output(draft, suffix, destination.password)
    # Only an update is worth asking for the passphrase of what lies there.
    earlier = naming.manifest_at(path, destination.password if draft.base else None)
    if earlier and earlier.id == draft.base:
        raise UsageError("an update cannot take the place of its own base", hint="give -o another path")

    for link in plan.installer_libraries:
        client.prefetcher.soon(partial(client.downloader.verified, link))
    if _is_pack(path):
        with new_pack(path, destination.pack, listener) as pack_writer:
            yield Output(path, None, pack_writer, destination.pack.key, services)
    else:
        with new_folder(path, listener) as staging:
            yield Output(path, staging, None, destination.pack.key, services)

    if earlier and earlier.id != draft.id:
        listener.note(Note("output", f"this replaced {earlier.label}, which was in {path}"))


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
