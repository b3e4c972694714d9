"""Stand-ins for PyPI, the PyTorch index and CRAN."""

import gzip
import hashlib
import json
import re
from html import escape
from urllib.parse import quote

from tests.fakes.archives import family_wheel, wheel
from tests.fakes.server import Reply


def _project(filename):
    name = filename.partition("-")[0] if filename.endswith(".whl") else filename.rpartition("-")[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def _html(entries):
    anchors = []
    for entry in entries:
        href = entry["url"] + "".join(f"#sha256={value}" for value in entry["hashes"].values())
        facts = {key: entry.get(key) for key in ("requires-python", "yanked", "upload-time")}
        if entry.get("core-metadata"):
            facts["core-metadata"] = f"sha256={entry['core-metadata']['sha256']}"
        attributes = "".join(f' data-{key}="{escape(str(value))}"' for key, value in facts.items() if value)
        anchors.append(f'<a href="{href}"{attributes}>{entry["filename"]}</a><br/>')
    page = "<!DOCTYPE html><html><body>" + "\n".join(anchors) + "</body></html><!--TIMESTAMP 1-->"
    return Reply(page.encode(), headers={"Content-Type": "text/html"})


def _publish(server, path, archive, hashed, metadata):
    server.routes[path] = archive.data
    entry = {"filename": archive.filename, "hashes": {"sha256": archive.sha256} if hashed else {}}
    if metadata and archive.metadata:
        server.routes[f"{path}.metadata"] = archive.metadata
        entry["core-metadata"] = {"sha256": hashlib.sha256(archive.metadata).hexdigest()}
    return entry


class Index:
    """A general index. It answers in JSON when asked, unless it is `html_only`."""

    def __init__(self, server, prefix=""):
        self.server, self.prefix = server, prefix
        self.url = f"{server.url}{prefix}/simple"
        self.html_only = False
        self.entries = {}

    def add(self, *archives, hashed=True, metadata=False, host=None, **fields):
        for archive in archives:
            path = f"{self.prefix}/files/{quote(archive.filename)}"
            entry = _publish(host or self.server, path, archive, hashed, metadata)
            entry |= {"url": host.url + path if host else f"../../files/{quote(archive.filename)}"}
            entry |= {"size": len(archive.data), **{key.replace("_", "-"): value for key, value in fields.items()}}
            name = _project(archive.filename)
            self.entries.setdefault(name, []).append(entry)
            self.server.routes[f"{self.prefix}/simple/{name}/"] = lambda headers, name=name: self._page(name, headers)
        return archives[-1]

    def _page(self, name, headers):
        if self.html_only or "json" not in headers.get("Accept", ""):
            return _html(self.entries[name])
        page = {"meta": {"api-version": "1.0"}, "name": name, "files": self.entries[name]}
        return Reply(json.dumps(page).encode(), headers={"Content-Type": "application/vnd.pypi.simple.v1+json"})

    def add_cu117(self, requires=(), files=None):
        """The shape of PyPI around torch 2.0.1, with the newer releases that trip other tools."""
        self.add(family_wheel("torch", "2.0.1", "cu117", ["triton==2.0.0", *requires], files=files))
        self.add(family_wheel("torch", "2.9.0", "cu128"), wheel("triton", "2.0.0", ["torch"]))
        self.add(family_wheel("torchvision", "0.15.2", "cu117", ["torch==2.0.1", "numpy"]))
        self.add(family_wheel("torchvision", "0.24.0", "cu128", ["torch==2.9.0", "numpy"]))
        self.add(family_wheel("torchaudio", "2.0.2", "cu117", ["torch==2.0.1"]))
        self.add(family_wheel("torchaudio", "2.11.0", "cu130"))
        self.add(wheel("numpy", "1.26.4"), wheel("numpy", "2.3.0"))


class TorchIndex:
    """As the real one is reported to behave.

    HTML only; 403 for what it lacks and for Python's own User-Agent; no sizes; %2B in links, and a literal + fails;
    files on a second host; the root's files on every backend's page; no hashes on nightlies.
    """

    def __init__(self, pages, files):
        self.pages, self.files = pages, files
        self.url = f"{pages.url}/whl"
        self.entries = {}
        for server in (pages, files):
            server.absent = 403
            server.gate = lambda headers: Reply(status=403) if "urllib" in headers.get("User-Agent", "urllib") else None

    def add(self, folder, *archives, hashed=True, metadata=False, elsewhere=False):
        """*folder* is like "cu117" or "nightly/cu130"; "" is the root."""
        for archive in archives:
            path = "/".join(filter(None, ["/whl", folder, quote(archive.filename)]))
            host = self.files if elsewhere else self.pages
            entry = _publish(host, path, archive, hashed and "nightly" not in folder, metadata)
            entry["url"] = (host.url if elsewhere else "") + path
            self.entries.setdefault((folder, _project(archive.filename)), []).append(entry)
        for each in {each for each, _ in self.entries if each} | {"cpu"}:
            for name in {name for _, name in self.entries}:
                if listed := self.entries.get((each, name), []) + self.entries.get(("", name), []):
                    self.pages.routes[f"/whl/{each}/{name}/"] = _html(listed)
        return archives[-1]

    def add_build(self, backend, torch, vision=None, audio=None, requires=(), folder=None, **options):
        folder, label = folder or backend, f"+{backend}"
        self.add(folder, family_wheel("torch", torch + label, backend, requires), **options)
        for name, version in (("torchvision", vision), ("torchaudio", audio)):
            if version:
                self.add(folder, family_wheel(name, version + label, backend, [f"torch=={torch}{label}"]), **options)


class Cran:
    def __init__(self, server, prefix="/cran"):
        self.server, self.prefix = server, prefix
        self.url = server.url + prefix
        self.records = {}

    def add(self, *packages, folder="src/contrib", more=""):
        for package in packages:
            self.server.routes[f"{self.prefix}/{folder}/{package.filename}"] = package.data
            md5 = f"MD5sum: {hashlib.md5(package.data).hexdigest()}\n{more}"
            self.records.setdefault(folder, []).append(package.metadata + md5.encode())
        self.server.routes[f"{self.prefix}/{folder}/PACKAGES.gz"] = gzip.compress(b"\n".join(self.records[folder]))

    def archive(self, package):
        name = package.filename.partition("_")[0]
        self.server.routes[f"{self.prefix}/src/contrib/Archive/{name}/{package.filename}"] = package.data
