import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from bundler.install.receipt import RECEIPT
from tests.fakes.archives import Archive, wheel, zipped
from tests.helpers import ROOT, site_of, snapshot
from tests.install.other_tools import install_as, rewrite_as_released

APP = wheel("app", requires=["lib"], scripts=["app = app:main"], files={"app/limits.py": "DOSE = 10\n"})


@pytest.fixture
def status(bundle):
    return lambda code=0: bundle("status", "--venv", "v", "--json", code=code).json


def differences(report):
    return {(item["kind"], Path(item["path"]).name, item["package"]) for item in report["differences"]}


def test_it_says_which_bundle_each_package_came_from(pypi, fetch, bundle, status):
    pypi.add(APP, wheel("lib"), wheel("more"))
    first = fetch("none", "app", o="first").json
    second = fetch("more", "--base", "first", o="second").json
    for name in ("first", "second"):
        bundle("install", name, "--venv", "v", "--compile")
        shutil.rmtree(name)

    before = snapshot("v")
    report = status()
    assert [install["id"] for install in report["installs"]] == [first["id"], second["id"]]
    origins = {package["name"]: package["bundle"] for package in report["packages"]}
    assert origins == {"app": first["id"], "lib": first["id"], "more": second["id"]}
    assert f"From {report['installs'][1]['name']} (bundle {second['id'][:12]})" in bundle("status", "--venv", "v").out
    assert snapshot("v") == before


def test_it_names_each_file_that_was_changed_removed_or_added(put, status, bundle):
    put(APP, wheel("lib"))
    site = site_of("v")
    limits = site / "app/limits.py"
    times = limits.stat()
    limits.write_bytes(b"DOSE = 99\n")
    os.utime(limits, ns=(times.st_atime_ns, times.st_mtime_ns))
    (site / "lib/__init__.py").unlink()
    (site / "start.pth").write_text("import os")
    (site / "app/plugins").mkdir()
    (site / "app/plugins/extra.py").touch()
    with (site / "lib-1.0.dist-info/RECORD").open("a") as record:
        record.write("start.pth,,\n")
    (site / ".DS_Store").touch()

    assert differences(status(code=5)) == {
        ("changed", "limits.py", "app"),
        ("removed", "__init__.py", "lib"),
        ("changed", "RECORD", "lib"),
        ("added", "start.pth", None),
        ("added", "extra.py", None),
    }
    assert f"changed {limits.resolve()} (of app)" in bundle("status", "--venv", "v", "-q", code=5).err


def test_only_what_another_tool_installed_afterwards_counts_as_a_change(put, status, empty_venv):
    install_as("conda", wheel("earlier"))
    put(APP, wheel("lib"))
    assert status()["others"] == [{"name": "earlier", "version": "1.0", "installer": "conda", "added": False}]

    install_as("uv", wheel("later"))
    for path in ("lib", "lib-1.0.dist-info"):
        shutil.rmtree(site_of("v") / path)
    install_as("pip", wheel("lib", "2"))
    put(wheel("unrelated"))
    report = status(code=5)
    added = {(other["name"], other["version"], other["installer"]) for other in report["others"] if other["added"]}
    assert added == {("later", "1.0", "uv"), ("lib", "2", "pip")}
    assert report["differences"] == []


def test_packages_that_share_a_path_or_misstate_a_hash_are_as_installed(put, status):
    honest = wheel("patched", files={"patched/lib.so": "before", "shared.txt": "mine"})
    with zipfile.ZipFile(honest.save(Path("wheels"))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    patched = Archive(honest.filename, zipped({**members, "patched/lib.so": "after!"}))
    put(wheel("app", requires=["patched"], files={"shared.txt": "no, mine"}), patched)
    assert "patched stated a wrong SHA-256 for 1 file" in status()["notes"][0]["text"]


def test_a_receipt_of_the_first_release_still_finds_edits_and_additions(bundle, status):
    base = ROOT / "tests/format/format-1/base"
    bundle_id = bundle("install", base, "--venv", "v", "--force", "--json").json["id"]
    rewrite_as_released("v")
    report = status()
    assert [install["id"] for install in report["installs"]] == [bundle_id]
    assert [package["name"] for package in report["packages"]] == ["app", "lib"]
    assert "cannot be undone" in bundle("rollback", "--venv", "v", code=5).err

    later = Path("v", RECEIPT).stat().st_mtime + 1
    for path in (site_of("v") / "app/__init__.py", site_of("v") / "new.py"):
        path.write_text("edited")
        os.utime(path, (later, later))
    assert differences(status(code=5)) == {("changed", "__init__.py", "app"), ("added", "new.py", None)}


@pytest.mark.parametrize(
    "content", [None, "", "{}", "[" * 100_000, json.dumps({"packages": {"wheel app": {"version": 1}}})], ids=range(5)
)
def test_a_lost_or_damaged_receipt_is_no_clean_bill(status, content):
    Path("v/.bundler").mkdir(parents=True)
    if content is not None:
        Path("v", RECEIPT).write_text(content)
    assert ("has no record" if content is None else "is damaged") in status(code=5)["error"]["what"]


def test_a_change_that_was_cut_short_is_reported_and_left_alone(status):
    Path("v/.bundler").mkdir(parents=True)
    Path("v/.bundler/journal").write_text("{}")
    assert status(code=5)["cut_short"]
    assert Path("v/.bundler/journal").exists()


def test_with_no_flag_it_looks_where_install_goes(pypi, fetch, bundle):
    assert "found no install" in bundle("status", code=2).err
    assert "is not a folder" in bundle("status", "--venv", "typo", code=2).err
    pypi.add(wheel("app"))
    fetch("none", "app")
    bundle("install", "b")
    assert bundle("status", "--json").json["destinations"] == [str(Path("bundle-env").resolve())]
