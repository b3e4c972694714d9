"""pipenv as an oracle: `pipenv sync` runs for a made-up machine, with pip left out, in ask_pipenv.py."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import tomli_w
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.helpers import shell
from tests.oracle.projects import GENERAL, PACKAGE_EXTRA, PRIVATE, Feature
from tests.oracle.tool import Installed, Tool

_NO_SOLUTION = ("ResolutionFailure", "ResolutionImpossible", "No matching distribution")


class Pipenv(Tool):
    features = Feature(0)
    lock_file = "Pipfile.lock"
    locks_for_every_machine = False
    project_file = None

    def write(self, world):
        project = world.project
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
        return [{Installed(*package) for package in answer} for answer in answers]

    def is_unusable(self, world, question, installed):
        """pipenv locks for the machine that it runs on, and does not look at what a package needs on another."""
        lock = json.loads((self.folder / self.lock_file).read_text())
        names = {package.name for package in installed}
        for release in world.releases:
            if (release.name, release.version, release.index) not in installed:
                continue
            if question.python not in SpecifierSet(release.requires_python):
                return True
            entries = [lock[category].get(release.name, {}) for category in ("default", *question.groups)]
            extra = PACKAGE_EXTRA if any(entry.get("extras") for entry in entries) else ""
            for needed in map(Requirement, release.requires):
                if question.meets(needed.marker, extra) and needed.name not in names:
                    return True
        return False

    def _run(self, *arguments):
        python = self.find("pipenv/bin/python")
        # It takes its own environment for the project's, in place of making one, and installs nothing into it.
        settings = {"PIPENV_CACHE_DIR": str(self.folder / ".cache"), "VIRTUAL_ENV": str(python.parents[1])}
        return shell(python, "-I", *arguments, code=None, cwd=self.folder, env={**os.environ, **settings})


def _entry(dependency, is_private):
    entry = {"version": dependency.specifier or "*", "extras": list(dependency.extras), "markers": dependency.marker}
    return {key: value for key, value in {**entry, "index": is_private and PRIVATE}.items() if value}
