"""Says why: who wants what in a conflict, and what held a package back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from packaging.version import Version

from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.errors import BundleError, IntegrityError, MisfitError, NoSolutionError
from bundler.events import Note
from bundler.request.want import Want
from bundler.solver.finder import Candidate, Passed
from bundler.solver.solver import Cause, ConflictError, Pick, Solution, Solver
from bundler.system import text

CATALOG = "the catalog: "
_BUILD = "--build-sdists builds it here, which runs its code"
_WHERE = "check the spelling, or say where it is with --extra-index-url or --find-links"
_SHOWN = 3


def _passed(solver: Solver, name: str, version: Version, wants: Sequence[Want]) -> Passed | None:
    found = solver.lookup(name, version, wants)
    if isinstance(found, Passed):
        return found
    if found.is_source and solver.finder.has_compiled_wheels(found):
        return Passed(f"it has no wheel for {solver.finder.target.describe()}", "platform")
    if objection := solver.objection(found):
        return objection
    if solver.rules.torch and (floor := solver.floor_above_torch(found, solver.rules.torch)):
        return Passed(f"its torch extra needs torch {floor} or later, and the bundle has {solver.rules.torch}", "floor")
    return None


def unavailable(solver: Solver, name: str, wants: Sequence[Want]) -> Passed:
    """Why nothing meets *wants*."""
    finder, source = solver.finder, solver.finder.source
    if any(want.url for want in wants):
        return Passed("the file that its URL gives does not meet the other requirements", "conflict")
    family = source if source and packages().in_family(name) else None
    where = f"{family.describe()} for {family.backend}" if family else "the package index"
    if not finder.releases(name):
        return Passed(f"{name} is not on {where}", "absent")
    if versions := solver.versions(name, wants):
        reasons = [(version, passed) for version in versions[:40] if (passed := _passed(solver, name, version, wants))]
        if reasons and len(reasons) == len(versions[:40]):
            version, passed = next((each for each in reasons if each[1].cause not in ("python", "yanked")), reasons[0])
            return Passed(f"{name} {version}: {passed.reason}", passed.cause)
    usable = (
        version for version in solver.versions(name, []) if isinstance(solver.lookup(name, version, []), Candidate)
    )
    offered = [str(version) for version, _ in zip(usable, range(6), strict=False)]
    return Passed(f"the newest of {name} that {where} has for this target: {', '.join(offered) or 'none'}", "conflict")


def _who_wants(causes: Sequence[Cause], standing: Sequence[Want]) -> Iterator[str]:
    for want in dict.fromkeys([*standing, *(cause.requirement for cause in causes if not cause.parent)]):
        if want.origin.startswith(CATALOG):
            yield f"{want} is needed, because {want.origin.removeprefix(CATALOG)}"
        elif want.origin:
            yield f"{want.origin} asks for {want}"
    by_parent: dict[str, dict[Version, Want]] = {}
    for want, parent in causes:
        if parent:
            by_parent.setdefault(parent.candidate.name, {})[parent.candidate.version] = want
    for name, wants in sorted(by_parent.items()):
        versions = sorted(wants, reverse=True)
        yield from (f"{name} {version} needs {wants[version]}" for version in versions[:_SHOWN])
        if versions[_SHOWN:]:
            yield f"{text.plural(len(versions[_SHOWN:]), 'older release')} of {name} did no better"


def conflict(error: ConflictError) -> BundleError:
    solver = error.solver
    names = list(dict.fromkeys(cause.requirement.name for cause in error.causes))
    lines, found = [], []
    for name in names:
        causes = [cause for cause in error.causes if cause.requirement.name == name]
        # Of several releases of one parent only one would be installed, so only the newest speaks.
        newest = {cause.parent.candidate.name if cause.parent else "": cause.requirement for cause in reversed(causes)}
        found.append(unavailable(solver, name, [*newest.values(), *solver.standing(name)]))
        lines += [*_who_wants(causes, solver.standing(name)), found[-1].reason]
    what = f"no version of {text.listing(names, 'or')} suits {solver.finder.target.describe()}"
    reasons = {passed.cause for passed in found}
    if (
        names == ["torch"]
        and reasons <= {"platform", "python", "torch"}
        and not any(cause.parent for cause in error.causes)
        and "PyPI's" not in found[0].reason
    ):
        return MisfitError(what, *lines, hint="`bundle list` shows what exists for a target")
    if "hash" in reasons:
        return IntegrityError(what, *lines, hint="the hashes may have been made for another platform or index")
    return NoSolutionError(what, *lines, hint=_hint(solver, names, reasons))


def _hint(solver: Solver, names: Sequence[str], reasons: set[str]) -> str:
    caps = [want for name in names for want in solver.standing(name) if want.origin.startswith(CATALOG)]
    backend = solver.finder.source.backend if solver.finder.source else ""
    if "torch" in names and backend and backend not in torch.backends():
        kind = torch.backend_order(backend)[0]
        below = [
            each for each in torch.backends() if (kind, ()) < torch.backend_order(each) < torch.backend_order(backend)
        ]
        return f"{backend} is not a backend that the catalog knows; try {below[-1] if below else '`bundle list`'}"
    if "source" in reasons:
        return _BUILD
    if caps:
        return f"pin an older release of what needs the newer {caps[0].name}, or choose a backend with a newer torch"
    if any(packages().in_family(name) for name in names):
        return "loosen a pin, or choose a backend that has that torch; `bundle list` shows what exists"
    if "absent" in reasons:
        return _WHERE
    if "python" in reasons:
        python = solver.finder.target.python_full
        return f"the target's Python is taken as {python}; give --python in full, or choose another release"
    if "platform" in reasons:
        building = "" if solver.finder.may_build else f"; or {_BUILD}"
        return f"choose another release, or check --python, --platform and --glibc{building}"
    return "loosen one of the pins"


def root_problem(solver: Solver, want: Want) -> tuple[str, str] | None:
    """What is wrong with one of the user's own lines, whatever the others say: the message and its cause."""
    if want.url or packages().in_family(want.name):
        return None
    if (
        any(
            isinstance(solver.lookup(want.name, version, [want]), Candidate)
            for version in solver.versions(want.name, [want])
        )
        or want.name in solver.finder.kept
    ):
        return None
    passed = unavailable(solver, want.name, [want])
    fix = {
        "source": _BUILD,
        "absent": _WHERE,
        "platform": "choose another release, add a marker for the platforms that it is meant for, or remove it",
        "hash": "make the hashes again for this target",
    }.get(passed.cause, "choose another release")
    if meant := packages().misnomers.get(want.name):
        fix = f"the package is called {meant}"
    return f"{want.origin}: {want}: {passed.reason}; {fix}", passed.cause


def _blocker(solver: Solver, solution: Solution, pick: Pick, depth: int = 0) -> Passed | None:
    """What kept a release out of the solution. A clash with another choice may only be the effect of a deeper cause."""
    clash = None
    for want in sorted(solver.get_dependencies(pick), key=lambda want: want.name != "torch"):
        chosen = solution.get(want.name)
        if chosen and want.allows(chosen.candidate.version):
            continue
        if chosen and want.name == "torch":
            return Passed(f"it needs {want}, and the bundle has {chosen.candidate}", "torch")
        if chosen:
            clash = clash or Passed(f"it needs {want}, and the bundle has {chosen.candidate}", "conflict")
        if first := next(solver.matches(want.name, [want]), None):
            deeper = _blocker(solver, solution, Pick(first, want.extras), depth + 1) if depth < _SHOWN else None
            found = deeper and Passed(f"it needs {first}, and {deeper.reason.replace('it', 'that', 1)}", deeper.cause)
        else:
            passed = unavailable(solver, want.name, [want, *solver.standing(want.name)])
            found = Passed(f"it needs {want} ({passed.reason})", passed.cause)
        if found and found.cause != "conflict":
            return found
        clash = clash or found
    return clash


def holdbacks(solver: Solver, solution: Solution) -> Iterator[Note]:
    """A note for each package that is older than its requirements allow."""
    wanted: dict[str, list[Want]] = {name: [] for name in solution}
    for pick in solution.values():
        for want in solver.get_dependencies(pick):
            wanted[want.name].append(want)
    for name, pick in solution.items():
        chosen = pick.candidate
        if chosen.url or chosen.kept:
            continue
        caps = [want for want in solver.standing(name) if want.origin.startswith(CATALOG)]
        wants = [want for want in (*wanted[name], *solver.standing(name)) if want not in caps]
        newer = sorted((each for each in solver.versions(name, wants) if each > chosen.version), reverse=True)
        if note := _holdback(solver, solution, pick, newer, wants, caps):
            yield note


def _holdback(
    solver: Solver,
    solution: Solution,
    pick: Pick,
    newer: Sequence[Version],
    wants: Sequence[Want],
    caps: Sequence[Want],
) -> Note | None:
    name, chosen = pick.candidate.name, pick.candidate.version
    for_newer_python = None
    for version in newer:
        start = f"took {name} {chosen}, not {version}"
        found = solver.lookup(name, version, wants)
        if isinstance(found, Passed) and found.cause in ("python", "yanked", "date", "torch"):
            for_newer_python = for_newer_python or (f"{start}: {found.reason}" if found.cause == "python" else None)
            continue
        if cap := next((cap for cap in caps if not cap.allows(version)), None):
            return Note(name, f"{start}: {cap.origin.removeprefix(CATALOG)}")
        passed = _passed(solver, name, version, wants)
        if not passed and isinstance(found, Candidate):
            passed = _blocker(solver, solution, Pick(found, pick.extras))
        reason = passed.reason if passed else "it does not agree with the other packages"
        source_only = bool(passed and passed.cause == "source")
        return Note(name, f"{start}: {reason}" + (f"; {_BUILD}" if source_only else ""), warning=source_only)
    asked = any(want.name == name for want in solver.roots) and not solver.finder.sources.cutoff
    return Note(name, for_newer_python) if for_newer_python and asked else None
