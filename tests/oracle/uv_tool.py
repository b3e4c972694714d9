"""uv as an oracle: `uv export` says what it would install, with a marker for the machines."""

import tomli
import tomli_w

from tests.helpers import shell
from tests.oracle.projects import GENERAL, PACKAGE_EXTRA, PRIVATE, Feature
from tests.oracle.tool import Installed, Tool

_NO_SOLUTION = ("No solution found", "conflicting indexes", "incompatible with the declared conflicts")


class Uv(Tool):
    features = ~Feature(0)
    lock_file = "uv.lock"

    def write(self, world):
        names = [member.name for member in world.members]
        settings = {
            "index": [
                {"name": PRIVATE, "url": self.indexes[PRIVATE], "explicit": world.is_private_explicit},
                {"name": GENERAL, "url": self.indexes[GENERAL], "default": True},
            ],
            "workspace": {"members": names} if names else None,
            "override-dependencies": list(map(str, world.overrides)),
            "constraint-dependencies": list(map(str, world.constraints)),
            "dependency-metadata": list(map(_metadata, world.dependency_metadata)),
        }
        document = _pyproject(world.project, world)
        document["tool"]["uv"] |= _without_empty(settings)
        document["tool"]["uv"]["sources"] |= {name: {"workspace": True} for name in names}
        (self.folder / "pyproject.toml").write_text(tomli_w.dumps(document))
        for member in world.members:
            (self.folder / member.name).mkdir()
            (self.folder / member.name / "pyproject.toml").write_text(tomli_w.dumps(_pyproject(member, world)))

    def lock(self):
        result = self._uv("lock")
        assert result.code == 0 or any(words in result.err for words in _NO_SOLUTION), result.err
        return result.code == 0

    def would_install(self, questions):
        return [self._answer(question) for question in questions]

    def overlooks_the_project(self, world, question, installed):
        """In a workspace, uv may take a package from its source also where that source's marker does not hold."""
        sources = [source for project in (world.project, *world.members) for source in project.sources]
        limited = {source.name for source in sources} - {each.name for each in sources if question.meets(each.marker)}
        return bool(world.members) and any(each.name in limited and each.index == PRIVATE for each in installed)

    def _answer(self, question):
        flags = [*(f"--extra={name}" for name in question.extras), *(f"--group={name}" for name in question.groups)]
        result = self._uv("export", "--frozen", "--format=pylock.toml", "--no-default-groups", *flags)
        if result.code:
            assert "conflict" in result.err, result.err
            return None
        installed = set()
        for package in tomli.loads(result.out).get("packages", []):
            if question.meets(package.get("marker")) and "index" in package:
                installed.add(Installed(package["name"], package["version"], self.index_of(package["index"])))
        return installed

    def _uv(self, *arguments):
        return shell(self.find("uv/bin/uv"), *arguments, code=None, cwd=self.folder)


def _without_empty(table):
    return {key: value for key, value in table.items() if value}


def _metadata(release):
    extras = [PACKAGE_EXTRA] if any("extra ==" in line for line in release.requires) else []
    table = {"version": release.version, "requires-dist": list(release.requires), "provides-extras": extras}
    return {"name": release.name, **_without_empty(table)}


def _pyproject(project, world):
    standard = {
        "name": project.name,
        "version": "1",
        "requires-python": world.requires_python,
        "dependencies": list(map(str, project.dependencies)),
        "optional-dependencies": {name: list(map(str, needed)) for name, needed in project.extras.items()},
    }
    groups = {name: list(map(str, needed)) for name, needed in project.groups.items()}
    for name, included in project.included_groups.items():
        groups[name] += [{"include-group": other} for other in included]
    sources = {}
    for source in project.sources:
        limits = {"marker": source.marker, "extra": source.extra, "group": source.group}
        sources[source.name] = [{"index": PRIVATE, **_without_empty(limits)}]
    conflicts = []
    for conflict in project.conflicts:
        conflicts.append([{kind: name} for kind, name in conflict])
    uv = {"sources": sources, **_without_empty({"conflicts": conflicts})}
    return {"project": standard, "dependency-groups": groups, "tool": {"uv": uv}}
