"""A tiny conda channel, with a Python and a micromamba that are only scripts around the Python of the tests."""

import io
import json
import sys
import tarfile
import zipfile

import zstandard

from tests.fakes.archives import Archive

_MICROMAMBA = (
    f"#!{sys.executable}"
    + """
import json, os, pathlib, sys, tarfile

option = lambda name: pathlib.Path(sys.argv[sys.argv.index(name) + 1])
prefix, cache = option("--prefix"), option("--root-prefix") / "pkgs"
(prefix / "conda-meta").mkdir(parents=True, exist_ok=True)
for line in option("--file").read_text().splitlines()[1:]:
    filename = line.partition("#")[0].rpartition("/")[2]
    with tarfile.open(cache / filename) as archive:
        name = json.load(archive.extractfile("info/index.json"))["name"]
        if name == "unlinkable":
            sys.exit("critical libmamba: a post-link script failed")
        members = [member for member in archive if not member.name.startswith("info/")]
        for member in members:
            path = prefix / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read().replace(b"@PREFIX@", os.fsencode(prefix)))
            path.chmod(member.mode)
    record = {"name": name, "files": [member.name for member in members]}
    (prefix / "conda-meta" / (name + ".json")).write_text(json.dumps(record))
"""
)
_PYTHON = f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'


def _tar(files, compression=""):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o755 if "bin/" in name else 0o644
            archive.addfile(member, io.BytesIO(data))
    return output.getvalue()


def _in_new_format(stem, files, description):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr(f"pkg-{stem}.tar.zst", zstandard.compress(_tar(files)))
        archive.writestr(f"info-{stem}.tar.zst", zstandard.compress(_tar(description)))
    return output.getvalue()


def command(name, words):
    """The files of a package that has one command, which prints *words*."""
    return {f"bin/{name}": f"#!/bin/sh\necho {words}\n"}


class Channel:
    def __init__(self, server, python):
        self.server = server
        self.url = f"{server.url}/conda-forge"
        self._records = {subdir: {} for subdir in ("noarch", "linux-64", "linux-aarch64", "osx-arm64", "win-64")}
        for subdir in ("linux-64", "linux-aarch64", "osx-arm64"):
            self.add("micromamba", "2.3.0", {"bin/micromamba": _MICROMAMBA}, subdir=subdir, new_format=True)
            self.add("python", python, {"bin/python": _PYTHON}, ["tzdata"], subdir=subdir)
        self.add("tzdata", "2026", {"share/zoneinfo/UTC": "UTC"}, subdir="noarch")

    def add(self, name, version, files=(), depends=(), *, subdir="linux-64", new_format=False):
        record = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": subdir}
        record |= {"depends": list(depends), "license": "BSD-3-Clause"}
        files, stem = dict(files), f"{name}-{version}-0"
        paths = [{"_path": path, "size_in_bytes": len(content)} for path, content in files.items()]
        description = {"info/index.json": json.dumps(record), "info/paths.json": json.dumps({"paths": paths})}
        if new_format:
            archive = Archive(f"{stem}.conda", _in_new_format(stem, files, description))
        else:
            archive = Archive(f"{stem}.tar.bz2", _tar(description | files, "bz2"))
        self._records[subdir][archive.filename] = record | {"sha256": archive.sha256, "size": len(archive.data)}
        self.server.routes[f"/conda-forge/{subdir}/{archive.filename}"] = archive.data
        self._publish_lists()
        return archive

    def _publish_lists(self):
        for subdir, records in self._records.items():
            old = {name: record for name, record in records.items() if name.endswith(".bz2")}
            new = {name: record for name, record in records.items() if name not in old}
            listing = {"info": {"subdir": subdir}, "packages": old, "packages.conda": new}
            self.server.routes[f"/conda-forge/{subdir}/repodata.json"] = json.dumps(listing).encode()
