"""Reads the requirements of a request: those on the command line, and those in the files that it names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from bundler.request import own_projects
from bundler.request.given_files import GivenFiles
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.option import split_at_commas
from bundler.request.programs import program_specs
from bundler.request.readers.reader import Language, Reader, Reading, RequirementRole
from bundler.request.readers.requirements_txt import read_line
from bundler.request.requirement import COMMAND_LINE


def start_reading(request: Request, language: Language = Language.PYTHON, inputs: Inputs | None = None) -> Reading:
    """A reading that has read nothing yet, or that adds to *inputs*."""
    return Reading(
        _every_reader,
        inputs or Inputs(),
        language=language,
        may_build=request.build_sdists,
        extras=_names(request.extra),
        groups=_names(request.group),
        programs=_names([spec.name for spec in program_specs(request)]),
    )


def _every_reader() -> Sequence[Reader]:
    from bundler.request.readers.registry import READERS

    return READERS


def read_requirements(
    request: Request, pins: Iterable[tuple[str, str, str]] = (), *, require_pinned: bool = False
) -> Inputs:
    """*pins* are those of `settings.pins_from_variables`. They only constrain, unless *require_pinned*."""
    reading = start_reading(request)
    given = GivenFiles(reading.inputs)
    # The overrides come first: a line that they replace need not be usable.
    for path in request.override_files:
        with given.reading(path):
            reading.read(path, RequirementRole.OVERRIDE)
    reading.overridden = frozenset(requirement.name for requirement in reading.inputs.overrides)
    with given.reading(None):
        for line in request.requirements:
            read_line(line, COMMAND_LINE, Path(), RequirementRole.REQUIREMENT, reading)
    for project in [each for each in reading.inputs.requirements if each.is_own_project]:
        with given.reading(own_projects.folder_of(project) / own_projects.PYPROJECT, is_implied=True):
            own_projects.read_sources(project, reading)
    for path in request.requirement_files:
        with given.reading(path):
            reading.read(path, RequirementRole.REQUIREMENT)
    if request.from_env:
        from bundler.request import from_env

        with given.reading(Path(from_env.ORIGIN)):
            from_env.read_environment(request.from_env, reading)
    for path in request.constraint_files:
        with given.reading(path):
            reading.read(path, RequirementRole.CONSTRAINT)
    for path in request.build_constraint:
        reading.read(path, RequirementRole.BUILD_CONSTRAINT)
    # What --locked names is read later. It takes no pins, and may have extras and groups of its own.
    if not request.locked:
        _add_pins(pins, RequirementRole.REQUIREMENT if require_pinned else RequirementRole.CONSTRAINT, reading)
        reading.require_choices_were_offered()
    own_projects.settle(reading.inputs, request.requirements)
    inputs = reading.finish()
    given.mark()
    return inputs


def read_r_requirements(request: Request) -> Inputs:
    """What the request's files say. Its words are R packages, which the planner reads itself."""
    reading = start_reading(request, Language.R)
    for path in request.requirement_files:
        reading.read(path, RequirementRole.REQUIREMENT)
    return reading.finish()


def _names(words: Sequence[str]) -> frozenset[str]:
    return frozenset(map(canonicalize_name, split_at_commas(words)))


def _add_pins(pins: Iterable[tuple[str, str, str]], role: RequirementRole, reading: Reading) -> None:
    inputs = reading.inputs
    pinned = {
        requirement.name
        for requirement in (*inputs.requirements, *inputs.constraints)
        if requirement.specifier or requirement.url
    }
    for name, line, variable in pins:
        if name not in pinned:
            read_line(line, variable, Path(), role, reading)
            inputs.remarks.append(f"pinned {line}, from {variable}")
