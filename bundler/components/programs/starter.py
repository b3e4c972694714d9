"""Plans micromamba, which links the packages on the target, and extracts the files that install.sh runs first."""

from __future__ import annotations

import hashlib
import posixpath
from dataclasses import replace
from itertools import chain

from rattler import RepoDataRecord

from bundler.components.planned import PackagePart
from bundler.components.programs.archives import CondaArchive
from bundler.components.programs.channel import Channel, ChannelIndex, package_of
from bundler.components.programs.specs import GLIBC, MACOS, SUBDIRS, floor_of
from bundler.errors import NoSolutionError
from bundler.format.manifest import Package
from bundler.format.programs import LINKER, STARTER
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.system import disk, text
from bundler.target.model import Target

# The releases that install.sh and the installer were run with. A newer one may lay out its cache in another way.
_MICROMAMBA = "micromamba >=2.0.5,<2.10"
# For each system: the packages that the loose files come from, and the files' paths in them.
_LOOSE_FILES = {
    "linux": {_MICROMAMBA: ["bin/micromamba"]},
    "macos": {_MICROMAMBA: ["bin/micromamba"]},
    # It is said to need libcurl and OpenSSL too, but the only DLLs that it loads and Windows 10 lacks are these.
    "windows": {
        _MICROMAMBA: ["Library/bin/micromamba.exe"],
        "vc14_runtime": ["msvcp140.dll", "vcruntime140.dll", "vcruntime140_1.dll"],
    },
}


def plan_starter(index: ChannelIndex, channel: Channel, client: Client) -> list[PackagePart]:
    """This downloads micromamba, since the hash of a file inside it is not published."""
    parts = []
    for spec, members in _LOOSE_FILES[index.target.os].items():
        record = _newest_that_runs(spec, index)
        package, link = package_of(record), channel.link_to(record)
        if spec == _MICROMAMBA:
            parts.append(PackagePart(replace(package, role=LINKER), link))
        for member in members:
            name = posixpath.basename(member)
            loose = Package(name, package.version, role=STARTER, license=package.license)
            parts.append(PackagePart(loose, extract_to_cache(member, link, client)))
    return parts


def member_named(filename: str, target: Target) -> str | None:
    """The path that a loose file has in its package."""
    members = chain.from_iterable(_LOOSE_FILES[target.os].values())
    return next((member for member in members if posixpath.basename(member) == filename), None)


def _newest_that_runs(spec: str, index: ChannelIndex) -> RepoDataRecord:
    target = index.target
    system, version = (MACOS, target.macos) if target.os == "macos" else (GLIBC, target.glibc)
    records = index.matching(spec)
    for record in records:
        floor = floor_of(system, record.depends)
        if not (floor and version) or text.numbers(floor) <= text.numbers(version):
            return record
    if records:
        why = f"every {spec} needs a newer system: {floor_of(system, records[-1].depends)} or later"
        raise NoSolutionError(
            f"conda packages cannot be installed on {target.describe()}", why, hint="leave out --with"
        )
    raise NoSolutionError(
        f"the channel has no {spec} for {SUBDIRS[target.platform]}",
        "it is needed to link the packages on the target",
        hint="have it added to the mirror, or name another --conda-channel",
    )


def extract_to_cache(member: str, source: Link, client: Client) -> Link:
    """One file of the package *source*, which is put in the cache as a file of its own."""
    archive = client.downloader.verified(source)
    fact = f"loose file {archive.sha256} {member}"
    sha256 = (client.cache.recall(fact) or b"").decode()
    path = client.cache.find(sha256)
    if not path or disk.sha256_of(path) != sha256:
        content = CondaArchive(archive.path, source.filename).read(member)
        sha256 = hashlib.sha256(content).hexdigest()
        with client.cache.workspace() as workspace:
            (workspace / sha256).write_bytes(content)
            path = client.cache.keep(workspace / sha256, sha256)
        client.cache.remember(fact, sha256.encode())
    origin = client.session.redact(source.url) if source.url else source.filename
    return Link(
        filename=posixpath.basename(member),
        sha256=sha256,
        size=path.stat().st_size,
        path=path,
        hash_origin="built",
        built_from=f"{origin}#sha256={archive.sha256}",
    )
