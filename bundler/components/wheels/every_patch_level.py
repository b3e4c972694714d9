"""Plans wheels for a target whose Python is known only by its series, such as 3.11, so that any 3.11.N is served.

Each plan is made for one patch level, and serves all those on which the same markers hold. Nearly always, that is all
of them. Otherwise the plans are merged, and a package that only some levels need gets a marker for install to test.
Plans with two releases of one package cannot be merged: they stay separate environments, and install takes the one
whose `requires_python` fits.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.wheels.plan import wheel_needs
from bundler.errors import NoSolutionError
from bundler.events import SILENT
from bundler.request.inputs import PythonRange
from bundler.request.requirement import Requirement
from bundler.request.services import Notes, Services
from bundler.solver.finder import python_allowed
from bundler.target import patch_levels
from bundler.target.model import Target

PlanFor = Callable[[Target, Services], PlannedEnvironment]
Asked = Callable[[Target], frozenset[Hashable]]  # what the user's files ask for. It raises where a lock does not apply.


class _Served(NamedTuple):
    planned: PlannedEnvironment
    machines: list[Target]


def plan_every_patch_level(
    target: Target, plan_for: PlanFor, asked: Asked, ranges: Sequence[PythonRange], services: Services
) -> PlannedEnvironment:
    """One environment, with any that could not be merged into it as its `forks`. *ranges* are the project's own."""
    covered = _asked_on_each(target, asked, ranges)
    if not (covered and patch_levels.is_unknown(target)):
        planned = plan_for(target, services)
        # It may be installed on another patch level too, unless more would be asked for there.
        enough = [machine for machine, wanted in covered.items() if wanted <= asked(target)]
        return _for_machines(planned, [target, *enough]) if enough else planned

    served = _plans(target, covered, plan_for, services)
    if limit := patch_levels.specifier(chain.from_iterable(each.machines for each in served)):
        services.notes.warn("python", f"these packages are only for Python {limit}; make sure that the target has that")
    first, *forks = [_merged(plans, target) for plans in _without_clashes(served)]
    if forks:
        words = (
            f"Python {target.python} needs other releases on some patch levels: carried each set, for install to choose"
        )
        services.notes.tell("python", words)
    return replace(first, forks=tuple(forks))


def applying(requirements: Iterable[Requirement]) -> Asked:
    """Tells which of the requirements apply on a machine, of those for which its patch level can matter."""
    varying = [each for each in requirements if each.condition or patch_levels.matter_to(str(each.marker))]
    return lambda machine: frozenset(each for each in varying if each.applies(machine))


def with_markers(lines_on: Mapping[Target, Iterable[str]]) -> tuple[str, ...]:
    """The requirements of one package on several machines. One that only some of them have gets a marker."""
    machines_of: dict[str, list[Target]] = {}
    for machine, lines in lines_on.items():
        for line in lines:
            machines_of.setdefault(line, []).append(machine)
    markers = {line: patch_levels.marker(machines, among=list(lines_on)) for line, machines in machines_of.items()}
    return tuple(sorted(f"{line}; {marker}" if marker else line for line, marker in markers.items()))


def _asked_on_each(target: Target, asked: Asked, ranges: Sequence[PythonRange]) -> dict[Target, frozenset[Hashable]]:
    """For each patch level that the project and its lock are for."""
    covered = {}
    for machine in patch_levels.machines(target):
        if all(python_range.allows(machine.python_full) for python_range in ranges):
            try:
                covered[machine] = asked(machine)
            except NoSolutionError:
                continue
    return covered


def _plans(
    target: Target, covered: Mapping[Target, frozenset[Hashable]], plan_for: PlanFor, services: Services
) -> list[_Served]:
    """Oldest level first, since releases that run there are likely to run on all."""
    served = []
    waiting = list(covered)
    while waiting:
        oldest = waiting[0]
        try:
            # The series stands for its first patch level, and messages then name the target as the user did.
            planned = plan_for(target if oldest.python_full == target.python_full else oldest, services)
        except NoSolutionError as error:
            waiting = _past_a_python_limit(error, waiting, plan_for, services)
            continue
        needed = applying(planned.conditional_needs)
        alike = [each for each in waiting if (covered[each], needed(each)) == (covered[oldest], needed(oldest))]
        served.append(_Served(planned, [oldest, *(each for each in alike[1:] if _runs_on(planned, each))]))
        waiting = [each for each in waiting if each not in alike]
    return served


def _past_a_python_limit(
    error: NoSolutionError, waiting: Sequence[Target], plan_for: PlanFor, services: Services
) -> list[Target]:
    """The levels that are left, if the oldest has no plan because a package needs a later one. Else *error* stands."""
    oldest, newest = waiting[0], waiting[-1]
    # Solving twice makes a refusal twice as slow, so only one that mentions a patch level gets a second try.
    if not any(f"{oldest.python_series.rstrip('t')}." in reason for reason in error.why):
        raise error
    quiet = Notes(SILENT, services.client.session.redact, force=services.notes.force)
    try:
        planned = plan_for(newest, replace(services, notes=quiet))
    except NoSolutionError:
        raise error from None
    if _runs_on(planned, oldest) or not _runs_on(planned, newest):
        raise error
    return [machine for machine in waiting if _runs_on(planned, machine)]


def _runs_on(planned: PlannedEnvironment, machine: Target) -> bool:
    return all(python_allowed(part.package.requires_python, machine.python_full) for part in planned.having("wheel"))


def _without_clashes(served: Iterable[_Served]) -> list[list[_Served]]:
    """The plans, in groups that can each be one environment."""
    groups: list[list[_Served]] = []
    for each in served:
        for group in groups:
            if not any(_clash(each.planned, other.planned) for other in group):
                group.append(each)
                break
        else:
            groups.append([each])
    return groups


def _clash(one: PlannedEnvironment, other: PlannedEnvironment) -> bool:
    if (one.backend, one.environment.source) != (other.backend, other.environment.source):
        return True
    files = {package.name: link.key for package, link in one.having("wheel")}
    return any(files.get(package.name, link.key) != link.key for package, link in other.having("wheel"))


def _merged(plans: Sequence[_Served], target: Target) -> PlannedEnvironment:
    first = plans[0].planned
    machines = list(chain.from_iterable(each.machines for each in plans))
    if len(plans) > 1:
        parts_on: dict[str, dict[Target, PackagePart]] = {}
        for planned, own_machines in plans:
            for part in planned.having("wheel"):
                parts_on.setdefault(part.package.name, {}).update(dict.fromkeys(own_machines, part))
        wheels = [_merged_part(part_on, machines) for part_on in parts_on.values()]
        others = tuple(part for part in first.parts if part.package.role != "wheel")
        first = replace(first, parts=others).adding(wheels, needs=wheel_needs(first.environment.needs, wheels, target))
    return _for_machines(first.adding((), target=target), machines)


def _merged_part(part_on: Mapping[Target, PackagePart], among: Sequence[Target]) -> PackagePart:
    package, link = next(iter(part_on.values()))
    packages = [part.package for part in part_on.values()]
    merged = replace(
        package,
        marker=patch_levels.marker(part_on, among),
        requested=any(each.requested for each in packages),
        required_by=tuple(sorted(set().union(*(each.required_by for each in packages)))),
        extras=tuple(sorted(set().union(*(each.extras for each in packages)))),
        requires=with_markers({machine: part.package.requires for machine, part in part_on.items()}),
    )
    return PackagePart(merged, link)


def _for_machines(planned: PlannedEnvironment, machines: Iterable[Target]) -> PlannedEnvironment:
    needs = replace(planned.environment.needs, requires_python=patch_levels.specifier(machines))
    return planned.adding((), needs=needs)
