"""Opens a fetch: reads all that the request names, and connects to the network."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bundler.components import registry
from bundler.components.planned import EarlierBundle, Inherited, SettledRequest
from bundler.errors import BundleError, UsageError
from bundler.events import Listener
from bundler.fetch import locked
from bundler.fetch.base import open_base, require_own_index, with_files_found
from bundler.fetch.inheritance import Inheritance, add_requirements, all_of
from bundler.format.components import DEFAULT_KIND
from bundler.format.manifest import AnyManifest
from bundler.format.pack.reader import Password
from bundler.net import urls
from bundler.net.cache import Cache
from bundler.net.client import Client
from bundler.net.local_files import LocalFiles
from bundler.net.session import Session
from bundler.request.host import add_host_settings
from bundler.request.job import with_files_of_job
from bundler.request.model import Request
from bundler.request.services import Notes, Services
from bundler.request.sources import network_for, sources_for


@contextmanager
def open_request(
    request: Request, listener: Listener, *, dry_run: bool, password: Password | None
) -> Iterator[tuple[SettledRequest, Services]]:
    """The network stays open inside, and an error that comes out has no credentials in it."""
    request = _with_other_locks_as_files(request)
    opened = open_base(request.base, password) if request.base else None
    base_manifest, installed = (opened.manifest, opened.installed) if opened else (None, None)
    if opened and opened.has_machine and not request.target:
        request = replace(request, target=[str(request.base)])
    lock_manifest = locked.read_lock(request)
    kind = _kind_of(request, lock_manifest or base_manifest)
    request.require_options_apply(kind)
    inheritance = Inheritance(base_manifest, request, has_addresses=not installed) if base_manifest else None
    request = inheritance.request if inheritance else request
    inputs = registry.leader_of(kind).read_inputs(request)
    inherited = inheritance.settle(inputs) if inheritance else Inherited()
    add_host_settings(request, inputs)
    if installed:
        require_own_index(installed, request, inputs)
    request = with_files_of_job(request, inputs)

    session = Session(network_for(request, inputs), listener)
    notes = Notes(listener, session.redact, force=request.force)
    with _redacting_errors(session):
        usual_channel = base_manifest.environments[0].channel if base_manifest else "release"
        sources = sources_for(request, inputs, usual_channel, session, notes)
        for url in [*(requirement.url for requirement in inputs.requirements), *request.add, *request.checkpoint]:
            if url and urls.is_remote(url):
                session.admit_named(url)

        def expand(url: str) -> str:
            # After the addresses are admitted, since they may supply a token that an earlier manifest left out.
            return inputs.expand(session.restore(url))

        base = EarlierBundle.of(base_manifest, inherited, expand) if base_manifest else None
        lock = EarlierBundle.of(lock_manifest, all_of(lock_manifest), expand) if lock_manifest else None
        add_requirements(inherited, inputs, lambda url: session.admit(expand(url)) if urls.is_remote(url) else url)
        local_files = LocalFiles(_local_folders(sources.find_links), lambda words: notes.warn("find-links", words))
        client = Client(session, Cache(request.cache_dir), local_files)
        try:
            for remark in inputs.remarks:
                notes.tell("requirements", remark)
            for warning in inputs.warnings:
                notes.warn("requirements", warning)
            if lock and request.locked:
                lock = replace(lock, links=locked.nearest_copies(lock, request.locked, client))
            settled, services = (
                SettledRequest(request, kind, inputs, sources, base, lock),
                Services(client, notes, dry_run),
            )
            if installed:
                settled = replace(settled, base=with_files_found(settled, installed, services))
            with client.cache.workspace() as scratch:
                if request.from_env:
                    from bundler.components.wheels.installed import settle_unpublished

                    settle_unpublished(settled, services, scratch)
                yield settled, services
        finally:
            client.close()


def _with_other_locks_as_files(request: Request) -> Request:
    """People give any lock to --locked. Those that end in .lock are for the readers."""
    if not request.locked or request.locked.suffix.lower() != ".lock":
        return request
    return replace(request, locked=None, requirement_files=(request.locked, *request.requirement_files))


def _kind_of(request: Request, earlier: AnyManifest | None) -> str:
    if not earlier:
        return request.kind or DEFAULT_KIND
    if request.kind not in (None, earlier.kind):
        raise UsageError(f"the earlier bundle is of kind {earlier.kind}, not {request.kind}", hint="leave out --kind")
    return earlier.kind


def _local_folders(find_links: list[str]) -> list[Path]:
    return [urls.local_path(url) for url in find_links if url.startswith("file:")]


@contextmanager
def _redacting_errors(session: Session) -> Iterator[None]:
    try:
        yield
    except BundleError as error:
        session.redact_error(error)
        raise
