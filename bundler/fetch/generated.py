"""The files that fetch writes itself: the installer, the read-me, the manifest and the checksum list."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bundler.fetch import pyz, readme
from bundler.fetch.providers import Providers
from bundler.format.integrity import signature
from bundler.format.integrity.sums import write_sums
from bundler.format.manifest import INSTALLER, MANIFEST, README, SIGNATURE, SUMS, WHOLE_FOLDER, Manifest
from bundler.format.manifest_reader import read_manifest
from bundler.format.writer import Content
from bundler.net.download import Downloader
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.system import threads


def installer_file(libraries: Sequence[Link], downloader: Downloader) -> dict[str, bytes]:
    if not libraries:
        return {}
    wheels = threads.run_all(downloader.verified, libraries, CONNECTIONS, patience=0)
    return {INSTALLER: pyz.build({link.filename: wheel for link, wheel in zip(libraries, wheels, strict=True)})}


def seal(
    manifest: Manifest, installer: dict[str, bytes], providers: Providers, key: Path | None
) -> tuple[Manifest, list[Content]]:
    """The finished manifest, and every generated file. *key* signs the checksum list."""
    files = _generate(manifest, installer, providers)
    if manifest.base:
        # `pack --base` joins an update to its base offline, where no provider is there to write these.
        for path, content in _generate(manifest.as_whole(), installer, providers).items():
            if files.get(path) != content:
                files[f"{WHOLE_FOLDER}/{path}"] = content
    manifest = replace(manifest, generated=tuple(sorted(files)))
    files[MANIFEST] = manifest.to_bytes()
    read_manifest(files[MANIFEST])  # what the other side would refuse is refused here

    contents = [Content.of(path, data) for path, data in files.items()]
    hashes = {file.path: file.sha256 for file in manifest.carried}
    hashes.update((content.path, content.sha256) for content in contents)
    sums = write_sums(hashes)
    contents.append(Content.of(SUMS, sums))
    if key:
        contents.append(Content.of(SIGNATURE, signature.sign(sums, key)))
    return manifest, contents


def _generate(manifest: Manifest, installer: dict[str, bytes], providers: Providers) -> dict[str, bytes]:
    files = dict(installer)
    installer_sha256 = hashlib.sha256(installer[INSTALLER]).hexdigest() if installer else None
    manifest = replace(manifest, generated=tuple(files))
    for provider in providers:
        files.update(provider.generated_files(manifest, installer_sha256))
    manifest = replace(manifest, generated=tuple(files))
    files[README] = readme.for_bundle(manifest, [provider.instructions(manifest) for provider in providers])
    return files
