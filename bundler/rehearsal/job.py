"""Describes the user's job for the manifest, and makes the folder that it starts in."""

from __future__ import annotations

import shutil
from pathlib import Path

from bundler.checks.files import BundleFiles
from bundler.format.manifest import Environment, Job
from bundler.net import urls
from bundler.request.job import absolute
from bundler.request.model import Request
from bundler.system import disk


def describe(request: Request, project: Path | None, environment: Environment, files: BundleFiles) -> Job:
    """What was added lies where it does on this host, as seen from the project or the working folder.

    What lies elsewhere is at the top, and so is every single file.
    """
    start = project or Path.cwd()
    named = {absolute(urls.local_path(location)) for location in request.add if not urls.is_remote(location)}

    def place_of(path: Path, name: str) -> str:
        return path.relative_to(start).as_posix() if path in named and path.is_relative_to(start) else name

    folders = {}
    for folder in environment.having("folder"):
        inner = folder.contents[0]
        inner_path = files.links[inner.file].path
        place = place_of(inner_path.parents[inner.name.count("/")], folder.name) if inner_path else folder.name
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


def make_folder(folder: Path, job: Job, environment: Environment, files: BundleFiles) -> None:
    """The files are copies, since the job may change them."""
    disk.remove_tree(folder)
    folder.mkdir(parents=True)
    for inner in job.contents(environment):
        copy = folder / inner.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(files.at(inner.file).verified.path, copy)
        if inner.executable:
            disk.make_executable(copy)
