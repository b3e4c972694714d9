"""Functions shared by the components whose packages are plain files: models, checkpoints and added folders."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from bundler.archive.names import escape_risk, portable
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.errors import MisfitError, UsageError
from bundler.format.manifest import InnerFile, Manifest, Package
from bundler.net import urls
from bundler.net.client import Client
from bundler.net.link import Link, link_from_url
from bundler.target.model import Target

# The Git LFS specification keeps a pointer under this size, and begins it with this line.
_POINTER_BYTES = 1024
_POINTER_START = re.compile(rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)\.github\.com/spec/")
_MOST_LISTED = 5


def link_to(location: str, client: Client) -> Link:
    """The link for a URL or a path that the user gave. A path need not exist."""
    if urls.is_remote(location):
        link = link_from_url(location)
        return client.locate(replace(link, filename=link.filename or "download"))
    if location.lower().startswith("file:"):
        return link_from_url(location)
    path = urls.local_path(location)
    return Link(path.name, path=path, hash_origin="local-file")


def package_name(words: str) -> str:
    """The nearest name that a manifest takes."""
    return re.sub(r"[^A-Za-z0-9._+-]+", "-", words).strip("._+-") or "unnamed"


def names_in(manifest: Manifest, role: str) -> list[str]:
    packages = chain.from_iterable(environment.having(role) for environment in manifest.environments)
    return list(dict.fromkeys(package.name for package in packages))


def parts_of(package: Package, links: Mapping[InnerFile, Link]) -> list[PackagePart]:
    return [PackagePart(replace(package, contents=(inner,)), link) for inner, link in links.items()]


def folder_of(part: PackagePart, top: str) -> str:
    """Below *top*, a file keeps its own folders as far as every medium takes their names."""
    *folders, _ = part.package.contents[0].name.split("/")
    return "/".join([top, *map(portable, folders)])


def with_parts(
    planned: PlannedEnvironment, asked: Sequence[PackagePart], base: PlannedEnvironment | None, roles: Sequence[str]
) -> PlannedEnvironment:
    """Add the *asked* parts. What the base or the lock had in these roles stays, unless it was asked for again."""
    _require_possible_names(asked, planned.target)
    asked_again = {(part.package.role, part.package.name) for part in asked}
    earlier = planned.having(*roles) or (base.having(*roles) if base else [])
    kept = [part for part in earlier if (part.package.role, part.package.name) not in asked_again]
    others = [part for part in planned.parts if part.package.role not in roles]
    return replace(planned, parts=(*others, *kept, *asked))


def _require_possible_names(parts: Iterable[PackagePart], target: Target) -> None:
    spellings: dict[tuple[str, str], str] = {}
    for part in parts:
        package, name = part.package.name, part.package.contents[0].name
        if risk := escape_risk(name, windows=target.os == "windows"):
            raise MisfitError(
                f"{package} has a file that cannot be written on {target.platform}",
                f"{name!r}: {risk}",
                hint="rename it, or leave it out",
            )
        twin = spellings.setdefault((package, name.casefold()), name)
        if twin != name and target.os != "linux":
            raise MisfitError(
                f"{package} has two files that are one on {target.platform}",
                f"{twin} and {name} differ only in case",
                hint="rename one, or leave it out",
            )


def refuse_pointers(paths: Mapping[str, Path]) -> None:
    """*paths* are by the name to show. A clone that was made without Git LFS has pointers in place of large files."""
    pointers = [
        name
        for name, path in paths.items()
        if path.stat().st_size < _POINTER_BYTES and _POINTER_START.match(path.read_bytes())
    ]
    if pointers:
        raise UsageError(
            "a Git LFS pointer stands in place of a real file",
            *(f"{name} is a few lines of text that only name the content" for name in pointers[:_MOST_LISTED]),
            hint="in a clone, run `git lfs pull`; on a web page, take the file's download link and not its raw link",
        )
