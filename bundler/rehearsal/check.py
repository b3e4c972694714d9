"""The rehearsal as a check: install each environment in a scratch folder, run it, and keep a record."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.catalog.libraries import libraries
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles
from bundler.checks.modules import Ownership, main_modules
from bundler.components.planned import SettledRequest
from bundler.events import Note
from bundler.format.manifest import LOOSE_FOLDER, Environment, Manifest, RehearsalRecord
from bundler.python_env.check_script import GPU_STEP
from bundler.rehearsal import diagnosis, host
from bundler.rehearsal.sandbox import Sandbox, has_network_namespaces
from bundler.rehearsal.scratch_install import install_into
from bundler.rehearsal.steps import StepReport, Steps, run_steps
from bundler.request.services import Services
from bundler.system import disk

# The check imports the first four. The others are tools, and setuptools must be imported before anything else is.
_NOT_IMPORTED = ("torch", "torchvision", "torchaudio", "numpy", "pip", "setuptools", "wheel")
_SCRIPT_POSITION = 1_000_000  # after any number of imports


@dataclass(frozen=True)
class _Passed:
    record: RehearsalRecord
    notes: Sequence[Note]


class Rehearsal:
    def __init__(
        self,
        settled: SettledRequest,
        services: Services,
        scratch: Path,
        fetch_quietly: Callable[[SettledRequest], BundleFiles],
    ) -> None:
        self._settled = settled
        self._services = services
        self._scratch = scratch
        self._fetch_quietly = fetch_quietly
        self._pythons = host.Pythons(scratch, settled.request.conda_channel, services)
        self._outcomes: dict[frozenset[str], _Passed | Failure] = {}
        self._script_fault: Failure | None = None

    def __call__(self, manifest: Manifest, files: BundleFiles) -> Iterator[Note | RehearsalRecord]:
        for environment in manifest.environments:
            passed = self._passed(environment, files)
            adjustments = files.adjustments.of(environment)
            changes = tuple(f"{each.requirement}: {each.reason}" for each in adjustments if each.reason)
            yield from passed.notes
            yield replace(passed.record, environment=environment.name, changes=changes)

    def _passed(self, environment: Environment, files: BundleFiles) -> _Passed:
        """One set of files is run once."""
        target = environment.target
        key = frozenset([target.platform, target.python_series, *map(files.sha256_of, environment.packages)])
        if key not in self._outcomes:
            self._outcomes[key] = self._rehearse(environment, files)
        outcome = self._outcomes[key]
        if isinstance(outcome, Failure):
            raise FailedCheckError(replace(outcome, environment=environment))
        return outcome

    def _rehearse(self, environment: Environment, files: BundleFiles) -> _Passed | Failure:
        this_host = host.host_for(environment)
        is_stand_in = not host.can_run(environment, this_host)
        listener = self._services.notes.listener
        if not self._outcomes or all(isinstance(outcome, _Passed) for outcome in self._outcomes.values()):
            listener.step(f"Rehearsing {'a stand-in for ' if is_stand_in else ''}{environment.name}, with no network")
        installed = environment
        if is_stand_in:
            files = host.stand_in_for(environment, files, this_host, self._settled, self._fetch_quietly)
            (installed,) = files.manifest.environments

        folder = self._scratch / f"python{this_host.python_series}"
        folder.mkdir(parents=True, exist_ok=True)
        sandbox = Sandbox(folder, self._settled.request.rehearse_timeout)
        install_into(folder / "env", installed, files, self._pythons.to_run(installed))
        run = _Run(installed, files, sandbox, self._script_in(files))

        # While the script's own fault is being mended, most attempts end there, so it goes first.
        if self._script_fault and (again := run.script()) and again.is_same_fault(self._script_fault):
            return again
        if failure := run.basics():
            self._script_fault = None
            return failure
        self._script_fault = run.script()
        if self._script_fault:
            return self._script_fault

        record = RehearsalRecord(
            environment.name,
            this_host.describe(),
            is_stand_in,
            passed=tuple(step.name for step in run.steps if step.status == "ok"),
            not_proved=tuple(_not_proved(run.steps, environment, is_stand_in=is_stand_in)),
            script=self._script_in(files),
        )
        return _Passed(record, list(_notes_on_network(run.steps)))

    def _script_in(self, files: BundleFiles) -> str | None:
        """Its path in the bundle, where it travels as an added file."""
        script = self._settled.request.rehearse_script
        sha256 = disk.sha256_of(script) if script else None
        return next((file.path for file in files.manifest.added if file.sha256 == sha256), None)


class _Run:
    """The two processes of one attempt. The script has its own, where nothing has been imported for it."""

    def __init__(self, environment: Environment, files: BundleFiles, sandbox: Sandbox, script: str | None) -> None:
        self._environment = environment
        self._files = files
        self._sandbox = sandbox
        self._script = script
        self._ownership = Ownership.of(environment, files)
        self._basic_steps: list[StepReport] = []
        self._script_steps: list[StepReport] = []

    @property
    def steps(self) -> list[StepReport]:
        return self._basic_steps + self._script_steps

    def basics(self) -> Failure | None:
        wheels = self._environment.having("wheel")
        requested = [wheel.name for wheel in wheels if wheel.requested and wheel.name not in _NOT_IMPORTED]
        modules = []
        for name in requested:
            modules += main_modules(name, self._ownership.modules[name])
        to_run = Steps(
            check=any(wheel.name == "torch" for wheel in wheels),
            modules=modules,
            models=[model.name for model in self._environment.having("model")],
        )
        while to_run.check or to_run.modules or to_run.models:
            self._basic_steps += self._run(to_run, self._sandbox.folder, hide_gpus=False)
            last = self._basic_steps[-1]
            module = last.name.removeprefix("import ")
            library = diagnosis.absent_library(last)
            if not (module in to_run.modules and library and libraries().comes_with_a_driver(library)):
                break
            self._basic_steps[-1] = StepReport(last.name, "not proved", remark=f"it needs a GPU driver's {library}")
            to_run = Steps(modules=to_run.modules[to_run.modules.index(module) + 1 :], models=to_run.models)
        return self._failure_among(self._basic_steps, len(self._basic_steps))

    def script(self) -> Failure | None:
        if self._script and not self._script_steps:
            script = self._copy_added_files() / self._script
            has_gpu = any(step.name == GPU_STEP and step.status == "ok" for step in self._basic_steps)
            self._script_steps = self._run(Steps(script=script), script.parent, hide_gpus=not has_gpu)
        return self._failure_among(self._script_steps, _SCRIPT_POSITION)

    def _copy_added_files(self) -> Path:
        """The script finds them beside it, as it will in the bundle. They are copies, since it may change them."""
        root = self._sandbox.folder / "job"
        disk.remove_tree(root / LOOSE_FOLDER)
        for file in self._files.manifest.added:
            (root / file.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._files.at(file.path).verified.path, root / file.path)
        return root

    def _run(self, to_run: Steps, work_folder: Path, *, hide_gpus: bool) -> list[StepReport]:
        return run_steps(to_run, self._sandbox.folder / "env", work_folder, self._sandbox, hide_gpus=hide_gpus)

    def _failure_among(self, steps: Sequence[StepReport], position: int) -> Failure | None:
        if not steps or steps[-1].status != "failed":
            return None
        script_name = self._script and self._script.rpartition("/")[2]
        return diagnosis.diagnose(steps[-1], position, self._environment, self._ownership, script_name)


def _not_proved(steps: Sequence[StepReport], environment: Environment, *, is_stand_in: bool) -> Iterator[str]:
    if is_stand_in:
        yield f"the files for {environment.target.platform}: this host cannot run them"
    for step in steps:
        if step.status == "not proved" and (step.name != GPU_STEP or environment.needs.gpu_vendor):
            yield f"{step.name}: {step.remark}"
    if not has_network_namespaces():
        yield "that other programs than Python do without the network: this host cannot cut it for them"


def _notes_on_network(steps: Sequence[StepReport]) -> Iterator[Note]:
    """A job that goes on without its weights may well give wrong results."""
    for step in steps:
        for attempt in step.attempts:
            words = f"`{step.name}` tried the network, and went on without it: {diagnosis.advice_on_download(attempt)}"
            if attempt.repository or attempt.is_checkpoint:
                yield Note("rehearsal", words, warning=True)
            else:
                yield Note("rehearsal", f"`{step.name}` tried to reach {attempt.host}, and went on without it")
