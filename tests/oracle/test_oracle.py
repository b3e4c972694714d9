"""Random projects are locked by their real tools, and our plans must hold what the tool would install.

ORACLE_PROJECTS=500 tries that many for uv, and a fifth as many for each of the slower tools.
A failure leaves its project in the test's folder.
"""

import os
import random
import re
from itertools import product

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tests.fakes.indexes import Index
from tests.oracle.pdm_tool import Pdm
from tests.oracle.pipenv_tool import Pipenv
from tests.oracle.poetry_tool import Poetry
from tests.oracle.projects import GENERAL, PRIVATE, make_world
from tests.oracle.tool import PLATFORMS, Installed, Question
from tests.oracle.uv_tool import Uv

pytestmark = pytest.mark.system

QUESTIONS = 4
PYTHONS = ("3.10.9", "3.11.0", "3.11.1", "3.11.3", "3.11.9", "3.12.1", "3.12.7")
# A source for an included group; a marker that never holds; a source for an extra and a group; a patch level that only
# the project names.
RARE = ((Uv, 145), (Poetry, 28), (Poetry, 71), (Pdm, 78))


def cases():
    projects = int(os.environ.get("ORACLE_PROJECTS", "15"))
    for seed in range(projects):
        yield pytest.param(Uv, seed, id=f"uv-{seed}")
        if seed % 5 == 0:
            for kind in (Poetry, Pdm, Pipenv):
                yield pytest.param(kind, seed // 5, id=f"{kind.__name__.lower()}-{seed // 5}")
    for kind, seed in RARE:
        yield pytest.param(kind, seed, id=f"rare-{kind.__name__.lower()}-{seed}")


@pytest.mark.parametrize(("kind", "seed"), list(cases()))
def test_our_plan_is_what_the_tool_would_install(kind, seed, tool, serve, bundle, pypi, tmp_path, monkeypatch):
    monkeypatch.delenv("UV_NO_CONFIG")  # with it, uv would pass over the project's indexes
    rng = random.Random(seed)
    world, oracle = locked_project(kind, rng, tool, serve(), tmp_path)
    questions = [ask(world, rng) for _ in range(QUESTIONS)]

    differences = []
    for question, expected in zip(questions, oracle.would_install(questions), strict=True):
        if expected is None and world.members:
            continue  # uv takes the project's extras for a member's of the same names, and sees conflicts that are none
        if expected and len({package.name for package in expected}) < len(expected):
            # Poetry can lock one package twice for one machine. No bundle is right then, so fetch must refuse the lock.
            assert "more than one" in our_answer(bundle, oracle, oracle.lock_file, question)["what"]
            continue
        if expected and oracle.is_unusable(world, question, expected):
            found = our_answer(bundle, oracle, oracle.lock_file, question)
            # The tool would install too little. Fetch must refuse, unless the lock does hold what is lacking.
            is_whole = isinstance(found, set) and found > expected and not oracle.is_unusable(world, question, found)
            assert is_whole or found["exit_code"] == 3, f"{oracle.folder}: {question}: {found}"
            continue
        expected_from = {oracle.lock_file: expected}
        is_settled = is_forced(expected, world) and not oracle.overlooks_the_project(world, question, expected)
        if oracle.project_file and is_settled:
            expected_from[oracle.project_file] = expected and oracle.without_spares(world, question, expected)
        pythons = [question.python]
        if question is questions[0] and expected and oracle.locks_for_every_machine:
            # Told only the series, fetch must carry the same for this patch level, among what the others need.
            pythons.append(question.python.rpartition(".")[0])
        for (filename, wanted), python in product(expected_from.items(), pythons):
            if filename == oracle.project_file and python != question.python and limits_python(wanted, world):
                continue  # for a whole series, an older release that suits every patch level is as right
            found = our_answer(bundle, oracle, filename, question, python)
            if found != wanted:
                differences.append(f"{filename} with --python {python}: {question}: {describe(found, wanted)}")
    assert not differences, "\n".join([str(oracle.folder), *differences])
    assert not pypi.server.seen


def describe(found, expected):
    if isinstance(found, set) and isinstance(expected, set):
        return f"only we take {sorted(map(tuple, found - expected))}, only it {sorted(map(tuple, expected - found))}"
    return f"we give {found}, and the tool {expected}"


def locked_project(kind, rng, find, server, tmp_path):
    """The first of the seed's projects that the tool can lock."""
    for attempt in range(30):
        world = make_world(rng, kind.features)
        indexes = {name: Index(server, f"/{attempt}/{name}") for name in (GENERAL, PRIVATE)}
        for release in world.releases:
            stated = {"requires_python": release.requires_python} if release.requires_python else {}
            indexes[release.index].add(release.wheel(), metadata=True, **stated)
        folder = tmp_path / f"project-{attempt}"
        folder.mkdir()
        (folder / "releases.txt").write_text("".join(f"{release}\n" for release in world.releases))
        oracle = kind(find, folder, {name: index.url for name, index in indexes.items()})
        oracle.write(world)
        if oracle.lock():
            return world, oracle
    raise AssertionError("the tool locks none of these projects")


def ask(world, rng):
    extras = tuple(name for name in world.project.extras if rng.random() < 0.4)
    groups = tuple(name for name in world.project.groups if rng.random() < 0.35)
    python = rng.choice(list(SpecifierSet(world.requires_python).filter(PYTHONS)))
    return Question(rng.choice(PLATFORMS), python, extras, groups)


def is_forced(expected, world):
    """Whether the project alone settles the answer.

    A lock serves all machines and extras at once, so it may hold a package back for the sake of another machine. Where
    it has the newest release of each, a solver for one machine has no reason to differ.
    """
    for package in expected or ():
        offered = (each for each in world.releases if (each.name, each.index) == (package.name, package.index))
        if Version(package.version) < max(Version(each.version) for each in offered):
            return False
    return True


def limits_python(installed, world):
    return any(each.requires_python and (each.name, each.version, each.index) in installed for each in world.releases)


def our_answer(bundle, oracle, filename, question, python=None):
    """None if fetch refuses the extras and groups, as the tool may."""
    flags = [*(f"--extra={name}" for name in question.extras), *(f"--group={name}" for name in question.groups)]
    flags += ["--platform", question.platform, "--python", python or question.python]
    result = bundle(
        "fetch", "none", "-r", oracle.folder / filename, *flags, "--dry-run", "--json", "--no-installer", code=None
    )
    if result.code and "conflict" in result.json["error"]["what"]:
        return None
    if result.code and re.search("nothing is|none of the requirements applies", result.json["error"]["what"]):
        return set()
    if result.code:
        return result.json["error"]
    urls = {file["path"]: file["url"] for file in result.json["files"]}
    environments = result.json["environments"]
    fitting = [each for each in environments if question.python in SpecifierSet(each["needs"]["requires_python"] or "")]
    if len(fitting) != 1:
        return f"{len(fitting)} environments"
    packages = [each for each in fitting[0]["packages"] if question.meets(each["marker"])]
    return {Installed(each["name"], each["version"], oracle.index_of(urls[each["file"]])) for each in packages}
