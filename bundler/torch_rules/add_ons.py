"""Refuses a compiled add-on, such as PyG's, whose page or version label names another build of torch."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from bundler.errors import NoSolutionError
from bundler.net import urls
from bundler.system import text

# torch-2.0.1+cu117 (PyG), torch1.10.0 (OpenMMLab, detectron2), torch-2.1 (DGL), torch-2.1.1_cu121 (Kaolin), and in
# wheels' labels pt20cu117, torch2.1cxx11abiFALSE and pt2.1.0. PyTorch3D's pyt201 is 2.0.1, and its pyt1131 is 1.13.1.
_TORCH_SPELLINGS = (
    re.compile(r"(?:torch|pt)[-_]?([12])\.([0-9]{1,2})(?![0-9])"),
    re.compile(r"(?<![a-z])pyt([12])([0-9]{1,2})[0-9](?![0-9])"),
    re.compile(r"(?:torch|(?<![a-z])pt)([12])([0-9]{1,2})(?![0-9.])"),
)
_BACKEND = re.compile(r"(?<![a-z])(cpu(?![a-su-z])|cu[0-9]{2,3}(?![0-9])|rocm[0-9]+\.[0-9]+)")


@dataclass(frozen=True)
class _Claim:
    what: str
    series: str
    backend: str | None


def require_matching_add_ons(versions: Mapping[str, Version], backend: str, pages: Sequence[str]) -> None:
    """They name their torch in the address of their page, or in the label of their version."""
    series = text.minor(str(versions["torch"]))
    for claim in _claims(versions, pages):
        # Some name only the CUDA major version, as in cu12.
        if claim.series != series or not backend.startswith(claim.backend or ""):
            raise NoSolutionError(
                f"{claim.what} is for another build of torch",
                f"it is for torch {claim.series} {claim.backend or ''}".rstrip(),
                f"the bundle has torch {versions['torch'].public} {backend}",
                hint=f"use the add-on's wheels for this torch, or pin `torch=={claim.series}.*`",
            )


def _claims(versions: Mapping[str, Version], pages: Sequence[str]) -> Iterator[_Claim]:
    # A folder on this host is left out: it may be an earlier bundle, named for a torch that none of its wheels needs.
    remote_pages = [page for page in pages if urls.is_remote(page) or page.endswith((".html", ".htm"))]
    sources = [(f"the page {urls.redact(page)}", _own_part(page)) for page in remote_pages]
    sources += [(f"{name} {version}", version.local) for name, version in versions.items() if version.local]
    for what, words in sources:
        if torch := next(filter(None, (spelling.search(words) for spelling in _TORCH_SPELLINGS)), None):
            backend = _BACKEND.search(words)
            yield _Claim(what, f"{torch[1]}.{torch[2]}", backend[0] if backend else None)


def _own_part(page: str) -> str:
    """What the publisher chose: the path of an address, but only the name of a saved page."""
    path = unquote(urlsplit(page).path).lower()
    return path if urls.is_remote(page) else path.rpartition("/")[2]
