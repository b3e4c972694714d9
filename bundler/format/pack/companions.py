"""The loose files beside a pack's volumes, with which a machine that has nothing of ours can open it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Mapping, Sequence

from bundler.format import readme
from bundler.format.content import Content
from bundler.format.manifest import INSTALLER, MANIFEST
from bundler.format.manifest_reader import read_manifest
from bundler.format.pack.naming import LIST_SUFFIX, listed_in, stem_of
from bundler.format.programs import SHELL_LAUNCHER, STARTER_SUFFIX, WINDOWS_LAUNCHER, needed_to_start

RUNNABLE = (INSTALLER, SHELL_LAUNCHER, WINDOWS_LAUNCHER)  # what a user starts


def companions(
    pack: Path, volumes: Sequence[str], contents: Sequence[Content], *, signed: bool, encrypted: bool
) -> list[Content]:
    """What to write beside the *volumes* of *pack*, which holds *contents*. None of it is encrypted.

    Several packs may share a folder, so a name begins with the pack's stem and a dot, unless it is safe to share.
    """
    by_path = {content.path: content for content in contents}
    names = {path: _name_beside(pack, by_path[path]) for path in RUNNABLE if path in by_path}
    beside = [replace(by_path[path], path=name) for path, name in names.items()]
    if SHELL_LAUNCHER in names or WINDOWS_LAUNCHER in names:
        beside += _python_for_launchers(pack, by_path)
    instructions = readme.for_pack(pack.name, volumes, names, signed=signed, encrypted=encrypted)
    return [*beside, Content.of(readme_name(pack.name), instructions)]


def readme_name(pack_name: str) -> str:
    return f"{stem_of(pack_name)}.README.txt"


def _name_beside(pack: Path, content: Content) -> str:
    """Its own name, unless that is taken by something that does not belong to this pack alone."""
    path = pack.with_name(content.path)
    if not path.exists() or content.is_at(path):
        return content.path
    owners = [listing.name for listing in pack.parent.glob(f"*{LIST_SUFFIX}") if content.path in listed_in(listing)]
    if owners == [pack.name + LIST_SUFFIX]:
        return content.path
    return f"{stem_of(pack.name)}.{content.path}"


def _python_for_launchers(pack: Path, by_path: Mapping[str, Content]) -> list[Content]:
    """A shell can neither unzip nor decrypt, so these travel twice. An update leaves out what its base has."""
    manifest = read_manifest(by_path[MANIFEST].read())
    paths: set[str] = set()
    for environment in manifest.environments:
        paths.update(package.file for package in needed_to_start(environment))
    folder = stem_of(pack.name) + STARTER_SUFFIX
    return [replace(by_path[path], path=f"{folder}/{path}") for path in sorted(paths) if path in by_path]
