"""The network's parts, put together for one run."""

from __future__ import annotations

from dataclasses import replace

from bundler.events import Listener
from bundler.net import index, urls
from bundler.net.cache import Cache
from bundler.net.download import Downloader
from bundler.net.link import Link
from bundler.net.metadata import WheelReader
from bundler.net.prefetch import Prefetcher
from bundler.net.session import Network, Session


class Client:
    def __init__(self, network: Network, cache: Cache, listener: Listener) -> None:
        self.cache = cache
        self.session = Session(network, listener)
        self.downloader = Downloader(self.session, cache)
        self.wheels = WheelReader(self.session, cache, self.downloader)
        self.prefetcher = Prefetcher(self.session.stop)

    def page(self, url: str) -> list[index.Entry]:
        return self.prefetcher.once(("page", url), lambda: index.read_page(self.session, url))

    def measured(self, link: Link) -> Link:
        """The link with its size. Raises AbsentError if the file is not there."""
        url = link.url
        if link.path or not url:
            return replace(link, size=link.path.stat().st_size) if link.path else link
        size = self.prefetcher.once(("size", link.key), lambda: self.session.head(url, link.headers)[0])
        return replace(link, size=link.size or size)

    def host_of(self, url: str) -> str:
        """The host that is really asked, after any mirror."""
        return urls.host(self.session.mirrors.apply(url))
