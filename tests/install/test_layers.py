"""The user's venv v, layered on the environment that a group shares."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import evaluate, installed, shell, site_of, snapshot
from tests.install.other_tools import install_as, pip, uninstall

pytestmark = pytest.mark.skipif(os.name == "nt", reason="runs POSIX scripts")

RUNNER = "import sys\ndef main():\n    exec(sys.argv[1])\n"
BIG = wheel("big", "1", ["lib"], scripts=["bigrun = big.run:main"], files={"big/run.py": RUNNER})


@pytest.fixture
def shared(pypi, fetch, bundle):
    """Also fetches the update `small`, which adds app."""
    pypi.add(BIG, wheel("lib", "1"), wheel("app", "1", ["big", "lib<3"]))
    fetch("none", "big", o="whole")
    bundle("install", "whole", "--venv", "shared", "--no-check")
    fetch("none", "big", "app", "--base", "whole", o="small")
    return snapshot("shared")


@pytest.fixture
def layer(bundle):
    def run(name="small", *flags, code=0):
        return bundle("install", name, "--venv", "v", "--layer-on", "shared", "--no-check", *flags, code=code)

    return run


def test_only_what_is_new_is_installed_and_commands_of_the_lower_layer_see_it(shared, layer, bundle):
    assert "1 installed and 2 unchanged" in layer().out
    assert installed("v") == {"app": "1"}
    assert evaluate("v", "import app, big; print(big.__file__)").startswith(str(Path("shared").absolute()))
    activated = "export PYTHONDONTWRITEBYTECODE=1; . v/bin/activate; bigrun 'import app; print(app.__version__)'"
    assert shell("sh", "-c", activated).out == "1\n"
    assert not bundle("install", "small", "--venv", "v", "--json", "--no-check").json["changed"]

    report = bundle("status", "--venv", "v", "--json").json
    assert [package["name"] for package in report["packages"]] == ["app"]
    assert [package["name"] for package in report["lower"]["packages"]] == ["big", "lib"]
    bundle("rollback", "--venv", "v")
    assert not Path("v").exists()
    assert snapshot("shared") == shared


def test_another_version_hides_the_lower_one_and_exact_removes_nothing_below(shared, layer, pypi, fetch, bundle):
    layer()
    pypi.add(wheel("big", "2", scripts=["bigrun = big:other"]))
    fetch("none", "big==2")
    assert "replaced big 1 -> 2" in bundle("install", "b", "--venv", "v", "--exact", "--no-check").out
    assert installed("v") == {"big": "2"}
    assert evaluate("v", "import big, lib; print(big.__version__)") == "2"
    assert "other" in Path("v/bin/bigrun").read_text()
    bundle("status", "--venv", "v")

    bundle("rollback", "--venv", "v")
    assert "shared/bin/bigrun" in Path("v/bin/bigrun").read_text()
    assert snapshot("shared") == shared


def test_check_and_status_notice_when_the_lower_layer_changes(shared, layer, bundle):
    layer()
    assert "ok      lower layer" in bundle("check", "--venv", "v").out

    (site_of("shared") / "lib/__init__.py").write_text("edited = 1")
    assert "lib/__init__.py (of lib)" in bundle("status", "--venv", "v", code=5).err

    uninstall("lib", "shared")
    install_as("pip", wheel("lib", "2"), "shared")
    assert "lib went from 1 to 2. Every requirement still holds" in bundle("check", "--venv", "v").out
    assert "lib went from 1 to 2" in bundle("status", "--venv", "v", code=5).err

    uninstall("lib", "shared")
    install_as("pip", wheel("lib", "3"), "shared")
    assert "Now app needs lib<3" in bundle("check", "--venv", "v", code=1).err

    os.rename("shared", "elsewhere")
    for command, code in (["check"], 1), (["status"], 5), (["install", "small"], 1):
        assert "is gone" in bundle(*command, "--venv", "v", code=code).err


def test_an_install_takes_the_lower_layer_as_it_is_now(shared, layer, bundle):
    layer()
    install_as("pip", wheel("extra"), "shared")
    bundle("status", "--venv", "v", code=5)
    assert "extra 1.0 is new" in layer().err
    bundle("status", "--venv", "v")


def test_a_package_folder_that_both_layers_fill_is_whole(pypi, fetch, bundle, layer):
    pypi.add(*(wheel(name, files={"vendor/__init__.py": "", f"vendor/{name}.py": ""}) for name in ("one", "two")))
    fetch("none", "one", o="whole")
    bundle("install", "whole", "--venv", "shared", "--no-check")
    fetch("none", "one", "two")
    layer("b")
    evaluate("v", "import vendor.one, vendor.two")
    bundle("status", "--venv", "v")


def test_layers_stack_on_an_environment_that_pip_made_and_the_users_editables_come_first(shared, layer, fetch, bundle):
    shutil.rmtree("shared/.bundler")
    (site_of("shared") / "theirs.pth").write_text("import os; os.environ['THEIRS'] = 'ran'\n")
    layer()
    Path("checkout").mkdir()
    Path("checkout/lib.py").write_text("__version__ = 'mine'")
    bundle("install", "small", "--venv", "top", "--layer-on", "v", "--no-check")
    (site_of("top") / "lib.pth").write_text(f"{Path('checkout').absolute()}\n")

    assert installed("top") == {}
    assert evaluate("top", "import app, big, lib, os; print(lib.__version__, os.environ['THEIRS'])") == "mine ran"
    assert "on itself" in bundle("install", "small", "--venv", "v", "--layer-on", "top", code=2).err


def test_a_second_torch_is_refused(shared, layer, pypi, torch_index, fetch):
    install_as("pip", wheel("torch", "1.0"), "shared")
    torch_index.add_build("cpu", "2.0.1", "0.15.2", "2.0.2")
    pypi.add(wheel("numpy", "1.26"), wheel("pip"))
    fetch("cpu", "torch==2.0.1")
    assert "second torch" in layer("b", code=6).err
    assert not Path("v").exists()


def test_a_folder_with_no_environment_is_refused(shared, bundle):
    assert "no Python environment in" in bundle("install", "small", "--venv", "v", "--layer-on", "whole", code=2).err


@pytest.mark.system
def test_pip_sees_the_lower_layer_and_leaves_it_alone(shared, layer):
    layer()
    assert "already satisfied: big" in pip("install", "--no-index", "big").out
    pip("uninstall", "-y", "big")
    assert installed("shared") == {"big": "1", "lib": "1"}


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


def test_under_umask_077_it_says_that_nobody_else_can_read_it(put, umask):
    umask(0o077)
    assert "nobody else can read" in put(wheel("app")).err


def test_an_update_under_umask_077_stays_readable_to_those_who_could_read_the_environment(put, umask):
    assert "umask" not in put(wheel("app")).err
    umask(0o077)
    assert "umask 022, and not your 077" in put(wheel("app", "2", scripts=["app = app:main"]), flags=["--compile"]).err
    assert all(path.stat().st_mode & stat.S_IROTH for path in Path("v").rglob("*"))
    assert umask(0o077) == 0o077
