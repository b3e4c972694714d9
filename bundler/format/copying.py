"""The files of an opened bundle, ready to be copied elsewhere."""

from __future__ import annotations

from functools import partial
from typing import Collection

from bundler.errors import BundleError
from bundler.format.bundle import Bundle
from bundler.format.content import Content
from bundler.format.integrity.verify import damage, expected_files, presence_problem
from bundler.format.manifest import SIGNATURE, SUMS, PlannedFile


def contents_of(bundle: Bundle, only: Collection[str] | None = None) -> list[Content]:
    """Its files under their right names, without any that do not belong; or *only* those with these paths."""
    bundle.require_intact_manifest()
    if not bundle.sums_bytes:
        raise BundleError(f"{SUMS} is missing from {bundle.location}", hint="`verify` gives a code to have it resent")
    files = [file for file in expected_files(bundle) if only is None or file.path in only]
    problems = [presence_problem(bundle, file) for file in files]
    if harmful := [problem for problem in problems if problem and problem.harmful]:
        raise damage(bundle, harmful)

    contents = [_content_of(bundle, file) for file in files]
    if only is None or SUMS in only:
        contents.append(Content.of(SUMS, bundle.sums_bytes))
        if bundle.signature:
            contents.append(Content.of(SIGNATURE, bundle.signature))
    return contents


def _content_of(bundle: Bundle, file: PlannedFile) -> Content:
    medium, name = bundle.require(file)
    # A generated file that the checksum list lacks has no hash, and is refused as altered when it is copied.
    return Content(file.path, medium.size(name) or 0, file.sha256 or "", partial(bundle.open, file))
