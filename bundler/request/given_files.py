"""Marks each requirement with the file on the command line that led to it, so that an update can replace that file."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from packaging.utils import canonicalize_name

from bundler.request.inputs import Inputs
from bundler.request.readers.table import load_toml
from bundler.request.requirement import COMMAND_LINE


class GivenFiles:
    """A file goes by its name alone, since its folders are the host's. A project's file gets the project's name too."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._lists = (inputs.requirements, inputs.constraints, inputs.overrides)
        self._spans: list[tuple[str, list[range]]] = []  # for each file, its places in each of the lists

    @contextmanager
    def reading(self, path: Path | None, *, is_implied: bool = False) -> Iterator[None]:
        """Wraps the reading of one file or, with None, of the command line.

        A file *is_implied* if the command line names only its project's folder.
        """
        inputs = self._inputs
        starts = [len(requirements) for requirements in self._lists]
        yield
        label = COMMAND_LINE
        if path:
            project = project_name(path)
            name = f"{path.name} ({project})" if project else path.name
            label = unused_label(f"the sources in {name}" if is_implied else name, inputs.files_given)
            inputs.files_given.append(label)
        self._spans.append((label, [range(start, len(each)) for start, each in zip(starts, self._lists, strict=True)]))

    def mark(self) -> None:
        """Call it last: while they are being read, requirements are known by their identity."""
        for label, spans in self._spans:
            for requirements, span in zip(self._lists, spans, strict=True):
                for position in span:
                    requirements[position] = replace(requirements[position], given_in=label)


def unused_label(name: str, taken: Collection[str]) -> str:
    labels = (f"{name} (no. {number})" if number > 1 else name for number in count(1))
    return next(label for label in labels if label not in taken)


def unnumbered(label: str) -> str:
    return re.sub(r" \(no\. [0-9]+\)$", "", label)


def project_name(path: Path) -> str:
    """The name in a pyproject.toml. Empty if it has none, or if *path* is no such file."""
    if path.name != "pyproject.toml" or not path.is_file():
        return ""
    document = load_toml(path)
    return canonicalize_name(document.table("project").text("name") or document.table("tool", "poetry").text("name"))
