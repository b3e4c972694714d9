"""Poetry as an oracle: its own installer runs for a made-up machine, in ask_poetry.py."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path

import tomli_w

from tests.helpers import shell
from tests.oracle.projects import GENERAL, PRIVATE, Feature
from tests.oracle.tool import Installed, Tool, is_incomplete, needed_names

_NO_SOLUTION = ("version solving failed", "Incompatible constraints", "is not compatible with some")


class Poetry(Tool):
    features = (
        Feature.EXTRAS
        | Feature.INCLUDE_GROUP
        | Feature.FORKS
        | Feature.SOURCES_BY_MARKER
        | Feature.SOURCES_BY_EXTRA
        | Feature.OPEN_PRIVATE_INDEX
    )
    lock_file = "poetry.lock"

    def write(self, world):
        project = world.project
        priority = "explicit" if world.is_private_explicit else "supplemental"
        sources = [
            {"name": GENERAL, "url": self.indexes[GENERAL], "priority": "primary"},
            {"name": PRIVATE, "url": self.indexes[PRIVATE], "priority": priority},
        ]
        groups = {}
        for name, needed in project.groups.items():
            groups[name] = {"dependencies": _table(needed, project)}
            groups[name]["include-groups"] = project.included_groups.get(name, [])
        poetry = {"package-mode": False, "source": sources, "group": groups}
        # Half of the projects are written as before Poetry 2, with nothing in [project].
        document = _in_own_tables(world) if len(project.dependencies) % 2 else _in_standard_tables(world)
        document["tool"]["poetry"] |= poetry
        (self.folder / "pyproject.toml").write_text(tomli_w.dumps(document))

    def lock(self):
        result = self._run("-m", "poetry", "lock")
        assert result.code == 0 or any(words in " ".join(result.err.split()) for words in _NO_SOLUTION), result.err
        return result.code == 0

    def would_install(self, questions):
        asked = [{**asdict(question), "markers": question.marker_values()} for question in questions]
        answers = self._run(Path(__file__).with_name("ask_poetry.py"), json.dumps(asked)).expect(0).json
        return [{Installed(*package) for package in answer} for answer in answers]

    def is_unusable(self, world, question, installed):
        """Poetry can give a package a marker that is narrower than that of one that needs it."""
        return is_incomplete(world, question, installed)

    def overlooks_the_project(self, world, question, installed):
        """Poetry loses a dependency with a marker, if an extra or a group lists the same package with another."""
        return not needed_names(world, question, installed) <= {package.name for package in installed}

    def without_spares(self, world, question, installed):
        """Poetry can give a package a marker that is wider than the project's."""
        needed = needed_names(world, question, installed)
        return {package for package in installed if package.name in needed}

    def _run(self, *arguments):
        settings = {
            "POETRY_CACHE_DIR": str(self.folder / ".cache"),
            "POETRY_KEYRING_ENABLED": "false",
            "POETRY_VIRTUALENVS_CREATE": "false",
        }
        python = self.find("poetry/bin/python")
        return shell(python, "-I", *arguments, code=None, cwd=self.folder, env={**os.environ, **settings})


def _opposite(marker):
    return marker.replace("==", "!=").replace("<", ">=")


def _both(*markers):
    return " and ".join(f"({marker})" for marker in markers if marker)


def _variants(dependency, project):
    """One table for the dependency, or two if its source holds only under a marker or for an extra."""
    table = {"version": dependency.specifier or "*", "extras": list(dependency.extras), "markers": dependency.marker}
    variants = [table]
    for source in project.sources:
        if source.name == dependency.name:
            limit = f"extra == '{source.extra}'" if source.extra else source.marker
            variants = [{**table, "source": PRIVATE, "markers": _both(dependency.marker, limit)}]
            variants += [{**table, "markers": _both(dependency.marker, _opposite(limit))}] if limit else []
    return [{key: value for key, value in variant.items() if value} for variant in variants]


def _table(dependencies, project):
    table = {}
    for dependency in dependencies:
        table.setdefault(dependency.name, []).extend(_variants(dependency, project))
    return table


def _in_own_tables(world):
    project = world.project
    dependencies = _table(project.dependencies, project)
    for needed in project.extras.values():
        for name, variants in _table(needed, project).items():
            dependencies.setdefault(name, [{**variant, "optional": True} for variant in variants])
    extras = {name: [each.name for each in needed] for name, needed in project.extras.items()}
    return {"tool": {"poetry": {"dependencies": {"python": world.requires_python, **dependencies}, "extras": extras}}}


def _in_standard_tables(world):
    """[tool.poetry.dependencies] then only adds the sources."""
    project = world.project
    standard = {
        "name": project.name,
        "requires-python": world.requires_python,
        "dependencies": list(map(str, project.dependencies)),
        "optional-dependencies": {name: list(map(str, needed)) for name, needed in project.extras.items()},
    }
    declared = {each.name: each for each in sum(project.extras.values(), project.dependencies)}
    tied = [declared[source.name] for source in project.sources if source.name in declared]
    additions = _table([replace(each, specifier="", extras=(), marker="") for each in tied], project)
    return {"project": standard, "tool": {"poetry": {"dependencies": additions}}}
