"""Writes the papers for a transfer."""

from __future__ import annotations

import json
from pathlib import Path

from bundler.events import SILENT, Listener
from bundler.format.bundle import Bundle
from bundler.format.integrity.verify import require_whole
from bundler.report.page import page
from bundler.report.sbom import sbom
from bundler.system import disk


def report(bundle: Bundle, folder: Path, listener: Listener = SILENT) -> list[Path]:
    """Verify the bundle, then write review.html and sbom.cdx.json into *folder*."""
    disk.require_folder(folder)
    require_whole(bundle, listener)
    signed = "It has a signature, which was not checked." if bundle.signature else "It is not signed."
    papers = {
        "review.html": page(
            bundle.manifest,
            bundle.location.resolve().name,
            f"It is signed by {bundle.signer}." if bundle.signer else signed,
        ),
        "sbom.cdx.json": json.dumps(sbom(bundle.manifest), indent=1) + "\n",
    }
    for name, content in papers.items():
        disk.write_whole(folder / name, content.encode(errors="replace"))
    return [folder / name for name in papers]
