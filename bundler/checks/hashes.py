"""Says which files nobody upstream vouches for."""

from __future__ import annotations

from collections.abc import Iterator

from bundler.checks.files import BundleFiles
from bundler.events import Note
from bundler.format.manifest import Manifest
from bundler.system import text

_MOST_NAMED = 3


def check_published_hashes(manifest: Manifest, files: BundleFiles) -> Iterator[Note]:
    names = [file.name for file in manifest.files if file.hash_origin == "first-download"]
    if names:
        which = text.listing(names) if len(names) <= _MOST_NAMED else text.plural(len(names), "file")
        yield Note("hashes", f"no SHA-256 is published for {which}: ours is first seen, not verified upstream")
