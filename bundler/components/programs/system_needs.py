"""Decides how each `SystemNeed` of an environment is met: by what the probe saw, or by which conda packages.

A need comes from `--with`, from the catalog, from a check or a rehearsal, or from the base. This module is pure.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from bundler.catalog.libraries import libraries
from bundler.catalog.programs import programs
from bundler.components.planned import PlannedEnvironment, SettledRequest
from bundler.components.programs import compilers
from bundler.components.programs.specs import python_spec
from bundler.events import TARGET, Note
from bundler.format.manifest import Environment, SystemNeed
from bundler.format.programs import COMPILER, LIBRARY, NVCC, PROGRAM, TOOLCHAINS
from bundler.request.model import Request
from bundler.request.programs import ProgramSpec, program_specs
from bundler.system import text
from bundler.target.model import SystemParts, Target


def needs_of(planned: PlannedEnvironment, base: Environment | None, settled: SettledRequest) -> list[SystemNeed]:
    """Those of a plan that has its wheels. Where two say the same, the base's is kept, as it knows what travelled."""
    wheels = {package.name: package.version for package, _ in planned.having("wheel")}
    needs = list(planned.environment.system_needs)  # a lock's
    needs += _needs_kept_from(base, planned.target, wheels) if base else ()
    if not settled.request.locked:
        needs += known_needs(wheels, planned.target)
    needs += settled.adjustments_to(planned.environment, SystemNeed)
    for spec in program_specs(settled.request):
        if spec.name in TOOLCHAINS:
            needs.append(SystemNeed(PROGRAM, spec.name, f"`--with {spec.name}` asks for it", requested=True))

    distinct: dict[tuple[object, ...], SystemNeed] = {}
    for need in needs:
        is_for_platform = need.kind != LIBRARY or planned.target.os == "linux"  # or else a stand-in needed it
        if is_for_platform and (not need.wheel or need.wheel in wheels):
            distinct.setdefault((need.kind, need.name, need.wheel, need.requested), need)
    return list(distinct.values())


def _needs_kept_from(base: Environment, target: Target, versions: Mapping[str, str]) -> list[SystemNeed]:
    """Another release of a wheel may link to other libraries, and is examined afresh."""
    if base.target.platform != target.platform:
        return [replace(need, carried_by=()) for need in base.system_needs if need.kind == PROGRAM]
    unchanged = [wheel.name for wheel in base.having("wheel") if versions.get(wheel.name) == wheel.version]
    return [need for need in base.system_needs if not _is_linked(need) or need.wheel in unchanged]


def _is_linked(need: SystemNeed) -> bool:
    return need.kind == LIBRARY and bool(need.wheel)


def known_needs(wheels: Collection[str], target: Target) -> Iterator[SystemNeed]:
    """What the catalog knows these wheels to need, and no check or rehearsal would find."""
    compiler = programs().compiler
    for name in (*compiler.c_needed_by, *compiler.cpp_needed_by):
        if name in wheels and target.os == "linux":
            yield SystemNeed(PROGRAM, COMPILER, f"{name} compiles code when it first runs", wheel=name)


def on_target(need: SystemNeed, target: Target, backend: str) -> SystemParts | None:
    """What meets the need, of what the probe saw. What the user asks for, or a base carries, travels all the same."""
    system = target.system
    if need.requested or need.carried_by:
        return None
    if need.kind == LIBRARY:
        return SystemParts(libraries=(need.name,)) if need.name in system.libraries else None
    if need.name == COMPILER:
        return _compiler_on(target, only_c=need.wheel in programs().compiler.c_needed_by)
    if need.name == NVCC:
        is_same_major = backend[:-1] == f"cu{system.compilers.get(NVCC, '').partition('.')[0]}"
        compiler = _compiler_on(target, only_c=False)
        return compiler | SystemParts(programs=(NVCC,)) if compiler and is_same_major else None
    return SystemParts(programs=(need.name,)) if need.name in system.programs else None


def _compiler_on(target: Target, *, only_c: bool) -> SystemParts | None:
    versions = target.system.compilers
    if only_c:
        usable: list[str] = [name for name in ("gcc", "clang") if name in versions]
    else:
        usable = ["g++"] if text.numbers(versions.get("g++", "")) >= (programs().compiler.oldest_gcc,) else []
    return SystemParts(tuple(usable[:1]), python_headers=True) if usable and target.has_python_headers else None


def specs_that_carry(need: SystemNeed, planned: PlannedEnvironment, request: Request) -> list[ProgramSpec]:
    """Empty if the catalog knows of none. Raises NoSolutionError for a compiler that this environment cannot have."""
    target = planned.target
    if need.kind == LIBRARY:
        carrier, version = libraries().carrier(need.name), libraries().carrier_version(need.name)
        return [ProgramSpec(carrier, f"={version}" if version else "")] if carrier else []
    if need.name not in TOOLCHAINS:
        carrier = programs().carried_by.get(need.name)
        return [ProgramSpec(carrier)] if carrier else []

    if need.name == NVCC:
        specs = compilers.nvcc_specs(target, planned.backend, [wheel.name for wheel, _ in planned.having("wheel")])
    else:
        specs = compilers.compiler_specs(target)
    # The user's own choice of GCC comes before the catalog's.
    if any(spec.name in compilers.GCC and spec.constraint for spec in program_specs(request)):
        specs = [ProgramSpec(spec.name) if spec.name in compilers.GCC else spec for spec in specs]
    # For its headers, which a system's own Python mostly comes without.
    return [*specs, python_spec(target.python, exactly=False)] if target.python else specs


def notes_on(needs: Sequence[SystemNeed], target: Target) -> Iterator[Note]:
    """One for each cause. A need with no carrier is one that the target meets."""
    lack = "a minimal system lacks" if not target.system.libraries else "the target lacks"
    for wheel in dict.fromkeys(need.wheel for need in needs if _is_linked(need)):
        carried = [need for need in needs if _is_linked(need) and need.wheel == wheel and need.carried_by]
        if carried:
            packages = text.listing(dict.fromkeys(need.carried_by[0] for need in carried))
            why = f"{wheel} needs {text.listing(need.name for need in carried)}, which {lack}"
            yield Note(wheel or "", f"carried {packages} from conda-forge: {why}")
    for need in needs:
        name = _in_words(need)
        if not need.carried_by:
            yield Note(need.name, f"left {name} to the target, where the probe saw it: {need.reason}", topic=TARGET)
        elif not (_is_linked(need) or need.requested):
            yield Note(need.name, f"carried {name} from conda-forge: {need.reason}{_why_not_the_targets(need, target)}")


def _in_words(need: SystemNeed) -> str:
    if need.name == COMPILER:
        return "a compiler, and Python for its headers," if need.carried_by else "the compiler"
    is_named_otherwise = need.name != NVCC and need.carried_by and need.name not in need.carried_by
    return f"{need.carried_by[0]}, for {need.name}," if is_named_otherwise else need.name


def _why_not_the_targets(need: SystemNeed, target: Target) -> str:
    versions = target.system.compilers
    if need.name != COMPILER or not versions:
        return ""
    if not target.has_python_headers:
        return f"; the target has a compiler, but no headers for Python {target.python_series}"
    return (
        f"; torch needs g++ {programs().compiler.oldest_gcc} or later, and the target has {versions.get('g++', 'none')}"
    )
