"""The loose files beside a pack's volumes, with which a machine that has nothing of ours can open it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Sequence

from bundler.format import readme
from bundler.format.content import Content
from bundler.format.manifest import INSTALLER
from bundler.format.pack.naming import LIST_SUFFIX, listed_in, stem_of
from bundler.system import disk


def companions(
    pack: Path, volumes: Sequence[str], contents: Sequence[Content], *, signed: bool, encrypted: bool
) -> list[Content]:
    """What to write beside the *volumes* of *pack*, which holds *contents*. None of it is encrypted.

    Several packs may share a folder, so a name begins with the pack's stem and a dot, unless it is safe to share.
    """
    beside = []
    installer_name = None
    for content in contents:
        if content.path == INSTALLER:
            installer_name = _installer_name(pack, content)
            beside.append(replace(content, path=installer_name))
    instructions = readme.for_pack(pack.name, volumes, installer_name, signed, encrypted)
    beside.append(Content.of(readme_name(pack.name), instructions))
    return beside


def readme_name(pack_name: str) -> str:
    return f"{stem_of(pack_name)}.README.txt"


def _installer_name(pack: Path, installer: Content) -> str:
    """Plain install.pyz, unless that is taken by something that does not belong to this pack alone."""
    path = pack.with_name(INSTALLER)
    if not path.exists() or disk.sha256_of(path) == installer.sha256:
        return INSTALLER
    owners = [listing.name for listing in pack.parent.glob(f"*{LIST_SUFFIX}") if INSTALLER in listed_in(listing)]
    if owners == [pack.name + LIST_SUFFIX]:
        return INSTALLER
    return f"{stem_of(pack.name)}.{INSTALLER}"
