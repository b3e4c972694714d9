"""pixi.toml, [tool.pixi] and pixi.lock."""

import pytest
import yaml

from bundler.target.model import Target
from tests.fakes.archives import wheel
from tests.helpers import LINUX, notes, versions
from tests.request.files import project, wanted, write

WINDOWS = Target("windows-x86_64", "3.11")
MAC = Target("macos-arm64", "3.11", macos="14.0")
WORKSPACE = '[workspace]\nchannels = ["conda-forge"]\nplatforms = ["linux-64", "osx-arm64", "win-64"]'


def manifest(*parts):
    return write("pixi.toml", WORKSPACE, *parts)


def test_both_kinds_of_dependency_in_each_of_their_forms():
    path = manifest(
        """
        [dependencies]
        any = "*"
        exact = "1.2"
        matplotlib-base = { version = "3.8.*", channel = "conda-forge" }
        ffmpeg = "*"
        [host-dependencies]
        cython = ">=3"
        [pypi-dependencies]
        plain = "*"
        "dotted.name" = { version = ">=1", extras = ["Fast"] }
        marked = { version = "*", env-markers = "sys_platform == 'win32'" }
        far = { url = "https://example.invalid/far-1.0-py3-none-any.whl" }
        """
    )
    far = "far @ https://example.invalid/far-1.0-py3-none-any.whl"
    expected = ["any", "cython>=3", "dotted-name[fast]>=1", "exact==1.2", far, "matplotlib==3.8.*", "plain"]
    assert wanted(path) == expected


def test_a_targets_table_replaces_within_a_feature_and_features_add_up():
    path = manifest(
        """
        [dependencies]
        pkg = "==1"
        [target.unix.dependencies]
        pkg = "==2"
        [target.osx-arm64.dependencies]
        pkg = "==3"
        [target.win.pypi-dependencies]
        wmi = "*"
        [feature.test.dependencies]
        pkg = "<9"
        [feature.lint.pypi-dependencies]
        linter = "*"
        [environments]
        test = ["test"]
        lint = { features = ["lint"], no-default-feature = true }
        """
    )
    assert [wanted(path), wanted(path, MAC), wanted(path, WINDOWS)] == [["pkg==2"], ["pkg==3"], ["pkg==1", "wmi"]]
    assert wanted(path, group="test") == ["pkg<9", "pkg==2"]
    assert wanted(path, group="lint") == ["linter"]


def test_the_default_environment_gives_its_python_and_the_other_files_are_named(pypi, plan, fetch):
    pypi.add(wheel("ty"))
    project(["lib"])
    path = manifest(
        """
        [dependencies]
        python = ">=3.10,<3.14"
        ty = "*"
        [feature.old.dependencies]
        python = "3.10.*"
        [feature.new.dependencies]
        python = "~=3.13.0"
        [environments]
        default = { features = ["old"], solve-group = "default" }
        new = ["new"]
        """
    )
    result = plan("none", "-r", path)
    assert (versions(result), result["environments"][0]["target"]["python"]) == ({"ty": "1.0"}, "3.10")
    assert "--group NAME takes another, of new" in notes(result)
    assert "did not use pyproject.toml" in notes(result)
    assert plan("none", "-r", path, "--group", "new")["environments"][0]["target"]["python"] == "3.13"
    assert "separate environments" in fetch("none", "-r", path, "--group", "new,default", code=2).err
    assert "choose from default and new" in fetch("none", "-r", path, "--group", "old", code=2).err


def test_in_a_pyproject_each_extra_and_group_is_a_feature():
    path = project(
        ["lib"],
        """
        optional-dependencies = { plot = ["plotter"], gpu = ["accel"] }
        [dependency-groups]
        test = ["tester"]
        docs = ["writer"]
        [tool.pixi.workspace]
        channels = ["conda-forge"]
        platforms = ["linux-64"]
        [tool.pixi.dependencies]
        pytables = "*"
        [tool.pixi.environments]
        dev = ["plot", "test"]
        docs = { features = ["docs"], no-default-feature = true }
        """,
    )
    assert wanted(path) == ["lib", "tables"]
    assert wanted(path, group="dev") == ["lib", "plotter", "tables", "tester"]
    assert wanted(path, group="docs") == ["writer"]
    assert wanted(path, group="test", extra="gpu") == ["accel", "lib", "tables", "tester"]


def test_the_project_itself_stands_for_what_it_needs():
    project(["lib"], 'optional-dependencies = { plot = ["plotter"] }')
    path = manifest('[pypi-dependencies]\napp = { path = "./", editable = true, extras = ["plot"] }')
    assert wanted(path) == ["lib", "plotter"]


@pytest.mark.parametrize(
    "tables",
    [
        '[pypi-dependencies]\nacme-core = { version = "*", index = "URL" }',
        '[pypi-dependencies]\nacme-core = "*"\n[pypi-options]\nextra-index-urls = ["URL"]',
        '[pypi-dependencies]\nacme-core = "*"\n[workspace.pypi-options]\nindex-url = "URL"',
    ],
)
def test_a_private_package_comes_from_its_index(private, plan, tables):
    assert versions(plan("none", "-r", manifest(tables.replace("URL", private.url)))) == {"acme-core": "1.0"}


def test_constraints_limit_and_overrides_replace(pypi, plan):
    pypi.add(wheel("top", requires=["a", "b<2"]), wheel("a", "1"), wheel("a", "2"), wheel("b", "1"), wheel("b", "2"))
    tables = (
        '[dependencies]\ntop = "*"\n[constraints]\na = "<2"\nc = "*"\n[pypi-options.dependency-overrides]\nb = ">=2"'
    )
    assert versions(plan("none", "-r", manifest(tables))) == {"top": "1.0", "a": "1", "b": "2"}


def test_each_platform_has_its_own_backend(pypi, plan):
    pypi.add_cu117()
    tables = (
        '[target.linux.dependencies]\npytorch = "*"\npytorch-cuda = "11.7.*"\n[target.win.dependencies]\ncpuonly = "*"'
    )
    assert plan("-r", manifest(tables), *LINUX)["environments"][0]["backend"] == "cu117"


def conda(filename, *depends, **more):
    return {"conda": f"https://channel.invalid/conda-forge/linux-64/{filename}.conda", "depends": list(depends), **more}


def from_pypi(built):
    name, version = built.filename.split("-")[:2]
    url = f"https://mirror.invalid/packages/aa/bb/{'c' * 60}/{built.filename}"
    return {"pypi": url, "name": name, "version": version, "sha256": built.sha256}


PYTHON = conda("python-3.11.9-h0_0_cpython", "libzlib", "tk")


def lock(version=6, platforms=(), **environments):
    """Each environment is a list of packages for linux-64, or a table of such lists by platform."""
    listed, records = {}, []
    for name, packages in environments.items():
        listed[name] = {"packages": {}}
        for platform, entries in ({"linux-64": packages} if isinstance(packages, list) else packages).items():
            listed[name]["packages"][platform] = [dict([next(iter(entry.items()))]) for entry in entries]
            records += [entry for entry in entries if entry not in records]
    if version < 6:
        for number, record in enumerate(records):
            (kind, location), *rest = record.items()
            records[number] = {"kind": kind, "url" if "://" in location else "path": location, **dict(rest)}
    document = {"version": version, "platforms": list(platforms), "environments": listed, "packages": records}
    return write("pixi.lock", yaml.safe_dump(document, sort_keys=False))


@pytest.mark.parametrize("version", [5, 6, 7])
def test_a_lock_gives_one_environment_for_the_targets_platform(version):
    shared = [PYTHON, from_pypi(wheel("lib")), {"pypi": "./", "name": "app", "version": "1"}]
    default = {"linux-64": [*shared, conda("six-1.16.0-pyh0_0")], "win-64": [*shared, conda("six-1.17.0-pyh0_0")]}
    path = lock(version, default=default, test=[PYTHON, conda("pytest-8.0-pyh0_0")])
    assert wanted(path) == ["lib==1.0", "six==1.16.0"]
    assert wanted(path, WINDOWS) == ["lib==1.0", "six==1.17.0"]
    assert wanted(path, group="test") == ["pytest==8.0"]


def test_a_lock_says_which_packages_are_for_python_and_their_names():
    path = lock(
        default=[
            conda("py-novel-1.0-h0_0", purls=["pkg:pypi/novel?source=hash-mapping"]),
            conda("vendoring-1.0-h0_0", purls=["pkg:pypi/inner", "pkg:pypi/vendoring"]),
            conda("stable-abi-1.0-h0_0", "python", noarch="python"),
            conda("too-new-for-the-map-1.0-pyh0_0", "python", purls=[]),
            conda("program-1.0-h0_0", purls=[]),
        ]
    )
    assert wanted(path) == ["novel==1.0", "stable-abi==1.0", "too-new-for-the-map==1.0", "vendoring==1.0"]


def test_a_lock_names_the_programs_that_are_left_out_and_not_their_libraries(pypi, plan):
    pypi.add(wheel("movie"))
    programs = [conda("ffmpeg-7-h0_0", "x264"), conda("git-2-h0_0"), conda("x264-1-h0_0"), conda("libzlib-1-h0_0")]
    source = {"conda": "./native", "name": "native"}
    result = plan(
        "none", "-r", lock(default=[PYTHON, conda("movie-1.0-pyh0_0", "python", "ffmpeg"), *programs, source])
    )
    assert "not known as a Python package: ffmpeg, git;" in notes(result, warning=True)
    assert "left out native, which pixi builds from source" in notes(result, warning=True)


def test_a_lock_holds_its_hashes_and_gives_its_python_and_platform(pypi, plan, fetch):
    pypi.add(wheel("lib"), wheel("lib", "2"))
    path = lock(default={"osx-arm64": [conda("python-3.12.1-h0_0_cpython"), from_pypi(wheel("lib"))]})
    result = plan("--locked", path)
    target = result["environments"][0]["target"]
    assert (versions(result), target["python"], target["platform"]) == ({"lib": "1.0"}, "3.12", "macos-arm64")
    fetch("-r", lock(default=[{**from_pypi(wheel("lib")), "sha256": "0" * 64}]), code=5)


def test_as_a_constraint_a_lock_holds_its_versions(pypi, plan):
    pypi.add(wheel("a"), wheel("a", "2"), wheel("b"), wheel("b", "2"))
    path = lock(default=[conda("a-1.0-pyh0_0"), from_pypi(wheel("b")), conda("pytorch-cpu-2.0.1-cpu_0")])
    assert versions(plan("none", "a", "b", "-c", path, *LINUX)) == {"a": "1.0", "b": "1.0"}


@pytest.mark.parametrize("flag", ["-r", "-c"])
def test_a_lock_for_other_platforms_is_refused(pypi, fetch, flag):
    path = lock(default={"osx-arm64": [conda("a-1.0-pyh0_0")], "win-64": []})
    assert "is for osx-arm64 and win-64" in fetch("none", "a", flag, path, *LINUX, code=3).err


def test_a_platform_may_have_a_name_of_its_own():
    platforms = [{"name": "gpu-box", "subdir": "linux-64"}]
    assert wanted(lock(7, platforms, default={"gpu-box": [conda("a-1.0-pyh0_0")]})) == ["a==1.0"]


@pytest.mark.parametrize(
    ("location", "url"),
    [
        (
            "git+https://g.invalid/a.git?subdirectory=py&rev=v1#abc123",
            "git+https://g.invalid/a.git@abc123#subdirectory=py",
        ),
        ("git+https://g.invalid/a.git@abc123", "git+https://g.invalid/a.git@abc123"),
        ("direct+https://h.invalid/a-1-py3-none-any.whl", "https://h.invalid/a-1-py3-none-any.whl"),
        ("https://h.invalid/a-1-py3-none-any.whl#sha256=" + "0" * 64, "https://h.invalid/a-1-py3-none-any.whl"),
    ],
)
def test_a_file_from_elsewhere_is_taken_from_there(location, url):
    assert wanted(lock(default=[{"pypi": location, "name": "a", "version": "1"}])) == [f"a @ {url}"]
