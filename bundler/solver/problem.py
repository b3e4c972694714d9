"""The solver's input and output, `Problem` and `Solution`. Both are plain data."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from bundler.request.metadata_edits import MetadataEdits
from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate
from bundler.solver.rules import Cap
from bundler.target.model import Target


@dataclass(frozen=True)
class Problem:
    """Markers on the roots and constraints are taken to hold."""

    roots: Sequence[Requirement]  # an earlier one has the first choice of release
    constraints: Sequence[Requirement] = ()
    overrides: Sequence[Requirement] = ()
    metadata_edits: MetadataEdits = field(default_factory=MetadataEdits)
    caps: Sequence[Cap] = ()  # besides those of the rules
    optional: Collection[Requirement] = ()  # the roots that are left out if no release of theirs suits the target
    kept: Mapping[str, Candidate] = field(default_factory=dict)  # tried first, without asking an index
    locked: Collection[str] = ()  # the roots that are taken as they are, whatever other packages ask of them
    prereleases: bool = False


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    extras: frozenset[str]
    needs: tuple[Requirement, ...]  # on other packages, with these extras

    def needs_any(self, names: Collection[str]) -> bool:
        return any(need.name in names for need in self.needs)


Solution = dict[str, Choice]


def versions_of(solution: Solution) -> dict[str, Version]:
    return {name: choice.candidate.version for name, choice in solution.items()}


def overridden(
    requirements: Iterable[Requirement], overrides: Sequence[Requirement], target: Target
) -> Iterator[Requirement]:
    """*requirements*, with those on an overridden package replaced, extras and all, by its overrides that apply."""
    for requirement in requirements:
        replacements = [override for override in overrides if override.name == requirement.name]
        if replacements:
            yield from (override for override in replacements if override.applies(target))
        else:
            yield requirement
