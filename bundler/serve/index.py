"""A bundle's wheels as a standard package index (PEP 503), for many machines to install from."""

from __future__ import annotations

import posixpath
from functools import partial
from html import escape
from pathlib import Path
from typing import Iterable, Sequence
from urllib.parse import quote

from bundler.errors import UsageError
from bundler.events import SILENT, Listener
from bundler.format.bundle import Bundle
from bundler.format.content import Content
from bundler.format.manifest import Environment, File, Manifest, Package, packages_of
from bundler.system import disk
from bundler.system.transaction import Transaction

_PAGE = "index.html"
_BREAK = "<br>"


def _html(anchors: Iterable[str]) -> bytes:
    """An anchor to a line, which is how an export reads an earlier one's back."""
    head = '<!doctype html><html><head><meta name="pypi:repository-version" content="1.0"><title>Index</title></head>'
    lines = [f"{head}<body>", *(anchor + _BREAK for anchor in anchors), "</body></html>", ""]
    return "\n".join(lines).encode()


def _anchor(package: Package, file: File, folder: str) -> str:
    href = quote(posixpath.relpath(file.path, folder))
    python = f' data-requires-python="{escape(package.requires_python)}"' if package.requires_python else ""
    return f'<a href="{href}#sha256={file.sha256}"{python}>{escape(file.name)}</a>'


def _pages(root: str, packages: Sequence[Package], manifest: Manifest) -> list[Content]:
    anchors_by_name: dict[str, dict[str, str]] = {}
    for package in packages:
        anchors = anchors_by_name.setdefault(package.name, {})
        anchors[package.file] = _anchor(package, manifest.by_path[package.file], f"{root}/{package.name}")
    pages = [Content.of(f"{root}/{name}/{_PAGE}", _html(anchors.values())) for name, anchors in anchors_by_name.items()]
    projects = [f'<a href="{escape(name)}/">{escape(name)}</a>' for name in sorted(anchors_by_name)]
    return [*pages, Content.of(f"{root}/{_PAGE}", _html(projects))]


def index_roots(manifest: Manifest) -> dict[str, list[Environment]]:
    """With several backends each has an index of its own, or pip would take whichever sorts highest."""
    has_several = len({environment.backend for environment in manifest.environments}) > 1
    roots: dict[str, list[Environment]] = {}
    for environment in manifest.environments:
        root = f"{environment.backend}/simple" if has_several else "simple"
        roots.setdefault(root, []).append(environment)
    return roots


def index_contents(bundle: Bundle) -> dict[str, Content]:
    """Every page and wheel of the index, by its path."""
    manifest = bundle.manifest
    pages, wheels = [], []
    for root, environments in index_roots(manifest).items():
        packages = [package for package in packages_of(environments) if package.role == "wheel"]
        carried = [package for package in packages if manifest.by_path[package.file].carried]
        pages += _pages(root, carried, manifest)
        for package in carried:
            file = manifest.by_path[package.file]
            wheels.append(Content(file.path, file.size, file.sha256, partial(bundle.open, file)))
    if not wheels:
        raise UsageError("this bundle carries no wheels", hint="only wheels can be offered as a package index")
    return {content.path: content for content in (*pages, *wheels)}


def export(bundle: Bundle, folder: Path, listener: Listener = SILENT) -> None:
    """Write the index as static files. An update may be exported over its base; other files are left alone."""
    bundle.require_intact_manifest()
    contents = list(index_contents(bundle).values())
    total = sum(content.size for content in contents)
    with Transaction(folder, listener=listener) as transaction, bundle.naming_volumes():
        disk.require_space((folder, total), hint="free some space, or export to another disk")
        staging = transaction.scratch()
        with listener.progress("Exporting", total) as advance:
            for content in contents:
                with listener.working_on(content.path):
                    _with_earlier_links(content, folder).save_in(staging, advance)
        transaction.place(staging, transaction.root)
        transaction.commit()


def _with_earlier_links(content: Content, folder: Path) -> Content:
    earlier = folder / content.path
    if earlier.name != _PAGE or not earlier.is_file():
        return content
    lines = (earlier.read_bytes() + content.read()).decode(errors="replace").splitlines()
    anchors = {line[: -len(_BREAK)] for line in lines if line.endswith(f"</a>{_BREAK}")}
    return Content.of(content.path, _html(sorted(anchors)))
