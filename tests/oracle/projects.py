"""Makes a small random project from a seed, with the packages that it needs on a general and a private index.

Nothing here knows how a tool spells a project: each `Tool` writes it out, and names the features that it has.
"""

import random
from dataclasses import dataclass, field
from enum import Flag, auto

from tests.fakes.archives import wheel

GENERAL, PRIVATE = "general", "corp"  # the names of the indexes
PACKAGES = ("alpha", "beta", "gamma", "delta", "acme-core", "acme-util", "omega", "zeta")
PACKAGE_EXTRA = "fast"  # the one extra that a published package may have
MARKERS = (
    "sys_platform == 'linux'",
    "sys_platform == 'win32'",
    "sys_platform != 'darwin'",
    "platform_machine == 'x86_64'",
    "python_version < '3.12'",
    "python_version >= '3.11' and sys_platform != 'win32'",
    "python_full_version >= '3.11.2'",
    "python_full_version < '3.11.4'",
    "python_full_version < '3.12.3' or sys_platform == 'darwin'",
)
# Each pair covers every machine, and no machine twice.
OPPOSITE_MARKERS = (
    ("sys_platform == 'linux'", "sys_platform != 'linux'"),
    ("python_version < '3.12'", "python_version >= '3.12'"),
    ("python_full_version < '3.11.4'", "python_full_version >= '3.11.4'"),
)


class Feature(Flag):
    """What a project may use besides dependencies with markers, groups, and packages that are tied to an index."""

    EXTRAS = auto()
    SELF_EXTRAS = auto()  # an extra that asks for others, as app[cpu]
    INCLUDE_GROUP = auto()
    FORKS = auto()  # one package twice, with other versions or sources under opposite markers
    CONFLICTS = auto()
    WORKSPACE = auto()
    SOURCES_BY_MARKER = auto()
    SOURCES_BY_EXTRA = auto()
    SOURCES_BY_GROUP = auto()
    OPEN_PRIVATE_INDEX = auto()  # any package may come from the private index, and not only those tied to it
    OVERRIDES = auto()
    CONSTRAINTS = auto()
    DEPENDENCY_METADATA = auto()


@dataclass(frozen=True)
class Dependency:
    name: str
    specifier: str = ""
    extras: tuple[str, ...] = ()
    marker: str = ""

    def __str__(self):
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return f"{self.name}{extras}{self.specifier}" + (f"; {self.marker}" if self.marker else "")


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    index: str
    requires: tuple[str, ...]
    requires_python: str = ""

    def wheel(self):
        headers = [f"Requires-Python: {self.requires_python}"] if self.requires_python else []
        return wheel(self.name, self.version, self.requires, files={f"{self.index}.txt": ""}, headers=headers)


@dataclass(frozen=True)
class Source:
    """Ties a package to the private index: everywhere, or only under a marker, for an extra or for a group."""

    name: str
    marker: str = ""
    extra: str = ""
    group: str = ""


@dataclass
class Project:
    name: str
    dependencies: list[Dependency] = field(default_factory=list)
    extras: dict[str, list[Dependency]] = field(default_factory=dict)
    groups: dict[str, list[Dependency]] = field(default_factory=dict)
    included_groups: dict[str, list[str]] = field(default_factory=dict)
    conflicts: list[list[tuple[str, str]]] = field(default_factory=list)  # of pairs like ("extra", "cpu")
    sources: list[Source] = field(default_factory=list)


@dataclass
class World:
    releases: list[Release]
    project: Project
    requires_python: str
    members: list[Project] = field(default_factory=list)  # of the workspace, besides the project
    is_private_explicit: bool = True
    overrides: list[Dependency] = field(default_factory=list)
    constraints: list[Dependency] = field(default_factory=list)
    dependency_metadata: list[Release] = field(default_factory=list)  # each takes the place of a release's own


def make_world(rng: random.Random, features: Feature) -> World:
    """It may have no solution. The tool's failure to lock it tells."""
    return _Maker(rng, features).world()


class _Maker:
    def __init__(self, rng, features):
        self.rng, self.features = rng, features
        self.versions = {name: rng.choice([["9.0"], ["9.0"], ["7.0", "9.0"]]) for name in PACKAGES}
        self.private = {name: rng.choice(["1.0", "9.0"]) for name in PACKAGES if name.startswith("acme")}
        self.with_extra = rng.sample(PACKAGES[:-2], 3)

    def uses(self, feature, chance):
        return feature in self.features and self.rng.random() < chance

    def world(self):
        rng = self.rng
        project = self.project("app")
        world = World(self.releases(), project, rng.choice([">=3.10", ">=3.10", ">=3.11", ">=3.11.1"]))
        if self.uses(Feature.WORKSPACE, 0.35):
            world.members = [self.project(name) for name in ("lib", "tools")[: rng.randint(1, 2)]]
            for member in world.members:
                self.depend_on(project, member)
        world.is_private_explicit = not self.uses(Feature.OPEN_PRIVATE_INDEX, 0.2)
        if self.uses(Feature.OVERRIDES, 0.25):
            world.overrides = self.dependencies(1, 2)
        if self.uses(Feature.CONSTRAINTS, 0.15):
            world.constraints = [Dependency(name, "<9") for name in PACKAGES if len(self.versions[name]) > 1][:1]
        if self.uses(Feature.DEPENDENCY_METADATA, 0.2):
            name = rng.choice(PACKAGES[:4])
            world.dependency_metadata = [self.release(name, rng.choice(["9.0", ""]), GENERAL)]
        return world

    def releases(self):
        releases = [self.release(name, version, PRIVATE) for name, version in self.private.items()]
        for name, versions in self.versions.items():
            releases += [self.release(name, version, GENERAL) for version in versions]
        return releases

    def release(self, name, version, index):
        rng = self.rng
        # Mostly later packages, so that a project reaches only some of them. Now and then there is a cycle.
        others = PACKAGES[PACKAGES.index(name) + 1 :] if rng.random() < 0.95 else sorted(set(PACKAGES) - {name})
        requires = list(map(str, self.dependencies(0, 2, others)))
        if name in self.with_extra:
            for needed in self.dependencies(1, 1, others):
                marker = " and ".join(filter(None, [needed.marker and f"({needed.marker})", "extra == 'fast'"]))
                requires.append(str(Dependency(needed.name, needed.specifier, needed.extras, marker)))
        has_older = index == GENERAL and version == "9.0" and len(self.versions[name]) > 1
        requires_python = rng.choice([">=3.11.2", ">=3.12"]) if has_older and rng.random() < 0.2 else ""
        return Release(name, version, index, tuple(requires), requires_python)

    def dependencies(self, fewest, most, among=PACKAGES):
        names = self.rng.sample(among, min(self.rng.randint(fewest, most), len(among)))
        return [self.dependency(name) for name in names]

    def dependency(self, name):
        rng = self.rng
        specifier = rng.choice(["<9", ">=9"]) if len(self.versions[name]) > 1 and rng.random() < 0.15 else ""
        extras = (PACKAGE_EXTRA,) if name in self.with_extra and rng.random() < 0.4 else ()
        return Dependency(name, specifier, extras, rng.choice(MARKERS) if rng.random() < 0.35 else "")

    def project(self, name):
        rng = self.rng
        project = Project(name, self.dependencies(0, 3))
        if self.uses(Feature.FORKS, 0.3):
            self.add_fork(project)
        if self.uses(Feature.EXTRAS, 0.8):
            project.extras = {extra: self.dependencies(1, 2) for extra in ("cpu", "gpu")}
            if self.uses(Feature.SELF_EXTRAS, 0.3):
                project.extras["full"] = [Dependency(name, extras=("gpu",)), *self.dependencies(0, 1)]
        if name == "app" and rng.random() < 0.7:
            project.groups = {group: self.dependencies(1, 2) for group in ("train", "lint")}
            if self.uses(Feature.INCLUDE_GROUP, 0.5):
                project.groups["all"] = self.dependencies(0, 1)
                project.included_groups["all"] = ["train"]
        if self.uses(Feature.CONFLICTS, 0.4):
            self.add_conflict(project)
        for private in self.private:
            if rng.random() < (0.5 if name == "app" else 0.2):
                self.add_source(project, private)
        return project

    def add_fork(self, project):
        for name in [name for name in PACKAGES if len(self.versions[name]) > 1][:1]:
            first, second = self.rng.choice(OPPOSITE_MARKERS)
            project.dependencies = [each for each in project.dependencies if each.name != name]
            project.dependencies += [Dependency(name, "<9", marker=first), Dependency(name, ">=9", marker=second)]

    def add_conflict(self, project):
        sides = [[("extra", "cpu"), ("extra", "gpu")]] if project.extras else []
        sides += [[("group", "lint"), ("group", "train")]] if project.groups else []
        sides += [[("extra", "cpu"), ("group", "train")]] if project.extras and project.groups else []
        if not sides:
            return
        conflict = self.rng.choice(sides)
        project.conflicts.append(conflict)
        for name in [name for name in PACKAGES if len(self.versions[name]) > 1][-1:]:
            for (kind, key), specifier in zip(conflict, ("<9", ">=9"), strict=True):
                lists = project.extras if kind == "extra" else project.groups
                lists[key] = [*(each for each in lists[key] if each.name != name), Dependency(name, specifier)]

    def add_source(self, project, name):
        """The list that a source is for names the package, as uv demands."""
        if project.extras and self.uses(Feature.SOURCES_BY_EXTRA, 0.35):
            source, dependencies = Source(name, extra="gpu"), project.extras["gpu"]
        elif project.groups and self.uses(Feature.SOURCES_BY_GROUP, 0.4):
            source, dependencies = Source(name, group="train"), project.groups["train"]
        elif self.uses(Feature.SOURCES_BY_MARKER, 0.4):
            source, dependencies = Source(name, marker=self.rng.choice(OPPOSITE_MARKERS)[0]), project.dependencies
        else:
            source = Source(name)
            dependencies = self.rng.choice([project.dependencies, *project.extras.values(), *project.groups.values()])
        project.sources.append(source)
        dependencies[:] = [*(each for each in dependencies if each.name != name), Dependency(name)]

    def depend_on(self, project, member):
        rng = self.rng
        if member.extras and project.extras and rng.random() < 0.7:
            for extra in rng.choice([["gpu"], ["cpu", "gpu"]]):
                project.extras[extra].append(Dependency(member.name, extras=(extra,)))
        extras = ("gpu",) if member.extras and rng.random() < 0.2 else ()
        marker = rng.choice(MARKERS) if rng.random() < 0.2 else ""
        dependencies = rng.choice([project.dependencies, project.dependencies, *project.groups.values()])
        dependencies.append(Dependency(member.name, extras=extras, marker=marker))
