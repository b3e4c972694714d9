"""A hash that somebody states is compared with the bytes, wherever they come from, before anything uses them."""

import hashlib
import zipfile
from pathlib import Path

import pytest

from tests.fakes.archives import sdist, wheel
from tests.helpers import snapshot

WRONG_SHA256 = "0" * 64


def test_an_altered_library_never_gets_into_the_installer(fetch, installer_libraries, library_wheels):
    for archive in (*library_wheels.values(), wheel("app")):
        archive.save(Path("w"))
    with zipfile.ZipFile(Path("w", library_wheels["tqdm"].filename), "a") as altered:
        altered.writestr("tqdm/planted.py", "")
    result = fetch("none", "app", "--no-index", "-f", "w", installer=True, code=5)
    assert f"{library_wheels['tqdm'].filename} is complete, but has the wrong hash" in result.err
    assert not Path("b").exists()


def test_local_source_with_the_wrong_hash_is_not_built(fetch):
    url = sdist(wheel("app")).save(Path("w")).absolute().as_uri()
    result = fetch("none", f"app @ {url}#sha256={WRONG_SHA256}", "--build-sdists", code=5)
    assert "wrong hash" in result.err
    assert "Building" not in result.err


@pytest.fixture(params=["on a server", "on this host"])
def weights_url(request, serve):
    if request.param == "on this host":
        Path("weights.bin").write_bytes(b"weights")
        return Path("weights.bin").absolute().as_uri()
    host = serve()
    host.routes["/weights.bin"] = b"weights"
    return f"{host.url}/weights.bin"


@pytest.mark.parametrize("name", ["sha256", "sha512", "md5"])
def test_an_added_file_is_held_to_the_hash_in_its_url(fetch, weights_url, name):
    wrong, right = (hashlib.new(name, content).hexdigest() for content in (b"other", b"weights"))
    assert "wrong hash" in fetch("none", "--add", f"{weights_url}#{name}={wrong}", code=5).err
    fetch("none", "--add", f"{weights_url}#{name}={right.upper()}")
    assert Path("b/files/weights.bin").read_bytes() == b"weights"


@pytest.mark.parametrize("value", ["0" * 63, "0" * 65, "g" * 64, ""])
def test_a_mistyped_hash_is_refused_rather_than_passed_over(fetch, weights_url, value):
    assert "should be 64 hex digits" in fetch("none", "--add", f"{weights_url}#sha256={value}", code=2).err


def test_two_added_files_with_one_content_both_travel(fetch, serve):
    host = serve()
    host.routes["/train.csv"] = host.routes["/test.csv"] = b"same"
    sha256 = hashlib.sha256(b"same").hexdigest()
    fetch("none", *(f"--add={host.url}/{name}#sha256={sha256}" for name in ("train.csv", "test.csv")))
    assert snapshot("b/files") == {"test.csv": sha256, "train.csv": sha256}
