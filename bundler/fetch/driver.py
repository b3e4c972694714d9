"""The one way through a fetch, whatever the components: plan, gather, confirm, check, write."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bundler.checks.files import BundleFiles
from bundler.components.downloaded import DownloadedFile
from bundler.components.planned import SettledRequest
from bundler.components.provider import Launcher, PlanAgainError
from bundler.errors import UsageError
from bundler.events import SILENT, Listener, Note
from bundler.fetch import generated, naming, readme
from bundler.fetch.checking import Attempt, Checking
from bundler.fetch.opening import open_request
from bundler.fetch.providers import Providers
from bundler.fetch.stock import Downloads
from bundler.format.manifest import AnyManifest, Draft, Manifest
from bundler.format.pack.reader import Password
from bundler.format.pack.writer import PackOptions, new_pack
from bundler.format.writer import Content, new_folder
from bundler.rehearsal.request import prepared
from bundler.request.model import Request
from bundler.request.services import Services


@dataclass(frozen=True)
class Planned:
    manifest: Draft
    hosts: tuple[str, ...]  # every host that fetching it would contact, after mirrors
    base: AnyManifest | None


@dataclass(frozen=True)
class Fetched:
    manifest: Manifest
    path: Path
    files: tuple[Path, ...]  # of a pack
    base: AnyManifest | None
    launcher: Launcher | None = None


def plan(request: Request, listener: Listener = SILENT, *, password: Password | None = None) -> Planned:
    """Resolve, and download nothing but what resolving needs. *password* is for an encrypted base."""
    with open_request(prepared(request), listener, dry_run=True, password=password) as (settled, services):
        the_plan = Attempt.of(settled, services).plan
        if request.wants_rehearsal:
            services.notes.warn("rehearsal", "a dry run rehearses nothing: the real fetch may take older releases")
        client = services.client
        links = [*(the_plan.links[file.path] for file in the_plan.draft.carried), *the_plan.installer_libraries]
        hosts = client.session.hosts | {client.host_of(link.url) for link in links if link.url and not link.path}
        return Planned(the_plan.draft, tuple(sorted(hosts)), _base_of(settled))


def fetch(
    request: Request,
    output: Path | str | None = None,
    listener: Listener = SILENT,
    *,
    pack: PackOptions | None = None,
    password: Password | None = None,
) -> Fetched:
    """Write the bundle to *output*: a folder, or a pack if it ends in .zip. By default it is named for its torch."""
    options = pack or PackOptions()
    named_path = Path(output) if output else None
    must_be_pack = options.split is not None or options.passphrase is not None
    if named_path and must_be_pack and not _is_pack(named_path):
        raise UsageError("only a pack can be split or encrypted", hint=f"give `-o {named_path.name}.zip`")

    def attempt() -> Fetched:
        with open_request(prepared(request), listener, dry_run=False, password=password) as (settled, services):
            opening_notes = list(services.notes.taken)
            first = Attempt.of(settled, services)
            path = named_path or naming.default_output(first.plan.draft, ".zip" if must_be_pack else "", password)
            with _replacing_earlier_bundle(path, first.plan.draft, password, listener):
                return _write(first, path, options, settled, services, opening_notes)

    try:
        return attempt()
    except PlanAgainError:
        listener.step("The index described a file wrongly; resolving again from the file itself")
    return attempt()


def _base_of(settled: SettledRequest) -> AnyManifest | None:
    return settled.base.manifest if settled.base else None


def _is_pack(path: Path) -> bool:
    return path.name.lower().endswith(".zip")


@contextmanager
def _replacing_earlier_bundle(
    path: Path, draft: Draft, password: Password | None, listener: Listener
) -> Iterator[None]:
    # Only an update is worth asking for the passphrase of what lies there.
    earlier = naming.manifest_at(path, password if draft.base else None)
    if earlier and earlier.id == draft.base:
        raise UsageError("an update cannot take the place of its own base", hint="give -o another path")
    yield
    if earlier and earlier.id != draft.id:
        listener.note(Note("output", f"this replaced {earlier.label}, which was in {path}"))


def _write(
    first: Attempt,
    path: Path,
    options: PackOptions,
    settled: SettledRequest,
    services: Services,
    opening_notes: Sequence[Note],
) -> Fetched:
    client, listener = services.client, services.notes.listener
    for link in first.plan.installer_libraries:
        client.prefetcher.soon(partial(client.downloader.verified, link))

    def check_and_seal(staging: Path | None) -> tuple[Providers, BundleFiles, list[Content]]:
        stock = Downloads(client, path, staging, settled.request.base)
        with client.cache.workspace() as scratch:
            passed, files = Checking(settled, services, opening_notes, stock, scratch).run(first)
        installer = generated.installer_file(passed.plan.installer_libraries, client.downloader)
        manifest, contents = generated.seal(files.manifest, installer, passed.providers, options.key)
        return passed.providers, replace(files, manifest=manifest), contents

    pack_files: tuple[Path, ...] = ()
    if _is_pack(path):
        with new_pack(path, options, listener) as writer:
            providers, files, contents = check_and_seal(None)
            writer.write(contents + [_content_of(files.downloads[file.path]) for file in files.manifest.carried])
        pack_files = tuple(writer.written)
    else:
        with new_folder(path, listener) as staging:
            providers, files, contents = check_and_seal(staging)
            for download in files.downloads.values():
                if not download.file.carried:
                    download.verified.path.unlink()
            for content in contents:
                content.save_in(staging)
    manifest = files.manifest
    launcher = readme.launcher_for(manifest, [provider.instructions(manifest) for provider in providers])
    return Fetched(manifest, path, pack_files, _base_of(settled), launcher)


def _content_of(download: DownloadedFile) -> Content:
    verified = download.verified
    return Content(download.file.path, verified.size, verified.sha256, lambda: verified.path.open("rb", buffering=0))
