"""The facts that, together, leave no solution."""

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
            fact = clause.origin
            if clause.cause is IncompatibilityCause.DEPENDENCY:
                parent, needed = clause.terms
                needs = proof.needs.setdefault(parent.package, {})
                earlier = needs.get(needed.package.name, ReleaseSet.empty())
                needs[needed.package.name] = earlier | cast(ReleaseSet, parent.constraint)
            elif isinstance(fact, Requirement) and fact not in proof.requirements:
                proof.requirements.append(fact)
            elif isinstance(fact, Cap):
                proof.caps.append(fact)
            elif isinstance(fact, Floor):
                proof.floors.append(fact)
            elif isinstance(fact, Rejected):
                proof.rejections.setdefault(fact.name, {}).update(fact.releases)
        return proof

    @property
    def names(self) -> set[str]:
        """Every package that has a part in it."""
        needed = {name for needs in self.needs.values() for name in needs}
        return needed | {requirement.name for requirement in self.requirements}
