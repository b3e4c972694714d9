"""R packages that the user has as files: named in the request, or saved with a browser into a --find-links folder."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, product
from pathlib import Path

from bundler.components.r import cran
from bundler.components.r.cran import RCandidate
from bundler.components.r.description import read_description
from bundler.errors import IntegrityError
from bundler.net import urls
from bundler.net.link import Link
from bundler.request.services import Notes
from bundler.system import text
from bundler.target.model import Target

# As CRAN names them, and as browsers then do: luz_0.4.0 (1).tar.gz, luz_0.4.0.tar, PACKAGES (1).gz, PACKAGES.txt
_PACKAGE_FILE = re.compile(r"([A-Za-z][A-Za-z0-9.]*)_[0-9].*\.(tar|gz|tgz|zip)")
_INDEX_FILE = re.compile(r"PACKAGES( ?\([0-9]+\))?(\.gz|\.txt)?")
_BINARY_ENDINGS = {"windows": ".zip", "macos": ".tgz", "linux": ".tar.gz"}


def candidate_from_file(path: Path, target: Target) -> RCandidate:
    """Under the name that R expects, whatever the file is called."""
    description = read_description(path, path.name)
    ending = _BINARY_ENDINGS[target.os] if description.built_for else ".tar.gz"
    if zipfile.is_zipfile(path) != (ending == ".zip"):
        raise IntegrityError(
            f"R on {target.os} cannot install {path.name}",
            "a zip must be a binary package for Windows, and any other package a tarball",
            hint="make a source package with `R CMD build`",
        )
    link = Link(f"{description.name}_{description.version}{ending}", path=path, hash_origin="local-file")
    return RCandidate(description, link)


class LocalPackages:
    def __init__(self, find_links: Sequence[str], target: Target, notes: Notes) -> None:
        self.folders = [urls.local_path(url) for url in find_links if url.startswith("file:")]
        self._target = target
        self._notes = notes

    @cached_property
    def _paths(self) -> list[Path]:
        """Down to where a bundle, or a copy of CRAN, keeps its packages."""
        patterns = ("*", "*/*", "*/*/*", "*/*/*/*")
        matches = (sorted(folder.glob(pattern)) for folder, pattern in product(self.folders, patterns))
        return [path for path in chain.from_iterable(matches) if path.is_file()]

    def saved_index(self) -> str:
        """The PACKAGES files among them, as one text."""
        paths = [path for path in self._paths if _INDEX_FILE.fullmatch(path.name) and "bin" not in path.parts[-5:]]
        return "\n\n".join(cran.index_text(path.read_bytes(), str(path)) for path in paths)

    def candidates(self, name: str) -> list[RCandidate]:
        """Newest first, and of one version the binary first."""
        candidates = []
        for path in self._paths:
            match = _PACKAGE_FILE.fullmatch(path.name)
            if not (match and match[1] == name):
                continue
            try:
                candidates.append(candidate_from_file(path, self._target))
            except IntegrityError as error:
                self._notes.warn("find-links", f"{error.what}: {error.why[0]}; not used")
        usable_series = (None, text.minor(self._target.r_version or ""))
        candidates = [candidate for candidate in candidates if candidate.description.built_for in usable_series]
        return sorted(candidates, key=_preference, reverse=True)


def _preference(candidate: RCandidate) -> tuple[tuple[int, ...], bool]:
    return text.numbers(candidate.description.version), bool(candidate.description.built_for)
