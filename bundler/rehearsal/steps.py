"""Runs the steps of a rehearsal and the user's job in the scratch environment, and reads how each ended."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from bundler.format import programs
from bundler.format.manifest import Job
from bundler.python_env import check_script, distributions, micromamba
from bundler.python_env import job as job_command
from bundler.python_env.interpreter import python_in
from bundler.python_env.store import hook_package
from bundler.rehearsal import observer
from bundler.rehearsal.recording.mailbox import Mailbox
from bundler.rehearsal.sandbox import Exit, Sandbox

_OBSERVER = "_bundle_observer"  # the name by which the environment imports observer.py
# A process raises these because one that it started has failed.
_OF_A_CHILD = ("CalledProcessError", "ChildFailedError", "ProcessExitedException")
_CRASH_FRAME = re.compile(r'^  File "(.+)", line ([0-9]+) in ', re.MULTILINE)
_SIGNALLED = 129  # from this status on, a shell says that a signal ended its command
TIMED_OUT = "TimeLimit"


@dataclass(frozen=True)
class RehearsalSteps:
    """What one process is to do, in this order."""

    check: bool = False
    modules: Sequence[str] = ()
    models: Sequence[str] = ()


@dataclass(frozen=True)
class Raised:
    type: str
    message: str
    frames: list[tuple[str, int]] = field(default_factory=list)  # file and line, the outermost first
    module: str | None = None  # that could not be imported, or that lacked what was asked of it
    is_deliberate: bool = False  # raised `from None`


@dataclass(frozen=True)
class NetworkAttempt:
    host: str | None
    url: str | None = None
    is_checkpoint: bool = False
    repository: str | None = None  # on the model hub
    is_model: bool = False
    revision: str | None = None


@dataclass(frozen=True)
class StepReport:
    name: str
    status: str  # started, ok, not proved or failed
    attempts: list[NetworkAttempt] = field(default_factory=list)
    remark: str = ""
    errors: list[Raised] = field(default_factory=list)  # the last to be raised first, then its causes
    output: str = ""  # the end of what a job printed


@dataclass(frozen=True)
class _Event:
    """A line of the observer's report: a step's status, an attempt at the network, or a process's last errors."""

    step: str = ""
    status: str = ""
    remark: str = ""
    errors: list[Raised] = field(default_factory=list)
    attempt: NetworkAttempt | None = None


@dataclass(frozen=True)
class Runner:
    """Runs code in the environment `env` of the sandbox's folder. All that the code needs of ours is copied there."""

    sandbox: Sandbox

    @property
    def _venv(self) -> Path:
        return self.sandbox.folder / "env"

    @property
    def tools(self) -> Path:
        """The folder of the observer. Every Python of the environment can import from it."""
        folder = self.sandbox.folder / "tools"
        folder.mkdir(exist_ok=True)
        return folder

    def run_steps(self, steps: RehearsalSteps) -> list[StepReport]:
        scripts = self.sandbox.folder / "scripts"
        scripts.mkdir(exist_ok=True)
        described = {
            "check_script": str(shutil.copy(check_script.__file__, scripts)) if steps.check else None,
            "modules": list(steps.modules),
            "models": list(steps.models),
        }
        (scripts / "steps.json").write_text(json.dumps(described), "utf-8")
        script = shutil.copy(Path(__file__).with_name("steps_script.py"), scripts)
        command: list[str | Path] = [python_in(self._venv), "-I", script, scripts / "steps.json"]
        # Otherwise the hub's client tries each file for minutes before it gives up.
        ended, events = self._run(command, self.sandbox.folder, {"HF_HUB_OFFLINE": "1"})

        by_name = {}
        attempts: list[NetworkAttempt] = []
        for event in events:
            if event.status == "started":
                attempts = []
            if event.attempt:
                attempts.append(event.attempt)
            if event.step:
                by_name[event.step] = StepReport(event.step, event.status, attempts, event.remark, event.errors)
        reports = list(by_name.values()) or [StepReport("start Python", "started")]
        # One that crashes while Python shuts down has not passed either.
        if reports[-1].status == "started" or (reports[-1].status != "failed" and ended.status != 0):
            reports[-1] = replace(reports[-1], status="failed", errors=[_sudden_end(ended, self.sandbox.seconds)])
        return reports

    def run_job(self, job: Job, folder: Path, variables: Mapping[str, str], mailbox: Mailbox) -> StepReport:
        if job.script:
            command = job_command.for_script(python_in(self._venv), job.script, self.tools)
        else:
            command = job_command.for_command(job.command or "")
        # An environment that has nothing to replay yet has no hook of its own.
        for name, content in hook_package().items():
            (self.tools / name).parent.mkdir(exist_ok=True)
            (self.tools / name).write_bytes(content)
        with mailbox:
            ended, events = self._run(
                command, folder, {"PYTEST_PLUGINS": _OBSERVER, **variables}, mailbox.take_busy_seconds
            )

        name, attempts = f"run {job.label}", [event.attempt for event in events if event.attempt]
        if ended.status == 0:
            return StepReport(name, "ok", attempts, output=ended.output)
        errors = _fatal_errors([event.errors for event in events if event.errors])
        if not errors or not 0 < (ended.status or 0) < _SIGNALLED:
            errors = [_sudden_end(ended, self.sandbox.seconds)]
        return StepReport(name, "failed", attempts, errors=errors, output=ended.output)

    def _run(
        self,
        command: Sequence[str | Path],
        folder: Path,
        variables: Mapping[str, str],
        extra_seconds: Callable[[], float] = float,
    ) -> tuple[Exit, list[_Event]]:
        prefix = micromamba.prefix_in(self._venv / programs.FOLDER)
        search_path = [python_in(self._venv).parent, self.sandbox.search_path, *micromamba.command_folders(prefix)]
        variables = {"PATH": os.pathsep.join(map(str, search_path)), "VIRTUAL_ENV": str(self._venv), **variables}
        with self._observed() as report:
            ended = self.sandbox.run([*_activating(self._venv), *command], folder, variables, extra_seconds)
        # The last line may have been cut off, when its process was ended.
        lines = report.read_bytes().split(b"\n")[:-1]
        return ended, [msgspec.json.decode(line, type=_Event) for line in lines]

    @contextmanager
    def _observed(self) -> Iterator[Path]:
        """Inside, each Python of the environment starts the observer. Gives the path of its report."""
        shutil.copyfile(observer.__file__, self.tools / f"{_OBSERVER}.py")
        report = self.tools / observer.REPORT
        report.write_bytes(b"")
        start = f"import {_OBSERVER}; {_OBSERVER}.start(raise_loopback={self.sandbox.has_loopback_down})"
        # They are read in the order of their names, and this one must follow the environment's own.
        hook = distributions.sites_under(self._venv)[0] / "zz_bundle_observer.pth"
        hook.write_text(f"import sys; sys.path.append({str(self.tools)!a}); {start}\n", "ascii")
        try:
            yield report
        finally:
            hook.unlink(missing_ok=True)


def _fatal_errors(by_process: Sequence[list[Raised]]) -> list[Raised]:
    """Those of the last process to fail, or of the child whose failure it only passes on."""
    own = [errors for errors in by_process if errors[0].type not in _OF_A_CHILD]
    return (own or by_process or [[]])[-1]


def _activating(venv: Path) -> list[str | Path]:
    """The start of a command that runs with the carried programs, as it does where the user has activated them."""
    has_programs = (venv / programs.FOLDER / "activate").is_file()
    return ["sh", "-c", '. "$0" && exec "$@"', venv / "bin" / "activate"] if has_programs else []


def _sudden_end(ended: Exit, seconds: float) -> Raised:
    if ended.status is None:
        return Raised(TIMED_OUT, f"it had not finished after {seconds:g} seconds")
    last_words, _, crash_dump = ended.output.partition("Fatal Python error")
    frames = [(path, int(line)) for path, line in reversed(_CRASH_FRAME.findall(crash_dump))]
    last_line = last_words.strip().splitlines()[-1:]
    if 0 < ended.status < _SIGNALLED and not crash_dump:
        return Raised("SystemExit", " ".join([f"{ended.status}.", *last_line]))
    number = ended.status - _SIGNALLED + 1 if ended.status >= _SIGNALLED else -ended.status
    how = str(signal.strsignal(number)).lower() if number in signal.valid_signals() else f"status {ended.status}"
    return Raised("Crash", " ".join([f"Python ended with {how}.", *last_line]), frames)
