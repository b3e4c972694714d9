"""Downloads an sdist and repacks it into a wheel in the cache. The cache also remembers which sdists were declined."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

from packaging.utils import InvalidSdistFilename, parse_sdist_filename

from bundler.errors import IntegrityError
from bundler.net import urls
from bundler.net.cache import Cache
from bundler.net.download import Downloader
from bundler.net.link import REPACKED, Link, link_from_url
from bundler.net.remote_file import NoRangesError, RemoteFile
from bundler.net.session import Session
from bundler.net.verified import VerifiedFile
from bundler.repack import REVISION, preview
from bundler.repack.declined import DeclinedError
from bundler.system import disk, text

LARGEST_SDIST = 100_000_000
_PREVIEWED_ABOVE = 4_000_000
_PREVIEW_BYTES = 2**19


def names_an_sdist(url: str) -> bool:
    """Whether *url* is of a file that is named as an sdist is, and not of a repository or a snapshot of one."""
    try:
        parse_sdist_filename(urls.filename(url))
    except InvalidSdistFilename:
        return False
    return not url.startswith("git+") and "subdirectory=" not in url.partition("#")[2]


class Repacker:
    def __init__(self, session: Session, cache: Cache, downloader: Downloader, locate: Callable[[Link], Link]) -> None:
        self._session, self._cache, self._downloader = session, cache, downloader
        self._locate = locate

    def wheel_of(self, sdist: Link) -> Link:
        """Raises DeclinedError, with the reason, for an sdist that would have to be built."""
        sdist = self._locate(sdist)
        is_settled = sdist.meets_user_hashes and not sdist.other_hashes  # if not, the bytes must be checked
        outcome = self._recall(sdist.sha256 if is_settled else None) or self._learn(sdist)
        if "declined" in outcome:
            raise DeclinedError(outcome["declined"])
        return Link(
            outcome["filename"],
            sha256=outcome["sha256"],
            size=outcome["size"],
            hash_origin=REPACKED,
            built_from=f"{self._session.redact(sdist.url or sdist.filename)}#sha256={outcome['sdist_sha256']}",
            requires_python=sdist.requires_python,
            yanked=sdist.yanked,
            uploaded=sdist.uploaded,
        )

    def restore(self, link: Link) -> None:
        """Put a repacked wheel that a manifest names into the cache, by repacking its sdist again."""
        origin = link.built_from or ""
        sdist = link_from_url(origin)
        if not urls.is_remote(origin):  # it lay in a folder, whose path a manifest does not keep
            sdist = replace(sdist, url=None, path=None)
        outcome = self._repack(self._downloader.verified(self._locate(sdist)), sdist.filename)
        if outcome.get("sha256") != link.sha256:
            raise IntegrityError(
                f"{sdist.filename} does not repack into the {link.filename} that the manifest names",
                outcome.get("declined") or f"expected {link.sha256}, and made {outcome['sha256']}",
                hint="give --find-links the bundle that holds it, or fetch without the lock",
            )

    def _recall(self, sdist_sha256: str | None) -> dict[str, Any] | None:
        fact = self._cache.recall(f"repack {REVISION} {sdist_sha256}") if sdist_sha256 else None
        outcome: dict[str, Any] | None = json.loads(fact) if fact else None
        return outcome if outcome and ("declined" in outcome or self._cache.find(outcome["sha256"])) else None

    def _learn(self, sdist: Link) -> dict[str, Any]:
        self._preview(sdist)
        download = self._downloader.verified(sdist)
        outcome = self._recall(download.sha256) or self._repack(download, sdist.filename)
        self._cache.remember(f"repack {REVISION} {download.sha256}", json.dumps(outcome).encode())
        return outcome

    def _preview(self, sdist: Link) -> None:
        """Decline before the download, if the size or the first bytes are reason enough."""
        if sdist.path or not sdist.url:
            return
        size = sdist.size or self._session.head(sdist.url)[0] or 0
        _require_small_enough(size)
        if size <= _PREVIEWED_ABOVE:
            return
        # Under its URL too, since a part of a file cannot be checked against its hash.
        key = f"preview {REVISION} {sdist.url} {sdist.sha256}"
        if reason := self._cache.recall(key):
            raise DeclinedError(reason.decode())
        try:
            with suppress(NoRangesError):
                preview.require_no_compiled_source(RemoteFile(self._session, sdist.url, size).read(_PREVIEW_BYTES))
        except DeclinedError as error:
            if sdist.sha256:
                self._cache.remember(key, str(error).encode())
            raise

    def _repack(self, sdist: VerifiedFile, filename: str) -> dict[str, Any]:
        from bundler.repack import wheel
        from bundler.repack.sdist import Sdist

        with self._cache.workspace() as folder:
            output = folder / "wheel"
            try:
                with sdist.path.open("rb") as archive, (folder / "contents").open("w+b") as scratch:
                    _check_as_previewed(archive, sdist.size)
                    with output.open("wb") as file:
                        wheel_name = wheel.repack(Sdist(archive, filename, scratch), file)
            except DeclinedError as error:
                return {"declined": str(error)}
            sha256 = disk.sha256_of(output)
            size = self._cache.keep(output, sha256).stat().st_size
        return {"filename": wheel_name, "sha256": sha256, "size": size, "sdist_sha256": sdist.sha256}


def _check_as_previewed(archive: IO[bytes], size: int) -> None:
    """So that the outcome is the same for a local copy, and from a server that ignores Range."""
    _require_small_enough(size)
    if size > _PREVIEWED_ABOVE:
        preview.require_no_compiled_source(archive.read(_PREVIEW_BYTES))
        archive.seek(0)


def _require_small_enough(size: int) -> None:
    if size > LARGEST_SDIST:
        raise DeclinedError(f"it is over {text.size(LARGEST_SDIST)}")
