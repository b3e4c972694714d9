"""A very large file is written once: beside the bundle, from where it is moved in."""

import shutil
from pathlib import Path

import pytest

from bundler.fetch import large_files
from tests.fakes.archives import Archive, noise, wheel
from tests.helpers import flip

WEIGHTS = Archive("weights.bin", noise(300_000))
CARRIED = "files/weights.bin"


@pytest.fixture
def server(serve, monkeypatch):
    monkeypatch.setattr(large_files, "SMALLEST", 200_000)
    monkeypatch.setattr(large_files, "_can_share_blocks", lambda first, second: False)
    server = serve()
    server.routes["/weights.bin"] = WEIGHTS.data
    return server


@pytest.fixture
def fetch_weights(fetch, server):
    url = f"{server.url}/weights.bin#sha256={WEIGHTS.sha256}"
    return lambda *words, **options: fetch("none", *words, "--add", url, **options)


def copies():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file() and path.stat().st_size > 200_000)


def test_it_ends_in_the_bundle_and_nowhere_else(fetch_weights, bundle):
    fetch_weights()
    assert copies() == [f"b/{CARRIED}"] and not list(Path().glob(".*"))
    bundle("verify", "b")


def test_a_wheel_stays_in_the_cache_however_large(fetch, pypi, server):
    pypi.add(wheel("big", files={"big/data": WEIGHTS.data}))
    fetch("none", "big")
    assert len(copies()) == 2


def test_a_cut_download_goes_on_in_the_next_run(fetch_weights, server):
    server.fail("/weights.bin", after=1, send=0.9)
    server.fail("/weights.bin", status=404)
    fetch_weights(code=4)
    assert not Path("b").exists()
    server.sent = 0
    fetch_weights()
    assert server.sent < len(WEIGHTS.data) / 4
    assert Path("b", CARRIED).read_bytes() == WEIGHTS.data


def test_it_outlasts_a_fetch_that_a_check_refuses(fetch_weights, server, pypi):
    pypi.add(wheel("broken", files={"broken/__init__.py": "import nothing_has_this"}), wheel("sound"))
    fetch_weights("broken", code=3)
    server.sent = 0
    fetch_weights("sound")
    assert server.sent < 10 and copies() == [f"b/{CARRIED}"]


def test_wrong_bytes_never_get_its_name(fetch_weights, server):
    server.routes["/weights.bin"] = noise(300_000, seed=1)
    assert "wrong hash" in fetch_weights(code=5).err
    assert not copies()


@pytest.mark.parametrize("second", ["b", "c"])
def test_an_earlier_bundle_serves_as_its_cache(fetch_weights, server, second):
    fetch_weights()
    if second == "b":
        shutil.rmtree("cache")
    server.sent = 0
    fetch_weights(o=second)
    assert server.sent < 10
    assert Path(second, CARRIED).read_bytes() == WEIGHTS.data
    assert Path(second, CARRIED).stat().st_nlink == 1


@pytest.mark.parametrize("second", ["b", "c"])
def test_a_damaged_earlier_bundle_is_passed_over(fetch_weights, second):
    fetch_weights()
    flip(Path("b", CARRIED), 9)
    fetch_weights(o=second)
    assert Path(second, CARRIED).read_bytes() == WEIGHTS.data
    assert Path("b", CARRIED).is_file()


def test_one_file_under_two_names_is_carried_under_both(fetch_weights, server, bundle):
    server.routes["/same.bin"] = WEIGHTS.data
    fetch_weights("--add", f"{server.url}/same.bin#sha256={WEIGHTS.sha256}")
    assert copies() == ["b/files/same.bin", f"b/{CARRIED}"]
    bundle("verify", "b")
