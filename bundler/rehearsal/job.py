"""Describes the user's job for the manifest, and runs it once, with a recorder, in a copy of its files."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from bundler.checks.failure import Failure
from bundler.checks.files import BundleFiles
from bundler.events import Note
from bundler.format.manifest import AnyManifest, Environment, Job
from bundler.net import urls
from bundler.rehearsal.recording import verdict
from bundler.rehearsal.recording.mailbox import Mailbox
from bundler.rehearsal.recording.recorder import Recorder
from bundler.rehearsal.steps import Runner, StepReport
from bundler.request.job import absolute
from bundler.request.model import Request
from bundler.request.services import Services
from bundler.system import disk

_NO_GPUS = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}


def describe(
    request: Request, project: Path | None, environment: Environment, files: BundleFiles, base: AnyManifest | None
) -> Job:
    """What was added lies where it does on this host, as seen from the project or the working folder.

    What lies elsewhere is at the top, and so is every single file. A folder of the *base*'s lies where it did.
    """
    start = project or Path.cwd()
    named = {absolute(urls.local_path(location)) for location in request.add if not urls.is_remote(location)}

    def place_of(path: Path, name: str) -> str:
        return path.relative_to(start).as_posix() if path in named and path.is_relative_to(start) else name

    earlier_places: dict[str, str] = {}
    for record in base.rehearsals if base and not project else ():
        earlier_places.update({name: place for place, name in record.job.folders.items()} if record.job else {})

    folders = {}
    for folder in environment.having("folder"):
        inner = folder.contents[0]
        inner_path = files.links[inner.file].path
        place = earlier_places.get(folder.name, folder.name)
        if inner_path:
            place = place_of(inner_path.parents[inner.name.count("/")], folder.name)
        folders[place] = folder.name

    script = absolute(request.rehearse_script) if request.rehearse_script else None
    single_files = {}
    for file in files.manifest.added:
        path = files.links[file.path].path
        if path and absolute(path) in named:
            single_files[path.name] = single_files[place_of(absolute(path), path.name)] = file.path
        else:
            single_files.setdefault(file.name, file.path)
    script_place = None
    if script:
        script_place = place_of(script, script.name) if project else script.name
    return Job(request.rehearse_command, script_place, single_files, folders)


class JobRun:
    """One run of the job."""

    def __init__(self, job: Job, environment: Environment, request: Request, services: Services) -> None:
        self._job = job
        self._environment = environment
        self._may_record = not request.no_record
        self._recorder = Recorder(environment, request, services)

    def run(self, runner: Runner, folder: Path, files: BundleFiles, *, hide_gpus: bool) -> StepReport:
        _make_folder(folder, self._job, self._environment, files)
        variables = {**self._environment.variables, **(_NO_GPUS if hide_gpus else {})}
        step = runner.run_job(self._job, folder, variables, Mailbox(runner.tools, self._recorder.answer))
        # A client may look a host up before it asks, as NLTK does, and does connect once it is refused. The recorder
        # knows more of those, and what the environment replays never reaches it.
        replayed = [package.name for package in self._environment.having("response")]
        replayed += [file.url for file in files.manifest.added if file.url and file.replay_key]
        known = self._recorder.hosts | {urls.origin(url).hostname for url in replayed}
        return replace(step, attempts=[each for each in step.attempts if each.host not in known])

    def failure(self, step: StepReport, diagnosed: Failure | None) -> Failure | None:
        """*diagnosed* is what the traceback shows, if the job failed."""
        refusals, downloads = self._recorder.refusals, self._recorder.downloads
        if diagnosed:
            return verdict.of_failed_job(diagnosed, step, refusals, downloads, may_record=self._may_record)
        return verdict.of_finished_job(self._environment, step, refusals, downloads)

    @property
    def notes(self) -> list[Note]:
        return list(verdict.notes_on(self._recorder.refusals, self._environment))


def _make_folder(folder: Path, job: Job, environment: Environment, files: BundleFiles) -> None:
    """The files are copies, since the job may change them."""
    disk.remove_tree(folder)
    folder.mkdir(parents=True)
    for inner in job.contents(environment):
        copy = folder / inner.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(files.at(inner.file).verified.path, copy)
        if inner.executable:
            disk.make_executable(copy)
