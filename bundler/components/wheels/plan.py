"""Plans an environment of wheels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.components.planned import Part, PlannedEnvironment, SettledRequest
from bundler.components.wheels.build import Builder
from bundler.errors import IntegrityError, NetworkError, NoSolutionError, UsageError
from bundler.format.manifest import Package
from bundler.net.session import CONNECTIONS
from bundler.request.inputs import problems_error
from bundler.request.services import Notes, Services
from bundler.request.want import Want
from bundler.solver import explain
from bundler.solver.finder import Candidate, Finder
from bundler.solver.solver import ConflictError, Rules, Solution, Solver
from bundler.system import text, threads
from bundler.target import tags
from bundler.target.model import Needs, Target
from bundler.torch_rules import fitting, pairing, torch_source
from bundler.torch_rules.torch_source import IndexSource, TorchSource


def _kept(base: PlannedEnvironment | None, source: TorchSource | None, target: Target) -> dict[str, Candidate]:
    if not base:
        return {}
    same_source = source is None or source.name == base.environment.source
    found = {}
    for package, link in base.having("wheel"):
        version = Version(package.version)
        misfit = source and package.name == "torch" and source.misfit(version)
        if (
            (same_source or not packages().in_family(package.name))
            and tags.rank(link.filename, target) is not None
            and not misfit
        ):
            found[package.name] = Candidate(package.name, version, link, kept=package)
    return found


def _unlabelled(want: Want, backend: str) -> Want:
    """PyPI's wheel of a build carries no label."""
    if packages().in_family(want.name) and not want.url and (want.pin or "").endswith(f"+{backend}"):
        return replace(want, specifier=SpecifierSet(f"=={(want.pin or '').partition('+')[0]}"))
    return want


def _roots(finder: Finder, wants: Sequence[Want], *, with_torch: bool, with_companions: bool) -> list[Want]:
    """In the order that they are settled: the user's packages choose the torch, and it chooses its companions."""
    roots = [want if want.name else replace(want, name=finder.direct(want).name) for want in wants]
    for name in torch.COMPANIONS if with_companions else ():
        if any(isinstance(finder.candidate(name, version), Candidate) for version in finder.releases(name)):
            roots.append(Want(name))
    roots += [Want("torch"), Want("numpy")] if with_torch else []
    late = ["torch", *torch.COMPANIONS] if finder.sources.channel == "release" else [*torch.COMPANIONS, "torch"]
    late.append("numpy")
    return sorted(roots, key=lambda want: late.index(want.name) + 1 if want.name in late else 0)


def _refuse_bad_lines(solver: Solver, written: Sequence[str]) -> None:
    """Report every line that cannot work, in one message."""
    own = [want for want in solver.roots if want.origin]
    found = list(
        filter(None, threads.run_all(lambda want: explain.root_problem(solver, want), own, CONNECTIONS, patience=0))
    )
    if written or found:
        kind = (
            UsageError if written else IntegrityError if all(cause == "hash" for _, cause in found) else NoSolutionError
        )
        raise problems_error([*written, *(message for message, _ in found)], kind)


class _Planner:
    def __init__(
        self, planned: PlannedEnvironment, settled: SettledRequest, services: Services, *, with_torch: bool
    ) -> None:
        backend, target, wants = planned.backend, planned.target, [*settled.inputs.wants, *planned.wants]
        self._planned, self._backend, self._target = planned, backend, target
        self._settled, self._services, self._notes = settled, services, services.notes
        self._base = self._settled.base_of(backend, target)
        self._wants = [want for want in wants if want.applies(target)]
        self._constraints = [want for want in self._settled.inputs.constraints if want.applies(target)]
        self._with_torch = backend != "none" and with_torch
        self._with_companions = self._with_torch and not (wants or self._base or self._settled.inputs.problems)
        named = {want.name for want in self._wants}
        for package, _ in self._base.having("wheel") if self._base else ():
            if package.requested and package.name not in named:
                self._wants.append(Want(package.name, extras=frozenset(package.extras)))

    def _solve_from(self, source: TorchSource | None) -> tuple[Solver, Solution]:
        services, sources, target, backend = self._services, self._settled.sources, self._target, self._backend
        finder = Finder(
            services,
            sources,
            target,
            source,
            Builder(services, sources) if self._settled.request.build_sdists else None,
        )
        finder.kept = _kept(self._base, source, target)
        wants, constraints = self._wants, self._constraints
        if self._settled.request.source == "pypi":
            wants, constraints = ([_unlabelled(want, backend) for want in each] for each in (wants, constraints))
        builds = [
            each for each in torch_source.wanted_builds([*wants, *constraints], target) if each.backend == backend
        ]
        preferred = {name: frozenset(build.companions[name] for build in builds) for name in torch.COMPANIONS}
        roots = _roots(finder, wants, with_torch=self._with_torch, with_companions=self._with_companions)
        solver = Solver(
            finder,
            roots,
            Rules(
                constraints,
                preferred=preferred if self._settled.sources.channel == "release" else {},
                pre=self._settled.request.pre or self._settled.inputs.pre,
                require_hashes=self._settled.inputs.require_hashes,
            ),
        )
        _refuse_bad_lines(solver, self._settled.inputs.problems)
        return solver, solver.solve()

    def _solve(self) -> tuple[Solver, Solution]:
        if self._backend == "none":
            return self._solve_from(None)
        sources = torch_source.sources_to_try(
            self._services.client,
            self._settled.sources,
            self._backend,
            self._target,
            [*self._wants, *self._constraints],
            forced=self._settled.request.source,
            base=self._base.environment if self._base else None,
        )
        conflict = None
        for source in sources:
            try:
                solver, solution = self._solve_from(source)
            except ConflictError as error:
                conflict = error
                about_family = [
                    cause.requirement for cause in error.causes if packages().in_family(cause.requirement.name)
                ]
                if not about_family:
                    raise
                only_pypi = self._settled.request.source == "auto" and all(each.name == "pypi" for each in sources)
                if only_pypi and any("+" in (want.pin or "") for want in about_family):
                    # A package pins the label.
                    sources.append(
                        IndexSource(self._services.client, self._settled.sources, self._backend, self._target)
                    )
                continue
            except NetworkError as error:
                if not conflict:
                    raise
                first = explain.conflict(conflict)
                if self._backend not in torch.backends():
                    raise NetworkError(error.what, *error.why, hint=first.hint) from None
                raise type(first)(
                    first.what, *first.why, f"the PyTorch index might have another: {error.what}", hint=first.hint
                ) from None
            if "torch" not in solution:
                return solver, solution
            if source.is_final(solution["torch"].candidate.version):
                return pairing.make_work(solver, solution, self._backend)
        assert conflict, "a stand-in is always followed by the index"
        raise conflict

    def plan(self) -> PlannedEnvironment:
        try:
            solver, solution = self._solve()
        except ConflictError as error:
            raise explain.conflict(error) from None
        if self._backend == "none" and "torch" in solution:
            parents = [
                name
                for name, pick in solution.items()
                if any(want.name == "torch" for want in solver.get_dependencies(pick))
            ]
            raise UsageError(
                f"{parents[0] if parents else 'the request'} needs torch, and the backend is none",
                hint="name the backend that the target needs, like `bundle fetch cpu ...` or `bundle fetch cu126 ...`",
            )
        source = solver.finder.source if "torch" in solution else None
        needs = self._explain_torch(solver, solution, source) if source else Needs()
        self._explain_choices(solver, solution)
        self._require_hashes(solver, solution)
        parts = _parts(solver, solution)
        return self._planned.adding(
            parts,
            needs=wheel_needs(needs, parts, self._target),
            source=source.name if source else None,
            channel=self._settled.sources.channel,
        )

    def _require_hashes(self, solver: Solver, solution: Solution) -> None:
        unhashed = [name for name in solution if not any(want.hashes for want in solver.standing(name))]
        if unhashed and self._settled.inputs.require_hashes:
            why = f"{text.listing(unhashed)} would be bundled with no --hash"
            raise NoSolutionError("--require-hashes is not met", why, hint="export the file again for this target")
        if 0 < len(unhashed) < len(solution):
            self._notes.warn("hashes", f"the requirements give no --hash for {text.listing(unhashed)}")

    def _explain_torch(self, solver: Solver, solution: Solution, source: TorchSource) -> Needs:
        backend, target = self._backend, self._target
        versions = {name: pick.candidate.version for name, pick in solution.items()}
        chosen = solution["torch"].candidate
        needs = torch_needs(self._notes, chosen.version, backend, target)
        if not (chosen.url or chosen.kept):
            origin = (
                f"the package index, whose wheel for {target.platform} is the {backend} build"
                if source.name == "pypi"
                else source.describe()
            )
            self._notes.tell("torch", f"torch {chosen.version} comes from {origin}")
            wanted = torch_source.wanted_builds([*self._wants, *self._constraints], target)
            newest = next((build for build in wanted if build.backend == backend), None)
            if newest and Version(newest.version) > Version(chosen.version.public) and not self._settled.sources.cutoff:
                reason = source.misfit(Version(newest.version)) or _torch_limit(
                    solver, solution, Version(newest.version)
                )
                self._notes.tell("torch", f"took torch {chosen.version.public}, not {newest.version}: {reason}")
        for name in torch.COMPANIONS if self._with_companions else ():
            if name not in solution:
                self._notes.warn(name, f"left out {name}: {source.describe()} has none for {backend} on this target")
        pairing.require_matching_add_ons(versions, backend, self._settled.sources.find_links)
        pairing.warn_of_overrides(self._notes, versions, backend, target)
        for name, pick in solution.items():
            if floor := solver.floor_above_torch(pick.candidate, chosen.version):
                self._notes.warn(
                    name, f"kept {pick.candidate} to meet your pins, but it may switch off torch below {floor}"
                )
        return needs

    def _explain_choices(self, solver: Solver, solution: Solution) -> None:
        for note in explain.holdbacks(solver, solution):
            if note.subject != "torch":
                self._notes.add(note)
        for name, pick in solution.items():
            candidate, link = pick.candidate, solver.finder.wheel(pick.candidate)
            if link.yanked is not None:
                self._notes.warn(
                    name, f"kept {candidate} as pinned, but it was yanked: {link.yanked or 'no reason given'}"
                )
            for need in packages().undeclared_needs(name, candidate.version.base_version):
                if need in solution:
                    self._notes.tell(need, f"carried {need}, which {candidate} imports and does not ask for")
                else:
                    self._notes.warn(need, f"{candidate} imports {need}, which the bundle lacks; name it too")
            if link.built_from and not candidate.kept:
                self._notes.tell(name, f"built {link.filename} on this host, from {link.built_from}")
            if (
                candidate.version.is_prerelease
                and self._settled.sources.channel == "release"
                and not (self._settled.request.pre or self._settled.inputs.pre or candidate.kept)
                and not any(want.specifier.prereleases for want in solver.standing(name))
            ):
                self._notes.tell(
                    name, f"took the pre-release {candidate}, since no final release meets the requirements"
                )
            if (
                self._settled.sources.cutoff
                and candidate.link.url
                and not (candidate.link.uploaded or candidate.url or candidate.kept)
            ):
                self._notes.warn(
                    name, f"the index gives no date for {candidate}, so --exclude-newer could not be applied"
                )
            for extra in sorted(pick.extras - set(solver.finder.metadata(candidate, pick.extras).extras)):
                self._notes.warn(name, f"{candidate} has no extra named {extra}")


def _torch_limit(solver: Solver, solution: Solution, newest: Version) -> str:
    for pick in solution.values():
        for want in solver.get_dependencies(pick):
            if want.name == "torch" and not want.allows(newest) and pick.candidate.name not in torch.COMPANIONS:
                return f"{pick.candidate} needs {want}"
    return "the source has no such wheel, or none that agrees with the other requirements"


def torch_needs(notes: Notes, version: Version, backend: str, target: Target) -> Needs:
    """What this torch needs of a machine. Refuses a target that falls short."""
    build = torch.find(version, backend, target.platform)
    needs = build.needs if build else torch.backend_needs(backend, target.platform)
    what = f"torch {version.public}+{backend}"
    if not build:
        unchecked = "its GPU architectures, " if needs.gpu_vendor else ""
        unchecked += "its driver floor, " if needs.gpu_vendor == "nvidia" and not needs.driver else ""
        notes.tell(
            "torch",
            f"{what} is not in the catalog, so {unchecked}pairings known to fail and a glibc floor beyond its tags "
            "were not checked",
        )
    fitting.require_fit(notes, what, needs, target, "`bundle list` with the same flags shows what fits")
    return needs


def wheel_needs(needs: Needs, parts: Sequence[Part], target: Target) -> Needs:
    system = "macos" if target.os == "macos" else "glibc"
    floors = [getattr(needs, system), tags.system_floor(link.filename for _, link in parts)]
    floor = max(filter(None, floors), key=text.numbers, default=None)
    return replace(needs, macos=floor) if system == "macos" else replace(needs, glibc=floor)


def _parts(solver: Solver, solution: Solution) -> list[Part]:
    needs = {name: solver.get_dependencies(pick) for name, pick in solution.items()}
    parents: dict[str, set[str]] = {name: set() for name in solution}
    for name, wants in needs.items():
        for want in wants:
            parents[want.name].add(name)
    roots = {want.name for want in solver.roots}
    parts = []
    for name, pick in solution.items():
        metadata = solver.finder.metadata(pick.candidate, pick.extras)
        package = Package(
            name,
            str(pick.candidate.version),
            "",
            tuple(sorted(parents[name])),
            requested=name in roots,
            extras=tuple(sorted(pick.extras)),
            requires=tuple(sorted({str(replace(want, url=None)) for want in needs[name]})),
            requires_python=metadata.requires_python,
            license=metadata.license,
        )
        link = solver.finder.wheel(pick.candidate)
        parts.append(Part(package, link))
    return parts


def plan_wheels(
    planned: PlannedEnvironment, settled: SettledRequest, services: Services, *, with_torch: bool
) -> PlannedEnvironment:
    return _Planner(planned, settled, services, with_torch=with_torch).plan()
