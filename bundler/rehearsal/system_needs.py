"""Reads from a failed step which program or shared library the job wanted, and did not find. It is pure."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bundler.catalog.libraries import libraries
from bundler.catalog.programs import name_with_sign_in, programs
from bundler.format.manifest import Environment, SystemNeed
from bundler.format.programs import COMPILER, LIBRARY, NVCC, PROGRAM, TOOLCHAINS
from bundler.rehearsal.steps import StepReport

ABSENT_LIBRARY = re.compile(r"([\w.+-]+): cannot open shared object file")
_STARTS_PROGRAMS = re.compile(r"[/\\](subprocess|os)\.py$|<frozen os>")
_ABSENT_FILE = re.compile(r"No such file or directory: (?:b|PosixPath\()?'([\w.+-]+)'")
# As dash, bash and env say it.
_ABSENT_COMMAND = re.compile(r"(?m)([\w.+-]+): (?:command )?not found$|env: \W?([\w.+-]+)\W?: No such file")
# The shell's status for it, which is all that is left if the job captured what the shell said.
_STATUS_127 = re.compile(r"Command '([\w.+-]+).*' returned non-zero exit status 127")


def fixes_for(step: StepReport, environment: Environment) -> tuple[SystemNeed, ...]:
    """What mending is to carry. The job's output counts too, as with os.system, which raises nothing."""
    met = [need.name for need in environment.system_needs]
    wanted = [*_named_by_errors(step), *_named_in(step.output, step)]
    return tuple(need for need in wanted if need.name not in met and _travels_unasked(need, environment))[:1]


def hint_for(step: StepReport, environment: Environment) -> str | None:
    """What to do if the step failed for want of one, and mending did not carry it or that did not help."""
    need = next(_named_by_errors(step), None)
    if not need:
        return None
    flag = _flag_for(need)
    for met in environment.system_needs:
        if met.name == need.name and met.carried_by:
            return f"{need.name} travels, and yet the job cannot use it: see whether the job sets a PATH of its own"
        if met.name == need.name:
            return f"the probe saw {need.name} on the target, and the rehearsal lacks it: add `{flag}`"
    if flag:
        return f"add `{flag}`"
    if need.kind == LIBRARY:
        return f"carry the conda-forge package that has {need.name}, with --with"
    return (
        f"it runs the program {need.name}: name the Python package that has it, or carry conda-forge's, as in "
        f"`--with {need.name}`"
    )


def _named_by_errors(step: StepReport) -> Iterator[SystemNeed]:
    """The likeliest first."""
    for error in step.errors:
        is_starting_program = any(_STARTS_PROGRAMS.search(path) for path, _ in error.frames[-1:])
        if is_starting_program and (match := _ABSENT_FILE.search(error.message)):
            yield _need(PROGRAM, match[1], step)
    for error in step.errors:
        yield from _named_in(f"{error.type}: {error.message}", step)
        if (match := _STATUS_127.search(error.message)) and match[1] in programs().carried_by:
            yield _need(PROGRAM, match[1], step)


def _named_in(words: str, step: StepReport) -> Iterator[SystemNeed]:
    for kind, signs in ((PROGRAM, programs().signs), (LIBRARY, libraries().signs)):
        if name := name_with_sign_in(words, signs):
            yield _need(kind, name, step)
    # A wheel with a build for each FFmpeg gives the error of each, and any one of them will do.
    for name in ABSENT_LIBRARY.findall(words)[:1]:
        yield _need(LIBRARY, name, step)
    for by_shell, by_env in _ABSENT_COMMAND.findall(words):
        yield _need(PROGRAM, by_shell or by_env, step)


def _need(kind: str, name: str, step: StepReport) -> SystemNeed:
    is_compiler = kind == PROGRAM and name in programs().compiler.commands
    return SystemNeed(kind, COMPILER if is_compiler else name, f"`{step.name}` fails without it")


def _travels_unasked(need: SystemNeed, environment: Environment) -> bool:
    is_linux, with_cuda = environment.target.os == "linux", environment.needs.gpu_vendor == "nvidia"
    if need.kind == LIBRARY:
        return is_linux and libraries().travels_unasked(need.name, with_cuda=with_cuda)
    if need.name in TOOLCHAINS:
        return is_linux and (with_cuda or need.name != NVCC)
    return need.name in programs().carried_by


def _flag_for(need: SystemNeed) -> str:
    if need.kind == LIBRARY:
        return libraries().with_flags([need.name])
    package = need.name if need.name in TOOLCHAINS else programs().carried_by.get(need.name)
    return f"--with {package}" if package else ""
