"""What fetch writes, and where it refuses to."""

import dataclasses
import json
import sys
from pathlib import Path

import jsonschema
import pytest

from bundler.catalog.data import FOLDER
from bundler.format import manifest
from bundler.target.model import Needs, Target
from tests.fakes.archives import wheel
from tests.helpers import LINUX, manifest_of, shell, snapshot

SCHEMA = json.loads((FOLDER / "manifest.schema.json").read_text())


def test_the_folder_is_named_laid_out_and_described_as_the_format_says(pypi, fetch, installer_libraries):
    pypi.add_cu117()
    planned = fetch("cu117", *LINUX, "--dry-run", installer=True).json
    folder = Path(fetch("cu117", *LINUX, o=None, installer=True).json["path"])
    assert folder.name == "torch-2.0.1-cu117-linux-x86_64-py3.11"
    names = ["README.txt", "SHA256SUMS", "install.pyz", "manifest.json", "pylock.toml", "requirements.txt", "wheels"]
    assert sorted(path.name for path in folder.iterdir()) == names
    sums = dict(line.split("  ")[::-1] for line in (folder / "SHA256SUMS").read_text().splitlines())
    assert sums == {name: digest for name, digest in snapshot(folder).items() if name not in ("SHA256SUMS", "wheels")}
    assert not any(
        path.is_symlink() or path.stat().st_mode & 0o111 or path.stat().st_nlink > 1 for path in folder.rglob("*.*")
    )
    for document in (planned, manifest_of(folder)):
        jsonschema.validate(document, SCHEMA)
    assert planned["id"] == manifest_of(folder)["id"]


def test_the_schema_has_every_key():
    records = {"file": manifest.File, "package": manifest.Package, "environment": manifest.Environment}
    for name, record in {**records, "target": Target, "needs": Needs, None: manifest.Manifest}.items():
        described = SCHEMA["$defs"].get(name, SCHEMA)["properties"]
        assert set(described) == {field.name for field in dataclasses.fields(record)}


def test_the_same_request_gives_the_same_bytes_but_for_the_date(pypi, fetch, installer_libraries):
    pypi.add_cu117()
    for name in ("b", "c"):
        fetch("cu117", *LINUX, "--cache-dir", f"cache-{name}", o=name, installer=True)
    assert {**manifest_of("b"), "created": None} == {**manifest_of("c"), "created": None}
    differing = {name for name, digest in snapshot("b").items() if snapshot("c")[name] != digest}
    assert differing <= {"manifest.json", "SHA256SUMS"}


@pytest.mark.parametrize(
    "command", [["pip", "install", "-r", "b/requirements.txt"], ["uv", "pip", "install", "-r", "b/pylock.toml"]]
)
def test_plain_pip_and_uv_install_the_folder(pypi, fetch, command):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib"))
    fetch("none", "app")
    pypi.server.stop()
    shell(
        sys.executable, "-m", *command, "--target", "site", *(["--python", sys.executable] if "uv" in command else [])
    )
    assert sorted(path.name for path in Path("site").glob("*.dist-info")) == ["app-1.0.dist-info", "lib-1.0.dist-info"]


def test_an_earlier_bundle_is_replaced_but_other_files_never_are(pypi, fetch):
    pypi.add(wheel("a"), wheel("b"))
    fetch("none", "a")
    Path("b/.DS_Store").touch()
    fetch("none", "b")
    assert list(snapshot("b/wheels")) == ["b-1.0-py3-none-any.whl"]
    Path("b/wheels/thesis.txt").write_text("mine")
    before = snapshot("b")
    assert "holds other files\n  wheels/thesis.txt" in fetch("none", "a", code=2).err
    assert snapshot("b") == before


def test_a_failed_fetch_leaves_the_earlier_bundle(pypi, fetch):
    pypi.add(wheel("a"), wheel("b"), metadata=True)
    fetch("none", "a")
    before = snapshot("b")
    pypi.server.fail("/files/b", 99, status=500)
    fetch("none", "b", code=4)
    assert snapshot("b") == before


def test_space_is_checked_before_downloading(pypi, fetch):
    pypi.add(wheel("huge"), size=10**16, metadata=True)
    assert "not enough space" in fetch("none", "huge", code=1).err
    assert all(".metadata" in request.path for request in pypi.server.asked(".whl"))


@pytest.mark.parametrize("member", ["../outside.py", "/etc/passwd", "app-1.0.data/elsewhere/x"])
def test_a_wheel_that_install_would_refuse_is_refused_before_the_trip(pypi, fetch, member):
    pypi.add(wheel("app", files={member: ""}))
    assert member in fetch("none", "app", code=5).err


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"scripts": ["broken"]}, 5, "malformed entry_points.txt"),
        ({"scripts": ["python = app:main"]}, 5, "own python"),
        ({"files": {"lib": ""}}, 3, "lib is a file in one and a folder in the other"),
    ],
)
def test_wheels_that_cannot_be_laid_out_are_refused_before_the_trip(pypi, fetch, options, code, words):
    pypi.add(wheel("app", requires=["lib"], **options), wheel("lib"))
    assert words in fetch("none", "app", code=code).err


def test_added_files_travel_hashed_under_portable_names(pypi, fetch, bundle, serve):
    host = serve()
    host.routes["/a/model.bin"], host.routes["/b/Model.bin"] = b"one", b"two"
    Path("aux.txt").write_text("driver")
    pypi.add(wheel("app"))
    added = [f"--add={each}" for each in ("aux.txt", f"{host.url}/a/model.bin", f"{host.url}/b/Model.bin")]
    files = [file for file in fetch("none", "app", *added).json["files"] if file["path"].startswith("files/")]
    assert sorted(Path("b", file["path"]).read_text() for file in files) == ["driver", "one", "two"]
    assert len({file["path"].lower() for file in files}) == 3
    assert "also carries _aux.txt" in bundle("install", "b", "--venv", "v").out
    Path("b/files/_aux.txt").write_text("DRIVER")
    assert "altered: files/_aux.txt" in bundle("install", "b", "--venv", "v", code=5).err
    assert "wrong hash" in fetch("none", "--add", f"{host.url}/a/model.bin#sha256={'0' * 64}", code=5).err
