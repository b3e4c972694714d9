"""Writes the papers for a transfer, and checks those that arrive with one."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

from bundler.errors import IntegrityError
from bundler.events import SILENT, Listener, Note
from bundler.format.bundle import Bundle, Folder, read_small
from bundler.format.integrity import signature
from bundler.format.integrity.sums import read_sums, write_sums
from bundler.format.integrity.verify import require_whole
from bundler.format.pack.naming import listed_in
from bundler.report import names
from bundler.report.inventory import Item, take_inventory
from bundler.report.page import ApprovalForm, page
from bundler.report.sbom import audit_lists, sbom
from bundler.report.shipment import folder_for_papers, identifying_hashes, shipment_of, signer_in_words
from bundler.system import disk, text
from bundler.system.transaction import Transaction

_RULE = "=" * 78


def report(
    bundle: Bundle,
    folder: Path | None = None,
    listener: Listener = SILENT,
    *,
    requester: str = "",
    purpose: str = "",
    approval: str = "",
    key: Path | None = None,
) -> list[Path]:
    """Verify the bundle, then write its papers into *folder*: by default NAME.papers, beside it.

    *key* is an SSH private key to sign them with.
    """
    if not folder and bundle.is_encrypted:
        advice = "the papers lie beside the pack and are not encrypted; -o puts them elsewhere"
        listener.note(Note("papers", advice, warning=True))
    folder = folder or folder_for_papers(bundle)
    disk.require_folder(folder)
    if key:
        text.read_text(key)  # only to refuse one that cannot be read, before the long work
    require_whole(bundle, listener)

    items = take_inventory(bundle, listener)
    texts = {
        names.PAGE: page(bundle.manifest, items, shipment_of(bundle), ApprovalForm(requester, purpose, approval)),
        names.SBOM: json.dumps(sbom(bundle.manifest, items), indent=1) + "\n",
        names.LICENCES: _licence_texts(items),
        **audit_lists(bundle.manifest),
    }
    papers = {name: content.encode(errors="replace") for name, content in texts.items()}
    papers[names.COVERS] = write_sums(identifying_hashes(bundle))
    papers[names.SUMS] = write_sums({name: hashlib.sha256(content).hexdigest() for name, content in papers.items()})
    if key:
        papers[names.SIGNATURE] = signature.sign(papers[names.SUMS], key)
    _write(papers, folder, listener)
    return [folder / name for name in papers]


def _licence_texts(items: Sequence[Item]) -> str:
    """A text that several packages share is given once: NVIDIA's alone is some thirty pages, a dozen times over."""
    first_holders: dict[str, str] = {}
    lines = ["The licence texts that the packages of this transfer hold, as their publishers wrote them."]
    for item in items:
        if item.is_carried:
            lines += ["", _RULE, f"{item.label} ({item.role.noun})"]
            lines += [f"Stated licence: {item.licence.stated if item.licence else 'none'}", _RULE]
            lines += _texts_of(item, first_holders)
    return "\n".join(lines) + "\n"


def _texts_of(item: Item, first_holders: dict[str, str]) -> Iterator[str]:
    if not item.inspection.was_read:
        yield f"\n{item.file.name} was not opened. Any licence text is inside it."
    elif not item.inspection.licence_texts:
        yield "\nIt holds no licence file."
    for path, content in item.inspection.licence_texts.items():
        content = "\n".join(content.splitlines()).strip("\n")
        yield f"\n--- {path}\n"
        if content in first_holders:
            yield f"The same text as {first_holders[content]}."
        else:
            first_holders[content] = f"{path} of {item.label}"
            yield content


def _write(papers: dict[str, bytes], folder: Path, listener: Listener) -> None:
    """In place of earlier papers, of which no list and no signature may stay. Other files are left alone."""
    with Transaction(folder, listener=listener) as transaction:
        staging = transaction.scratch()
        for name, content in papers.items():
            (staging / name).write_bytes(content)
        earlier = listed_in(transaction.root / names.SUMS)
        for path in transaction.root.glob("audit-*.txt"):
            if path.name in earlier:
                transaction.remove(path)
        transaction.remove(transaction.root / names.SIGNATURE)
        transaction.place(staging, transaction.root)
        transaction.commit()


@dataclass(frozen=True)
class ArrivedPapers:
    folder: Path
    faults: tuple[str, ...]  # none, if they are whole and describe this very bundle
    signer: str | None


def check_papers(bundle: Bundle) -> ArrivedPapers | None:
    """Check the papers beside a bundle, if there are any. Call it after `verify`, which has hashed the volumes."""
    folder = Folder(folder_for_papers(bundle))
    if not folder.root.is_dir():
        return None
    listing = read_small(folder, names.SUMS) or b""
    signed = read_small(folder, names.SIGNATURE)
    faults = _file_faults(folder, listing)
    if not faults and read_small(folder, names.COVERS) != write_sums(identifying_hashes(bundle)):
        faults.append("they were written for another bundle or pack")
    if signed and signature.is_mismatch(listing, signed):
        faults.append("their signature does not match")
    signer = None if faults else signer_in_words(listing, signed, bundle.trust)
    return ArrivedPapers(folder.root, tuple(faults), signer)


def _file_faults(folder: Folder, listing: bytes) -> list[str]:
    try:
        hashes = read_sums(listing, names.SUMS)
    except IntegrityError as error:
        return [error.what]
    if not {names.PAGE, names.COVERS} <= hashes.keys():
        return [f"{names.SUMS} is missing or incomplete"]
    faults = []
    for name, sha256 in hashes.items():
        if folder.size(name) is None:
            faults.append(f"{name} is missing")
        elif disk.sha256_of(folder.root / name) != sha256:
            faults.append(f"{name} is altered")
    return faults
