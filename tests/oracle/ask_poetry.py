"""Run by Poetry's own Python, in a project's folder. Prints what `poetry install` would install, for each question.

The command has no flag for another machine, so this hands its installer an environment with that machine's markers.
"""

import json
import sys
from pathlib import Path

from cleo.io.null_io import NullIO
from poetry.factory import Factory
from poetry.installation.executor import Executor
from poetry.installation.installer import Installer
from poetry.repositories.installed_repository import InstalledRepository
from poetry.utils.env import MockEnv


class Recorder(Executor):
    def execute(self, operations):
        self.packages = [each.package for each in operations if each.job_type == "install" and not each.skipped]
        return 0


def answer(question):
    poetry, io = Factory().create_poetry(Path.cwd()), NullIO()
    version = tuple(map(int, question["python"].split(".")))
    machine = MockEnv(version, marker_env=question["markers"])
    recorder = Recorder(machine, poetry.pool, poetry.config, io)
    installer = Installer(
        io, machine, poetry.package, poetry.locker, poetry.pool, poetry.config, InstalledRepository(), recorder
    )
    installer.extras(question["extras"]).only_groups(["main", *question["groups"]]).run()
    return [[package.name, package.version.text, package.source_reference] for package in recorder.packages]


print(json.dumps([answer(question) for question in json.loads(sys.argv[1])]))
