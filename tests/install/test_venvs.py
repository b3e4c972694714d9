"""Which folder install goes to, and what it makes of a venv that is unusual, moved or broken."""

import os
import sys
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import evaluate, installed, python_in, shell, site_of, snapshot
from tests.install.other_tools import install_as

posix = pytest.mark.skipif(os.name == "nt", reason="needs links and POSIX scripts")
APP = wheel("app", scripts=["hello = app:main"], files={"app/__init__.py": "def main():\n    print('hello')\n"})


@pytest.fixture(autouse=True)
def fetched(pypi, fetch):
    pypi.add(APP)
    fetch("none", "app")


def link_site_packages_elsewhere():
    site = site_of("v")
    Path("large disk").mkdir()
    site.rename("large disk/packages")
    site.symlink_to(Path("large disk/packages").absolute())
    return site


@posix
@pytest.mark.parametrize("naming", [["--venv", "v"], ["--interpreter", "v/bin/python"]], ids=["venv", "interpreter"])
def test_a_site_packages_that_is_linked_elsewhere_is_installed_into(bundle, empty_venv, naming):
    site = link_site_packages_elsewhere()
    settings = Path("v/pyvenv.cfg").read_bytes()
    neighbours = set(os.listdir())
    before = snapshot(".", state=False)

    bundle("install", "b", *naming)
    assert shell("v/bin/hello").out == "hello\n"
    assert site.is_symlink() and Path("large disk/packages/app").is_dir()
    assert (Path("v/pyvenv.cfg").read_bytes(), set(os.listdir())) == (settings, neighbours)
    bundle("status", *naming)
    bundle("rollback", *naming)
    assert snapshot(".", state=False) == before


@posix
def test_a_venv_whose_python_is_away_is_left_alone_until_the_user_insists(bundle, empty_venv):
    install_as("pip", wheel("theirs"))
    for link in Path("v/bin").glob("python*"):
        link.unlink()
        link.symlink_to("/unmounted/share/bin/python3")
    before = snapshot("v")
    for flags in ([], ["--force"], ["--interpreter", sys.executable]):
        assert "cannot start" in bundle("install", "b", "--venv", "v", *flags, code=1).err
        assert snapshot("v") == before
    bundle("install", "b", "--venv", "v", "--interpreter", sys.executable, "--force")
    assert evaluate("v", "import app, theirs; print(theirs.__version__)") == "1.0"


def test_a_venv_is_not_finished_on_a_python_that_would_not_see_its_packages(bundle):
    Path("v/lib/python3.7/site-packages/theirs-1.0.dist-info").mkdir(parents=True)
    Path("v/pyvenv.cfg").write_text("home = /gone\nversion = 3.7.16\n")
    before = snapshot("v")
    assert "would not see the 1 package" in bundle("install", "b", "--venv", "v", code=6).err
    assert snapshot("v") == before


@posix
def test_a_moved_venv_gets_scripts_and_activation_that_name_its_new_place(bundle):
    bundle("install", "b", "--venv", "old")
    with Path("old/bin/activate").open("a") as activate:
        activate.write("export MINE=kept\n")
    os.rename("old", "v")
    assert "was moved here" in bundle("status", "--venv", "v", code=None).err

    assert bundle("install", "b", "--venv", "v", "--json").json["changes"][0]["action"] == "repair"
    assert shell("sh", "-c", ". v/bin/activate; hello; echo $MINE").out.split() == ["hello", "kept"]
    assert not bundle("install", "b", "--venv", "v", "--json").json["changed"]
    assert "was moved" not in bundle("status", "--venv", "v").err


@posix
@pytest.mark.parametrize("name", ["$(touch ran)`touch ran`'\"", "-env"])
def test_the_name_of_a_venv_is_only_ever_text(bundle, name):
    activate = bundle("install", "b", "--venv", f"./{name}").out.splitlines()[-1].partition("with: ")[2]
    shown = shell("bash", "-c", f'{activate}; : "${{PS1@P}}"; hello; echo "$VIRTUAL_ENV"').out
    assert shown.splitlines() == ["hello", str(Path(name).resolve())]
    assert not Path("ran").exists()


@posix
@pytest.mark.system
def test_an_old_pythons_activate_does_not_run_the_name_either(bundle, tool):
    python = tool("python3.8/bin/python3.8")
    bundle("install", "b", "--venv", "$(touch ran)", "--interpreter", python, "--force")
    assert shell("bash", "-c", ". */bin/activate; hello").out == "hello\n"
    assert not Path("ran").exists()


@pytest.mark.parametrize("state", ["debian", "folders only", "no python"])
def test_a_half_made_venv_is_finished(bundle, empty_venv, state):
    doomed = {"debian": "*/[aA]ctivate*", "folders only": "**/*", "no python": "*/python*"}[state]
    for path in [path for path in Path("v").glob(doomed) if not path.is_dir()]:
        path.unlink()
    bundle("install", "b", "--venv", "v")
    assert evaluate("v", "import app; app.main()") == "hello"
    assert list(Path("v").glob("*/activate"))


def test_where_it_goes_when_nothing_is_said(bundle, monkeypatch):
    bundle("install")
    assert installed("bundle-env") == {"app": "1.0"}
    for name in ("active", "named"):
        shell(sys.executable, "-m", "venv", "--without-pip", name)
    monkeypatch.setenv("VIRTUAL_ENV", str(Path("active").absolute()))
    bundle("install", "--interpreter", python_in("named"))
    assert (installed("named"), installed("active")) == ({"app": "1.0"}, {})
    bundle("install")
    assert installed("active") == {"app": "1.0"}


def test_it_never_writes_into_the_bundle_or_over_other_files(bundle, monkeypatch):
    Path("documents").mkdir()
    Path("documents/thesis.txt").touch()
    before = snapshot(".")
    assert "holds other files" in bundle("install", "b", "--venv", "documents", code=2).err
    assert "cannot run" in bundle("install", "b", "--interpreter", "no-such-python", code=2).err
    monkeypatch.chdir("b")
    assert "inside the bundle" in bundle("install", code=2).err
    assert snapshot("..") == before
