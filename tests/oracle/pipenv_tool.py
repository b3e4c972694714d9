"""pipenv as an oracle: `pipenv sync` runs for a made-up machine, with pip left out, in ask_pipenv.py."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import tomli_w
from packaging.version import Version

from tests.helpers import shell
from tests.oracle.projects import GENERAL, PRIVATE, Feature
from tests.oracle.tool import Installed, Tool, is_incomplete

_NO_SOLUTION = ("ResolutionFailure", "ResolutionImpossible", "No matching distribution")


class Pipenv(Tool):
    features = Feature(0)
    lock_file = "Pipfile.lock"
    locks_for_every_machine = False
    project_file = None

    def write(self, world):
        project, self._releases = world.project, world.releases
        tied = {source.name for source in project.sources}
        document = {
            "source": [{"name": name, "url": self.indexes[name], "verify_ssl": False} for name in (GENERAL, PRIVATE)]
        }
        for category, dependencies in {"packages": project.dependencies, **project.groups}.items():
            document[category] = {each.name: _entry(each, each.name in tied) for each in dependencies}
        (self.folder / "Pipfile").write_text(tomli_w.dumps(document))

    def lock(self):
        result = self._run("-m", "pipenv", "lock")
        assert result.code == 0 or any(words in result.err for words in _NO_SOLUTION), result.err
        return result.code == 0

    def would_install(self, questions):
        asked = [{**asdict(question), "markers": question.marker_values()} for question in questions]
        answers = self._run(Path(__file__).with_name("ask_pipenv.py"), json.dumps(asked)).expect(0).json
        return [{self._with_version(Installed(*package)) for package in answer} for answer in answers]

    def _with_version(self, package):
        """pipenv has pip take the newest release of what the lock leaves open."""
        offered = [each.version for each in self._releases if (each.name, each.index) == (package.name, package.index)]
        return package._replace(version=package.version or max(offered, key=Version))

    def is_unusable(self, world, question, installed):
        """pipenv locks for the machine that it runs on, and does not look at what a package needs on another."""
        lock = json.loads((self.folder / self.lock_file).read_text())
        with_extra = set()
        for category in ("default", *question.groups):
            with_extra.update(name for name, entry in lock[category].items() if entry.get("extras"))
        return is_incomplete(world, question, installed, with_extra)

    def _run(self, *arguments):
        python = self.find("pipenv/bin/python")
        # It takes its own environment for the project's, in place of making one, and installs nothing into it.
        settings = {"PIPENV_CACHE_DIR": str(self.folder / ".cache"), "VIRTUAL_ENV": str(python.parents[1])}
        return shell(python, "-I", *arguments, code=None, cwd=self.folder, env={**os.environ, **settings})


def _entry(dependency, is_private):
    entry = {"version": dependency.specifier or "*", "extras": list(dependency.extras), "markers": dependency.marker}
    return {key: value for key, value in {**entry, "index": is_private and PRIVATE}.items() if value}
