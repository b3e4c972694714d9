"""Marks each requirement with the file on the command line that led to it, so that an update can replace that file."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from bundler.request.inputs import Inputs
from bundler.request.requirement import COMMAND_LINE


class GivenFiles:
    """A file goes by its name alone, since its folders are the host's. A project's file gets the project's name too."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._lists = (inputs.requirements, inputs.constraints, inputs.overrides)
        self._spans: list[tuple[str, list[range]]] = []  # for each file, its places in each of the lists

    @contextmanager
    def reading(self, path: Path | None) -> Iterator[None]:
        """Wraps the reading of one file or, with None, of the command line."""
        inputs = self._inputs
        starts = [len(requirements) for requirements in self._lists]
        projects_before = set(inputs.metadata_edits.own_projects)
        yield
        label = COMMAND_LINE
        if path:
            projects = inputs.metadata_edits.own_projects - projects_before - {""}
            is_one_project = len(projects) == 1 and path.name == "pyproject.toml"
            label = unused_label(f"{path.name} ({min(projects)})" if is_one_project else path.name, inputs.files_given)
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
