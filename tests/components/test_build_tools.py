"""`--build-tools` carries what `pip install -e .` needs, and `--build-constraint` limits the tools of any build."""

import os
from pathlib import Path

import pytest

from bundler.components.wheels import build_tools
from tests.fakes.archives import sdist, wheel
from tests.helpers import AIR_GAP, evaluate, notes, python_in, shell, versions

PROJECT = '[project]\nname = "mine"\nversion = "1"\ndescription = "Mine"\n'


def build_system(requirement, backend):
    return f'[build-system]\nrequires = ["{requirement}"]\nbuild-backend = "{backend}"\n'


def lay_out(files):
    for name, content in files.items():
        Path("mine", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mine", name).write_text(content)
    return Path("mine")


@pytest.mark.parametrize(
    ("files", "tools"),
    [
        ({"pyproject.toml": PROJECT}, {"setuptools>=64", "wheel"}),
        ({"pyproject.toml": build_system("flit_core<4", "flit_core.buildapi")}, {"flit-core<4"}),
        (
            {
                "pyproject.toml": build_system("hatchling", "hatchling.build")
                + '[tool.hatch.build.targets.wheel.hooks.js]\ndependencies = ["hook"]\n'
                + '[tool.hatch.build.hooks.mypyc]\ndependencies = ["unused"]\nenable-by-default = false\n'
            },
            {"hatchling", "editables~=0.3", "hook"},
        ),
        (
            {
                "setup.py": "import pkg_resources\nsetup(setup_requires=['cython<3'])",
                "setup.cfg": "[options]\nsetup_requires =\n  setuptools_scm  # for the version\n",
            },
            {"setuptools>=64", "setuptools<81", "wheel", "cython<3", "setuptools-scm"},
        ),
    ],
    ids=["no-backend", "flit", "hatch-hooks", "setup-requires"],
)
def test_a_projects_tools_are_read_from_its_files(files, tools):
    assert set(map(str, build_tools.requirements([lay_out(files)], []))) == {"pip", *tools}


def test_the_tools_join_the_bundle_within_the_build_constraints(pypi, plan):
    pypi.add(wheel("pip"), wheel("backend", "1"), wheel("backend", "2"), wheel("lib"), wheel("unrelated"))
    lay_out({"pyproject.toml": build_system("backend", "backend") + PROJECT + 'dependencies = ["lib"]'})
    Path("limits.txt").write_text("backend<2\nunrelated\n")
    result = plan("none", "-r", "mine/pyproject.toml", "--build-tools", "--build-constraint", "limits.txt")
    assert versions(result) == {"backend": "1", "lib": "1.0", "pip": "1.0"}
    assert "--no-build-isolation" in notes(result)


def test_build_tools_do_not_displace_torchs_companions(pypi, plan):
    pypi.add_cu117()
    pypi.add(wheel("pip"), wheel("setuptools", "69"), wheel("wheel"))
    result = plan("cu117", "--build-tools", "--platform", "linux-x86_64", "--python", "3.11")
    assert {"torchvision", "pip", "setuptools", "wheel"} <= versions(result).keys()


def test_a_build_constraint_reaches_a_build_that_was_cached_without_it_and_not_the_bundle(pypi, plan, tmp_path):
    used = tmp_path / "used"
    record_tool = f"import tool; open({str(used)!r}, 'a').write(tool.__version__)"
    pypi.add(wheel("tool", "1"), wheel("tool", "2"), sdist(wheel("old", requires=["tool"]), ["tool"], record_tool))
    Path("limits.txt").write_text("tool<2")
    plan("none", "old", "--build-sdists")
    result = plan("none", "old", "--build-sdists", "--build-constraint", "limits.txt")
    assert used.read_text() == "21"
    assert versions(result)["tool"] == "2"


def test_a_build_constraint_that_no_tool_meets_is_named(pypi, fetch):
    pypi.add(wheel("tool", "1"), wheel("tool", "2"), sdist(wheel("old"), ["tool>=2"]))
    Path("limits.txt").write_text("tool<2")
    error = fetch("none", "old", "--build-sdists", "--build-constraint", "limits.txt", code=3).err
    assert "limits.txt" in error
    assert "loosen --build-constraint" in error


@pytest.mark.real
@pytest.mark.skipif(os.name == "nt", reason="needs unshare")
@pytest.mark.parametrize(
    ("requirement", "backend"),
    [
        ("setuptools", "setuptools.build_meta"),
        ("hatchling", "hatchling.build"),
        ("poetry-core>=2", "poetry.core.masonry.api"),
        ("flit_core", "flit_core.buildapi"),
    ],
)
def test_a_project_installs_as_editable_with_no_network(bundle, requirement, backend):
    pyproject = build_system(requirement, backend) + PROJECT + 'dependencies = ["six"]'
    project = lay_out({"pyproject.toml": pyproject, "mine/__init__.py": "import six"})
    bundle("fetch", "none", "-r", project / "pyproject.toml", "--build-tools", "--no-installer", "-o", "b")
    bundle("install", "b", "--venv", "v")
    shell(*AIR_GAP, python_in("v"), "-m", "pip", "install", "--no-index", "--no-build-isolation", "-e", project)
    assert evaluate("v", "import mine; print(mine.__file__)") == str(project.resolve() / "mine/__init__.py")
