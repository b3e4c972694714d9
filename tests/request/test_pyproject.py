"""A pyproject.toml: the standard's tables, and uv's."""

from pathlib import Path

import pytest

from bundler.target.model import Target
from tests.fakes.archives import project_files, wheel
from tests.helpers import LINUX, notes, versions
from tests.request.files import project, wanted, write

CHOICES = """
    [project.optional-dependencies]
    Fast_IO = ["io"]
    docs = ["sphinx"]
    all = ["App[fast-io]; os_name == 'posix'", "app[docs,all]"]
    [dependency-groups]
    test = ["pytest", "app[docs]"]
    dev = ["ruff", {include-group = "test"}]
"""


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, ["lib"]),
        ({"extra": "FAST.io"}, ["io", "lib"]),
        ({"extra": "fast-io, docs"}, ["io", "lib", "sphinx"]),
        ({"extra": "all"}, ["io", "lib", "sphinx"]),
        ({"extra": "all", "target": Target("windows-x86_64", "3.11")}, ["lib", "sphinx"]),
        ({"group": "dev"}, ["lib", "pytest", "ruff", "sphinx"]),
    ],
)
def test_extras_and_groups_are_taken_only_when_named(flags, expected):
    assert wanted(project(["lib"], CHOICES), **flags) == expected


def test_a_note_names_what_was_there_and_not_used(pypi, plan):
    pypi.add(wheel("lib"), wheel("sphinx"))
    write("uv.lock", "version = 1")
    said = notes(plan("none", "-r", project(["lib"], CHOICES), "--extra", "docs"))
    assert "did not use the extras all and fast-io of pyproject.toml" in said
    assert "did not use the groups dev and test of pyproject.toml" in said
    assert "did not use uv.lock" in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-r", "pyproject.toml", "--extra", "gpu"], "choose from all, docs and fast-io"),
        (["-r", "pyproject.toml", "--group", "docs"], "choose from dev and test"),
        (["lib", "--extra", "docs"], "--extra goes with a pyproject.toml"),
    ],
)
def test_an_extra_or_group_that_is_not_there_is_refused(fetch, arguments, words):
    project(["lib"], CHOICES)
    assert words in fetch("none", *arguments, code=2).err


def test_requires_python_is_held_against_the_target(pypi, fetch, plan):
    pypi.add(wheel("lib"))
    error = fetch("none", "-r", project(["lib"], 'requires-python = ">=3.13"'), *LINUX, code=3).err
    assert "needs Python >=3.13, and the target has 3.11" in error
    assert "give --python 3.13" in error
    assert plan("none", "-r", project(["lib"], 'requires-python = ">=3.11.4"'), *LINUX)
    only_one = plan("none", "-r", project(["lib"], 'requires-python = "==3.9.*"'))
    assert only_one["environments"][0]["target"]["python"] == "3.9"


@pytest.mark.parametrize(
    "table",
    [
        '[tool.setuptools.dynamic]\ndependencies = {file = "base.txt"}\noptional-dependencies.x = {file = ["x.txt"]}',
        '[tool.hatch.metadata.hooks.requirements_txt]\nfiles = ["base.txt"]\noptional-dependencies.x = ["x.txt"]',
    ],
)
def test_dependencies_that_lie_in_other_files_are_followed(table):
    write("sub/base.txt", "lib>=1")
    write("sub/x.txt", "more")
    path = write("sub/pyproject.toml", '[project]\nname = "app"\ndynamic = ["dependencies"]', table)
    assert wanted(path, extra="x") == ["lib>=1", "more"]


def test_a_project_that_lists_nothing_points_at_the_files_beside_it(fetch):
    write("requirements.txt", "lib")
    assert "give `-r requirements.txt`" in fetch("none", "-r", write("pyproject.toml", "[tool.black]"), code=2).err


def test_uvs_constraints_overrides_and_exclusions(pypi, plan):
    pypi.add(wheel("top", requires=["old<2", "held", "unwanted"]), wheel("unwanted"))
    pypi.add(wheel("old", "1"), wheel("old", "2"), wheel("held", "1"), wheel("held", "2"))
    lists = """
        [tool.uv]
        constraint-dependencies = ["held<2"]
        override-dependencies = ["old>=2"]
        exclude-dependencies = ["unwanted"]
    """
    result = plan("none", "-r", project(["top"], lists))
    assert versions(result) == {"top": "1.0", "old": "2", "held": "1"}
    assert "top 1.0 asks for old<2" in notes(result, warning=True)
    assert versions(plan("none", "-r", "pyproject.toml", "--override", write("o.txt", "old==1")))["old"] == "1"


def test_a_workspace_gives_what_its_members_need_and_never_their_namesakes():
    members = '[tool.uv.workspace]\nmembers = ["packages/*"]\n[tool.uv.sources]\ncore = {workspace = true}'
    project(["core[fast]; os_name == 'posix'", "lib"], members)
    project(["numpy"], "optional-dependencies.fast = ['numba']", name="core", path="packages/core/pyproject.toml")
    project(["core"], name="cli", path="packages/cli/pyproject.toml")
    assert wanted("pyproject.toml") == ["lib", "numba", "numpy"]
    assert wanted("packages/cli/pyproject.toml") == ["numpy"]


def test_a_source_that_is_a_path_is_taken_from_the_projects_folder(pypi, plan, fetch):
    pypi.add(wheel("ready", "9"), wheel("raw", "9"))
    ready = wheel("ready").save(Path("app/wheels"))
    Path("app/raw").mkdir()
    for name, content in project_files(wheel("raw")).items():
        Path("app/raw", name).write_bytes(content if isinstance(content, bytes) else content.encode())
    sources = f'[tool.uv.sources]\nready = {{path = "wheels/{ready.name}"}}\nraw = {{path = "raw"}}'
    path = project(["ready", "raw"], sources, path="app/pyproject.toml")
    assert "add --build-sdists to build raw here" in fetch("none", "-r", path, code=2).err
    assert versions(plan("none", "-r", path, "--build-sdists")) == {"ready": "1.0", "raw": "1.0"}


def test_a_source_holds_only_where_its_marker_does():
    source = '[tool.uv.sources]\nlib = {git = "git@example.invalid:a/lib", tag = "v1", marker = "os_name == \'nt\'"}'
    path = project(["lib>=1"], source)
    assert wanted(path) == ["lib>=1"]
    (on_windows,) = wanted(path, Target("windows-x86_64", "3.11"))
    assert on_windows.startswith("lib @ git+ssh://")
    assert on_windows.endswith("example.invalid/a/lib@v1")


@pytest.fixture
def two_backends(pypi, torch_index):
    pypi.add_cu117()
    for backend in ("cpu", "cu118"):
        torch_index.add_build(backend, "2.0.1")
    tables = """
        optional-dependencies = {cpu = ["torch"], gpu = ["torch"]}
        [tool.uv]
        conflicts = [[{extra = "cpu"}, {extra = "gpu"}]]
        sources.torch = [{index = "for-cpu", extra = "cpu"}, {index = "for-gpu", extra = "gpu"}]
        index = [
            {name = "for-cpu", url = "https://download.pytorch.org/whl/cpu", explicit = true},
            {name = "for-gpu", url = "https://download.pytorch.org/whl/cu118", explicit = true},
        ]
    """
    return ["-r", project([], tables), *LINUX]


def test_the_source_of_torch_is_the_backend(two_backends, plan):
    assert versions(plan(*two_backends, "--extra", "gpu"))["torch"] == "2.0.1+cu118"
    assert versions(plan(*two_backends, "--extra", "cpu"))["torch"] == "2.0.1+cpu"


def test_a_source_of_torch_that_contradicts_the_backend_gives_way_only_to_a_flag(two_backends, fetch, plan):
    assert "(tool.uv.sources.torch) means cu118" in fetch("cu117", *two_backends, "--extra", "gpu", code=2).err
    result = plan("cu117", *two_backends, "--extra", "gpu", "--source", "pypi")
    assert versions(result)["torch"] == "2.0.1"
    assert "took cu117, although" in notes(result, warning=True)


def test_extras_that_conflict_are_refused(two_backends, fetch):
    assert "--extra cpu and --extra gpu conflict" in fetch(*two_backends, "--extra", "cpu,gpu", code=2).err


def test_torch_backend_is_the_backend_unless_one_is_named(pypi, plan):
    pypi.add_cu117()
    path = project(["torch"], '[tool.uv]\ntorch-backend = "cu117"')
    assert versions(plan("-r", path, *LINUX))["torch"] == "2.0.1"
    assert "(tool.uv.torch-backend) means cu117" in notes(plan("cu128", "--source", "pypi", "-r", path, *LINUX))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('[project]\nname = "a"\ndependencies = [1]', "project.dependencies should be a list of texts"),
        ('[project]\nname = "a"\nrequires-python = "3.9"', "project.requires-python is not a valid version"),
        ('[project]\nname = "a"\ndependencies = ["b c"]', "(project.dependencies): b c:"),
        ('[project]\ndependencies = ["b"]\n[tool.uv.sources]\nb = {index = "x"}', "does not say where that is"),
        ('[project]\ndependencies = ["b"]\n[tool.uv.sources]\nb = {workspace = true}', "no such member"),
        ("[project]\n<<<<<<< HEAD", "not valid TOML"),
    ],
)
def test_a_fault_is_reported_with_its_key(pypi, fetch, content, words):
    assert words in fetch("none", "-r", write("pyproject.toml", content), code=2).err


def private_index(private):
    return f'[[tool.uv.index]]\nname = "corp"\nurl = "{private.url}"\nexplicit = true'


GROUPS = '[dependency-groups]\ntrain = ["acme-core"]\nall = [{include-group = "train"}]\nlint = ["acme-core"]'
FOR_TRAIN = '[tool.uv]\nsources.acme-core = [{index = "corp", group = "train"}]'


@pytest.mark.parametrize("group", ["train", "all", "lint"])
def test_a_source_for_one_group_holds_for_all_that_need_the_package(private, plan, group):
    path = project([], GROUPS, FOR_TRAIN, private_index(private))
    assert versions(plan("none", "-r", path, "--group", group)) == {"acme-core": "1.0"}


def test_a_group_that_another_includes_is_not_called_unused(private, plan):
    manifest = plan("none", "-r", project([], GROUPS), "--group", "all")
    assert "did not use the group lint of" in notes(manifest)


def test_a_source_holds_only_for_its_own_side_of_a_conflict(private, plan, fetch):
    path = project([], GROUPS, FOR_TRAIN, 'conflicts = [[{group = "train"}, {group = "lint"}]]', private_index(private))
    assert versions(plan("none", "-r", path, "--group", "all,train")) == {"acme-core": "1.0"}
    only_included = plan("none", "-r", path, "--group", "all")
    assert versions(only_included) == {"acme-core": "9.0"}
    assert "as uv does, did not use the sources for the group train" in notes(only_included, warning=True)
    assert versions(plan("none", "-r", path, "--group", "lint")) == {"acme-core": "9.0"}
    assert "--group train and --group lint conflict" in fetch("none", "-r", path, "--group", "all,lint", code=2).err


def test_a_source_of_a_member_or_group_that_is_not_taken_still_keeps_a_namesake_out(pypi, private, plan):
    pypi.add(wheel("top", requires=["acme-core", "local"]), wheel("local", "9"))
    local = wheel("local").save(Path("wheels"))
    source = f'[dependency-groups]\ndev = ["local"]\n[tool.uv.sources]\nlocal = {{path = "{local}"}}'
    project(["top"], source, '[tool.uv.workspace]\nmembers = ["lib"]', private_index(private))
    project(["acme-core"], '[tool.uv.sources]\nacme-core = {index = "corp"}', name="lib", path="lib/pyproject.toml")
    assert versions(plan("none", "-r", "pyproject.toml")) == {"top": "1.0", "acme-core": "1.0", "local": "1.0"}


def test_a_package_that_needs_the_users_own_code_never_gets_its_namesake(pypi, fetch):
    pypi.add(wheel("plugin", requires=["app"]), wheel("other", requires=["lib"]), wheel("app"), wheel("lib"))
    project([], name="lib", path="lib/pyproject.toml")
    path = project(["plugin"], '[tool.uv.workspace]\nmembers = ["lib"]')
    assert versions(fetch("none", "-r", path).json) == {"plugin": "1.0"}
    assert "is source code" in fetch("none", "-r", path, "other", "--dry-run", code=3).err


def test_an_override_of_uvs_takes_the_place_of_a_platform_marker_but_not_of_an_extra(pypi, plan):
    pypi.add(wheel("top", requires=["win; os_name == 'nt'", "speed; extra == 'fast'"]), wheel("win"), wheel("speed"))
    path = project(["top"], '[tool.uv]\noverride-dependencies = ["win", "speed"]')
    assert set(versions(plan("none", "-r", path, *LINUX))) == {"top", "win"}


def test_an_extra_that_only_another_extra_includes_takes_no_side_in_a_conflict(private, plan):
    extras = '[project.optional-dependencies]\ncpu = []\ngpu = ["acme-core"]\nfull = ["app[gpu]"]'
    uv = '[tool.uv]\nsources.acme-core = [{index = "corp", extra = "gpu"}]'
    uv += '\nconflicts = [[{extra = "cpu"}, {extra = "gpu"}]]'
    path = project([], extras, '[dependency-groups]\ntrain = ["app[gpu]"]', uv, private_index(private))
    manifest = plan("none", "-r", path, "--extra", "full")
    assert versions(manifest) == {"acme-core": "9.0"}
    assert "did not use the sources for the extra gpu" in notes(manifest, warning=True)
    assert versions(plan("none", "-r", path, "--extra", "full,gpu")) == {"acme-core": "1.0"}
    assert versions(plan("none", "-r", path, "--group", "train")) == {"acme-core": "1.0"}


def test_poetrys_source_holds_on_the_machines_that_a_groups_own_line_is_not_for(private, pypi, plan):
    pypi.add(wheel("top", requires=["acme-core"]))
    tables = f"""
        [tool.poetry]
        source = [{{name = "corp", url = "{private.url}", priority = "explicit"}}]
        group.other.dependencies.acme-core = {{version = "*", source = "corp"}}
        group.lint.dependencies.acme-core = {{version = "*", source = "corp", python = "<3.9"}}
    """
    assert versions(plan("none", "-r", project(["top"], tables), "--group", "lint"))["acme-core"] == "1.0"
