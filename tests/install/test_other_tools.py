"""Replacing a package however it was installed, so that none of it stays."""

import json
import os
from pathlib import Path

import pytest

from tests.fakes.archives import wheel, zipped
from tests.helpers import evaluate, site_of, snapshot
from tests.install.other_tools import install_as

pytestmark = pytest.mark.skipif(os.name == "nt", reason="lays out a POSIX environment")
PKG_INFO = "Metadata-Version: 1.1\nName: app\nVersion: 1\n"
MODULES = {"app/__init__.py": "__version__ = '1'", "app/old.py": ""}
LAUNCHER = {"../../../bin/old": ""}
ENTRY_POINTS = "[console_scripts]\nold = app.old:main\n"
# By path from site-packages. SITE stands for that folder's path from the environment.
LAYOUTS = {
    "an egg-info that lists its files": {
        **MODULES,
        **LAUNCHER,
        "app-1-py3.11.egg-info/PKG-INFO": PKG_INFO,
        "app-1-py3.11.egg-info/installed-files.txt": "../app/__init__.py\n../app/old.py\n../../../../bin/old\n",
    },
    "an egg-info that names its modules": {
        **MODULES,
        **LAUNCHER,
        "app-1.egg-info/PKG-INFO": PKG_INFO,
        "app-1.egg-info/top_level.txt": "app\n",
        "app-1.egg-info/entry_points.txt": ENTRY_POINTS,
    },
    "conda's, with no RECORD": {
        **MODULES,
        "app-1.dist-info/METADATA": PKG_INFO,
        "../../../conda-meta/app-1-0.json": json.dumps(
            {"name": "app", "files": [f"SITE/{name}" for name in (*MODULES, "app-1.dist-info/METADATA")]}
        ),
    },
    "an egg folder": {
        **{f"app-1-py3.11.egg/{name}": content for name, content in MODULES.items()},
        **LAUNCHER,
        "app-1-py3.11.egg/EGG-INFO/PKG-INFO": PKG_INFO,
        "app-1-py3.11.egg/EGG-INFO/entry_points.txt": ENTRY_POINTS,
        "easy-install.pth": "./app-1-py3.11.egg\n",
    },
    "a zipped egg": {
        "app-1-py3.11.egg": zipped({**MODULES, "EGG-INFO/PKG-INFO": PKG_INFO}),
        "easy-install.pth": "./app-1-py3.11.egg\n",
    },
    "an egg-link": {
        **{f"../../../../project/{name}": content for name, content in MODULES.items()},
        "../../../../project/app.egg-info/PKG-INFO": PKG_INFO,
        "app.egg-link": "../../../../project\n.",
        "easy-install.pth": "../../../../project\n",
    },
}


def lay_out(files):
    site = site_of("v")
    for name, content in files.items():
        path = Path(os.path.normpath(site / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = content.replace("SITE", site.relative_to("v").as_posix()).encode()
        path.write_bytes(content)


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_it_is_replaced_whole_and_comes_back_whole(put, bundle, empty_venv, files):
    lay_out(files)
    before, project = snapshot("v"), snapshot("project")
    assert put(wheel("app", "2")).json["changes"] == [
        {"name": "app", "action": "replace", "previous": "1", "version": "2"}
    ]
    assert evaluate("v", "import app, sys; print(app.__version__, 'project' in str(sys.path))") == "2 False"
    left = snapshot("v", state=False)
    assert not [name for name in left if Path(name).stem == "old" or ".egg" in name or "app-1." in name]
    assert snapshot("project") == project
    bundle("status", "--venv", "v")

    bundle("rollback", "--venv", "v")
    assert snapshot("v") == before


@pytest.mark.parametrize("marker", ["app-1.dist-info/METADATA", "app-1.egg-info"])
def test_one_whose_files_nothing_lists_is_refused_with_nothing_changed(put, empty_venv, marker):
    lay_out({**MODULES, marker: PKG_INFO})
    before = snapshot("v")
    assert "does not say which files belong to it" in put(wheel("app", "2"), code=1).err
    assert snapshot("v") == before


def test_two_versions_that_an_interrupted_tool_left_both_go(put, empty_venv):
    install_as("pip", wheel("app", "0", files={"app/older.py": ""}))
    install_as("pip", wheel("app", "1", files={"app/old.py": ""}))
    put(wheel("app", "2"))
    assert sorted(os.listdir(site_of("v"))) == ["app", "app-2.dist-info"]
    assert os.listdir(site_of("v") / "app") == ["__init__.py"]
