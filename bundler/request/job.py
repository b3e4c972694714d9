"""Reads the job of a request: its script or command, its variables, and the files of this host that it starts among."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bundler.errors import UsageError
from bundler.format.manifest_reader import VARIABLE_NAME
from bundler.net import urls
from bundler.python_env import notebook_script
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.requirement import COMMAND_LINE
from bundler.system import text

_MACHINES_OWN = ("PATH", "HOME", "USER", "VIRTUAL_ENV", "PYTHONHOME")
_SECRET_WORDS = frozenset(("TOKEN", "KEY", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS"))
_PROJECT_MARKS = ("pyproject.toml", "setup.py", ".git")


def with_files_of_job(request: Request, inputs: Inputs) -> Request:
    """The request, with what its job starts among named as by `--add`. So it all travels."""
    _require_one_job(request)
    variables_of(request)
    project = project_of(request, inputs)
    paths = [project] if project else []
    if request.rehearse_script:
        paths.append(absolute(request.rehearse_script))
    elif request.rehearse_command and not project:
        paths += _named_by(request.rehearse_command)
    added = _added_paths(request)
    inputs.unnamed_project = None if project in added else project
    return replace(request, add=(*request.add, *(str(path) for path in paths if path not in added)))


def project_of(request: Request, inputs: Inputs) -> Path | None:
    """The folder that the job starts in a copy of, if it has one."""
    if not request.has_job:
        return None
    here = Path.cwd()
    start = absolute(request.rehearse_script).parent if request.rehearse_script else here
    projects = [absolute(folder) for folder in inputs.projects]
    if request.rehearse_command:
        projects += _named_as_requirements(inputs)
    around_start = [folder for folder in (*projects, *_added_paths(request)) if start.is_relative_to(folder)]
    if request.rehearse_command and _looks_like_project(here, request):
        around_start.append(here)
    # A home holds far more than a job needs, and much that is private.
    return next((folder for folder in (*around_start, *projects) if not Path.home().is_relative_to(folder)), None)


def variables_of(request: Request) -> dict[str, str]:
    """Those of `--env`."""
    variables = {}
    for setting in request.env:
        name, equals, value = setting.partition("=")
        if not (equals and VARIABLE_NAME.fullmatch(name) and value.isprintable()):
            hint = "write it as NAME=VALUE, on one line: nothing is taken from this host's own variables"
            raise UsageError(f"--env {name!r} does not set a variable", hint=hint)
        if name.upper() in _MACHINES_OWN:
            raise UsageError(f"--env cannot set {name}", "every user on the target has their own", hint="leave it out")
        variables[name] = value
    return variables


def seems_secret(name: str) -> bool:
    return not _SECRET_WORDS.isdisjoint(name.upper().split("_"))


def absolute(path: Path) -> Path:
    """Not resolved: a link goes by its own name, and "." by the working folder's."""
    return Path(os.path.abspath(path))


def _added_paths(request: Request) -> list[Path]:
    return [absolute(urls.local_path(location)) for location in request.add if not urls.is_remote(location)]


def _named_as_requirements(inputs: Inputs) -> list[Path]:
    locations = [each.url for each in inputs.requirements if each.url and each.origin == COMMAND_LINE]
    paths = [urls.local_path(location) for location in locations if location.startswith("file:")]
    return [absolute(path) for path in paths if path.is_dir()]


def _looks_like_project(folder: Path, request: Request) -> bool:
    has_requirements = any(absolute(path).parent == folder for path in request.requirement_files)
    return has_requirements or any((folder / name).exists() for name in _PROJECT_MARKS)


def _named_by(command: str) -> Iterator[Path]:
    """The files and folders below the working folder that a command names, as paths or after `-m`."""
    words = words_of(command)
    for before, word in zip(["", *words], words, strict=False):
        top_module = word.partition(".")[0]
        for name in [top_module, f"{top_module}.py"] if before == "-m" else [word.rpartition("=")[2]]:
            path = absolute(Path(name))
            if Path.cwd() in path.parents and os.path.exists(path):
                yield path


def words_of(command: str) -> list[str]:
    try:
        return shlex.split(command, posix=os.name != "nt")
    except ValueError as error:
        raise UsageError(f"the command cannot be read: {str(error).lower()}", hint="check its quotes") from error


def _require_one_job(request: Request) -> None:
    script, command = request.rehearse_script, request.rehearse_command
    if script and command:
        raise UsageError("--rehearse-script and --rehearse-command each name a job", hint="leave one out")
    if command is not None and not words_of(command):
        raise UsageError("--rehearse-command is empty", hint="give what you would type, like 'python train.py'")
    if not script:
        return
    if not script.is_file():
        raise UsageError(f"{script} is not a file", hint="--rehearse-script takes a Python script or a notebook")
    if script.suffix.lower() in (".sh", ".r"):
        program = "sh" if script.suffix.lower() == ".sh" else "Rscript"
        hint = f"give it as a command: --rehearse-command {shlex.quote(f'{program} {text.quoted(script)}')}"
        raise UsageError(f"{script} is not a Python script", hint=hint)
    if script.suffix.lower() == notebook_script.SUFFIX:
        try:
            notebook_script.cells_in(script.read_bytes())
        except ValueError as error:
            hint = "open it in Jupyter, and save it again"
            raise UsageError(f"{script} is not a Python notebook", str(error), hint=hint) from error
