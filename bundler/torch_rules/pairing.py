"""Resolved is not the same as working: what must hold between torch and the packages beside it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.catalog import backends, torch
from bundler.catalog.packages import packages
from bundler.errors import NoSolutionError
from bundler.net import urls
from bundler.request.services import Notes
from bundler.request.want import Want
from bundler.solver.explain import CATALOG
from bundler.solver.solver import ConflictError, Solution, Solver
from bundler.system import text
from bundler.target.model import Target

_TORCH_IN_LABEL = re.compile(r"(?:pt|torch)([12])\.?([0-9]{1,2})(?![0-9])")
_BACKEND_IN_LABEL = re.compile(r"cpu|cu[0-9]{2,3}")


def caps_for(versions: Mapping[str, Version], backend: str, target: Target) -> list[tuple[Want, bool]]:
    """The catalog's limits beside this torch and NumPy, each with whether it binds the user too."""
    version, numpy = versions["torch"], versions.get("numpy")
    found = [
        (Want.of(Requirement(cap.requirement), CATALOG + cap.reason), cap.binding)
        for cap in packages().caps(version.base_version, numpy.base_version if numpy else None, target)
    ]
    if build := torch.find(version, backend, target.platform):
        for name, companion in build.companions.items():
            reason = f"{companion} is the {name} that was published for torch {build.version}"
            found.insert(0, (Want(name, SpecifierSet(f"<={companion}"), origin=CATALOG + reason), False))
    return found


def _overridden(solver: Solver, cap: Want) -> bool:
    """Whether the user's own requirements leave no release under the cap."""
    own = solver.standing(cap.name)
    if direct := next((want for want in own if want.url), None):
        return not cap.allows(solver.finder.direct(direct).version)
    return any(want.specifier for want in own) and not solver.versions(cap.name, [*own, cap])


def make_work(solver: Solver, solution: Solution, backend: str) -> tuple[Solver, Solution]:
    """Solve again, around the torch that was chosen, if anything beside it is known not to work with it."""
    capped, result = _within_caps(solver, solution, backend)
    if result.get("numpy") == solution.get("numpy"):
        return capped, result
    return _within_caps(solver, result, backend)  # the NumPy that it came down to has caps of its own


def _within_caps(solver: Solver, solution: Solution, backend: str) -> tuple[Solver, Solution]:
    version = solution["torch"].candidate.version
    limits = caps_for({name: pick.candidate.version for name, pick in solution.items()}, backend, solver.finder.target)
    caps = [cap for cap, binding in limits if binding or not _overridden(solver, cap)]
    held = Want("torch", SpecifierSet(f"=={version}"))
    rules = replace(solver.rules, constraints=[*solver.rules.constraints, *caps], torch=version)
    capped = all(cap.allows(solution[cap.name].candidate.version) for cap in caps if cap.name in solution)
    if not capped or any(solver.floor_above_torch(pick.candidate, version) for pick in solution.values()):
        around = replace(rules, constraints=[*rules.constraints, held])
        try:
            solution = Solver(solver.finder, solver.roots, around).solve()
        except ConflictError:
            solution = Solver(solver.finder, solver.roots, replace(around, floors_bind=False)).solve()
    return Solver(solver.finder, solver.roots, rules), solution


def warn_of_overrides(notes: Notes, versions: dict[str, Version], backend: str, target: Target) -> None:
    for cap, _ in caps_for(versions, backend, target):
        if cap.name in versions and not cap.allows(versions[cap.name]):
            reason = cap.origin.removeprefix(CATALOG)
            notes.warn(cap.name, f"kept {cap.name} {versions[cap.name]} as you asked, but {reason}")


def require_matching_add_ons(versions: dict[str, Version], backend: str, pages: Sequence[str]) -> None:
    """Compiled add-ons work with one build of torch, which they name in a page's address or in their own label."""
    series = text.minor(str(versions["torch"]))
    claims = []
    for page in pages:
        if match := re.search(r"torch-([0-9]+\.[0-9]+)[0-9.]*\+([a-z0-9]+)", urls.filename(page)):
            claims.append((f"the page {urls.redact(page)}", match[1], backends.of_label(match[2])))
    for name, version in versions.items():
        if version.local and (match := _TORCH_IN_LABEL.search(version.local)):
            built_for = _BACKEND_IN_LABEL.search(version.local)
            claims.append((f"{name} {version}", f"{match[1]}.{match[2]}", built_for[0] if built_for else None))
    for what, its_series, its_backend in claims:
        # Some name only the CUDA major version, as in cu12.
        if its_series != series or not backend.startswith(its_backend or ""):
            raise NoSolutionError(
                f"{what} is for another build of torch",
                f"it is for torch {its_series} {its_backend or ''}".rstrip(),
                f"the bundle has torch {versions['torch'].public} {backend}",
                hint=f"use the add-on's wheels for this torch, or pin `torch=={its_series}.*`",
            )
