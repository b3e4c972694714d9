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
from bundler.format.manifest import Manifest, Package
from bundler.format.writer import Content
from bundler.system import disk
from bundler.system.transaction import Transaction


def _html(anchors: Iterable[str]) -> bytes:
    head = '<!doctype html><html><head><meta name="pypi:repository-version" content="1.0"><title>Index</title></head>'
    return (head + "<body>\n" + "".join(f"{anchor}<br>\n" for anchor in anchors) + "</body></html>\n").encode()


def _pages(root: str, packages: Sequence[Package], manifest: Manifest) -> dict[str, bytes]:
    anchors: dict[str, dict[str, str]] = {}
    for package in packages:
        file = manifest.by_path[package.file]
        href = quote(posixpath.relpath(file.path, f"{root}/{package.name}"))
        python = f' data-requires-python="{escape(package.requires_python)}"' if package.requires_python else ""
        anchors.setdefault(package.name, {})[file.path] = (
            f'<a href="{href}#sha256={file.sha256}"{python}>{escape(file.name)}</a>'
        )
    pages = {f"{root}/{name}/index.html": _html(links.values()) for name, links in anchors.items()}
    pages[f"{root}/index.html"] = _html(f'<a href="{escape(name)}/">{escape(name)}</a>' for name in sorted(anchors))
    return pages


def index_roots(manifest: Manifest) -> list[str]:
    """With several backends each has an index of its own, or pip would take whichever sorts highest."""
    backends = list(dict.fromkeys(environment.backend for environment in manifest.environments))
    return ["simple"] if len(backends) == 1 else [f"{backend}/simple" for backend in backends]


def index_contents(bundle: Bundle) -> dict[str, Content]:
    """Every page and wheel of the index, by its path."""
    manifest, contents = bundle.manifest, {}
    for root in index_roots(manifest):
        environments = [each for each in manifest.environments if root in ("simple", f"{each.backend}/simple")]
        packages = [
            package
            for each in environments
            for package in each.having("wheel")
            if manifest.by_path[package.file].carried
        ]
        contents.update({path: Content.of(path, page) for path, page in _pages(root, packages, manifest).items()})
        for file in (manifest.by_path[package.file] for package in packages):
            contents[file.path] = Content(file.path, file.size or 0, file.sha256 or "", partial(bundle.open, file))
    if not any(path.endswith(".whl") for path in contents):
        raise UsageError("this bundle carries no wheels", hint="only wheels can be offered as a package index")
    return contents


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
                _with_earlier_links(content, folder).save_in(staging, advance)
        transaction.place(staging, transaction.root)
        transaction.commit()


def _with_earlier_links(content: Content, folder: Path) -> Content:
    earlier = folder / content.path
    if not (content.path.endswith("/index.html") and earlier.is_file()):
        return content
    with content.open() as page:
        lines = (earlier.read_bytes() + page.read()).decode(errors="replace").splitlines()
    return Content.of(
        content.path, _html(sorted({line[: -len("<br>")] for line in lines if line.endswith("</a><br>")}))
    )
