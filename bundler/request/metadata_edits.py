"""What a project's files change in the metadata of published packages. The solver and the last check both apply it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name, canonicalize_version

from bundler.archive.wheel import Metadata
from bundler.target import pep508


@dataclass
class MetadataEdits:
    # uv's dependency-metadata. One with an empty version is for every release that has none of its own.
    replacements: list[Metadata] = field(default_factory=list)
    # The user's own projects. A package that needs one gets the user's code, and never its namesake on an index.
    own_projects: set[str] = field(default_factory=set)
    # uv's overrides take the place of a requirement's marker too, unless that names an extra.
    overridden: set[str] = field(default_factory=set)

    def apply(self, metadata: Metadata) -> Metadata:
        if stated := self._replacement_for(metadata):
            requires_python = stated.requires_python or metadata.requires_python
            metadata = replace(metadata, requires=stated.requires, requires_python=requires_python)
        if self.own_projects or self.overridden:
            metadata = replace(metadata, requires=tuple(self._edited_lines(metadata)))
        return metadata

    def _replacement_for(self, metadata: Metadata) -> Metadata | None:
        named = [stated for stated in self.replacements if stated.name == metadata.name]
        by_version = {canonicalize_version(stated.version): stated for stated in reversed(named)}
        return by_version.get(canonicalize_version(metadata.version)) or by_version.get("") if named else None

    def _edited_lines(self, metadata: Metadata) -> Iterator[str]:
        for line in metadata.requires:
            name = canonicalize_name(re.split(r"[^\w.-]", line)[0])
            if name == metadata.name or not (name in self.own_projects or name in self.overridden):
                yield line
            elif name in self.overridden:
                extras = " or ".join(f"extra == '{extra}'" for extra in pep508.extras_named(line))
                yield line.partition(";")[0] + (f"; {extras}" if extras else "")
