"""The requirements, caps and rejected releases that together leave no solution, read from PubGrub's conflict."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from nab_resolver.types import Incompatibility, IncompatibilityCause

from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate, Rejection
from bundler.solver.release_sets import ReleaseSet
from bundler.solver.rules import Cap


class Node(NamedTuple):
    """What the search chooses a release for. Each extra is a node of its own, tied to its package's release."""

    name: str
    extra: str = ""


Clause = Incompatibility[Node, int]


@dataclass(frozen=True)
class Rejected:
    name: str
    releases: dict[int, Rejection]  # by position


@dataclass(frozen=True)
class Floor:
    candidate: Candidate
    requirement: Requirement


@dataclass
class Proof:
    requirements: list[Requirement] = field(default_factory=list)  # roots and constraints
    caps: list[Cap] = field(default_factory=list)
    floors: list[Floor] = field(default_factory=list)
    rejections: dict[str, dict[int, Rejection]] = field(default_factory=dict)
    # For each node, the packages that it needs, and which of its releases need each.
    needs: dict[Node, dict[str, ReleaseSet]] = field(default_factory=dict)

    @classmethod
    def of(cls, conclusion: Incompatibility[Any, Any]) -> Proof:
        proof = cls()
        for clause in conclusion.walk():
            origin = clause.origin
            if clause.cause is IncompatibilityCause.DEPENDENCY:
                parent, needed = clause.terms
                needs = proof.needs.setdefault(parent.package, {})
                earlier = needs.get(needed.package.name, ReleaseSet.empty())
                needs[needed.package.name] = earlier | cast(ReleaseSet, parent.constraint)
            elif isinstance(origin, Requirement) and origin not in proof.requirements:
                proof.requirements.append(origin)
            elif isinstance(origin, Cap):
                proof.caps.append(origin)
            elif isinstance(origin, Floor):
                proof.floors.append(origin)
            elif isinstance(origin, Rejected):
                proof.rejections.setdefault(origin.name, {}).update(origin.releases)
        return proof

    @property
    def needed(self) -> set[str]:
        """The packages that other packages need."""
        return set().union(*self.needs.values())

    @property
    def names(self) -> set[str]:
        """Every package that has a part in it."""
        return self.needed | {requirement.name for requirement in self.requirements}
