"""Compiled add-ons, which work with one build of torch only."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from packaging.version import Version

from bundler.catalog import backends
from bundler.errors import NoSolutionError
from bundler.net import urls
from bundler.system import text

_TORCH_IN_LABEL = re.compile(r"(?:pt|torch)([12])\.?([0-9]{1,2})(?![0-9])")
_BACKEND_IN_LABEL = re.compile(r"cpu|cu[0-9]{2,3}")


def require_matching_add_ons(versions: Mapping[str, Version], backend: str, pages: Sequence[str]) -> None:
    """Compiled add-ons work with one build of torch, which they name in a page's address or in their own label."""
    series = text.minor(str(versions["torch"]))
    claims = []
    for page in pages:
        if match := re.search(r"torch-([0-9]+\.[0-9]+)[0-9.]*\+([a-z0-9]+)", urls.filename(page)):
            claims.append((f"the page {urls.redact(page)}", match[1], backends.of_label(match[2])))
    for name, version in versions.items():
        if version.local and (match := _TORCH_IN_LABEL.search(version.local)):
            built_for = _BACKEND_IN_LABEL.search(version.local)
            claims.append((f"{name} {version}", f"{match[1]}.{match[2]}", built_for[0] if built_for else None))
    for what, its_series, its_backend in claims:
        # Some name only the CUDA major version, as in cu12.
        if its_series != series or not backend.startswith(its_backend or ""):
            raise NoSolutionError(
                f"{what} is for another build of torch",
                f"it is for torch {its_series} {its_backend or ''}".rstrip(),
                f"the bundle has torch {versions['torch'].public} {backend}",
                hint=f"use the add-on's wheels for this torch, or pin `torch=={its_series}.*`",
            )
