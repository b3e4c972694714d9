"""Programs inside a destination: activation, second runs, updates and failures."""

import shutil
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.fakes.conda import command
from tests.helpers import evaluate, flip, shell, snapshot

pytestmark = pytest.mark.system


def activated(script):
    return shell("sh", "-c", f". v/bin/activate; {script}").out.strip()


@pytest.fixture
def install(bundle):
    return lambda *words, code=0: bundle("install", *words, "--venv", "v", "--json", code=code)


def test_a_program_outlasts_the_stick_and_is_on_path_only_while_the_venv_is_active(carry, channel, install):
    sets_a_variable = {"etc/conda/activate.d/tool.sh": 'export TOOL_HOME="$CONDA_PREFIX/share"'}
    channel.add("tool", "1.0", command("tool", "one") | sets_a_variable)
    carry("tool")

    install("b")
    shutil.rmtree("b")

    assert activated("tool; echo $TOOL_HOME").split() == ["one", str(Path("v/programs/share").absolute())]
    assert activated("deactivate; command -v tool || echo gone $TOOL_HOME") == "gone"
    assert evaluate("v", "import app; print(app.__version__)") == "1.0"


def test_activation_sets_the_variables_that_packages_state_and_their_scripts_see_them(carry, channel, install):
    files = {
        "etc/conda/env_vars.d/a.json": '{"data_home": "first", "ODD": "it\'s $(text)", "PATH": "/nowhere"}',
        "etc/conda/env_vars.d/b.json": '{"DATA_HOME": "second"}',
        "etc/conda/activate.d/tool.sh": 'export DERIVED="$DATA_HOME/more"',
    }
    channel.add("tool", "1.0", command("tool", "one") | files)
    carry("tool")
    install("b")

    assert activated('tool; echo "$DATA_HOME|$ODD|$DERIVED"').split("\n") == ["one", "second|it's $(text)|second/more"]
    assert activated('deactivate; echo "${DATA_HOME-unset}"') == "unset"


@pytest.mark.parametrize("content", ["not json", "[1]", '{"A; touch x": "1"}'])
def test_a_malformed_list_of_variables_is_named_and_nothing_is_installed(carry, channel, install, content):
    channel.add("tool", "1.0", {"etc/conda/env_vars.d/tool.json": content})
    carry("tool")
    assert "env_vars.d/tool.json" in install("b", code=1).err
    assert not Path("v").exists()


def test_wheels_are_offered_only_libraries_that_shadow_neither_their_own_nor_the_systems(carry, channel, install):
    names = ["libunheard.so.1", "libcudart.so.12", "libgomp.so.1", "libm.so.6"]
    channel.add("libraries", "1.0", {f"lib/{name}": "code" for name in names})
    carry("libraries")

    install("b")

    assert activated('ls "$LD_LIBRARY_PATH"') == "libunheard.so.1"


def test_a_second_run_changes_nothing(carry, install):
    carry("python")
    install("b")
    before = snapshot("v", state=False)

    assert not install("b").json["changed"]
    assert snapshot("v", state=False) == before


def test_an_update_needs_no_base_keeps_the_users_files_and_rolls_back(carry, channel, install, bundle):
    channel.add("tool", "1.0", command("tool", "one"))
    carry("tool")
    channel.add("tool", "2.0", command("tool", "two"))
    carry("tool=2", flags=["--base", "b"], o="update")
    install("b")
    shutil.rmtree("b")
    Path("v/programs/share/my.data").write_text("mine")

    install("update")

    assert activated("tool") == "two"
    assert Path("v/programs/share/my.data").read_text() == "mine"
    bundle("rollback", "--venv", "v")
    assert activated("tool") == "one"


def test_another_bundles_program_stays_unless_exact_is_given(carry, channel, install):
    for name in ("first", "second"):
        channel.add(name, "1.0", command(name, name))
        carry(name, o=name)
        install(name)
    assert activated("first; second").split() == ["first", "second"]

    install("second", "--exact")

    assert not Path("v/programs/bin/first").exists()


def test_status_names_an_edited_program_and_install_repairs_it(carry, channel, install, bundle):
    channel.add("tool", "1.0", command("tool", "one"))
    carry("tool")
    install("b")
    Path("v/programs/bin/tool").write_text("#!/bin/sh\necho edited\n")

    assert "bin/tool" in bundle("status", "--venv", "v", code=5).err
    install("b")
    assert activated("tool") == "one"


def test_a_failure_to_link_leaves_no_new_folder_and_an_old_one_as_it_was(carry, channel, install):
    channel.add("unlinkable", "1.0")
    carry("unlinkable", o="bad")
    carry("python")

    assert "a post-link script failed" in install("bad", code=1).err
    assert not Path("v").exists()
    install("b")
    before = snapshot("v")
    install("bad", code=1)
    assert snapshot("v") == before


def test_a_damaged_package_is_never_linked(carry, channel, install):
    published = channel.add("tool", "1.0", command("tool", "one"))
    carry("tool")
    flip(f"b/programs/linux-64/{published.filename}", 20)

    assert published.filename in install("b", code=5).err
    assert not Path("v").exists()


def test_a_path_that_conda_cannot_take_is_refused_before_any_work(carry, bundle):
    carry("python")
    assert "choose another folder" in bundle("install", "b", "--venv", "it's", code=2).err
    assert not Path("it's").exists()


def test_a_rehearsal_has_the_programs_on_path(carry, channel, pypi):
    channel.add("tool", "1.0", command("tool", "one"))
    pypi.add(wheel("app", "2.0", files={"app/__init__.py": "import subprocess; subprocess.run('tool', check=True)"}))
    # In the rehearsal's bare environment, the fake Python's own `python3` would be the system's.
    channel.add("python", "3.11.99", {"bin/python": f'#!/bin/sh\nexec {shutil.which("python3")} "$@"\n'})

    (record,) = carry("tool", flags=["--rehearse"]).json["rehearsals"]

    assert record["passed"] == ["import app"]


def test_a_layered_venv_uses_the_lower_layers_programs_and_links_its_own_from_their_archives(carry, channel, bundle):
    channel.add("tool", "1.0", command("tool", "one") | {"etc/conda/env_vars.d/tool.json": '{"TOOL": "set"}'})
    channel.add("other", "1.0", command("other", "two"))
    carry("tool", o="whole")
    bundle("install", "whole", "--venv", "shared")

    bundle("install", "whole", "--venv", "v", "--layer-on", "shared")
    assert not Path("v/programs").exists()
    assert activated("tool; echo $TOOL").split() == ["one", "set"]

    carry("tool", "other", flags=["--base", "whole"])
    bundle("install", "b", "--venv", "v")
    assert activated("tool; other").split() == ["one", "two"]
    bundle("status", "--venv", "v")
