"""Poetry's versions, its tables in a pyproject.toml, and its locks of every age."""

import pytest

from bundler.request.readers.poetry_versions import alternatives
from bundler.target.model import Target
from tests.fakes.archives import wheel
from tests.helpers import LINUX, notes, versions
from tests.request.files import project, wanted, write

WINDOWS = Target("windows-x86_64", "3.9")


@pytest.mark.parametrize(
    ("written", "meaning"),
    [
        ("^1.2.3", ["<2,>=1.2.3"]),
        ("^0.2.3", ["<0.3,>=0.2.3"]),
        ("^0.0.3", ["<0.0.4,>=0.0.3"]),
        ("^0.0", ["<0.1,>=0.0"]),
        ("^0", ["<1,>=0"]),
        ("^2.0.1+cu117", ["<3,>=2.0.1"]),
        ("~1.2.3", ["<1.3,>=1.2.3"]),
        ("~1", ["<2,>=1"]),
        ("~=1.2", ["~=1.2"]),
        ("1.2.*", ["==1.2.*"]),
        ("1.2.3", ["==1.2.3"]),
        ("*", [""]),
        (">= 1.2 < 2, != 1.5", ["!=1.5,<2,>=1.2"]),
        ("^2 || ^1.4", ["<3,>=1.4"]),
        ("<1.5 || >1.5", ["<1.5", ">1.5"]),
    ],
)
def test_poetrys_versions_in_the_standards_spelling(written, meaning):
    assert list(map(str, alternatives(written))) == meaning


OLDER_TABLES = """
    [tool.poetry]
    name = "app"
    [tool.poetry.dependencies]
    python = "^3.9"
    top = {version = "^1.0", extras = ["fast"]}
    split = [{version = "1.0", python = "<3.10"}, {version = "2.0", python = ">=3.10"}]
    win = {version = "*", platform = "win32"}
    plot = {version = "*", optional = true}
    [tool.poetry.extras]
    charts = ["plot"]
    [tool.poetry.dev-dependencies]
    tester = "*"
"""


def test_the_older_table_of_dependencies():
    path = write("pyproject.toml", OLDER_TABLES, '[tool.poetry.group.docs.dependencies]\nsphinx = "~7.1"')
    assert wanted(path) == ["split==2.0", "top[fast]<2,>=1.0"]
    assert wanted(path, WINDOWS) == ["split==1.0", "top[fast]<2,>=1.0", "win"]
    chosen = wanted(path, extra="charts", group=["dev", "docs"])
    assert chosen == ["plot", "sphinx<7.2,>=7.1", "split==2.0", "tester", "top[fast]<2,>=1.0"]


def test_poetrys_table_only_adds_to_the_standard_one():
    path = project(["lib>=1", "other"], '[tool.poetry.dependencies]\nlib = "<3"\nunlisted = "*"')
    assert wanted(path) == ["lib<3,>=1", "other"]


def test_poetrys_python_is_held_against_the_target(fetch):
    path = write("pyproject.toml", '[tool.poetry.dependencies]\npython = ">=3.8,<3.11"\nlib = "*"')
    assert "give --python 3.10" in fetch("none", "-r", path, *LINUX, code=3).err


def test_a_range_that_is_narrowed_gets_a_warning(pypi, plan):
    pypi.add(wheel("lib", "3.0"))
    path = write("pyproject.toml", '[tool.poetry.dependencies]\nlib = "^1 || ^3"')
    assert "only the newest of separate ranges" in notes(plan("none", "-r", path), warning=True)


# Each release: what Poetry 2 writes of it, and what every Poetry does.
LOCKED = {
    "top 1.0": (
        'groups = ["main"]',
        '[package.dependencies]\nspeed = {version = ">=1", optional = true, markers = "extra == \'fast\'"}\n'
        '[package.extras]\nfast = ["speed (>=1)"]',
    ),
    "speed 1.0": ('groups = ["main"]', ""),
    "split 1.0": ('groups = ["main"]\nmarkers = \'python_version < "3.10"\'', ""),
    "split 2.0": ('groups = ["main", "dev"]\nmarkers = {main = \'python_version >= "3.10"\'}', ""),
    "win 1.0": ('groups = ["main"]\nmarkers = \'sys_platform == "win32"\'', ""),
    "plot 1.0": ('groups = ["main"]\nmarkers = \'extra == "charts"\'', "optional = true"),
    "tester 1.0": ('groups = ["dev"]', 'category = "dev"'),
}


def write_lock(version, releases=LOCKED):
    entries, apart = [], []
    for release, (since_2, always) in releases.items():
        archive = wheel(*release.split())
        files = f'[{{file = "{archive.filename}", hash = "sha256:{archive.sha256}"}}]'
        name, number = release.split()
        entries += ["[[package]]", f'name = "{name}"', f'version = "{number}"', 'python-versions = "*"']
        entries += [f"files = {files}" * (version != "1.1"), since_2 * (version == "2.1"), always]
        apart += [f"{name} = {files}"] * (version == "1.1" and release != "split 1.0")
    metadata = f'[metadata]\nlock-version = "{version}"\npython-versions = "^3.9"\ncontent-hash = "0"'
    return write("poetry.lock", *entries, '[extras]\ncharts = ["plot"]', metadata, "[metadata.files]", *apart)


@pytest.mark.parametrize("version", ["1.1", "2.0", "2.1"])
def test_a_lock_gives_the_targets_releases(version):
    write("pyproject.toml", OLDER_TABLES)
    lock = write_lock(version)
    assert wanted(lock) == ["speed==1.0", "split==2.0", "top==1.0"]
    assert wanted(lock, WINDOWS) == ["speed==1.0", "split==1.0", "top==1.0", "win==1.0"]
    assert set(wanted(lock, extra="charts", group="dev")) - set(wanted(lock)) == {"plot==1.0", "tester==1.0"}


@pytest.mark.parametrize("version", ["1.1", "2.1"])
def test_a_lock_gives_only_its_own_bytes(pypi, plan, fetch, version):
    lock = write_lock(version, {"lib 1.0": ('groups = ["main"]', "")})
    pypi.add(wheel("lib", files={"lib/changed.py": ""}), wheel("lib", "2.0"))
    assert "which no --hash allows" in fetch("-r", lock, code=5).err
    pypi.entries["lib"].clear()
    pypi.add(wheel("lib"), wheel("lib", "2.0"))
    assert versions(plan("-r", lock)) == {"lib": "1.0"}


def test_an_old_lock_without_its_project_is_read_with_a_warning(pypi, plan):
    pypi.add(*(wheel(*release.split()) for release in LOCKED))
    result = plan("-r", write_lock("1.1", {name: LOCKED[name] for name in ("split 2.0", "plot 1.0", "tester 1.0")}))
    assert versions(result) == {"split": "2.0"}
    assert "keep its pyproject.toml beside it" in notes(result, warning=True)


def test_a_locked_package_comes_from_its_own_source(private, plan):
    source = f'[package.source]\ntype = "legacy"\nurl = "{private.url}"\nreference = "corp"'
    result = plan("-r", write_lock("2.1", {"acme-core 1.0": ('groups = ["main"]', source)}))
    assert result["files"][0]["url"].startswith(private.server.url)


def test_what_was_locked_from_pypi_comes_from_whichever_index_has_those_bytes(pypi, private, plan):
    pypi.add(wheel("acme-core", "2.0"))
    lock = write_lock("2.1", {"acme-core 2.0": ('groups = ["main"]', "")})
    assert versions(plan("-r", lock, "--extra-index-url", private.url)) == {"acme-core": "2.0"}


def test_a_lock_of_an_unknown_version_is_refused(fetch):
    assert "`poetry export`" in fetch("-r", write_lock("3.0"), code=2).err


BY_EXTRA = """acme-core = [
    {version = "*", source = "corp", markers = "extra == 'corp'", optional = true},
    {version = "*", markers = "extra != 'corp'"},
]"""


def explicit_source(private):
    return f'[[tool.poetry.source]]\nname = "corp"\nurl = "{private.url}"\npriority = "explicit"'


def test_a_source_may_depend_on_an_extra(private, plan):
    own_tables = ("[tool.poetry.dependencies]", BY_EXTRA, explicit_source(private))
    legacy = write("old/pyproject.toml", *own_tables, '[tool.poetry.extras]\ncorp = ["acme-core"]')
    standard = project(["acme-core"], 'optional-dependencies.corp = ["acme-core"]', *own_tables)
    for path in (legacy, standard):
        assert versions(plan("none", "-r", path, "--extra", "corp")) == {"acme-core": "1.0"}
    assert versions(plan("none", "-r", standard)) == {"acme-core": "9.0"}
    assert wanted(legacy) == []  # to Poetry, whatever an extra lists is optional


def test_a_marker_of_the_project_may_test_several_extras():
    extras = """optional-dependencies = {cpu = ["slow; extra == 'cpu' and extra != 'gpu'"], gpu = ["fast"]}"""
    assert wanted(project([], extras), extra="cpu") == ["slow"]
    assert wanted(project([], extras), extra="cpu,gpu") == ["fast"]


def test_a_source_in_a_group_that_is_not_taken_still_keeps_a_namesake_out(pypi, private, plan):
    pypi.add(wheel("top", requires=["acme-core"]))
    group = '[tool.poetry.group.dev.dependencies]\nacme-core = {version = "*", source = "corp"}'
    assert versions(plan("none", "-r", project(["top"], group, explicit_source(private))))["acme-core"] == "1.0"
