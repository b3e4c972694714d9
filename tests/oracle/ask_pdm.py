"""Run by PDM's own Python, in a project's folder. Prints what `pdm sync` would install, for each question.

The command has no flag for another machine, so this calls the two steps that choose: of releases, and of their files.
"""

import json
import sys
from pathlib import Path

from pdm.cli.actions import resolve_from_lockfile
from pdm.core import Core
from pdm.models.markers import EnvSpec
from pdm.utils import convert_hashes, filtered_sources

PLATFORMS = {
    "linux-x86_64": "manylinux_2_28_x86_64",
    "linux-aarch64": "manylinux_2_28_aarch64",
    "windows-x86_64": "windows_amd64",
    "macos-arm64": "macos_14_0_arm64",
}


def answer(question):
    project = Core().create_project(Path.cwd())
    machine = EnvSpec.from_spec(f"=={question['python']}", PLATFORMS[question["platform"]], "cpython")
    groups = ["default", *question["extras"], *question["groups"]]
    requirements = [requirement for group in groups for requirement in project.get_dependencies(group)]
    for package in resolve_from_lockfile(project, requirements, groups, machine):
        candidate = package.candidate
        if candidate.req.extras or candidate.name == project.name:
            continue
        with project.environment.get_finder(filtered_sources(project.sources, candidate.req.key), machine) as finder:
            pin = f"{candidate.name}=={candidate.version}"
            best = finder.find_best_match(pin, hashes=convert_hashes(candidate.hashes)).best
        yield candidate.name, candidate.version, best and best.link.url


print(json.dumps([list(answer(question)) for question in json.loads(sys.argv[1])]))
