"""Reads a failed step: what went wrong, and whom its traceback says to suspect. It is pure."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bundler.checks.failure import Failure
from bundler.checks.modules import Ownership, within_site
from bundler.format.manifest import Environment
from bundler.net import urls
from bundler.rehearsal import system_needs
from bundler.rehearsal.steps import TIMED_OUT, NetworkAttempt, Raised, StepReport
from bundler.system import text

_NEEDS_GPU = re.compile(r"no NVIDIA driver|not compiled with CUDA|No (CUDA|HIP) GPUs are available")
_SITE_FOLDER = re.compile(r"[^\s('\"]*site-packages[/\\]")
_MESSAGE_LETTERS = 300
_FRAMES_SHOWN = 4
_MOST_SUSPECTS = 6


def absent_library(step: StepReport) -> str | None:
    matches = (system_needs.ABSENT_LIBRARY.search(error.message) for error in step.errors)
    return next((match[1] for match in matches if match), None)


def diagnose(
    step: StepReport, position: int, environment: Environment, ownership: Ownership, job_folder: PurePath
) -> Failure:
    """*position* counts the steps that came before. The files in *job_folder* are the user's own."""
    cause = _root_cause(step.errors)
    frames = _frames(step.errors, cause)
    owners = list(filter(None, (ownership.of_file(path) for path, _ in reversed(frames))))
    own_frames = _own_frames([*step.errors[0].frames, *frames], job_folder)
    error = _one_line(cause, job_folder)

    absent_module = cause.module if cause.type == "ModuleNotFoundError" else None
    is_unowned = bool(absent_module) and not ownership.of_module(absent_module or "")
    hint = _hint_if_no_release_can_help(step, cause) or system_needs.hint_for(step, environment)
    is_users_import = not owners or bool(_own_frames(frames[-1:], job_folder))  # pytest is in a test's traceback
    if not hint and is_unowned and is_users_import:
        hint = (
            f"add the package that provides {absent_module} to the request; if it is your own code, name its project "
            "as a package (`.`), or its file with --add"
        )
    suspects = () if hint else _suspects(cause, owners, environment, ownership)
    return Failure(
        environment,
        what=f"`{step.name}` fails in the rehearsal",
        error=error,
        hint=hint or _general_hint(step, suspects, own_frames[-1][0] if own_frames else None, environment),
        marks=frozenset([f"{step.name} {_without_particulars(error)}"]),
        progress=(1, position, *(line for _, line in own_frames[:1])),
        suspects=suspects,
        is_from_run=True,
        missing_module=absent_module if is_unowned and suspects else None,
        fixes=system_needs.fixes_for(step, environment),
        details=tuple(_where(frames, own_frames, ownership)),
    )


def _root_cause(errors: Sequence[Raised]) -> Raised:
    """Libraries wrap the error that they met in one of their own, unless they call it beside the point."""
    return next((error for error in errors if error.is_deliberate), errors[-1])


def _frames(errors: Sequence[Raised], cause: Raised) -> list[tuple[str, int]]:
    """Each error's traceback ends where its cause's begins."""
    frames = []
    for error in errors[: errors.index(cause) + 1]:
        frames += error.frames
    return frames


def _own_frames(frames: Sequence[tuple[str, int]], job_folder: PurePath) -> list[tuple[str, int]]:
    """Those in the user's own files, with paths from the job's folder. Python 3.8 gives a script's path as typed."""
    own = []
    for path, line in frames:
        is_python = path.endswith(".py") or ", cell " in path  # compiled modules give relative paths too
        if is_python and (job_folder / path).is_relative_to(job_folder):
            own.append(((job_folder / path).relative_to(job_folder).as_posix(), line))
    return own


def _one_line(error: Raised, job_folder: PurePath) -> str:
    message = " ".join(_SITE_FOLDER.sub("", error.message).replace(f"{job_folder}{os.sep}", "").split())
    if len(message) > _MESSAGE_LETTERS:
        message = message[:_MESSAGE_LETTERS] + "..."
    return f"{error.type}: {message}" if message else error.type


def _without_particulars(error: str) -> str:
    """Versions, addresses and file names differ between two releases that have the same fault."""
    return re.sub(r"0x[0-9a-f]+|\S*/\S*|[0-9]+", "", error)


def _where(
    frames: Sequence[tuple[str, int]], own_frames: Sequence[tuple[str, int]], ownership: Ownership
) -> Iterator[str]:
    in_job = [f"{path}, line {line}" for path, line in own_frames]
    in_packages = [f"{within_site(path)}, line {line}" for path, line in frames if ownership.of_file(path)]
    for place in dict.fromkeys([*in_job[-1:], *in_packages[-_FRAMES_SHOWN:]]):
        yield f"in {place}"


def _suspects(cause: Raised, owners: Sequence[str], environment: Environment, ownership: Ownership) -> tuple[str, ...]:
    """*owners* are the packages in the traceback, the innermost first."""
    packages = {package.name: package for package in environment.having("wheel")}
    # What lacks the name or module that was asked for has most likely dropped it.
    lacking = ownership.of_module(cause.module) if cause.module else None
    # An error from a compiled module or a version test names the other party.
    words = re.findall(r"[A-Za-z][\w-]+", cause.message)
    named = [ownership.of_module(word) or canonicalize_name(word) for word in words]
    callers = [owner for owner in owners if owner != "torch"]
    neighbours = set(callers)
    for caller in callers[:1]:
        if caller in packages:
            neighbours.update(canonicalize_name(Requirement(line).name) for line in packages[caller].requires)
    # A script that only calls torch wrongly has no package in its traceback, and so no suspect.
    ordered = [lacking, *callers[:1], *(name for name in named if name in neighbours), *callers]
    suspects = [name for name in dict.fromkeys(ordered) if name and name in packages and name != "torch"]
    # torch comes last: it is more often too old than too new, and another one is gigabytes.
    return (*suspects[:_MOST_SUSPECTS], *(["torch"] if suspects and "torch" in (lacking, *owners[:1]) else []))


def _hint_if_no_release_can_help(step: StepReport, cause: Raised) -> str | None:
    if cause.type == TIMED_OUT:
        return "rehearse a shorter job, or give --rehearse-timeout more seconds"
    if attempt := _fatal_attempt(step):
        return advice_on_download(attempt)
    if _NEEDS_GPU.search(cause.message):
        return 'this host has no GPU for it: let the script choose "cpu" unless torch.cuda.is_available()'
    return None


def _fatal_attempt(step: StepReport) -> NetworkAttempt | None:
    """Many packages look for a newer release of themselves and go on without an answer, so not every attempt counts."""
    for_weights = [attempt for attempt in step.attempts if attempt.repository or attempt.is_checkpoint]
    if for_weights:
        return for_weights[-1]
    messages = " ".join(error.message for error in step.errors).lower()
    return step.attempts[-1] if step.attempts and re.search("network|download|connect", messages) else None


def advice_on_download(attempt: NetworkAttempt) -> str:
    url = urls.redact(attempt.url) if attempt.url else None
    if attempt.repository:
        kind = "model" if attempt.is_model else "dataset"
        revision = "" if attempt.revision in (None, "main") else f"@{attempt.revision}"
        return f"it downloads the {kind} {attempt.repository}: add `--{kind} {attempt.repository}{revision}`"
    if url and attempt.is_checkpoint:
        return f"it downloads a checkpoint: add `--checkpoint {url}`"
    if url and urls.is_remote(url):
        return f"it downloads {url}: add `--add {url}`, or give a job that does so, which is recorded"
    return f"it connects to {attempt.host}, which the target cannot do"


def _general_hint(step: StepReport, suspects: Sequence[str], script_name: str | None, environment: Environment) -> str:
    has_torch = any(wheel.name == "torch" for wheel in environment.having("wheel"))
    if not (suspects or script_name) and step.name.startswith("run "):
        return "run fetch in the folder where that command works, and name with --add what else it reads"
    if not suspects:
        releases = "torch or Python" if has_torch else "Python"
        return f"look for the fault in {script_name}" if script_name else f"choose another {releases}"
    cures = [f"check {script_name}"] if script_name else []
    cures += ["choose another torch"] if has_torch else []
    return text.listing([*cures, "loosen your pins", "leave out what fails"], "or")
