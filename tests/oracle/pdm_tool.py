"""PDM as an oracle: it chooses from its lock, and finds each file, for a made-up machine, in ask_pdm.py."""

import json
import os
from dataclasses import asdict
from itertools import chain
from pathlib import Path

import tomli_w

from tests.helpers import shell
from tests.oracle.projects import GENERAL, PRIVATE, Feature
from tests.oracle.tool import Installed, Tool, needed_names

_NO_SOLUTION = ("Unable to find a resolution", "ResolutionError", "CandidateNotFound")
# The runs of `pdm lock` that give each sort of lock. The second is as PDM wrote them before 2.11.
_SORTS = (
    [[]],
    [["--strategy", "no_inherit_metadata,static_urls"]],
    [["--python", "<3.12"], ["--python", ">=3.12", "--append"]],
    [
        ["--platform", "linux"],
        *(["--platform", name, "--append"] for name in ("manylinux_2_28_aarch64", "windows", "macos")),
    ],
)


class Pdm(Tool):
    features = (
        Feature.EXTRAS | Feature.SELF_EXTRAS | Feature.INCLUDE_GROUP | Feature.OPEN_PRIVATE_INDEX | Feature.OVERRIDES
    )
    lock_file = "pdm.lock"

    def write(self, world):
        project = world.project
        private = {
            "name": PRIVATE,
            "url": self.indexes[PRIVATE],
            "include_packages": [each.name for each in project.sources],
        }
        if world.is_private_explicit:
            private["exclude_packages"] = ["*"]
        sources = [{"name": "pypi", "url": self.indexes[GENERAL]}, private]
        self.runs = _SORTS[len(world.releases) % len(_SORTS)]
        if self.runs is _SORTS[1]:
            # From such a lock alone, and against its manual, PDM installs an excluded package that the project names.
            lists = [project.dependencies, *project.extras.values(), *project.groups.values()]
            named = {each.name for each in chain.from_iterable(lists)}
            world.overrides = [each for each in world.overrides if each.specifier or each.name not in named]
        # PDM's overrides have no markers. One that names no version stands for an exclusion here.
        resolution = {
            "respect-source-order": True,
            "overrides": {each.name: each.specifier for each in world.overrides if each.specifier},
            "excludes": [each.name for each in world.overrides if not each.specifier],
        }
        groups = {
            name: [*map(str, needed), *({"include-group": other} for other in project.included_groups.get(name, []))]
            for name, needed in project.groups.items()
        }
        standard = {
            "name": project.name,
            "version": "1",
            "requires-python": world.requires_python,
            "dependencies": list(map(str, project.dependencies)),
            "optional-dependencies": {name: list(map(str, needed)) for name, needed in project.extras.items()},
        }
        pdm = {
            "distribution": True,
            "source": sources[:: 1 if len(project.dependencies) % 2 else -1],
            "resolution": resolution,
        }
        document = {"project": standard, "dependency-groups": groups, "tool": {"pdm": pdm}}
        (self.folder / "pyproject.toml").write_text(tomli_w.dumps(document))

    def lock(self):
        for flags in self.runs:
            result = self._run("-m", "pdm", "lock", "--group", ":all", *flags)
            if result.code:
                assert any(words in result.err + result.out for words in _NO_SOLUTION), result.err
                return False
        return True

    def would_install(self, questions):
        asked = json.dumps([asdict(question) for question in questions])
        answers = self._run(Path(__file__).with_name("ask_pdm.py"), asked).expect(0).json
        return [{Installed(name, version, self.index_of(url)) for name, version, url in answer} for answer in answers]

    def is_unusable(self, world, question, installed):
        return not needed_names(world, question, installed) <= {package.name for package in installed}

    def without_spares(self, world, question, installed):
        """PDM's lock has one marker for a package, which holds wherever any of its groups needs it."""
        needed = needed_names(world, question, installed)
        return {package for package in installed if package.name in needed}

    def _run(self, *arguments):
        python = self.find("pdm/bin/python")
        settings = {
            "PDM_CACHE_DIR": str(self.folder / ".cache"),
            "PDM_LOG_DIR": str(self.folder / ".logs"),
            "PDM_CHECK_UPDATE": "false",
            "PDM_PYTHON": str(python),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
        }
        return shell(python, "-I", *arguments, code=None, cwd=self.folder, env={**os.environ, **settings})
