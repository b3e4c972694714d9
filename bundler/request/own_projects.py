"""The user's own projects: those whose folders the command line names are built and travel, and the others do not."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from bundler.errors import UsageError
from bundler.net import urls
from bundler.request.given_files import project_name
from bundler.request.inputs import Inputs
from bundler.request.readers.reader import Reading, RequirementRole, names_listed
from bundler.request.readers.table import load_toml
from bundler.request.requirement import Requirement
from bundler.system import text

PYPROJECT = "pyproject.toml"
_TOOLS = ("uv", "poetry", "pdm", "rye")  # each may say where the project's requirements come from


def folder_of(requirement: Requirement) -> Path:
    return urls.local_path((requirement.url or "").partition("#")[0])


def read_sources(requirement: Requirement, reading: Reading) -> None:
    """Add what a named project's file says of its requirements' sources, which its wheel will not repeat.

    Without that, a private package or a member of its workspace would be looked for on the general index.
    """
    from bundler.request.readers.project import Project
    from bundler.request.readers.pyproject import read_project

    folder = folder_of(requirement)
    if not (folder / PYPROJECT).is_file():
        return
    document = load_toml(folder / PYPROJECT)
    if not any(document.table("tool", tool) for tool in _TOOLS):
        return
    # What the user chose with --extra and --group is for the files of -r.
    own_reading = Reading(
        reading.readers,
        reading.inputs,
        reading.language,
        reading.may_build,
        requirement.extras,
        groups=frozenset(),
        programs=reading.programs,
        overridden=reading.overridden,
    )
    try:
        Project(document, own_reading).require_dependencies_are_listed()
    except UsageError:
        return  # only its build can tell them

    inputs = reading.inputs
    first_requirement, first_project, remarks = len(inputs.requirements), len(inputs.projects), list(inputs.remarks)
    read_project(document, RequirementRole.REQUIREMENT, own_reading)
    inputs.constraints += [each for each in inputs.requirements[first_requirement:] if each.url or each.index]
    del inputs.requirements[first_requirement:]
    inputs.remarks[:] = [
        remark for remark in inputs.remarks if remark in remarks or not remark.startswith("did not use the")
    ]
    for member in inputs.projects[first_project:]:
        name = project_name(member / PYPROJECT)
        if name and not os.path.samefile(member, folder):
            url = Path(os.path.abspath(member)).as_uri()
            inputs.constraints.append(Requirement(name, url=url, origin=str(document.path), is_own_project=True))


def settle(inputs: Inputs, words: Sequence[str]) -> None:
    """Say whose code does not travel, and how it could. *words* are the requirements on the command line."""
    carried = [folder_of(each) for each in (*inputs.requirements, *inputs.constraints) if each.is_own_project]
    left_out: dict[str, Path] = {}
    for folder in filter(Path.is_dir, inputs.projects):
        name = project_name(folder / PYPROJECT)
        if any(os.path.samefile(folder, other) for other in carried):
            inputs.metadata_edits.own_projects.discard(name)
        elif name and not _is_built(folder, inputs):
            left_out.setdefault(name, folder)
    names = {*left_out, *inputs.metadata_edits.own_projects} - {""}
    if names:
        example = _as_typed(next(iter(left_out.values()), Path()))
        inputs.remarks.append(
            f"carried the requirements of {names_listed(names)}: your own code is not in the bundle. "
            f"To carry it, name its folder too, as in `fetch BACKEND {example}`"
        )
    for word in words:
        if word.isidentifier() and Path(word, PYPROJECT).is_file():
            inputs.warnings.append(f"{word} is taken from the index; for the folder of that name, write ./{word}")


def _is_built(folder: Path, inputs: Inputs) -> bool:
    """Whether a file names the folder, and --build-sdists builds it."""
    at_urls = [each for each in inputs.requirements if (each.url or "").startswith("file:")]
    return any(folder_of(each).is_dir() and os.path.samefile(folder_of(each), folder) for each in at_urls)


def _as_typed(folder: Path) -> str:
    absolute = Path(os.path.abspath(folder))
    if not absolute.is_relative_to(Path.cwd()):
        return text.quoted(absolute)
    relative = absolute.relative_to(Path.cwd()).as_posix()
    return text.quoted(relative if relative == "." else f"./{relative}")
