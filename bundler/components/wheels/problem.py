"""Turns the request for one environment's wheels into the solver's `Problem`, `Finder` and `Rules`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.components.planned import PlannedEnvironment, SettledRequest
from bundler.components.wheels import build_tools, kept
from bundler.components.wheels.adjustments import Adjustment
from bundler.components.wheels.building import builder_for
from bundler.events import SILENT
from bundler.request import stated
from bundler.request.requirement import Requirement
from bundler.request.services import Notes, Services
from bundler.solver.candidates import Candidate
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.finder import Finder
from bundler.solver.problem import Problem
from bundler.target import tags
from bundler.torch_rules import choose, fitting
from bundler.torch_rules.solver_rules import TorchRules
from bundler.torch_rules.torch_source import TorchSource, wanted_builds


class WheelRequest:
    """What is asked of one environment's wheels, wherever its torch comes from."""

    def __init__(
        self, planned: PlannedEnvironment, settled: SettledRequest, services: Services, *, with_torch: bool
    ) -> None:
        inputs, target = settled.inputs, planned.target
        self.settled = settled
        self.services = services
        self.target = target
        self._planned = planned
        self._wants_torch = with_torch
        self._is_loose = False
        self._left_out: Collection[str] = ()
        self.backend = planned.backend
        self.base = settled.base_of(planned.backend, target)
        self.adjustments: Sequence[Adjustment] = settled.adjustments_to(planned.environment, Adjustment)
        # A lock, or a file with every hash, says all that there is to be in the bundle.
        self.is_closed = inputs.locked or inputs.require_hashes

        asked = [*inputs.requirements, *planned.requirements]
        self._with_torch = with_torch and planned.backend != "none" and not inputs.locked
        self.with_companions = self._with_torch and not (asked or settled.base or inputs.problems)
        tools = []
        if settled.request.build_tools:
            tools = build_tools.requirements(inputs.projects, inputs.build_constraints)
        self.build_tools = [requirement for requirement in tools if requirement.applies(target)]
        self._requirements = [requirement for requirement in [*asked, *tools] if requirement.applies(target)]
        named = {requirement.name for requirement in self._requirements}
        self._requirements += [line for line in kept.implied(settled.base, planned) if line.name not in named]
        self._constraints = [requirement for requirement in inputs.constraints if requirement.applies(target)]
        # pip checks hashes for all of a file's lines as soon as one has any.
        has_hashes = any(requirement.hashes for requirement in self._requirements)
        self.adds_pip = self._with_torch and not (self.is_closed or has_hashes or "pip" in named or self.base)

    def adjusted(self, more: Sequence[Adjustment]) -> WheelRequest:
        request = copy(self)
        request.adjustments = (*self.adjustments, *more)
        return request

    def with_backend(self, backend: str) -> WheelRequest:
        if backend == self.backend:
            return self
        planned = self._planned.adding((), backend=backend)
        request = WheelRequest(planned, self.settled, self.services, with_torch=self._wants_torch)
        request.adjustments = self.adjustments
        return request.without_version_limits() if self._is_loose else request

    def without(self, names: Collection[str]) -> WheelRequest:
        """These packages are not asked for, though what the user says of them holds if others need them."""
        request = copy(self)
        request._left_out = names
        return request

    def without_version_limits(self) -> WheelRequest:
        """Any release will do of the packages that the user named, other than of torch."""
        request = copy(self)
        request._is_loose = True
        request._requirements = [
            line if line.name == "torch" else replace(line, specifier=SpecifierSet(), hashes=frozenset())
            for line in self._requirements
        ]
        return request

    def stand_in(self, *, alone: bool = False) -> TorchSource:
        """PyPI's wheel of a release speaks for any backend's, so a trial needs no further host."""
        client, sources = self.services.client, self.settled.sources
        return TorchSource(client, sources, self.backend, self.target, stand_in=True, alone=alone)

    @property
    def users_requirements(self) -> list[Requirement]:
        """The requirements and constraints, as the overrides leave them."""
        overrides = self.settled.inputs.overrides
        overridden = {requirement.name for requirement in overrides}
        return [
            *(requirement for requirement in self._requirements if requirement.name not in overridden),
            *self._constraints,
            *(requirement for requirement in overrides if requirement.applies(self.target)),
        ]

    @property
    def has_automatic_backend(self) -> bool:
        """Whether planning may replace the backend by another that fits the target."""
        settled = self.settled
        if settled.kind != "wheels" or self.backend == "none" or settled.request.locked:
            return False
        named = choose.named_backends(settled.request.backend)
        unheard = Notes(SILENT, str)
        clues = choose.Clues(
            named=stated.backends_for(self.target, named, settled.request, settled.inputs, unheard),
            from_addresses=settled.sources.backend_hints,
            requirements=[*settled.inputs.requirements, *settled.inputs.constraints],
            base=settled.base.manifest.environments if settled.base else (),
            describes_another_machine=bool(settled.request.target),
        )
        return choose.is_automatic(self.target, clues)

    def torch_builds(self) -> list[torch.Build]:
        """For each known release of torch that the user allows and that fits, the build to take. Newest first."""
        sources, target = self.settled.sources, self.target
        if sources.channel != "release" or any(line.name == "torch" and line.url for line in self.users_requirements):
            return []
        builds = wanted_builds(self.users_requirements, target)
        if self.settled.request.source == "pypi":
            builds = [build for build in builds if build.is_on_pypi_for(target)]
        if sources.cutoff:
            builds = [build for build in builds if build.released <= sources.cutoff.date()]
        if self.has_automatic_backend:
            return fitting.best_of_each_release(builds, target, fitting.vendor_of(target))
        return [build for build in builds if build.backend == self.backend and not build.misfits(target)]

    def graph(self, source: TorchSource | None, earlier: DependencyGraph | None = None) -> DependencyGraph:
        """*earlier* is the graph of a variant of this request with the same source. What it has read is used again."""
        settled = self.settled
        finder = earlier.finder if earlier else self._finder(source)
        requirements = kept.yielding_to_urls([_named(line, finder) for line in self._requirements])
        requirements += [adjustment.parsed for adjustment in self.adjustments if adjustment.add]
        constraints = self._constraints
        if settled.request.source == "pypi":
            requirements = [_unlabelled(requirement, self.backend) for requirement in requirements]
            constraints = [_unlabelled(requirement, self.backend) for requirement in constraints]
        constraints = [*constraints, *(line for line in requirements if line.name in self._left_out)]
        requirements = [line for line in requirements if line.name not in self._left_out]

        optional = [Requirement(name) for name in torch.COMPANIONS] if self.with_companions else []
        if self._with_torch:
            requirements += [Requirement("torch"), Requirement("numpy")]
        if self.adds_pip:
            optional.append(Requirement("pip"))
        locked = settled.inputs.requirements if settled.inputs.locked else []
        kept_candidates = self._kept(source)
        caps = [adjustment.cap for adjustment in self.adjustments if not adjustment.add]
        if settled.base:
            kept.require_own_files(settled.base.inherited, requirements, kept_candidates, self.target)
            if self.base and not settled.request.wants_rehearsal:
                caps += kept.rehearsed_limits(self.base, settled.base.inherited)
        problem = Problem(
            roots=_in_order([*requirements, *optional], settled.sources.channel),
            constraints=constraints,
            overrides=settled.inputs.overrides,
            metadata_edits=settled.inputs.metadata_edits,
            caps=caps,
            optional=optional,
            kept=kept_candidates,
            locked={line.name for line in locked if line.is_locked and line.applies(self.target)},
            prereleases=settled.request.pre or settled.inputs.pre,
        )
        return earlier.for_problem(problem) if earlier else DependencyGraph(finder, problem)

    def _finder(self, source: TorchSource | None) -> Finder:
        sources, requirements = self.settled.sources, self.users_requirements
        rules = TorchRules(source, self.target, sources.channel, requirements, carry_undeclared=not self.is_closed)
        builder = builder_for(self.settled, self.services)
        build = builder if self.settled.request.build_sdists else None
        return Finder(self.services, sources, self.target, rules, build, [*self._requirements, *requirements], builder)

    def _kept(self, source: TorchSource | None) -> dict[str, Candidate]:
        """The base bundle's wheels that can stay."""
        if not (self.base and self.settled.base):
            return {}
        same_source = not source or (source.name, source.backend) == (self.base.environment.source, self.backend)
        candidates = {}
        for candidate in kept.candidates(self.base, self.settled.base.inherited):
            if packages().in_family(candidate.name) and not (same_source or candidate.is_irreplaceable):
                continue
            if source and candidate.name == "torch" and source.misfit(candidate.version):
                continue
            if tags.rank(candidate.link.filename, self.target) is not None:
                candidates[candidate.name] = candidate
        return candidates


def _named(requirement: Requirement, finder: Finder) -> Requirement:
    return requirement if requirement.name else replace(requirement, name=finder.direct(requirement).name)


def _unlabelled(requirement: Requirement, backend: str) -> Requirement:
    """PyPI's wheel of a build carries no label."""
    version, _, label = (requirement.pin or "").partition("+")
    if label == backend and packages().in_family(requirement.name):
        return replace(requirement, specifier=SpecifierSet(f"=={version}"))
    return requirement


def _in_order(roots: Sequence[Requirement], channel: str) -> list[Requirement]:
    """The user's packages choose the torch, and it chooses its companions. A nightly follows its companions' date."""
    family = ["torch", *torch.COMPANIONS] if channel == "release" else [*torch.COMPANIONS, "torch"]
    places = {name: place for place, name in enumerate([*family, "numpy"], 1)}
    return sorted(roots, key=lambda requirement: places.get(requirement.name, 0))
