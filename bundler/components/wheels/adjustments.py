"""Changes to a plan that a check or a rehearsal has found to be needed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.requirements import Requirement as Pep508Requirement

from bundler.components.job_downloads import JobDownload
from bundler.format.manifest import Environment, SystemNeed
from bundler.request.requirement import Requirement
from bundler.solver.rules import Cap
from bundler.target.model import Target


@dataclass(frozen=True)
class Adjustment:
    """A limit on a package that is in the bundle anyway or, with `add`, a package to carry."""

    requirement: str
    reason: str  # follows "took lib 1.0, not 2.0: " or "carried lib: "
    add: bool = False
    binding: bool = False  # if not, the user's own pin wins over the limit, with a warning
    is_from_run: bool = False  # as in `Failure`

    @property
    def parsed(self) -> Requirement:
        return Requirement.of(Pep508Requirement(self.requirement))

    @property
    def cap(self) -> Cap:
        return Cap(self.parsed, self.reason, binding=self.binding)

    def describe(self) -> str:
        return f"{self.requirement}: {self.reason}"


@dataclass(frozen=True)
class Replacement:
    """Of two wheels that install one module, one is left out, and the other stands for it."""

    dropped: str
    kept: str
    reason: str  # follows "left out lib 1.0: "
    is_warning: bool = False

    def describe(self) -> str:
        return f"without {self.dropped}: {self.reason}"


@dataclass(frozen=True)
class ToleratedParts:
    """No plan was found in which every part of this package imports, so the broken ones get a warning."""

    package: str
    reason: str = ""  # it changes nothing, so there is nothing to explain

    def describe(self) -> str:
        return f"some parts of {self.package} do not import"


# A provider reads those of its own class, with `SettledRequest.adjustments_to`.
AnyAdjustment = Adjustment | Replacement | ToleratedParts | SystemNeed | JobDownload


@dataclass(frozen=True)
class PlanAdjustments:
    """The adjustments of each environment of a plan.

    An automatic backend may change with the release of torch, both while a plan is made and from one plan to the next.
    So the backend is part of an environment's key only where one target has several.
    """

    _by_key: Mapping[tuple[object, str | None], tuple[AnyAdjustment, ...]] = field(default_factory=dict)
    _of_any: tuple[AnyAdjustment, ...] = ()

    @classmethod
    def for_any(cls, adjustments: Iterable[AnyAdjustment]) -> PlanAdjustments:
        """The same ones for every environment."""
        return cls(_of_any=tuple(adjustments))

    def of(self, environment: Environment) -> tuple[AnyAdjustment, ...]:
        machine = _machine(environment.target)
        return self._by_key.get((machine, environment.backend)) or self._by_key.get((machine, None), self._of_any)

    def replacing(
        self, environment: Environment, among: Sequence[Environment], adjustments: Sequence[AnyAdjustment]
    ) -> PlanAdjustments:
        """With *adjustments* as all those of *environment*. *among* are the environments of its plan."""
        machine = _machine(environment.target)
        backends = {other.backend for other in among if _machine(other.target) == machine}
        key = (machine, environment.backend if len(backends) > 1 else None)
        return PlanAdjustments({**self._by_key, key: tuple(adjustments)})


def _machine(target: Target) -> object:
    """All that an automatic backend depends on, and nothing that planning may settle, such as a patch level."""
    return target.platform, target.python_series, target.gpus, target.driver, target.glibc
