"""Keeps the rehearsed job in the Python environment, with the files that it starts among, and runs it for `check`."""

from __future__ import annotations

import json
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Optional, Sequence

from bundler import replay
from bundler.errors import IntegrityError, UsageError
from bundler.format.manifest import Environment, Job, Package
from bundler.install.components.plain_files import FilesPlan, Placement, PlainFiles
from bundler.install.components.small_files import SmallFiles
from bundler.install.installer import Entries, Finish, Installer
from bundler.install.options import Change
from bundler.install.receipt import key
from bundler.install.staging import Staging
from bundler.python_env import job as job_command
from bundler.python_env import layers
from bundler.python_env.check import Step, run_activated
from bundler.python_env.interpreter import Interpreter
from bundler.python_env.store import FOLDER, JOB, Store
from bundler.system import disk, records, text

MOST_BYTES = 2**30  # of files to keep a second copy of
_ROLE, _NAME = "job", "rehearsed-job"
_RECORD_KEY, _FILES_KEY = key("environment", _NAME), key(_ROLE, _NAME)
_KEYS = (_RECORD_KEY, _FILES_KEY)
_RECORD, _FILES = "job.json", "files"


@dataclass(frozen=True)
class _KeptJob:
    command: Optional[str]
    script: Optional[str]
    has_files: bool  # if not, it runs in the user's own working folder


@dataclass(frozen=True)
class JobPlan(FilesPlan):
    record: SmallFiles | None = None
    has_files: bool = True


class JobInstaller(Installer[JobPlan]):
    component = "added"

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        return any(component.needs_python for component in environment.components)

    def plan(self, packages: Sequence[Package], entries: Entries) -> JobPlan:
        job = self.source.rehearsed_job(self.environment)
        if not job or self.options.only:
            # An update that was not rehearsed keeps its base's job. A probe omits a command that has a path or a URL.
            inherits_job = self.source.request.has_job or self.source.request.from_probe
            return JobPlan(spared=_KEYS if inherits_job else ())
        root = self.python.root
        files = self._plan_files(job, entries)
        kept = _KeptJob(job.command, job.script, has_files=files is not None)
        contents = {Store(self.python).job / _RECORD: json.dumps(vars(kept)).encode()}
        record = SmallFiles(_RECORD_KEY, root, contents)

        files = replace(files or FilesPlan(), spared=_KEYS)
        if not record.are_current(entries[root]) and not files.changing:
            files = replace(
                files, changes=[Change(_NAME, "replace" if record.key in entries[root] else "install", "0")]
            )
        return JobPlan(**vars(files), record=record, has_files=kept.has_files)

    def _plan_files(self, job: Job, entries: Entries) -> FilesPlan | None:
        """None if they are too large, or if an update leaves some to a base that is not here."""
        contents = tuple(job.contents(self.environment))
        if not contents:
            return FilesPlan()
        package = Package(_NAME, "0", contents[0].file, role=_ROLE, contents=contents)
        if sum(self.source.file(piece).size for piece in package.split()) > MOST_BYTES:
            return None
        placement = Placement(package, Store(self.python).job / _FILES)
        plan = PlainFiles(self, self.python.root, editable=False).plan([placement], entries[self.python.root])
        return plan if all(map(self.source.has, plan.arriving_packages)) else None

    def stage(self, plan: JobPlan, staging: Staging, entries: Entries) -> None:
        if not plan.record:
            return
        root = self.python.root
        if not plan.packages and (earlier := entries[root].pop(_FILES_KEY, None)):
            staging.remove_files(earlier.paths(root))
        PlainFiles(self, root, editable=False).stage(plan, staging, entries[root])
        if not plan.record.are_current(entries[root]):
            plan.record.stage(staging, entries[root])

    def finish(self, plan: JobPlan) -> Finish:
        if not plan.record:
            return Finish()
        where = "" if plan.has_files else ", in a folder that has its files"
        arguments = f"check --venv {text.quoted(self.python.root)} --job"
        return Finish(next_steps=[f"To run the rehearsed job{where}: python3 install.pyz {arguments}"])


def run_kept_job(python: Interpreter) -> Step:
    """Run the job of the nearest layer that has one. It gets a copy of its files, since it may change them."""
    stores = [root / FOLDER for root in layers.roots_from(python.root)]
    job_folder = next((store / JOB for store in stores if (store / JOB / _RECORD).exists()), Store(python).job)
    job = _read(job_folder / _RECORD, python)
    with tempfile.TemporaryDirectory(prefix="bundle-job-") as scratch:
        folder = Path(scratch, "job") if job.has_files else Path.cwd()
        folder.mkdir(exist_ok=True)
        kept = job_folder / _FILES
        for path in map(Path, disk.files_under(str(kept)) if job.has_files and kept.is_dir() else ()):
            copy = folder / path.relative_to(kept)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
            copy.chmod(path.stat().st_mode | 0o200)
        if job.script:
            command = job_command.for_script(python.executable, job.script, Path(scratch))
        else:
            command = job_command.for_command(job.command or "")
        variables: dict[str, str] = {}
        for store in reversed(stores):
            variables.update(replay.variables_in(str(store)))
        return run_activated(python, f"run {job.command or job.script}", command, folder, variables)


def _read(path: Path, python: Interpreter) -> _KeptJob:
    try:
        return records.load(_KeptJob, json.loads(path.read_bytes()))
    except FileNotFoundError as error:
        hint = "fetch with --rehearse-command or --rehearse-script, or give --script"
        raise UsageError(f"no bundle in {python.root} came with a job", hint=hint) from error
    except ValueError as error:
        raise IntegrityError(f"{path} is damaged", str(error), hint="install the bundle again") from error
