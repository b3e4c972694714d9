"""Where packages come from, by the flags, the request's files and this host's settings, in that order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timezone
from pathlib import Path
from urllib.parse import urlsplit

from bundler.catalog import backends
from bundler.catalog.packages import packages
from bundler.errors import UsageError
from bundler.net import urls
from bundler.net.index import PYPI
from bundler.net.session import Network, Session
from bundler.request import settings
from bundler.request.inputs import Address, AddressUse, Inputs, Stated
from bundler.request.model import IndexOptions, NetworkOptions, Request
from bundler.request.option import split_at_commas
from bundler.request.requirement import COMMAND_LINE, Requirement
from bundler.request.services import Notes

_TORCH_PAGES = ("/torch_stable.html", "/torch_nightly.html", "/torch_test.html")


@dataclass
class Sources:
    indexes: list[str] = field(default_factory=list)  # in the order that they are asked
    find_links: list[str] = field(default_factory=list)
    flat_indexes: set[str] = field(default_factory=set)  # packages' own indexes that list all files on one page
    torch_index: str | None = None  # one that the user named
    torch_pages: list[str] = field(default_factory=list)  # such as torch_stable.html
    backend_hints: list[tuple[str, str]] = field(default_factory=list)  # each with the place that implies it
    best_match: bool = False  # pool the files of all the indexes, instead of taking the first that has the name
    channel: str = "release"
    cutoff: datetime | None = None  # files published after it are ignored


def network_for(request: NetworkOptions, inputs: Inputs) -> Network:
    pip_proxy = settings.pip_setting("proxy")
    return Network(
        mirrors=tuple(request.mirror),
        cert=request.cert or _pip_path("cert"),
        client_cert=request.client_cert or _pip_path("client-cert"),
        strict_x509=not request.no_strict_x509,
        proxy=pip_proxy.value if pip_proxy else None,
        timeout=request.timeout,
        retries=request.retries,
        secrets=inputs.secrets,
    )


def sources_for(request: Request, inputs: Inputs, usual_channel: str, session: Session, notes: Notes) -> Sources:
    """The *session* is given the logins that the addresses hold, and those in *inputs* lose theirs."""
    sorter = _AddressSorter(request, inputs, session, notes)
    sorter.take_torch_index()
    for requirements in (inputs.requirements, inputs.constraints, inputs.overrides):
        requirements[:] = map(sorter.with_index_admitted, requirements)
    general = sorter.without_torch_indexes([*addresses_in_flags(request), *inputs.addresses])

    sources = sorter.sources
    sources.channel = request.channel or sorter.implied_channel or usual_channel
    sources.cutoff = _cutoff(request, inputs, notes)
    # No index can pass off another file as one whose hash is locked, so any of them may have it.
    is_all_hashed = inputs.locked and all(
        requirement.hashes or requirement.url or requirement.index for requirement in inputs.requirements
    )
    sources.best_match = inputs.best_match or is_all_hashed
    sources.find_links = _locations(general, AddressUse.FIND_LINKS, notes)
    if not (request.no_index or inputs.no_index):
        sources.indexes = _indexes_in_order(general, notes)
        return sources
    for address in general:
        if address.use is not AddressUse.FIND_LINKS and not address.is_from_host:
            notes.tell("index", f"did not use {_described(address)}: --no-index comes first")
    return sources


def is_for_torch(url: str) -> bool:
    """Whether an address is on the PyTorch index, or on a copy of it."""
    return _is_official(url) or _is_torch_page(url) or ("/whl/" in url and bool(backends.in_url(url)[0]))


def chooses_torch_source(request: IndexOptions) -> bool:
    """Whether the flags say where torch comes from, which then overrules the files."""
    return request.source != "auto" or bool(request.torch_index_url)


def instant(words: str) -> datetime:
    return datetime.fromisoformat(words.strip().upper().replace("Z", "+00:00"))


def _pip_path(key: str) -> Path | None:
    setting = settings.pip_setting(key)
    return urls.local_path(setting.value) if setting else None


def addresses_in_flags(request: IndexOptions) -> list[Address]:
    addresses = [Address(request.index_url, AddressUse.MAIN_INDEX, COMMAND_LINE)] if request.index_url else []
    addresses += [Address(url, AddressUse.EXTRA_INDEX, COMMAND_LINE) for url in request.extra_index_url]
    return addresses + [Address(location, AddressUse.FIND_LINKS, COMMAND_LINE) for location in request.find_links]


def _indexes_in_order(addresses: Sequence[Address], notes: Notes) -> list[str]:
    mains = [address for address in addresses if address.use is AddressUse.MAIN_INDEX]
    for overruled in mains[1:]:
        if overruled.location != mains[0].location:
            notes.tell("index", f"did not use {_described(overruled)}: {mains[0].origin} names another main index")
    main = _locations(mains[:1], AddressUse.MAIN_INDEX, notes) or [PYPI]
    # An extra index is usually the private one. PyPI itself comes after it, wherever it was named.
    first = sorted([*_locations(addresses, AddressUse.EXTRA_INDEX, notes), *main], key=lambda url: url == PYPI)
    return list(dict.fromkeys([*first, *_locations(addresses, AddressUse.FALLBACK_INDEX, notes)]))


def _locations(addresses: Iterable[Address], use: AddressUse, notes: Notes) -> list[str]:
    chosen = [address for address in addresses if address.use is use]
    for address in chosen:
        if address.is_from_host:
            notes.tell("index", f"using {_described(address)}")
    return list(dict.fromkeys(address.location for address in chosen))


def _described(address: Address) -> str:
    # Notes go into the manifest, where a path on this host does not belong.
    shown = address.location if urls.is_remote(address.location) else "folder"
    what = "the links in" if address.use is AddressUse.FIND_LINKS else "the index"
    return f"{what} {shown} from {address.origin}"


def _cutoff(request: Request, inputs: Inputs, notes: Notes) -> datetime | None:
    stated = Stated(request.exclude_newer, COMMAND_LINE) if request.exclude_newer else inputs.exclude_newer
    if not stated:
        return None
    try:
        moment = instant(stated.value)
    except ValueError as error:
        hint = "write it like 2024-06-30 or 2024-06-30T12:00:00Z"
        raise UsageError(f"{stated.value!r} is not a date", f"it is from {stated.origin}", hint=hint) from error
    if not request.exclude_newer:
        notes.tell("index", f"ignoring files published after {stated.value}, from {stated.origin}")
    if ":" not in stated.value:
        moment = datetime.combine(moment.date(), time.max)  # the whole of that day counts
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def _is_official(url: str) -> bool:
    return urls.host(url) == urls.host(packages().torch_index)


def _is_torch_page(url: str) -> bool:
    return urlsplit(url).path.endswith(_TORCH_PAGES)


class _AddressSorter:
    """Sets addresses on the PyTorch index aside: its copies of other packages are stale, so it is no general index."""

    def __init__(self, request: Request, inputs: Inputs, session: Session, notes: Notes) -> None:
        self._request = request
        self._inputs = inputs
        self._session = session
        self._notes = notes
        self.sources = Sources()
        self.implied_channel: str | None = None

    def take_torch_index(self) -> None:
        flag, variable = self._request.torch_index_url, settings.variable("PIP_TORCH_INDEX_URL")
        url, origin = (flag, "--torch-index-url") if flag else (variable, "PIP_TORCH_INDEX_URL")
        if not url:
            return
        backend, channel = backends.in_url(url)
        if flag and self._request.source == "pypi":
            raise UsageError("--torch-index-url means nothing with `--source pypi`", hint="leave out one of them")
        if not flag:
            if self._request.source == "pypi" or self._names_other_than(backend):
                self._notes.tell("index", f"did not use the PyTorch index from {origin}: the request comes first")
                return
            self._notes.tell("index", f"the PyTorch index is {url}, from {origin}")
        self.sources.torch_index = self._admitted(url, origin).rstrip("/")
        self.implied_channel = channel
        if backend:
            self.sources.backend_hints.append((backend, origin))

    def with_index_admitted(self, requirement: Requirement) -> Requirement:
        if not requirement.index:
            return requirement
        request, index = self._request, requirement.index
        is_torch_index = is_for_torch(index) or (packages().in_family(requirement.name) and backends.in_url(index)[0])
        if request.no_index or (is_torch_index and chooses_torch_source(request)):
            address = Address(index, AddressUse.EXTRA_INDEX, requirement.origin.partition(" (")[0])
            self._notes.tell("index", f"did not use {_described(address)}: the flags come first")
            return replace(requirement, index=None)

        admitted = self._admitted(index, requirement.origin).rstrip("/")
        if urls.redact(index) in map(urls.redact, self._inputs.flat_indexes):
            self.sources.flat_indexes.add(admitted)
        if is_torch_index and requirement.name == "torch":
            self.implied_channel = self.implied_channel or backends.in_url(index)[1]
        return replace(requirement, index=admitted)

    def without_torch_indexes(self, addresses: Iterable[Address]) -> list[Address]:
        """The general addresses, as URLs with no login in them."""
        general = []
        for address in addresses:
            url = self._admitted(address.location, address.origin)
            address = replace(address, location=url if address.use is AddressUse.FIND_LINKS else url.rstrip("/"))
            if not is_for_torch(url):
                general.append(address)
            elif not address.is_from_host:
                self._set_aside(address)
            elif self._has_chosen_torch_otherwise(url):
                self._notes.tell("index", f"did not use {_described(address)}: the request comes first")
            else:
                self._notes.tell("index", f"the PyTorch index is {url}, from {address.origin}")
                self._set_aside(address)
        return general

    def _has_chosen_torch_otherwise(self, url: str) -> bool:
        request, sources = self._request, self.sources
        by_flags = chooses_torch_source(request) or request.locked or request.base or request.gpu or request.driver
        by_files = self._inputs.backend_clues or any(
            "+" in (requirement.pin or "") for requirement in self._inputs.requirements
        )
        by_addresses = sources.torch_index or sources.backend_hints
        return bool(by_flags or by_files or by_addresses) or self._names_other_than(backends.in_url(url)[0])

    def _names_other_than(self, backend: str | None) -> bool:
        named = set(map(backends.parse, split_at_commas(self._request.backend)))
        return bool(backend and named - {backend, "auto"})

    def _set_aside(self, address: Address) -> None:
        url = address.location
        backend, channel = backends.in_url(url)
        self.implied_channel = self.implied_channel or channel
        if backend:
            self.sources.backend_hints.append((backend, address.origin))
        if _is_torch_page(url):
            self.sources.torch_pages.append(url)
        elif not (_is_official(url) or self.sources.torch_index):
            self.sources.torch_index = url.rstrip("/").removesuffix("/torch")

    def _admitted(self, location: str, origin: str) -> str:
        if urls.is_remote(location):
            return self._session.admit_named(location)
        path = urls.local_path(location)
        if not path.exists():
            shown = urls.redact_mistyped(location)
            raise UsageError(
                f"{shown} is neither a URL nor a path that exists",
                f"it is from {origin}",
                hint="begin a URL with https://",
            )
        return path.absolute().as_uri()
