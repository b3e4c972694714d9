"""Takes out of a solved plan each wheel that another replaces, and says which wheel then meets a requirement on it.

The solver is not asked again, so every other version stays as it was. checks/coexistence.py finds such pairs.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from bundler.catalog.variants import family_of
from bundler.components.planned import PlannedEnvironment, SettledRequest
from bundler.components.wheels.adjustments import Replacement
from bundler.events import HELD_BACK, Note
from bundler.format.manifest import Package
from bundler.request.services import Notes


def without_replaced(planned: PlannedEnvironment, settled: SettledRequest, notes: Notes) -> PlannedEnvironment:
    """A replacement holds only while the plan has both wheels."""
    wheels = {package.name: package for package, _ in planned.having("wheel")}
    base = settled.base_of(planned.backend, planned.target)
    replacements = [*(_made_by(base) if base else ()), *settled.adjustments_to(planned.environment, Replacement)]
    for replacement in replacements:
        if replacement.dropped not in wheels or replacement.kept not in wheels:
            continue
        dropped, kept = wheels.pop(replacement.dropped), wheels[replacement.kept]
        replaces = tuple(sorted({*kept.replaces, *dropped.replaces, dropped.name}))
        required_by = tuple(sorted({*kept.required_by, *dropped.required_by}))
        requested = kept.requested or dropped.requested
        wheels[kept.name] = replace(kept, replaces=replaces, required_by=required_by, requested=requested)
        words = f"left out {dropped.name} {dropped.version}: {replacement.reason}"
        notes.add(Note(dropped.name, words, warning=replacement.is_warning, topic=HELD_BACK))

    parts = []
    for part in planned.parts:
        if part.package.role != "wheel":
            parts.append(part)
        elif package := wheels.get(part.package.name):
            parts.append(part._replace(package=package))
    return replace(planned, parts=tuple(parts))


def _made_by(base: PlannedEnvironment) -> Iterator[Replacement]:
    """A fork stays in the original's place. Between the catalog's variants, the check chooses afresh."""
    for wheel, _ in base.having("wheel"):
        for name in wheel.replaces:
            if name not in family_of(wheel.name).names:
                yield Replacement(name, wheel.name, f"{wheel.name} took its place in the base")


def substitutes(packages: Iterable[Package]) -> dict[str, str]:
    """For each absent name, the package that meets a requirement on it.

    A pylock.toml does not say what a wheel replaces, so the catalog's variants always count.
    """
    by_name = {package.name: package for package in packages}
    found: dict[str, str] = {}
    for name, package in by_name.items():
        found.update(dict.fromkeys((*family_of(name).names, *package.replaces), name))
    return {name: substitute for name, substitute in found.items() if name not in by_name}
