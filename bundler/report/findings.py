"""The findings that the review page asks its reader to check. An update's base is left out, as already reviewed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from bundler.format.manifest import File, Manifest
from bundler.report.inventory import Item
from bundler.system import text

SCAN_LIMIT = 2 * 10**9  # ClamAV calls anything larger clean without reading it
_PROGRAM_SUFFIXES = (".exe", ".dll", ".msi", ".run", ".sh")
_INSTALLER_SUFFIXES = (".pyz", ".R", ".sh", ".cmd")


@dataclass(frozen=True)
class Finding:
    title: str
    why: str  # why it matters
    cases: Sequence[str]


def findings(manifest: Manifest, items: Sequence[Item]) -> list[Finding]:
    """The weightiest first."""
    carried = [item for item in items if item.is_carried]
    warnings = [note.text for note in manifest.notes if note.warning]
    candidates = [
        _restrictive_licences(carried),
        _code_that_runs_unasked(carried),
        _unpublished_hashes(carried),
        _built_here(manifest.carried),
        _repacked(manifest.carried),
        _too_large_to_scan(manifest.carried),
        Finding("Warnings from fetch", "These were shown to the requester.", warnings),
        _copyleft_licences(carried),
        _unclear_licences(carried),
        _executables(carried, manifest.generated),
    ]
    return [finding for finding in candidates if finding.cases]


def _with_licence(item: Item) -> str:
    return f"{item.label}: {item.licence.stated if item.licence else 'not stated'} ({item.why})"


def _restrictive_licences(items: Sequence[Item]) -> Finding:
    cases = [_with_licence(item) for item in items if item.licence and item.licence.is_proprietary]
    cases += [f"{item.label}: its terms had to be accepted first" for item in items if item.model and item.model.gated]
    return Finding(
        "Proprietary licences", "These are not open source. Their terms may limit use or redistribution.", cases
    )


def _copyleft_licences(items: Sequence[Item]) -> Finding:
    return Finding(
        "Copyleft licences",
        "Passing these on to others, alone or in a product, brings duties.",
        [_with_licence(item) for item in items if item.licence and item.licence.is_copyleft],
    )


def _unclear_licences(items: Sequence[Item]) -> Finding:
    return Finding(
        "Licences that are unstated or not in SPDX form",
        "The package's own licence text has the terms.",
        [_with_licence(item) for item in items if not item.licence or item.licence.is_unclear],
    )


def _code_that_runs_unasked(items: Sequence[Item]) -> Finding:
    cases = []
    for item in items:
        cases += [f"{item.label}: {sentence}" for sentence in item.inspection.runs_unasked]
    for role in dict.fromkeys(item.role for item in items):
        if role.runs:
            names = [item.name for item in items if item.role == role]
            cases.append(f"Each {role.noun} ({text.some(names, 6)}): {role.runs}")
    return Finding("Code that runs by itself", "This runs although nobody imports it or calls it by name.", cases)


def _unpublished_hashes(items: Sequence[Item]) -> Finding:
    cases = []
    for item in items:
        files = [file for file in item.files if file.carried and file.hash_origin in ("first-download", "local-file")]
        if len(files) == 1:
            cases.append(f"{files[0].name}, from {files[0].url or 'a local file'}")
        elif files:
            cases.append(f"{text.plural(len(files), 'file')} of {item.name}, from {item.origin or 'a local folder'}")
    return Finding(
        "Hashes that nobody upstream vouches for",
        "No published hash exists for these. The one recorded is of the bytes that the fetching host saw.",
        cases,
    )


def _built_here(files: Sequence[File]) -> Finding:
    return Finding(
        "Built on the fetching host",
        "These are not their publishers' own files. They were made from the source named.",
        [f"{file.name}, from {file.built_from}" for file in files if file.hash_origin == "built"],
    )


def _repacked(files: Sequence[File]) -> Finding:
    return Finding(
        "Repacked from an sdist",
        "Their publishers give no wheel. The files of the sdist named were put into one, and none of its code was run.",
        [f"{file.name}, from {file.built_from}" for file in files if file.hash_origin == "repacked"],
    )


def _too_large_to_scan(files: Sequence[File]) -> Finding:
    cases = []
    for file in files:
        unpacked_size = file.unpacked_size or file.size
        if max(file.size, unpacked_size) > SCAN_LIMIT:
            cases.append(f"{file.name}: {text.size(file.size)}, {text.size(unpacked_size)} unpacked")
    why = f"Some scanners pass a file of more than {text.size(SCAN_LIMIT)}, packed or unpacked, without reading it all."
    return Finding("Too large to scan", why, cases)


def _executables(items: Sequence[Item], generated: Sequence[str]) -> Finding:
    cases = []
    for item in items:
        if count := item.file.executables:
            cases.append(f"{item.label}: {count} inside")
        cases += [file.name for file in item.files if file.name.lower().endswith(_PROGRAM_SUFFIXES)]
    cases += [f"{path}: the installer" for path in generated if path.endswith(_INSTALLER_SUFFIXES)]
    return Finding("Executables and native libraries", "These hold machine code, or are programs.", cases)
