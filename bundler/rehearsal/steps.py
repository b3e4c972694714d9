"""Runs the steps of a rehearsal in the scratch environment, through steps_script.py, and reads how each ended."""

from __future__ import annotations

import json
import os
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from bundler.format import programs
from bundler.python_env import check_script, micromamba
from bundler.python_env.interpreter import python_in
from bundler.rehearsal.sandbox import Exit, Sandbox, has_network_namespaces

_STEPS_SCRIPT = Path(__file__).with_name("steps_script.py")
_CRASH_FRAME = re.compile(r'^  File "(.+)", line ([0-9]+) in ', re.MULTILINE)
TIMED_OUT = "TimeLimit"


@dataclass(frozen=True)
class Steps:
    """What one process is to do, in this order."""

    check: bool = False
    modules: Sequence[str] = ()
    models: Sequence[str] = ()
    script: Path | None = None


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


def run_steps(steps: Steps, venv: Path, work_folder: Path, sandbox: Sandbox, *, hide_gpus: bool) -> list[StepReport]:
    report_path, steps_path = sandbox.folder / "report.jsonl", sandbox.folder / "steps.json"
    report_path.write_bytes(b"")
    described = {
        "check_script": check_script.__file__ if steps.check else None,
        "modules": list(steps.modules),
        "models": list(steps.models),
        "script": str(steps.script) if steps.script else None,
        "raise_loopback": has_network_namespaces(),
        "bytecode": str(sandbox.folder / "bytecode"),
        "report": str(report_path),
    }
    steps_path.write_text(json.dumps(described), "utf-8")

    python = python_in(venv)
    prefix = micromamba.prefix_in(venv / programs.FOLDER)
    search_path = [python.parent, *micromamba.command_folders(prefix), os.defpath]
    variables = {
        "PATH": os.pathsep.join(map(str, search_path)),
        "VIRTUAL_ENV": str(venv),
        # Otherwise the hub's client tries each file for minutes before it gives up.
        "HF_HUB_OFFLINE": "1",
    }
    if hide_gpus:
        variables |= {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}
    ended = sandbox.run([*_activating(prefix), python, "-I", _STEPS_SCRIPT, steps_path], work_folder, variables)

    lines = report_path.read_bytes().splitlines()
    all_reports = [msgspec.json.decode(line, type=StepReport) for line in lines]
    latest = {report.name: report for report in all_reports}
    reports = list(latest.values()) or [StepReport("start Python", "started")]
    last = reports[-1]
    # A job may leave through os._exit(0), and one that crashes while Python shuts down has not passed either.
    if last.status == "started" and steps.script and ended.status == 0:
        reports[-1] = replace(last, status="ok")
    elif last.status == "started" or (last.status != "failed" and ended.status != 0):
        reports[-1] = replace(last, status="failed", errors=[_sudden_end(ended, sandbox.seconds)])
    return reports


def _activating(prefix: Path) -> list[str | Path]:
    """The start of a command that runs with the variables and the libraries of the carried programs."""
    script = prefix / "activate"
    return ["sh", "-c", '. "$0" && exec "$@"', script] if script.is_file() else []


def _sudden_end(ended: Exit, seconds: float) -> Raised:
    if ended.status is None:
        return Raised(TIMED_OUT, f"it had not finished after {seconds:g} seconds")
    last_words, _, crash_dump = ended.output.partition("Fatal Python error")
    frames = [(path, int(line)) for path, line in reversed(_CRASH_FRAME.findall(crash_dump))]
    how = f"status {ended.status}" if ended.status >= 0 else str(signal.strsignal(-ended.status)).lower()
    return Raised("Crash", " ".join([f"Python ended with {how}.", *last_words.strip().splitlines()[-1:]]), frames)
