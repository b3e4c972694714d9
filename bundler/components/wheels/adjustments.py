"""Changes to a plan of wheels that a check or a rehearsal has found to be needed."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.requirements import Requirement as Pep508Requirement

from bundler.format.manifest import Environment
from bundler.request.requirement import Requirement
from bundler.solver.rules import Cap

Scope = tuple[str, str, str]  # backend, platform and Python series


def scope_of(environment: Environment) -> Scope:
    """What tells one environment of a bundle from the others, even before it has a name."""
    return environment.backend, environment.target.platform, environment.target.python_series


@dataclass(frozen=True)
class Adjustment:
    """A limit on a package that is in the bundle anyway or, with `add`, a package to carry."""

    requirement: str
    reason: str  # follows "took lib 1.0, not 2.0: " or "carried lib: "
    add: bool = False
    binding: bool = False  # if not, the user's own pin wins over the limit, with a warning

    @property
    def parsed(self) -> Requirement:
        return Requirement.of(Pep508Requirement(self.requirement))

    @property
    def cap(self) -> Cap:
        return Cap(self.parsed, self.reason, binding=self.binding)


def holding_torch(version: str) -> Adjustment:
    """An older add-on must not bring another torch: that costs gigabytes, and nothing is known of the pair."""
    return Adjustment(f"torch=={version}", reason="", binding=True)
