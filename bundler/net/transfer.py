"""Fills a partial file from a server: from where it left off, and in several ranges at once if it is large."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from bundler.net import failures, urls
from bundler.net.connections import LEAST_BYTES
from bundler.net.failures import RefusedError, TransientError
from bundler.net.hedging import Hedger
from bundler.net.link import Link
from bundler.net.partial import PartialFile
from bundler.net.remote_file import NoRangesError
from bundler.net.response import Response
from bundler.net.session import Session
from bundler.system import disk, threads

BLOCK = 16 * 2**20
_RANGES_PER_FILE = 8
_READS_PER_FILE = 64


class Transfer:
    def __init__(
        self, session: Session, connections: threading.Semaphore, link: Link, url: str, partial: PartialFile
    ) -> None:
        self._session, self._connections = session, connections
        self._link, self._url, self._partial = link, url, partial
        self._comparing = threading.Lock()
        self._is_joined = False
        self._destination: str | None = None

    def run(self, *, in_ranges: bool = True) -> bool:
        """Fill the partial file. Return whether it was put together from several answers."""
        partial, size = self._partial, self._link.size
        if not partial.arrived:
            is_large = size is not None and size >= 2 * BLOCK
            partial.restart(size, validator=None, block=BLOCK if in_ranges and is_large else None)
        self._is_joined = partial.arrived > 0
        if len(partial.counts) > 1:
            try:
                self._fill_blocks()
                return True
            except NoRangesError:
                partial.restart(size, validator=None)
        self._session.retrying(self._url, self._fill_the_rest, lambda: partial.arrived)
        return self._is_joined

    def _fill_blocks(self) -> None:
        stop = threads.Stop()
        blocks = range(len(self._partial.counts))
        hedger = Hedger(len(blocks), self._may_ask_again)
        threads.run_all(lambda block: self._fill_block(block, hedger, stop), blocks, _RANGES_PER_FILE, stop)

    def _may_ask_again(self) -> bool:
        url = self._destination or self._session.mirrors.apply(self._url)
        return self._session.rate_limits.allow_extra_requests(urls.host(url))

    def _fill_block(self, block: int, hedger: Hedger, stop: threads.Stop) -> None:
        def attempt() -> None:
            start, end = self._partial.missing(block)
            if start == end:
                return
            with self._connections:
                stop.check()
                with hedger.first_answer(lambda: self._get_range(start, end), stop) as response:
                    if not self._continues(response, start):
                        raise NoRangesError
                    self._receive(response, block, stop)
            self._partial.catch_up()

        self._session.retrying(self._url, attempt, lambda: self._partial.counts[block])

    @contextmanager
    def _get_range(self, start: int, end: int) -> Iterator[Response]:
        """Straight from where the last range was redirected to: a model hub limits how often it is asked."""
        headers = {**self._link.headers, "Range": f"bytes={start}-{end - 1}"}
        with ExitStack() as open_responses:
            response = None
            if destination := self._destination:
                # Its signature may have expired, or served only once.
                with suppress(RefusedError):
                    response = open_responses.enter_context(self._session.get(destination, headers))
            if not response:
                response = open_responses.enter_context(self._session.get(self._url, headers))
                self._note_destination(response.url)
            yield response

    def _note_destination(self, answered: str) -> None:
        mirrors = self._session.mirrors
        was_redirected = answered != self._session.admit(mirrors.apply(self._url))
        # An address that a mirror rule gave must not be rewritten a second time.
        if was_redirected and mirrors.apply(answered) == answered:
            self._destination = answered

    def _fill_the_rest(self) -> None:
        start = self._partial.arrived
        if start and start == self._partial.size:
            return
        with self._connections:
            if start and self._resume(start):
                return
            with self._session.get(self._url, self._link.headers) as response:
                self._receive_whole(response)

    def _resume(self, start: int) -> bool:
        """Return False if the answer was a range of some other file."""
        with self._session.get(self._url, {**self._link.headers, "Range": f"bytes={start}-"}) as response:
            if self._continues(response, start):
                self._is_joined = True
                self._partial.catch_up()
                self._receive(response, 0, self._session.stop)
            elif response.status == 200:
                self._receive_whole(response)
            else:
                return False
        return True

    def _continues(self, response: Response, start: int) -> bool:
        """Whether this answer continues the bytes that are here. Without a hash to tell later, it must prove so."""
        partial, validator = self._partial, response.validator
        if response.range_start != start or response.total_size != partial.size:
            return False
        with self._comparing:
            if validator and not (partial.validator or partial.arrived):
                partial.set_validator(validator)
        return validator == partial.validator and bool(validator or self._link.sha256)

    def _receive_whole(self, response: Response) -> None:
        self._partial.restart(response.total_size, response.validator)
        self._is_joined = False
        self._receive(response, 0, self._session.stop)

    def _receive(self, response: Response, block: int, stop: threads.Stop) -> None:
        partial = self._partial
        size = self._link.size if partial.size is None else partial.size
        # What is read but not yet handed over is lost at a stall, so small files take small reads. None is so small
        # that a trickle would count as progress, and earn retries for ever.
        read_size = disk.CHUNK // 4 if size is None else max(LEAST_BYTES, min(disk.CHUNK, size // _READS_PER_FILE))
        with partial.filling(block) as add:
            position, end = partial.missing(block)
            while position < end and (chunk := response.read(min(read_size, end - position))):
                # A hash tells for certain, later on, and some files really do begin like a page.
                if position == 0 and not self._link.has_hash:
                    failures.refuse_page(self._link.filename, self._url, chunk)
                add(chunk)
                position += len(chunk)
                stop.check()
                self._session.stop.check()
        if size is not None and position < min(end, size):
            if partial.size is None:
                failures.refuse_page(self._link.filename, self._url, partial.beginning())
            raise TransientError(
                f"{self._link.filename} was cut short and is incomplete",
                f"{urls.host(response.url)} sent {partial.arrived} of {size} bytes",
                hint=failures.RESUME,
            )
