"""What a plain fetch does about packages that would not import."""

from pathlib import Path

import pytest

from bundler.imports import distribution
from tests.fakes.archives import family_wheel, wheel
from tests.helpers import LINUX, notes, versions


def package(name, version, code, requires=()):
    return wheel(name, version, requires, files={f"{name}/__init__.py": code})


@pytest.fixture(autouse=True)
def world(pypi):
    files = {"torch/__init__.py": "from torch import nn", "torch/nn.py": "class Linear: ..."}
    pypi.add(family_wheel("torch", "2.0.1", "cu117", files=files), wheel("numpy"))
    pypi.add(package("base", "1.0", "old_name = 1"), package("base", "2.0", "new_name = 1"))
    pypi.add(package("app", "1.0", "import os\nfrom base import old_name", ["base"]))


def test_a_dependency_that_dropped_a_name_is_held_back(fetch):
    manifest = fetch("cu117", "app", *LINUX).json

    assert versions(manifest)["base"] == "1.0"
    assert "took base 1.0, not 2.0: `import app` would fail" in notes(manifest)
    assert "app/__init__.py, line 2, needs base.old_name, which base 2.0 does not have" in notes(manifest)


def test_a_package_that_needs_a_newer_torch_gives_way_to_its_newest_release_that_does_not(pypi, fetch):
    for version, layer in (("1.0", "Linear"), ("2.0", "Linear"), ("3.0", "RMSNorm")):
        pypi.add(package("nets", version, f"import torch\nclass Net(torch.nn.{layer}): ...", ["torch"]))

    assert versions(fetch("cu117", "nets", *LINUX).json)["nets"] == "2.0"


def test_a_well_known_module_that_nobody_declares_is_added(pypi, fetch):
    pypi.add(package("sloppy", "1.0", "import yaml"), wheel("pyyaml", files={"yaml/__init__.py": ""}))
    assert "carried pyyaml: sloppy imports yaml and does not ask" in notes(fetch("cu117", "sloppy", *LINUX).json)


def test_a_part_of_a_shared_namespace_is_known_by_its_second_name(pypi, fetch):
    pypi.add(package("sloppy", "1.0", "from google.protobuf import message"))
    pypi.add(wheel("protobuf", files={"google/protobuf/__init__.py": "", "google/protobuf/message.py": ""}))
    assert "protobuf" in versions(fetch("cu117", "sloppy", *LINUX).json)


def test_a_refusal_does_not_suggest_adding_what_was_added_in_vain(pypi, fetch):
    pypi.add(package("sloppy", "1.0", "import einops"), package("einops", "1.0", "from torch.nn import RMSNorm"))

    refusal = fetch("cu117", "sloppy", *LINUX, code=3).err

    assert "hint: choose a backend or a pin that gives the torch which einops was written for" in refusal


def test_a_package_is_never_added_because_its_name_is_that_of_the_module(pypi, fetch):
    pypi.add(package("sloppy", "1.0", "import squatted"), wheel("squatted"))

    refusal = fetch("cu117", "sloppy", *LINUX, code=3).err

    assert "sloppy/__init__.py, line 1, needs squatted, which nothing in the bundle provides" in refusal
    assert "add the package that provides squatted" in refusal
    assert not Path("b/manifest.json").exists()


def test_pins_that_cannot_import_together_are_refused_unless_forced(fetch):
    refusal = fetch("cu117", "app==1.0", "base==2.0", *LINUX, code=3).err
    forced = fetch("cu117", "app", "--force", *LINUX).json

    assert "choose releases of base and app that suit each other" in refusal
    assert versions(forced)["base"] == "2.0"
    assert "going on because of --force, although `import app` would fail" in notes(forced, warning=True)
    assert "needs base.old_name" in fetch("--locked", "b/manifest.json", o="again", code=3).err


def test_the_targets_python_decides_what_the_standard_library_has(pypi, fetch):
    pypi.add(package("modern", "1.0", ""), package("modern", "2.0", "from typing import Self"))

    def taken(python):
        return versions(fetch("none", "modern", "--platform", "linux-x86_64", "--python", python, o=python).json)

    assert (taken("3.10")["modern"], taken("3.11")["modern"]) == ("1.0", "2.0")


def test_one_broken_part_of_a_lazy_package_is_a_warning(pypi, fetch):
    parts = {f"lazy/part{number}.py": "" for number in range(9)}
    pypi.add(wheel("lazy", requires=["base"], files={**parts, "lazy/legacy.py": "from base import old_name"}))

    manifest = fetch("cu117", "lazy", *LINUX).json

    assert versions(manifest)["base"] == "2.0"
    assert "lazy.legacy will not import: lazy/legacy.py, line 1, needs base.old_name" in notes(manifest, warning=True)


def lazy(name, legacy_code):
    parts = {f"{name}/part{number}.py": "" for number in range(9)}
    return wheel(name, requires=["base"], files={**parts, f"{name}/legacy.py": legacy_code})


def test_one_broken_part_of_a_pinned_package_holds_its_dependency_back_if_that_helps(pypi, fetch):
    pypi.add(lazy("curable", "from base import old_name"), lazy("beyond", "from base import never"))

    manifest = fetch("none", "curable==1.0", "beyond==1.0", *LINUX).json

    assert versions(manifest)["base"] == "1.0"
    assert "beyond.legacy will not import" in notes(manifest, warning=True)
    assert "curable" not in notes(manifest, warning=True)
    assert "curable.legacy will not import" in notes(fetch("none", "curable==1.0", "base>=2").json, warning=True)


def test_a_part_that_nothing_cures_does_not_stand_in_the_way_of_mending_another_package(pypi, fetch):
    pypi.add(package("eager", "1.0", "from base import old_name", ["base"]), lazy("late", "from base import never"))
    assert versions(fetch("none", "eager", "late==1.0", *LINUX).json)["base"] == "1.0"


def write_project(code):
    Path("mine/src/mine").mkdir(parents=True)
    Path("mine/pyproject.toml").write_text('[project]\nname = "mine"\nversion = "1"\ndependencies = ["base"]\n')
    Path("mine/src/mine/__init__.py").write_text("from . import train")
    Path("mine/src/mine/train.py").write_text(code)
    return "mine/pyproject.toml"


def test_a_small_module_that_one_part_forgot_is_added_and_an_extra_is_not(pypi, fetch):
    parts = {"lazy/a.py": "from packaging import version", "lazy/b.py": "import yaml", "lazy/c.py": "", "lazy/d.py": ""}
    pypi.add(wheel("lazy", files=parts), wheel("packaging", files={"packaging/version.py": ""}), wheel("pyyaml"))
    assert set(versions(fetch("none", "lazy").json)) == {"lazy", "packaging"}
    Path("without.txt").write_text("packaging; python_version < '0'")
    assert "lazy.a will not import" in notes(fetch("none", "lazy", "--override", "without.txt").json, warning=True)


def test_what_setuptools_vendors_counts_only_once_setuptools_is_imported(pypi, fetch):
    files = {"setuptools/_vendor/yaml/__init__.py": "", "distutils.pth": "import os"}
    files["setuptools/__init__.py"] = "import sys; sys.path.append(vendor)"
    pypi.add(wheel("setuptools", files=files), wheel("pyyaml", files={"yaml/__init__.py": ""}))
    pypi.add(package("sloppy", "1.0", "import yaml", ["setuptools"]))
    pypi.add(package("lucky", "1.0", "import setuptools, yaml", ["setuptools"]))
    assert "pyyaml" in versions(fetch("none", "sloppy").json)
    assert "pyyaml" not in versions(fetch("none", "lucky").json)


def test_the_imports_of_the_users_project_are_followed(fetch):
    manifest = fetch("cu117", "-r", write_project("from base import old_name"), *LINUX).json
    assert "took base 1.0, not 2.0: `import mine` would fail (mine/train.py, line 1," in notes(manifest)


def test_a_project_may_import_code_that_is_on_the_target_already(fetch):
    manifest = fetch("cu117", "-r", write_project("import in_house"), *LINUX).json
    assert "mine will not import: mine/train.py, line 1, needs in_house" in notes(manifest, warning=True)


def test_the_users_script_is_read_before_it_is_rehearsed(fetch):
    Path("helper.py").write_text("from base import old_name")
    Path("job.py").write_text("if __name__ == '__main__':\n    import helper\n")

    refusal = fetch("cu117", "base==2.0", "--rehearse-script", "job.py", *LINUX, code=3).err

    assert "job.py would fail" in refusal
    assert "in job.py, line 2" in refusal
    assert "helper.py, line 1, needs base.old_name" in refusal


def test_an_update_is_checked_only_where_it_changes_something(pypi, fetch):
    pypi.add(wheel("unrelated"), package("newcomer", "1.0", "from base import never", ["base"]))
    fetch("cu117", "app", "--force", *LINUX, o="old")

    fetch("unrelated", "--base", "old")
    assert "`import newcomer` would fail" in fetch("newcomer", "--base", "old", o="c", code=3).err


def test_a_second_fetch_parses_nothing(fetch, monkeypatch):
    fetch("cu117", "app", *LINUX)
    monkeypatch.delattr(distribution, "summarise")
    assert versions(fetch("cu117", "app", *LINUX, o="again").json)["base"] == "1.0"
