"""`Client`, through which a run reads index pages, reads inside wheels and downloads files."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace

from bundler.net import index, urls
from bundler.net.cache import Cache
from bundler.net.download import Downloader
from bundler.net.failures import AbsentError
from bundler.net.link import Link
from bundler.net.local_files import LocalFiles
from bundler.net.metadata import WheelReader
from bundler.net.prefetch import Prefetcher
from bundler.net.repacker import Repacker
from bundler.net.session import Session

_MADE_UP_NAME = "torch-bundler-no-such-project"


class Client:
    def __init__(self, session: Session, cache: Cache, local_files: LocalFiles) -> None:
        self.session = session
        self.cache = cache
        self.downloader = Downloader(session, cache, restore=lambda link: self.repacker.restore(link))
        self.repacker: Repacker = Repacker(session, cache, self.downloader, self.locate)
        self.wheels = WheelReader(session, cache, self.downloader)
        self.prefetcher = Prefetcher(session.stop)
        self._local_files = local_files
        self._held = ExitStack()
        self._held.enter_context(cache.in_use(lambda: session.listener.step("Waiting for `bundle cache clean`")))

    def close(self) -> None:
        self.session.close()
        self._held.close()

    def page(self, url: str) -> list[index.IndexFile]:
        return self.prefetcher.once(("page", url), lambda: index.read_page(self.session, url))

    def project_page(self, index_url: str, name: str, requested_names: Iterable[str]) -> list[index.IndexFile] | None:
        """The files that an index has of a project, or None if it surely lacks the name and the next may be asked.

        An empty list means that the name is this index's, though it has no files. *requested_names* are the user's own.

        A 404 is plain. But a bucket behind a static index answers 403 for every name that it lacks, and so does a
        private index whose login has expired. Some servers answer every name with an empty page, and others only a name
        that they have reserved or emptied. To go on in the second case of either pair would fetch a stranger's package
        in place of the private one. A name that nobody has shows how an index says "not here".
        """
        try:
            entries = self.page(f"{index_url}/{name}/")
        except AbsentError as error:
            if error.status == 403 and not self._refusal_means_absent(index_url, name, requested_names):
                raise
            return None
        if not entries and self._status_for_unknown_name(index_url) == 200 and name not in self._projects(index_url):
            return None
        return entries

    def _refusal_means_absent(self, index_url: str, name: str, requested_names: Iterable[str]) -> bool:
        """Whether an index that answered 403 for *name* does so for whatever it lacks, and does give us access.

        Only the user's own names are tried for access, so that the verdict does not depend on which pages have arrived.
        """
        if self._status_for_unknown_name(index_url) != 403:
            return False
        if projects := self._projects(index_url):
            return name not in projects
        for requested in sorted(requested_names):
            with suppress(AbsentError):
                if self.page(f"{index_url}/{requested}/"):
                    return True
        return False

    def _status_for_unknown_name(self, index_url: str) -> int:
        try:
            self.page(f"{index_url}/{_MADE_UP_NAME}/")
        except AbsentError as error:
            return error.status
        return 200

    def _projects(self, index_url: str) -> set[str]:
        return self.prefetcher.once(("projects", index_url), lambda: index.read_projects(self.session, index_url))

    def locate(self, link: Link) -> Link:
        """*link* without credentials in its URL, and pointing at a local copy if there is one."""
        if link.url:
            link = replace(link, url=self.session.admit(link.url))
        return self._local_files.match(link)

    def measured(self, link: Link) -> Link:
        """The link with its size. Raises AbsentError if the file is not there."""
        if link.path:
            return replace(link, size=link.path.stat().st_size)
        url = link.url
        if not url:
            return link
        size = self.prefetcher.once(("size", link.key), lambda: self.session.head(url, link.headers)[0])
        return replace(link, size=link.size or size)

    def host_of(self, url: str) -> str:
        """The host that is really asked, after any mirror."""
        return urls.host(self.session.mirrors.apply(url))
