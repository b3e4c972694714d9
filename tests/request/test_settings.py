"""No setting that decides where a package comes from is ignored in silence."""

import base64
import json
from datetime import datetime, timezone

import pytest

from tests.fakes.archives import wheel
from tests.fakes.server import Reply
from tests.helpers import notes, versions
from tests.request.files import project, write

UV_SOURCE = """
    [tool.uv.sources]
    acme-core = { index = "corp" }
    [[tool.uv.index]]
    name = "corp"
    url = "URL"
    explicit = true
"""
POETRY_SOURCE = """
    [tool.poetry.dependencies]
    acme-core = { source = "corp" }
    [[tool.poetry.source]]
    name = "corp"
    url = "URL"
    priority = "explicit"
"""


@pytest.fixture(autouse=True)
def uv_reads_its_files(isolated, monkeypatch, tmp_path):
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))


@pytest.mark.parametrize(
    "tables",
    [
        UV_SOURCE,
        POETRY_SOURCE,
        '[[tool.uv.index]]\nurl = "URL/"',
        '[[tool.uv.index]]\nurl = "URL"\ndefault = true',
        '[tool.uv]\nindex-url = "URL"',
        '[tool.uv.pip]\nextra-index-url = ["URL"]',
        '[[tool.poetry.source]]\nname = "corp"\nurl = "URL"',
        '[[tool.poetry.source]]\nname = "corp"\nurl = "URL"\ndefault = true',
        '[[tool.pdm.source]]\nname = "corp"\nurl = "URL"',
    ],
)
def test_a_projects_private_index_is_never_passed_over_for_the_public_one(private, plan, tables):
    path = project(["acme-core"], tables.replace("URL", private.url), path="app/pyproject.toml")
    assert versions(plan("none", "-r", path)) == {"acme-core": "1.0"}


@pytest.mark.parametrize(
    "variable",
    [
        "UV_INDEX",
        "UV_DEFAULT_INDEX",
        "UV_INDEX_URL",
        "UV_EXTRA_INDEX_URL",
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
        "POETRY_PYPI_MIRROR_URL",
        "PIPENV_PYPI_MIRROR",
    ],
)
def test_an_index_in_a_variable_is_used_with_a_note(private, plan, monkeypatch, variable):
    monkeypatch.setenv(variable, private.url)
    result = plan("none", "acme-core")
    assert versions(result) == {"acme-core": "1.0"}
    assert f"from {variable}" in notes(result)


@pytest.mark.parametrize(
    ("path", "variable", "content"),
    [
        ("uv.toml", None, '[[index]]\nurl = "URL"'),
        ("pyproject.toml", None, '[[tool.uv.index]]\nurl = "URL"'),
        ("config/uv/uv.toml", None, 'index-url = "URL"'),
        ("system/uv/uv.toml", None, '[pip]\nindex-url = "URL"'),
        ("mine.toml", "UV_CONFIG_FILE", 'extra-index-url = ["URL"]'),
        ("pip.conf", "PIP_CONFIG_FILE", "[global]\nindex-url = URL"),
    ],
)
def test_an_index_in_this_hosts_files_is_used_with_a_note(private, plan, monkeypatch, path, variable, content):
    write(path, content.replace("URL", private.url))
    if variable:
        monkeypatch.setenv(variable, path)
    result = plan("none", "acme-core")
    assert versions(result) == {"acme-core": "1.0"}
    assert f"using the index {private.url}" in notes(result)


def test_a_uv_toml_beside_the_project_counts_wherever_fetch_runs(private, plan):
    write("app/uv.toml", f'[[index]]\nurl = "{private.url}"')
    assert versions(plan("none", "-r", project(["acme-core"], path="app/pyproject.toml"))) == {"acme-core": "1.0"}


@pytest.mark.parametrize("tables", [UV_SOURCE, POETRY_SOURCE])
def test_an_explicit_index_serves_its_packages_and_no_others(pypi, private, plan, fetch, tables):
    pypi.add(wheel("lib", "1"))
    private.add(wheel("lib", "2"))
    path = project(["acme-core", "lib"], tables.replace("URL", private.url))
    assert versions(plan("none", "-r", path)) == {"acme-core": "1.0", "lib": "1"}
    del private.server.routes["/private/simple/acme-core/"]
    assert "the only index that it may come from" in fetch("none", "-r", path, code=3).err


def test_a_supplemental_source_is_asked_last(pypi, private, plan):
    private.add(wheel("only-here"))
    source = f'[[tool.poetry.source]]\nname = "corp"\nurl = "{private.url}"\npriority = "supplemental"'
    result = plan("none", "-r", project(["acme-core", "only-here"], source))
    assert versions(result) == {"acme-core": "9.0", "only-here": "1.0"}


def test_a_private_page_with_no_files_does_not_fall_through(private, fetch):
    private.entries["acme-core"].clear()
    assert "lists no files" in fetch("none", "acme-core", "--extra-index-url", private.url, code=3).err


@pytest.mark.parametrize(("tables", "prefix"), [(UV_SOURCE, "UV_INDEX"), (POETRY_SOURCE, "POETRY_HTTP_BASIC")])
def test_a_named_index_takes_its_login_from_its_variables(private, plan, monkeypatch, tables, prefix):
    login = "Basic " + base64.b64encode(b"me:s3cret/@").decode()
    private.server.gate = lambda headers: None if headers.get("Authorization") == login else Reply(status=401)
    monkeypatch.setenv(f"{prefix}_CORP_USERNAME", "me")
    monkeypatch.setenv(f"{prefix}_CORP_PASSWORD", "s3cret/@")
    result = plan("none", "-r", project(["acme-core"], tables.replace("URL", private.url)))
    assert versions(result) == {"acme-core": "1.0"}
    assert "s3cret" not in json.dumps(result)


def test_a_main_index_that_a_flag_overrules_gets_a_note(pypi, private, plan, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", private.url)
    assert f"did not use the index {private.url}" in notes(plan("none", "acme-core", "--index-url", pypi.url))


@pytest.mark.parametrize(
    ("variable", "value", "version"),
    [
        ("UV_EXCLUDE_NEWER", "2024-06-30", "1"),
        ("UV_EXCLUDE_NEWER", "2 weeks", "2"),
        ("PIP_UPLOADED_PRIOR_TO", "2024-06-30T00:00:00Z", "1"),
        ("UV_CONSTRAINT", "limit.txt", "1"),
        ("UV_OVERRIDE", "limit.txt", "1"),
        ("UV_PRERELEASE", "allow", "3rc1"),
        ("PIP_PRE", "1", "3rc1"),
    ],
)
def test_a_limit_in_a_variable_is_applied_with_a_note(pypi, plan, monkeypatch, variable, value, version):
    pypi.add(wheel("lib", "1"), upload_time="2024-01-01T00:00:00Z")
    pypi.add(wheel("lib", "2"), wheel("lib", "3rc1"), upload_time="2025-01-01T00:00:00Z")
    write("limit.txt", "lib<2")
    monkeypatch.setenv(variable, value)
    result = plan("none", "lib")
    assert versions(result) == {"lib": version}
    assert f"from {variable}" in notes(result)


def test_poetrys_least_age_of_a_release_is_applied_with_a_note(pypi, plan):
    pypi.add(wheel("lib", "1"), upload_time="2024-01-01T00:00:00Z")
    pypi.add(wheel("lib", "2"), upload_time=datetime.now(timezone.utc).isoformat())
    write("poetry.toml", "[solver]\nmin-release-age = 7")
    result = plan("none", "-r", project(["lib"], "[tool.poetry]\npackage-mode = false"))
    assert versions(result) == {"lib": "1"}
    assert "poetry.toml (solver.min-release-age)" in notes(result)


def test_an_unsafe_index_strategy_is_followed_with_a_note(private, plan):
    settings = f'[tool.uv]\nindex-strategy = "unsafe-best-match"\nextra-index-url = ["{private.url}"]'
    result = plan("none", "-r", project(["acme-core"], settings))
    assert versions(result) == {"acme-core": "9.0"}
    assert "best release from all the indexes" in notes(result)


@pytest.mark.parametrize(
    "setting",
    [
        'resolution = "lowest"',
        'exclude-newer-package = {lib = "2024-01-01"}',
        "no-binary = true",
        'torch-backend = "cu126"',
        'constraint-dependencies = ["lib<1"]',
    ],
)
def test_a_setting_of_uvs_that_is_not_applied_is_named(pypi, plan, setting):
    pypi.add(wheel("lib"))
    write("pyproject.toml", "[tool.uv]", setting)
    assert f"(tool.uv.{setting.split()[0]})" in notes(plan("none", "lib"), warning=True)


@pytest.mark.parametrize(
    "variable", ["UV_EXCLUDE", "UV_NO_BINARY", "PIP_NO_BINARY", "PIP_CONSTRAINT", "PIP_FIND_LINKS"]
)
def test_a_variable_that_is_not_applied_is_named(pypi, plan, monkeypatch, variable):
    pypi.add(wheel("lib"))
    monkeypatch.setenv(variable, "1")
    assert variable in notes(plan("none", "lib"), warning=True)


@pytest.mark.parametrize(("variable", "value"), [("UV_NO_SOURCES", "1"), ("UV_NO_SOURCES_PACKAGE", "other Acme_Core")])
def test_a_source_that_uv_is_told_to_overlook_gets_a_warning(private, plan, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    result = plan("none", "-r", project(["acme-core"], UV_SOURCE.replace("URL", private.url)))
    assert versions(result) == {"acme-core": "9.0"}
    assert f"did not use the source of acme-core, because of {variable}" in notes(result, warning=True)


def test_a_proxy_index_stops_the_fetch_until_a_flag_takes_its_place(private, fetch, plan):
    path = project(["acme-core"], f'[[tool.uv.proxy-index]]\nurl = "{private.url}"\nproxy-for = "pypi"')
    assert "(tool.uv.proxy-index)" in fetch("none", "-r", path, code=2).err
    assert versions(plan("none", "-r", path, "--index-url", private.url)) == {"acme-core": "1.0"}


def test_settings_that_cannot_be_read_stop_the_fetch(fetch):
    write("uv.toml", "[[index]")
    assert "uv.toml is not valid TOML" in fetch("none", "lib", code=2).err
