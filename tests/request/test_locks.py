"""uv.lock and pylock.toml as uv writes them, and Pipfile.lock."""

import json
import sys
from pathlib import Path

import pytest

from bundler.errors import UsageError
from bundler.net.index import PYPI
from bundler.request.model import Request
from bundler.request.reading import read_r_requirements
from bundler.target.model import Target
from tests.fakes.archives import family_wheel, sdist, wheel
from tests.helpers import LINUX, notes, shell, versions
from tests.request.files import LINUX_311, project, wanted, write

WINDOWS = Target("windows-x86_64", "3.9")


def uv(pypi, *arguments):
    return shell(sys.executable, "-m", "uv", *arguments, "--python", sys.executable, "--default-index", pypi.url).out


def lock(pypi, dependencies, *tables):
    project(dependencies, 'requires-python = ">=3.9"', *tables)
    uv(pypi, "lock")
    return "uv.lock"


def test_a_uv_lock_gives_what_uv_itself_exports(pypi):
    pypi.add(wheel("top", requires=["win; os_name == 'nt'", "speed; extra == 'fast'", "unused; extra == 'other'"]))
    pypi.add(*(wheel(name) for name in ("win", "speed", "unused", "tester")), wheel("split", "1"))
    pypi.add(wheel("split", "2"), requires_python=">=3.10")
    pypi.add(wheel("engine", "1"), wheel("engine", "2"), wheel("plugin", requires=["engine"]))
    tables = """
        optional-dependencies = {old = ["engine==1", "plugin"], new = ["engine==2", "plugin"]}
        [dependency-groups]
        test = ["tester"]
        [tool.uv]
        conflicts = [[{extra = "old"}, {extra = "new"}]]
    """
    path = lock(pypi, ["top[fast]", "split"], tables)
    assert wanted(path) == ["speed==1.0", "split==2", "top==1.0"]
    for flags in ({"extra": "old"}, {"extra": "new", "group": "test"}):
        choices = [f"--{key}={value}" for key, value in flags.items()]
        write("exported.txt", uv(pypi, "export", "--frozen", "--no-emit-project", *choices))
        for target in (LINUX_311, WINDOWS):
            assert wanted(path, target, **flags) == wanted("exported.txt", target)


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml"])
def test_a_lock_gives_its_releases_and_nothing_newer_or_more(pypi, plan, name):
    pypi.add_cu117()
    pypi.add(wheel("top", requires=["torch==2.0.1"]))
    lock(pypi, ["top"])
    uv(pypi, "export", "--frozen", "-o", "pylock.toml")
    pypi.add(wheel("top", "2.0"))
    result = plan("-r", name, *LINUX)
    assert versions(result) == {"top": "1.0", "torch": "2.0.1", "triton": "2.0.0"}
    assert result["environments"][0]["backend"] == "cu117"
    Path(name).rename("renamed")
    assert plan("-r", "renamed", *LINUX)["files"] == result["files"]


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml"])
def test_a_lock_with_a_torch_for_each_system_gives_each_its_own(pypi, torch_index, fetch, name):
    pypi.add_cu117()
    torch_index.add_build("cu118", "2.0.1", vision="0.15.2", hashed=False)
    source = "{index = 'gpu', marker = \"sys_platform == 'linux'\"}"
    sources = f"[tool.uv.sources]\ntorch = {source}\ntorchvision = {source}"
    index = f'[[tool.uv.index]]\nname = "gpu"\nurl = "{torch_index.url}/cu118"\nexplicit = true'
    lock(pypi, ["torch==2.0.1", "torchvision==0.15.2"], sources, index)
    uv(pypi, "export", "--frozen", "-o", "pylock.toml")
    assert versions(fetch("-r", name, *LINUX).json) == {"torch": "2.0.1+cu118", "torchvision": "0.15.2+cu118"}
    on_mac = fetch("-r", name, "--platform", "macos-arm64", "--python", "3.11", "--dry-run").json
    assert (on_mac["environments"][0]["backend"], versions(on_mac)["torch"]) == ("cpu", "2.0.1")


def test_a_locks_torch_is_held_against_the_backend_but_not_as_a_constraint(pypi, torch_index, fetch, plan):
    pypi.add(family_wheel("torch", "2.0.1", "cu117", ["nvidia-cublas-cu11==1"]), wheel("numpy", "1.20"))
    pypi.add(wheel("nvidia-cublas-cu11", "1"))
    path = lock(pypi, ["torch", "numpy"])
    pypi.add(wheel("numpy", "1.26"), wheel("nvidia-cublas-cu11", "2"))
    torch_index.add_build("cu118", "2.0.1", requires=["nvidia-cublas-cu11==2"])
    assert "give the project to -r and uv.lock to -c" in fetch("cu118", "-r", path, *LINUX, code=2).err
    result = plan("cu118", "-r", "pyproject.toml", "-c", path, *LINUX)
    assert versions(result) == {"torch": "2.0.1+cu118", "nvidia-cublas-cu11": "2", "numpy": "1.20"}
    assert not notes(result, warning=True)


def test_what_a_uv_lock_overrode_stays_overridden(pypi, fetch):
    pypi.add(wheel("top", requires=["old<2", "unwanted"]), wheel("old", "1"), wheel("old", "2"), wheel("unwanted"))
    path = lock(pypi, ["top"], '[tool.uv]\noverride-dependencies = ["old>=2", "unwanted; os_name == \'never\'"]')
    assert versions(fetch("-r", path).json) == {"top": "1.0", "old": "2"}
    assert versions(fetch("--locked", path).json) == {"top": "1.0", "old": "2"}


def test_a_locked_release_that_is_only_source_is_built_when_asked(pypi, fetch, plan):
    source = pypi.add(sdist(wheel("raw")))
    raw = f'name = "raw"\nversion = "1.0"\nsource = {{ registry = "{pypi.url}" }}'
    app = 'name = "app"\nsource = { virtual = "." }\ndependencies = [{ name = "raw" }]'
    path = write(
        "uv.lock", "version = 1", "[[package]]", app, "[[package]]", raw, f'sdist.hash = "sha256:{source.sha256}"'
    )
    assert "hint: add --build-sdists to build raw here" in fetch("-r", path, code=3).err
    assert versions(plan("-r", path, "--build-sdists")) == {"raw": "1.0"}


def test_a_lock_for_other_machines_says_which(pypi, fetch):
    pypi.add(wheel("lib"))
    path = lock(pypi, ["lib"], "[tool.uv]\nenvironments = [\"sys_platform == 'darwin'\"]")
    assert "it is for sys_platform == 'darwin'" in fetch("-r", path, *LINUX, code=3).err


def write_pipfile_lock(default, develop=None, sources=()):
    meta = {"pipfile-spec": 6, "requires": {"python_version": "3.10"}, "sources": list(sources)}
    return write("Pipfile.lock", json.dumps({"_meta": meta, "default": default, "develop": develop or {}}, indent=4))


def test_a_pipfile_lock_gives_its_categories_where_their_markers_hold():
    default = {
        "Lib": {"version": "==1.0"},
        "win": {"version": "==1.0", "sys_platform": "== 'win32'"},
        "socks": {"version": "==1.0", "markers": "extra == 'socks' and python_version >= '3.10'"},
        "app": {"editable": True, "path": "."},
    }
    path = write_pipfile_lock(default, {"lib": {"version": "==2.0"}, "tester": {"version": "==1.0"}})
    assert wanted(path) == ["lib==1.0", "socks==1.0"]
    assert wanted(path, WINDOWS, group="dev") == ["lib==1.0", "tester==1.0", "win==1.0"]


def test_what_pipenv_did_not_resolve_for_another_platform_is_any_release_there():
    other = {"markers": "sys_platform == 'win32'"}
    path = write_pipfile_lock({"lib": {"version": "==1.0"}, "win": {"version": "*", **other}, "bare": other})
    assert wanted(path) == ["lib==1.0"]
    assert wanted(path, WINDOWS) == ["bare", "lib==1.0", "win"]


def test_pypi_is_asked_only_if_a_pipfile_lock_took_something_from_it(private, pypi, plan):
    pypi.add(wheel("lib"))
    sources = [{"name": "corp", "url": private.url}, {"name": "pypi", "url": PYPI}]
    default = {"acme-core": {"version": "==1.0"}}
    private.add(wheel("acme-util"))
    assert "acme-util" in versions(plan("none", "acme-util", "-r", write_pipfile_lock(default, sources=sources)))
    assert not pypi.server.seen
    default["lib"] = {"version": "==1.0", "index": "pypi"}
    assert versions(plan("-r", write_pipfile_lock(default, sources=sources))) == {"acme-core": "1.0", "lib": "1.0"}


def test_a_pipfile_lock_gives_its_python_its_sources_and_its_hashes(private, plan, fetch, monkeypatch):
    monkeypatch.setenv("CORP", private.url)
    sources = [{"name": "corp", "url": "$CORP"}]
    entry = {"version": "==1.0", "index": "corp", "hashes": [f"sha256:{wheel('acme-core').sha256}"]}
    result = plan("-r", write_pipfile_lock({"acme-core": entry}, sources=sources))
    assert (versions(result), result["environments"][0]["target"]["python"]) == ({"acme-core": "1.0"}, "3.10")
    entry["hashes"] = [f"sha256:{'0' * 64}"]
    fetch("-r", write_pipfile_lock({"acme-core": entry}, sources=sources), code=5)


def test_a_lock_that_lacks_what_this_target_needs_says_what_to_add(pypi, fetch, plan):
    pypi.add(wheel("lib", requires=["colorama; os_name == 'nt'"]), wheel("colorama"))
    flags = ["-r", write_pipfile_lock({"lib": {"version": "==1.0"}}), "--platform", "windows"]
    assert "add them to the command: `fetch none colorama" in fetch(*flags, code=3).err
    assert set(versions(plan("none", "colorama", *flags))) == {"lib", "colorama"}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("uv.lock", "version = 2", "not a uv.lock of version 1"),
        ("uv.lock", 'version = 1\n[[package]]\nname = "a"\nsource = {}', "source is of no kind"),
        ("pylock.toml", 'lock-version = "1.0"', "not a valid pylock.toml"),
        ("pdm.lock", "[metadata]", "not a pdm.lock of version 3 or 4"),
        ("pixi.lock", "version: 3", "not a pixi.lock of version 4 to 7"),
        ("pixi.lock", "version: 6\n<<<<<<< HEAD\na: [", "not valid YAML"),
        ("pixi.lock", "[" * 500, "nested more than"),
        ("poetry.lock", "", "poetry.lock is empty"),
        ("Pipfile.lock", "{", "not valid JSON"),
        ("Pipfile.lock", '{"default": {"a": {}}}', "default.a.version is missing"),
    ],
    ids=lambda value: value[:30],
)
def test_a_damaged_lock_gets_one_message(fetch, name, content, words):
    assert words in fetch("-r", write(name, content), code=2).err


def test_a_lock_that_a_package_disagrees_with_is_taken_with_a_warning(pypi, fetch, plan):
    pypi.add(wheel("top", requires=["old<2", "far @ https://example.invalid/far-1.0-py3-none-any.whl"]))
    pypi.add(wheel("old", "1"), wheel("old", "2"), wheel("far"))
    path = write_pipfile_lock({"top": {"version": "==1.0"}, "old": {"version": "==2"}, "far": {"version": "==1.0"}})
    for result in (plan("-r", path), fetch("-r", path).json):
        assert versions(result) == {"top": "1.0", "old": "2", "far": "1.0"}
        assert notes(result, warning=True) == "top 1.0 needs old<2, and the bundle has old 2"


def write_renv_lock(**packages):
    r = {"Version": "4.3.1", "Repositories": [{"Name": "CRAN", "URL": "https://cran.example.invalid"}]}
    return write("renv.lock", json.dumps({"R": r, "Packages": packages}))


def test_a_renv_lock_gives_its_packages_its_r_and_its_repository():
    path = write_renv_lock(luz={"Version": "0.4.0", "Source": "Repository", "Repository": "RSPM"})
    inputs = read_r_requirements(Request(requirement_files=path))
    assert inputs.r_packages == ["luz==0.4.0"]
    assert (inputs.target_defaults["r_version"].value, inputs.cran_url.value) == (
        "4.3.1",
        "https://cran.example.invalid",
    )


def test_an_r_package_from_elsewhere_is_never_taken_from_cran():
    path = write_renv_lock(luz={"Version": "0.4.0", "Source": "GitHub"})
    with pytest.raises(UsageError, match=r"luz 0\.4\.0: it comes from GitHub"):
        read_r_requirements(Request(requirement_files=path))


@pytest.mark.parametrize("name", ["uv.lock", "pyproject.toml"])
@pytest.mark.parametrize("version", ["", 'version = "1"'])
def test_dependency_metadata_takes_the_place_of_a_wheels_own(pypi, fetch, monkeypatch, name, version):
    monkeypatch.delenv("UV_NO_CONFIG")
    pypi.add(wheel("top", requires=["unpublished"]), wheel("forgotten"))
    lock(pypi, ["top"], '[[tool.uv.dependency-metadata]]\nname = "top"\nrequires-dist = ["forgotten"]', version)
    result = fetch("none", "-r", name).json
    assert versions(result) == {"top": "1.0", "forgotten": "1.0"}
    assert "took the requirements of top from" in notes(result)


def test_a_members_conflicting_extra_is_followed_from_the_root(pypi, fetch):
    pypi.add(wheel("accel"), wheel("plain"))
    extras = 'optional-dependencies = {cpu = ["plain"], gpu = ["accel"]}'
    conflict = '[tool.uv]\nconflicts = [[{extra = "cpu"}, {extra = "gpu"}]]'
    project([], extras, conflict, name="lib", path="lib/pyproject.toml")
    workspace = '[tool.uv]\nworkspace.members = ["lib"]\nsources.lib.workspace = true'
    path = lock(pypi, ["lib"], 'optional-dependencies = {gpu = ["lib[gpu]"], slow = ["lib[cpu]"]}', workspace)
    assert wanted(path, extra="gpu") == ["accel==1.0"]
    assert wanted(path, extra="slow") == ["plain==1.0"]
    for name in (path, "pyproject.toml"):
        error = fetch("none", "-r", name, "--extra", "gpu,slow", code=2).err
        assert "the extra cpu of lib and the extra gpu of lib conflict" in error


def test_a_locked_package_may_need_the_project_itself(pypi, fetch):
    pypi.add(wheel("plugin", requires=["app"]), wheel("app", "9"))
    assert versions(fetch("-r", lock(pypi, ["plugin"])).json) == {"plugin": "1.0"}
