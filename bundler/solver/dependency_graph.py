"""The dependency graph of one problem: each package's releases, what each release needs, and the limits on them.

It is read from the indexes on demand, and cached. No answer depends on which thread asked first, nor does the plan.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from packaging.requirements import InvalidRequirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.archive.wheel import Metadata
from bundler.request.requirement import Requirement, hashes_of
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.finder import Finder, python_allowed
from bundler.solver.problem import Problem, overridden
from bundler.solver.project_releases import ProjectReleases
from bundler.solver.release_sets import ReleaseSet
from bundler.solver.rules import Cap
from bundler.solver.sdists import is_compiled_by_publisher

Needs = tuple[Requirement, ...]


class DependencyGraph:
    def __init__(self, finder: Finder, problem: Problem, assumed_built: Collection[Candidate] = ()) -> None:
        """*assumed_built* is source that counts as a wheel with no needs, to learn whether building it would help."""
        self.finder = finder
        self.problem = problem
        self.roots = list(overridden(problem.roots, problem.overrides, finder.target))
        self._assumed_built = assumed_built
        self._requested: dict[str, list[Requirement]] = {}
        overrides = [line for line in problem.overrides if line.applies(finder.target) and line not in self.roots]
        for requirement in (*self.roots, *problem.constraints, *overrides):
            self._requested.setdefault(requirement.name, []).append(requirement)
        self._projects: dict[str, ProjectReleases] = {}
        self._needs: dict[tuple[Candidate, str], Needs | Rejection] = {}
        # The search adds to these three as it learns more of a package.
        self._index_needed: set[str] = set()
        self._at_urls: dict[str, list[Candidate]] = {}
        self._pinned: dict[str, set[Version]] = {}

    def for_problem(self, problem: Problem) -> DependencyGraph:
        """The graph of a problem with the same overrides and lock, which need not parse any metadata again."""
        graph = DependencyGraph(self.finder, problem)
        graph._needs = self._needs
        return graph

    def requested(self, name: str) -> Sequence[Requirement]:
        """The user's own requirements, constraints and overrides on a package."""
        return self._requested.get(name, ())

    # Releases

    def project(self, name: str) -> ProjectReleases:
        return self._projects.get(name) or self._projects.setdefault(name, self._read_project(name))

    def meeting(self, requirement: Requirement) -> ReleaseSet:
        return self.project(requirement.name).meeting(requirement)

    def _read_project(self, name: str) -> ProjectReleases:
        requested = self.requested(name)
        if at_urls := [self.at_url(requirement) for requirement in requested if requirement.url]:
            link = at_urls[0].link
            for other in at_urls[1:]:
                # Each mention of the URL may end in a hash of its own.
                if other.link.key == link.key:
                    link = link.held_to(other.link.user_hashes)
            return ProjectReleases(name, self.finder, requested, [replace(at_urls[0], link=link)], with_index=False)
        kept = self.problem.kept.get(name)
        if kept and kept.is_irreplaceable:
            return ProjectReleases(name, self.finder, requested, [kept], with_index=False)
        given = [kept] if kept and all(requirement.allows(kept.version) for requirement in requested) else []
        with_index = not given or name in self._index_needed
        given += self._at_urls.get(name, ())
        given += [candidate for candidate in self._assumed_built if candidate.name == name]
        pinned = frozenset(self._pinned.get(name, ()))
        return ProjectReleases(name, self.finder, requested, given, with_index=with_index, pinned=pinned)

    def at_url(self, requirement: Requirement) -> Candidate:
        """The candidate at a requirement's URL, held to all the hashes that the user states for its package."""
        hashes = hashes_of([requirement, *self.requested(requirement.name)])
        return self.finder.direct(replace(requirement, hashes=hashes))

    def add_index(self, name: str) -> None:
        """The base bundle's release will not do."""
        self._index_needed.add(name)
        self._projects[name] = self._read_project(name)

    def add_url(self, candidate: Candidate) -> None:
        """A package asks for this one by its URL."""
        self._at_urls.setdefault(candidate.name, []).append(candidate)
        self.add_index(candidate.name)

    def add_pin(self, name: str, version: Version) -> None:
        """A package pins this release, which is taken only when it is pinned."""
        self._pinned.setdefault(name, set()).add(version)
        self._projects[name] = self._read_project(name)

    def is_available(self, name: str) -> bool:
        """Whether some release suits both the target and what the user says."""
        project = self.project(name)
        return project.has_candidate(project.meeting_all(self.requested(name)))

    def takes_prereleases(self, name: str) -> bool:
        """Whether its pre-releases rank with the final ones."""
        asked = any(requirement.specifier.prereleases for requirement in self.requested(name))
        return asked or self.problem.prereleases or self.finder.rules.takes_prereleases(name)

    def why_last_resort(self, candidate: Candidate) -> Rejection | None:
        """Why a release that would do is only a last resort."""
        if candidate.url or candidate.kept:
            return None
        # Compiling here what others publish wheels of rarely suits the target, so an older wheel comes first.
        if candidate.is_source and is_compiled_by_publisher(self.finder.releases(candidate.name), candidate.version):
            return Rejection(f"it has no wheel for {self.finder.target.describe()}", Cause.NEEDS_COMPILING)
        if candidate.version.is_prerelease and not self.takes_prereleases(candidate.name):
            return Rejection("it is a pre-release", Cause.PRE_RELEASE)
        return None

    def best(self, project: ProjectReleases, releases: ReleaseSet) -> tuple[int, Candidate] | None:
        """The first of *releases* that the search would try, with its position."""
        last_resort = None
        for position, candidate in project.candidates(releases):
            if not self.why_last_resort(candidate):
                return position, candidate
            last_resort = last_resort or (position, candidate)
        return last_resort

    # Limits

    def all_caps(self, name: str) -> list[Cap]:
        return [*(cap for cap in self.problem.caps if cap.requirement.name == name), *self.finder.rules.caps(name)]

    def caps(self, name: str) -> list[Cap]:
        """Those that the user's own pins do not overrule."""
        return [cap for cap in self.all_caps(name) if cap.binding or not self._pinned_past(cap)]

    def _pinned_past(self, cap: Cap) -> bool:
        requested = self.requested(cap.requirement.name)
        if not any(requirement.specifier or requirement.url for requirement in requested):
            return False
        project = self.project(cap.requirement.name)
        return project.meeting_all([*requested, cap.requirement]).is_empty

    def floors(self, candidate: Candidate) -> Sequence[Requirement]:
        if candidate.kept:
            return ()
        return self.finder.rules.floors(candidate, self._metadata(candidate, ""))

    # Needs

    def needs(self, candidate: Candidate, extra: str = "", *, prefetching: bool = False) -> Needs | Rejection:
        """What a release needs with one extra or none, or what its own metadata tells against it."""
        key = (candidate, extra)
        if key not in self._needs:
            self._needs[key] = self._read_needs(candidate, extra, self._metadata(candidate, extra, prefetching))
        return self._needs[key]

    def has_read(self, candidate: Candidate) -> bool:
        return any(read is candidate for read, _ in list(self._needs))

    def _metadata(self, candidate: Candidate, extra: str, prefetching: bool = False) -> Metadata:
        if candidate in self._assumed_built:
            return Metadata(candidate.name, str(candidate.version))
        metadata = self.finder.metadata(candidate, frozenset(filter(None, [extra])), prefetching=prefetching)
        return self.problem.metadata_edits.apply(metadata)

    def _read_needs(self, candidate: Candidate, extra: str, metadata: Metadata) -> Needs | Rejection:
        target, rules = self.finder.target, self.finder.rules
        if not python_allowed(metadata.requires_python, target.python_full):
            return Rejection(f"it needs Python {metadata.requires_python}", Cause.PYTHON)
        if metadata.name != candidate.name:
            return Rejection(f"its metadata calls it {metadata.name!r}", Cause.METADATA)
        try:
            stated = [Requirement.of(line) for line in metadata.requirements(target, [extra] if extra else [])]
        except InvalidRequirement as error:
            return Rejection(f"its metadata is malformed: {str(error).splitlines()[0]}", Cause.METADATA)

        own_extras = [replace(requirement, url=None) for requirement in stated if requirement.name == candidate.name]
        for need in own_extras:
            if not need.allows(candidate.version):
                return Rejection(f"it needs {need}, another release of itself", Cause.METADATA)
        others = [requirement for requirement in stated if requirement.name != candidate.name]
        others += rules.unstated_needs(candidate, others, self.finder.releases)
        others += [Requirement(name) for name in rules.undeclared_imports(candidate) if self.is_available(name)]
        others = [self._relaxed_for_lock(need) for need in overridden(others, self.problem.overrides, target)]

        on_its_host = [requirement for requirement in others if not requirement.origin and _is_local(requirement)]
        if on_its_host and candidate.link.url:
            return Rejection("it needs a file on the machine where it was built", Cause.METADATA)
        return (*others, *own_extras)

    def _relaxed_for_lock(self, requirement: Requirement) -> Requirement:
        if requirement.name not in self.problem.locked:
            return requirement
        pins = filter(None, (locked.pin for locked in self.requested(requirement.name)))
        is_met = all(requirement.specifier.contains(pin, prereleases=True) for pin in pins)
        return replace(requirement, url=None, specifier=requirement.specifier if is_met else SpecifierSet())


def _is_local(requirement: Requirement) -> bool:
    return (requirement.url or "").lower().startswith(("file:", "git+file:"))
