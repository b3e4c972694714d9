"""Describes the files that are carried across (a folder, or a pack's volumes) and who signed them."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bundler.errors import IntegrityError
from bundler.format.bundle import Bundle
from bundler.format.integrity import signature
from bundler.format.manifest import SUMS
from bundler.format.pack.naming import is_pack_name, stem_of


class OuterFile(NamedTuple):
    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Shipment:
    name: str
    bundle_signer: str | None  # in words; None if it is unsigned
    pack_signer: str | None = None
    volumes: tuple[OuterFile, ...] = ()  # none, of a folder
    companions: tuple[OuterFile, ...] = ()  # what lies beside the volumes
    is_encrypted: bool = False


def shipment_of(bundle: Bundle) -> Shipment:
    bundle_signer = signer_in_words(bundle.sums_bytes or b"", bundle.signature, bundle.trust)
    if not bundle.pack:
        return Shipment(bundle.location.resolve().name, bundle_signer)
    files = bundle.pack.files
    hashes = files.volume_hashes()
    volumes = [OuterFile(name, path.stat().st_size, hashes[name]) for name, path in zip(files.names, files.paths)]
    companions = []
    for name, sha256 in files.listed.items():
        if name not in hashes and (path := files.find(name)):
            companions.append(OuterFile(name, path.stat().st_size, sha256))
    # The outer signature vouches for nothing here once its list is gone, or the volumes were joined by hand.
    outer_signature = files.list_signature() if files.listed else None
    return Shipment(
        name=files.name,
        volumes=tuple(volumes),
        companions=tuple(companions),
        is_encrypted=bundle.is_encrypted,
        bundle_signer=bundle_signer,
        pack_signer=signer_in_words(files.list_bytes, outer_signature, bundle.trust),
    )


def identifying_hashes(bundle: Bundle) -> dict[str, str]:
    """The hashes that pin down these very bytes: of a pack's volumes, or of a folder's checksum list."""
    if bundle.pack:
        return bundle.pack.files.volume_hashes()
    return {SUMS: hashlib.sha256(bundle.sums_bytes or b"").hexdigest()}


def folder_for_papers(bundle: Bundle) -> Path:
    """Beside the bundle, so that whoever copies the one sees the other."""
    location = bundle.location.resolve()
    name = bundle.pack.files.name if bundle.pack else location.name
    return location.with_name(f"{stem_of(name) if is_pack_name(name) else name}.papers")


def signer_in_words(data: bytes, signed: bytes | None, trust: Path | None) -> str | None:
    """A signature has only a key in it. A name comes from *trust*, which the reader holds."""
    if not signed:
        return None
    try:
        if trust:
            with suppress(IntegrityError):
                return signature.signer_of(data, signed, trust, "it")
        key = signature.key_of(data, signed)
    except signature.UnsupportedError as error:
        return f"somebody, but that was not checked: {error.what}"
    why_nameless = f"which is not in {trust.name}" if trust else "whose owner was not checked; --trust gives the name"
    return f"the {key}, {why_nameless}"
