"""Notes on a solution: packages that were held back and why, overrides, pre-releases, builds and yanked releases."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

from packaging.version import Version

from bundler.errors import NoSolutionError
from bundler.events import HELD_BACK, Note
from bundler.net import urls
from bundler.net.session import CONNECTIONS
from bundler.request.requirement import Requirement
from bundler.request.sources import instant
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.explanation import BUILD_HINT, why_unavailable
from bundler.solver.problem import Choice, Solution, versions_of
from bundler.solver.rules import Cap, covers
from bundler.system import threads

_DEEPEST = 3  # how far down a release's needs the cause is looked for
_YEAR = timedelta(days=365)
_NOT_ON_OFFER = (Cause.PYTHON, Cause.YANKED, Cause.DATE, Cause.RULES)


def holdbacks(graph: DependencyGraph, solution: Solution) -> list[Note]:
    """A note for each package that is older than the requirements on it allow."""
    incoming: dict[str, list[Requirement]] = {name: list(graph.requested(name)) for name in solution}
    for choice in solution.values():
        for requirement in choice.needs:
            incoming[requirement.name].append(requirement)
    explainer = _Explainer(graph, solution)
    notes = threads.run_all(lambda name: explainer.note(name, incoming[name]), list(solution), CONNECTIONS, patience=0)
    return [replace(note, topic=HELD_BACK) for note in notes if note]


def require_no_long_way_back(graph: DependencyGraph, solution: Solution) -> None:
    """Refuse a solution in which, for want of a build, a package that the user named is over a year behind."""
    explainer = _Explainer(graph, solution)
    for name in dict.fromkeys(root.name for root in graph.roots if root.origin and root.name in solution):
        if found := explainer.much_newer_with_source(name):
            chosen, (newer, rejection) = solution[name].candidate, found
            raise NoSolutionError(
                f"{name} {newer} needs a build, and the newest release that does not is over a year older",
                f"{name} {newer}: {rejection.reason}",
                f"{chosen}, of {_published(graph, name, chosen.version)}, would do without",
                hint=f"add --build-sdists to build the source here, which runs its code; "
                f"or pin {name}=={chosen.version} to take the old release",
            )


def _published(graph: DependencyGraph, name: str, version: Version) -> date | None:
    uploads = [file.link.uploaded for file in graph.finder.releases(name).get(version, ())]
    first = min(filter(None, uploads), default=None)
    return instant(first[:19] + "Z").date() if first else None


def unmet_floors(graph: DependencyGraph, candidate: Candidate, solution: Solution) -> Iterator[Requirement]:
    for floor in graph.floors(candidate):
        if floor.name in solution and not covers(floor, solution[floor.name].candidate.version):
            yield floor


def lowest(floor: Requirement) -> str:
    return str(floor.specifier).removeprefix(">=")


class _Explainer:
    def __init__(self, graph: DependencyGraph, solution: Solution) -> None:
        self._graph = graph
        self._solution = solution
        self._versions = versions_of(solution)

    def note(self, name: str, requirements: Sequence[Requirement]) -> Note | None:
        chosen = self._solution[name].candidate
        if chosen.url or chosen.kept:
            return None
        project = self._graph.project(name)
        for_newer_python = None
        for position in project.meeting_all(requirements) & project.indexed:
            version = project.version(position)
            if version <= chosen.version:
                break
            if version.is_prerelease and not self._graph.takes_prereleases(name):
                continue
            took = f"took {chosen}, not {version}"
            newer = project.lookup(position)
            if isinstance(newer, Rejection) and newer.cause in _NOT_ON_OFFER:
                if newer.cause is Cause.PYTHON and not for_newer_python:
                    for_newer_python = Note(name, f"{took}: {newer.reason}")
                continue
            if cap := next((cap for cap in self._caps(name) if not cap.requirement.allows(version)), None):
                return Note(name, f"{took}: {cap.reason}")
            rejection = newer if isinstance(newer, Rejection) else self._obstacle(newer, self._solution[name].extras)
            if not rejection:
                return Note(name, f"{took}: it does not agree with the other packages")
            if rejection.cause is Cause.SOURCE_ONLY:
                return Note(name, f"{took}: {rejection.reason}; {BUILD_HINT}", warning=True)
            return Note(name, f"{took}: {rejection.reason}")
        # On an older Python this is so of most packages, so it is said only of those that were asked for.
        is_root = any(requirement.name == name for requirement in self._graph.roots)
        return for_newer_python if is_root and not self._graph.finder.cutoff else None

    def much_newer_with_source(self, name: str) -> tuple[Version, Rejection] | None:
        """The newest release that only a build would allow, if it is over a year younger than the chosen one."""
        graph, choice = self._graph, self._solution[name]
        if choice.candidate.url or choice.candidate.kept:
            return None
        requirements = [*graph.requested(name), *(cap.requirement for cap in self._caps(name))]
        for other in self._solution.values():
            requirements += [requirement for requirement in other.needs if requirement.name == name]
        chosen_on = _published(graph, name, choice.candidate.version)
        project = graph.project(name)
        for position in project.meeting_all(requirements) & project.indexed:
            version = project.version(position)
            if not chosen_on or version <= choice.candidate.version:
                break
            is_much_newer = (_published(graph, name, version) or chosen_on) - chosen_on > _YEAR
            if is_much_newer and (graph.takes_prereleases(name) or not version.is_prerelease):
                newer = project.lookup(position)
                rejection = newer if isinstance(newer, Rejection) else self._obstacle(newer, choice.extras)
                if rejection and rejection.cause is Cause.SOURCE_ONLY:
                    return version, rejection
        return None

    def _caps(self, name: str) -> list[Cap]:
        return [cap for cap in self._graph.caps(name) if cap.holds_for(self._versions)]

    def _obstacle(self, candidate: Candidate, extras: frozenset[str], depth: int = 0) -> Rejection | None:
        """What keeps a release out. A clash with another choice may only be the effect of a deeper cause."""
        drawback = self._graph.why_last_resort(candidate)
        if drawback and drawback.cause is Cause.NEEDS_COMPILING:
            return drawback
        if candidate.is_source and not self._graph.has_read(candidate):
            return None  # a note is not worth running its code for
        needs: list[Requirement] = []
        for extra in sorted(extras) or [""]:
            more = self._graph.needs(candidate, extra)
            if isinstance(more, Rejection):
                return more
            needs += [requirement for requirement in more if requirement.name != candidate.name and not requirement.url]
        if floor := next(unmet_floors(self._graph, candidate, self._solution), None):
            has = self._solution[floor.name].candidate
            reason = f"{floor.origin} needs {floor.name} {lowest(floor)}, and the bundle has {has}"
            return Rejection(reason, Cause.FLOOR)

        unmet = [requirement for requirement in needs if not self._is_met(requirement)]
        # What clashes with the bundle as it is comes before what the bundle does not hold.
        unmet.sort(key=lambda requirement: requirement.name not in self._solution)
        clash = None
        for requirement in unmet:
            obstacle = self._obstacle_to_need(requirement, depth)
            if obstacle and obstacle.cause is not Cause.CONFLICT:
                return obstacle
            clash = clash or obstacle
        return clash

    def _is_met(self, requirement: Requirement) -> bool:
        choice = self._solution.get(requirement.name)
        return bool(choice and requirement.allows(choice.candidate.version) and requirement.extras <= choice.extras)

    def _obstacle_to_need(self, requirement: Requirement, depth: int) -> Rejection | None:
        graph = self._graph
        choice = self._solution.get(requirement.name)
        clash = None
        if choice and not requirement.allows(choice.candidate.version):
            clash = f"it needs {requirement}, and the bundle has {choice.candidate}"

        project = graph.project(requirement.name)
        limits = [*graph.requested(requirement.name), *(cap.requirement for cap in self._caps(requirement.name))]
        best = graph.best(project, project.meeting_all([requirement, *limits]))
        if not best:
            rejection = why_unavailable(graph, [requirement, *limits])
            if clash and rejection.cause in (Cause.CONFLICT, Cause.RULES):
                return Rejection(clash, Cause.RULES)  # no other choice would change that
            return Rejection(f"it needs {requirement} ({rejection.reason})", rejection.cause)

        _, candidate = best
        deeper = self._obstacle(candidate, requirement.extras, depth + 1) if depth < _DEEPEST else None
        if deeper and not (clash and deeper.cause is Cause.CONFLICT):
            return Rejection(f"it needs {candidate}, and {_of_that(deeper.reason)}", deeper.cause)
        return Rejection(clash, Cause.CONFLICT) if clash else None


def _of_that(reason: str) -> str:
    """A reason that calls a release "it", said of another release."""
    first, _, rest = reason.partition(" ")
    return {"it": "that", "its": "that one's"}.get(first, first) + f" {rest}"


def overruled_caps(caps: Sequence[Cap], versions: Mapping[str, Version]) -> Iterator[Note]:
    """A warning for each package that the user pinned past a cap."""
    for cap in caps:
        name = cap.requirement.name
        if name in versions and cap.holds_for(versions) and not cap.requirement.allows(versions[name]):
            yield Note(name, f"kept {name} {versions[name]} as you asked, but {cap.reason}", warning=True)


def on_choice(choice: Choice, graph: DependencyGraph) -> Iterator[Note]:
    finder, candidate, name = graph.finder, choice.candidate, choice.candidate.name
    link = finder.wheel(candidate)
    if link.yanked is not None:
        reason = link.yanked or "no reason given"
        yield Note(name, f"kept {candidate} as pinned, but it was yanked: {reason}", warning=True)
    if link.sdist_sha256 and not candidate.kept:
        yield Note(name, f"repacked {candidate} from its sdist, with none of its code run")
    elif link.built_from and not candidate.kept:
        yield Note(name, f"built {link.filename} on this host, from {link.built_from}")
    if candidate.version.is_prerelease and not (candidate.kept or candidate.url or graph.takes_prereleases(name)):
        yield Note(name, f"took the pre-release {candidate}, since no final release meets the requirements")
    is_from_index = (candidate.link.url or urls.is_remote(link.built_from or "")) and not (
        candidate.url or candidate.kept
    )
    if finder.cutoff and is_from_index and not candidate.link.uploaded:
        text = f"the index gives no date for {candidate}, so --exclude-newer could not be applied"
        yield Note(name, text, warning=True)
    for extra in sorted(choice.extras - set(finder.metadata(candidate, choice.extras).extras)):
        yield Note(name, f"{candidate} has no extra named {extra}", warning=True)


def _stated_needs(graph: DependencyGraph, solution: Solution) -> Iterator[tuple[str, Requirement]]:
    """Each requirement as a package's own metadata has it, with that package."""
    for choice in solution.values():
        metadata = graph.finder.metadata(choice.candidate, choice.extras)
        for line in metadata.requirements(graph.finder.target, choice.extras):
            yield str(choice.candidate), Requirement.of(line)


def unmet_by_lock(graph: DependencyGraph, solution: Solution) -> Iterator[Note]:
    """A lock may hold a release that another package rules out: on purpose, or because it is out of date."""
    locked = (solution.keys() & graph.problem.locked) - {override.name for override in graph.problem.overrides}
    for asker, requirement in _stated_needs(graph, solution) if locked else ():
        if requirement.name in locked and not requirement.allows(solution[requirement.name].candidate.version):
            words = f"{asker} needs {requirement}, and the bundle has {solution[requirement.name].candidate}"
            yield Note("locked", words, warning=True)


def overrides_applied(graph: DependencyGraph, solution: Solution) -> Iterator[Note]:
    """A note for each requirement that was replaced. It is a warning if the bundle does not meet the old one."""
    overrides = graph.problem.overrides
    if not overrides:
        return
    stated = [(requirement.origin, requirement) for requirement in graph.problem.roots if requirement.origin]
    stated += _stated_needs(graph, solution)

    for asker, requirement in stated:
        override = next((override for override in overrides if override.name == requirement.name), None)
        if not override:
            continue
        start = f"{asker} asks for {requirement}, and {override.origin} overrides that"
        chosen = solution.get(requirement.name)
        if not chosen:
            yield Note(requirement.name, f"{start}: the bundle has no {requirement.name}", warning=True)
        elif lost := requirement.extras - chosen.extras:
            yield Note(requirement.name, f"{start}: the bundle lacks its extra {min(lost)}", warning=True)
        else:
            is_met = requirement.allows(chosen.candidate.version)
            yield Note(requirement.name, f"{start}: the bundle has {chosen.candidate}", warning=not is_met)
