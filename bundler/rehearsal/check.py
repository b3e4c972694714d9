"""The rehearsal as a check: install each environment in a scratch folder, run it, and keep a record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.catalog.libraries import libraries
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles
from bundler.checks.modules import Ownership, main_modules
from bundler.checks.reliance import Reliance
from bundler.components.job_downloads import JobDownload
from bundler.components.planned import SettledRequest
from bundler.events import Note
from bundler.format.manifest import THE_JOB, Environment, Job, Manifest, RehearsalRecord
from bundler.python_env.check_script import GPU_STEP
from bundler.rehearsal import diagnosis, host
from bundler.rehearsal import job as job_folder
from bundler.rehearsal.host_files import with_hint_on_host_file
from bundler.rehearsal.job import JobRun
from bundler.rehearsal.places import Places
from bundler.rehearsal.sandbox import Sandbox
from bundler.rehearsal.steps import RehearsalSteps, Runner, StepReport
from bundler.request.job import project_of
from bundler.request.services import Services
from bundler.target.model import SystemParts, Target

# The check imports the first four. The others are tools, and setuptools must be imported before anything else is.
_NOT_IMPORTED = ("torch", "torchvision", "torchaudio", "numpy", "pip", "setuptools", "wheel")
_MOST_RECORDED_RUNS = 4
_JOB_POSITION = 1_000_000  # after any number of imports


@dataclass(frozen=True)
class _Passed:
    record: RehearsalRecord
    notes: Sequence[Note]
    used: SystemParts  # of what the probe saw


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
        self._fetch_quietly = fetch_quietly
        self._scratch = scratch
        self._places = Places(settled.request, services, scratch)
        self._outcomes: dict[tuple[Target, frozenset[str]], _Passed | Failure] = {}
        self._job_fault: Failure | None = None
        self._recorded_runs: Counter[object] = Counter()  # by target and wheels

    def __call__(self, manifest: Manifest, files: BundleFiles) -> Iterator[Note | RehearsalRecord | Reliance]:
        for environment in manifest.environments:
            passed = self._passed(environment, files)
            adjustments = [each for each in files.adjustments.of(environment) if not isinstance(each, JobDownload)]
            changes = tuple(each.describe() for each in adjustments if each.reason)
            yield from passed.notes
            yield Reliance(environment.name, passed.used)
            yield replace(passed.record, environment=environment.name, changes=changes)

    def _passed(self, environment: Environment, files: BundleFiles) -> _Passed:
        """One set of files is run once on each system."""
        system = replace(environment.target, gpus=None, driver=None)
        digests = [f"{package.name} {files.manifest.digest_of(package)}" for package in environment.packages]
        key = system, frozenset(digests)
        if key not in self._outcomes:
            self._outcomes[key] = self._rehearse(environment, files)
        outcome = self._outcomes[key]
        if isinstance(outcome, Failure):
            raise FailedCheckError(replace(outcome, environment=environment))
        return outcome

    def _rehearse(self, environment: Environment, files: BundleFiles) -> _Passed | Failure:
        place = self._places.place_for(environment)
        is_stand_in = not host.can_run(environment, place.machine)
        listener = self._services.notes.listener
        if not self._outcomes or all(isinstance(outcome, _Passed) for outcome in self._outcomes.values()):
            listener.step(f"Rehearsing {'a stand-in for ' if is_stand_in else ''}{environment.name}, with no network")
        elif self._recorded_runs[_wheels_of(environment)]:
            listener.step("Running the job again, from the bundle alone")
        installed, job = environment, self._job_for(environment, files)
        if is_stand_in:
            files = host.stand_in_for(
                environment, files, place.machine, self._settled, self._fetch_quietly, self._scratch
            )
            (installed,) = files.manifest.environments

        while True:
            job_run = JobRun(job, installed, self._settled.request, self._services) if job else None
            run = _Run(installed, files, place.install(installed, files), job_run)
            failure = self._first_failure(run)
            if not failure:
                break
            if not place.grow(run.last_errors):
                return self._unless_endless(failure, environment)

        record = RehearsalRecord(
            environment.name,
            place.machine.describe(),
            is_stand_in,
            passed=tuple(step.name for step in run.steps if step.status == "ok"),
            not_proved=(*_not_proved(run.steps, environment, is_stand_in=is_stand_in), *place.not_proved()),
            script=_script_in_bundle(job, environment) if job else None,
            job=job,
            twin=place.is_twin,
        )
        return _Passed(record, [*_notes_on_network(run.steps), *(job_run.notes if job_run else ())], place.used())

    def _first_failure(self, run: _Run) -> Failure | None:
        # While the job's own fault is being mended, most attempts end there, so it goes first.
        if self._job_fault and (again := run.job()) and again.is_same_fault(self._job_fault):
            return again
        if failure := run.basics():
            self._job_fault = None
            # An import that downloads something is recorded only as a part of the job.
            of_job = run.job() if run.steps[-1].attempts else None
            return of_job if of_job and _is_for_downloads(of_job) else failure
        failure = run.job()
        self._job_fault = None if failure and _is_for_downloads(failure) else failure
        return failure

    def _unless_endless(self, failure: Failure, environment: Environment) -> Failure:
        """A job whose URLs differ from run to run would be recorded for ever."""
        if not _is_for_downloads(failure):
            return failure
        self._recorded_runs[_wheels_of(environment)] += 1
        return (
            failure
            if self._recorded_runs[_wheels_of(environment)] <= _MOST_RECORDED_RUNS
            else replace(failure, fixes=())
        )

    def _job_for(self, environment: Environment, files: BundleFiles) -> Job | None:
        request = self._settled.request
        if not request.has_job:
            return None
        base = self._settled.base.manifest if self._settled.base else None
        return job_folder.describe(request, project_of(request, self._settled.inputs), environment, files, base)


class _Run:
    """The two processes of one attempt. The job has its own, where nothing has been imported for it."""

    def __init__(self, environment: Environment, files: BundleFiles, sandbox: Sandbox, job: JobRun | None) -> None:
        self._environment = environment
        self._files = files
        self._sandbox = sandbox
        self._runner = Runner(sandbox)
        self._job = job
        self._folder = sandbox.folder / "job"
        self._ownership = Ownership.of(environment, files)
        self._basic_steps: list[StepReport] = []
        self._job_steps: list[StepReport] = []
        self.last_errors = ""  # all that the last step to fail printed and raised

    @property
    def steps(self) -> list[StepReport]:
        return self._basic_steps + self._job_steps

    def basics(self) -> Failure | None:
        wheels = self._environment.having("wheel")
        requested = [wheel.name for wheel in wheels if wheel.requested and wheel.name not in _NOT_IMPORTED]
        modules = []
        for name in requested:
            modules += main_modules(name, self._ownership.modules[name])
        to_run = RehearsalSteps(
            check=any(wheel.name == "torch" for wheel in wheels),
            modules=modules,
            models=[model.name for model in self._environment.having("model") if THE_JOB not in model.required_by],
        )
        while to_run.check or to_run.modules or to_run.models:
            self._basic_steps += self._runner.run_steps(to_run)
            last = self._basic_steps[-1]
            module = last.name.removeprefix("import ")
            library = diagnosis.absent_library(last)
            if not (module in to_run.modules and library and libraries().comes_with_a_driver(library)):
                break
            self._basic_steps[-1] = StepReport(last.name, "not proved", remark=f"it needs a GPU driver's {library}")
            to_run = RehearsalSteps(modules=to_run.modules[to_run.modules.index(module) + 1 :], models=to_run.models)
        return self._failure_among(self._basic_steps, len(self._basic_steps))

    def job(self) -> Failure | None:
        if not self._job:
            return None
        if not self._job_steps:
            has_gpu = any(step.name == GPU_STEP and step.status == "ok" for step in self._basic_steps)
            self._job_steps = [self._job.run(self._runner, self._folder, self._files, hide_gpus=not has_gpu)]
        return self._job.failure(self._job_steps[0], self._failure_among(self._job_steps, _JOB_POSITION))

    def _failure_among(self, steps: Sequence[StepReport], position: int) -> Failure | None:
        if not steps or steps[-1].status != "failed":
            return None
        step = steps[-1]
        self.last_errors = "\n".join([step.output, *(error.message for error in reversed(step.errors))])
        failure = diagnosis.diagnose(step, position, self._environment, self._ownership, self._folder)
        return with_hint_on_host_file(failure, step, self._sandbox)


def _is_for_downloads(failure: Failure) -> bool:
    return any(isinstance(fix, JobDownload) for fix in failure.fixes)


def _wheels_of(environment: Environment) -> object:
    return environment.target, frozenset((wheel.name, wheel.version) for wheel in environment.having("wheel"))


def _script_in_bundle(job: Job, environment: Environment) -> str | None:
    return next((inner.file for inner in job.contents(environment) if inner.name == job.script), None)


def _not_proved(steps: Sequence[StepReport], environment: Environment, *, is_stand_in: bool) -> Iterator[str]:
    if is_stand_in:
        yield f"the files for {environment.target.platform}: this host cannot run them"
    for step in steps:
        if step.status == "not proved" and (step.name != GPU_STEP or environment.needs.gpu_vendor):
            yield f"{step.name}: {step.remark}"


def _notes_on_network(steps: Sequence[StepReport]) -> Iterator[Note]:
    """A job that goes on without its weights may well give wrong results."""
    for step in steps:
        for attempt in step.attempts:
            words = f"`{step.name}` tried the network, and went on without it: {diagnosis.advice_on_download(attempt)}"
            if attempt.repository or attempt.is_checkpoint:
                yield Note("rehearsal", words, warning=True)
            else:
                yield Note("rehearsal", f"`{step.name}` tried to reach {attempt.host}, and went on without it")
