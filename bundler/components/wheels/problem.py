"""Puts a request for wheels to the solver."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.components.planned import PlannedEnvironment, SettledRequest
from bundler.components.wheels import build_tools
from bundler.components.wheels.adjustments import Adjustment, scope_of
from bundler.components.wheels.build import Builder
from bundler.request.services import Services
from bundler.request.want import Want
from bundler.solver.candidates import Candidate
from bundler.solver.facts import Facts
from bundler.solver.finder import Finder
from bundler.solver.problem import Problem
from bundler.target import tags
from bundler.torch_rules.solver_rules import TorchRules
from bundler.torch_rules.torch_source import TorchSource


class WheelRequest:
    """What is asked of one environment's wheels, wherever its torch comes from."""

    def __init__(
        self,
        planned: PlannedEnvironment,
        settled: SettledRequest,
        services: Services,
        *,
        with_torch: bool,
    ) -> None:
        inputs, target = settled.inputs, planned.target
        self._settled = settled
        self._services = services
        self._target = target
        self.backend = planned.backend
        self.base = settled.base_of(planned.backend, target)
        self.adjustments = settled.adjustments.get(scope_of(planned.environment), ())
        # A lock, or a file with every hash, says all that there is to be in the bundle.
        self.is_closed = inputs.locked or inputs.require_hashes

        asked = [*inputs.wants, *planned.wants]
        self._with_torch = with_torch and planned.backend != "none" and not inputs.locked
        self.with_companions = self._with_torch and not (asked or self.base or inputs.problems)
        tools = build_tools.wants(inputs.projects, inputs.build_constraints) if settled.request.build_tools else []
        self.build_tools = [want for want in tools if want.applies(target)]
        self._wants = [want for want in [*asked, *tools] if want.applies(target)]
        named = {want.name for want in self._wants}
        # A new lock takes the old one's place, so what it has dropped goes.
        for package, _ in self.base.having("wheel") if self.base and not inputs.locked else ():
            if package.requested and package.name not in named:
                self._wants.append(Want(package.name, extras=frozenset(package.extras)))
        self._constraints = [want for want in inputs.constraints if want.applies(target)]
        # pip checks hashes for all of a file's lines as soon as one has any.
        has_hashes = any(want.hashes for want in self._wants)
        self.adds_pip = self._with_torch and not (self.is_closed or has_hashes or "pip" in named)

    def adjusted(self, more: Sequence[Adjustment]) -> WheelRequest:
        request = copy(self)
        request.adjustments = (*self.adjustments, *more)
        return request

    @property
    def users_wants(self) -> list[Want]:
        """The requirements and constraints, as the overrides leave them."""
        overrides = self._settled.inputs.overrides
        overridden = {want.name for want in overrides}
        return [
            *(want for want in self._wants if want.name not in overridden),
            *self._constraints,
            *(want for want in overrides if want.applies(self._target)),
        ]

    def facts(self, source: TorchSource | None) -> Facts:
        settled = self._settled
        finder = self._finder(source)
        wants = [want if want.name else replace(want, name=finder.direct(want).name) for want in self._wants]
        wants += [adjustment.want for adjustment in self.adjustments if adjustment.add]
        constraints = self._constraints
        if settled.request.source == "pypi":
            wants = [_unlabelled(want, self.backend) for want in wants]
            constraints = [_unlabelled(want, self.backend) for want in constraints]

        optional = [Want(name) for name in torch.COMPANIONS] if self.with_companions else []
        if self._with_torch:
            wants += [Want("torch"), Want("numpy")]
        if self.adds_pip:
            optional.append(Want("pip"))
        problem = Problem(
            roots=_in_order([*wants, *optional], settled.sources.channel),
            constraints=constraints,
            overrides=settled.inputs.overrides,
            caps=[adjustment.cap for adjustment in self.adjustments if not adjustment.add],
            optional=optional,
            kept=self._kept(source),
            locked={want.name for want in settled.inputs.wants if settled.inputs.locked and want.applies(self._target)},
            prereleases=settled.request.pre or settled.inputs.pre,
        )
        return Facts(finder, problem)

    def _finder(self, source: TorchSource | None) -> Finder:
        sources, wants = self._settled.sources, self.users_wants
        rules = TorchRules(source, self._target, sources.channel, wants, carry_undeclared=not self.is_closed)
        build = None
        if self._settled.request.build_sdists:
            build = Builder(self._services, sources, self._settled.inputs.build_constraints)
        return Finder(self._services, sources, self._target, rules, build=build, wants=[*self._wants, *wants])

    def _kept(self, source: TorchSource | None) -> dict[str, Candidate]:
        """The base bundle's wheels that can stay."""
        if not self.base:
            return {}
        same_source = not source or (source.name, source.backend) == (self.base.environment.source, self.backend)
        kept = {}
        for package, link in self.base.having("wheel"):
            version = Version(package.version)
            if packages().in_family(package.name) and not same_source:
                continue
            if source and package.name == "torch" and source.misfit(version):
                continue
            if tags.rank(link.filename, self._target) is not None:
                kept[package.name] = Candidate(package.name, version, link, kept=package)
        return kept


def _unlabelled(want: Want, backend: str) -> Want:
    """PyPI's wheel of a build carries no label."""
    version, _, label = (want.pin or "").partition("+")
    if label == backend and packages().in_family(want.name):
        return replace(want, specifier=SpecifierSet(f"=={version}"))
    return want


def _in_order(roots: Sequence[Want], channel: str) -> list[Want]:
    """The user's packages choose the torch, and it chooses its companions. A nightly follows its companions' date."""
    family = ["torch", *torch.COMPANIONS] if channel == "release" else [*torch.COMPANIONS, "torch"]
    places = {name: place for place, name in enumerate([*family, "numpy"], 1)}
    return sorted(roots, key=lambda want: places.get(want.name, 0))
