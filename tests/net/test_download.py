"""Servers that misbehave, and a cache that is shared or damaged."""

import io
import subprocess
import zipfile
from pathlib import Path

import pytest

from bundler.checks import Checks
from bundler.net import block_page, transfer
from tests.fakes.archives import Archive, noise, wheel
from tests.fakes.server import Reply, redirect
from tests.helpers import BUNDLE, flip, notes, snapshot

BIG = wheel("big", files={"big/data": noise(600_000)})
OTHER = wheel("big", files={"big/data": noise(600_000, seed=1)})
FILE = f"/files/{BIG.filename}"


def transfers(server):
    return [request.headers.get("Range") for request in server.seen if request.path == FILE]


def carried():
    return Path("b/wheels", BIG.filename).read_bytes()


@pytest.fixture
def big(pypi):
    """A server with one wheel, whose metadata is read without touching it."""
    pypi.add(BIG, metadata=True)
    return pypi.server


@pytest.fixture
def in_blocks(monkeypatch):
    monkeypatch.setattr(transfer, "BLOCK", 100_000)


def test_metadata_comes_from_its_file_else_by_range_else_by_one_download(pypi, plan, fetch, monkeypatch):
    # The checks read parts of wheels too, which would hide what resolving reads.
    monkeypatch.setattr("bundler.fetch.driver.static_checks", lambda settled, services: Checks({}, {}))
    server = pypi.server
    pypi.add(BIG, metadata=True)
    plan("none", "big")
    assert transfers(server) == ["bytes=0-0"]
    del server.routes[f"{FILE}.metadata"]
    server.sent = 0
    plan("none", "big", "--cache-dir", "second")
    assert server.sent < len(BIG.data) / 4
    server.fail(FILE, 99, ranges=False)
    server.seen.clear()
    fetch("none", "big", "--cache-dir", "third")
    assert transfers(server).count(None) == 1


@pytest.mark.parametrize("then", ["close", "reset", "stall"])
def test_a_cut_transfer_resumes_in_the_same_run(big, fetch, then):
    big.fail(FILE, send=0.9, then=then)
    fetch("none", "big", "--timeout", "0.5")
    assert carried() == BIG.data
    assert then == "reset" or int(transfers(big)[1][6:-1]) > 0.8 * len(BIG.data)


def test_it_is_called_incomplete_and_resumes_after_a_restart(big, fetch):
    big.fail(FILE, send=0.9)
    big.fail(FILE, 9, send=0)
    error = fetch("none", "big", "--retries", "1", code=4).err
    assert "cut short and is incomplete" in error
    assert "hash" not in error
    assert not (Path("b").exists() or list(Path("cache").glob("*/files/*")))
    big.faults.clear()
    big.sent = 0
    fetch("none", "big")
    assert carried() == BIG.data
    assert big.sent < 0.2 * len(BIG.data)


def test_it_starts_over_when_range_is_ignored(big, fetch):
    big.fail(FILE, send=0.9)
    big.fail(FILE, ranges=False)
    fetch("none", "big")
    assert carried() == BIG.data
    assert len(transfers(big)) == 2


@pytest.mark.parametrize("etag", [True, False])
def test_a_file_that_changes_is_never_spliced(pypi, fetch, etag):
    pypi.add(BIG, hashed=False, metadata=True)
    pypi.server.fail(FILE, send=0.5, etag=etag)
    pypi.server.fail(FILE, 9, body=OTHER.data, etag=etag)
    fetch("none", "big")
    assert carried() == OTHER.data


def test_a_large_file_comes_in_several_ranges_which_resume_one_by_one(big, fetch, in_blocks):
    big.fail(FILE, after=2, times=2, send=0.5)
    fetch("none", "big")
    assert carried() == BIG.data
    assert len(transfers(big)) == 7 + 2
    assert big.sent < 1.05 * len(BIG.data)


@pytest.mark.parametrize(
    "fault", [{"ranges": False}, {"body": OTHER.data}, {"body": OTHER.data, "etag": False}, {"status": 503}]
)
def test_a_fault_between_ranges_still_ends_in_the_right_bytes(big, fetch, in_blocks, fault):
    big.fail(FILE, after=3, **fault)
    fetch("none", "big")
    assert carried() == BIG.data


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ({"length": 1000}, 4, "cut short"),
        ({"length": 10**6, "ranges": False}, 4, "cut short"),
        ({"body": b"\n<!DOCTYPE html><html>Please sign in</html>"}, 4, "login or block page"),
        ({"status": 404}, 4, "does not have"),
        ({"status": 500}, 4, "500"),
    ],
)
def test_a_lasting_fault_is_named_and_nothing_is_kept(big, fetch, fault, code, words):
    big.fail(FILE, 99, **fault)
    assert words in fetch("none", "big", code=code).err
    assert not (Path("b").exists() or list(Path("cache").glob("*/files/*")))


def test_a_wrong_hash_gives_both_values_and_the_origin(big, fetch):
    big.routes[FILE] = OTHER.data + b"\0" * 99
    error = fetch("none", "big", code=5).err
    assert all(words in error for words in ("wrong hash", f"{BIG.sha256}, from the index", big.url + FILE))
    assert Archive("", big.routes[FILE]).sha256 in error


def test_no_hash_is_first_seen_and_the_cache_is_not_keyed_on_the_name(pypi, fetch):
    pypi.add(BIG, hashed=False, metadata=True, size=None)
    result = fetch("none", "big").json
    assert result["files"][0]["hash_origin"] == "first-download"
    assert "first seen, not verified upstream" in notes(result)
    pypi.server.sent = 0
    fetch("none", "big")
    assert pypi.server.sent < 2000
    pypi.server.routes[FILE] = OTHER.data
    fetch("none", "big")
    assert carried() == OTHER.data


def test_a_damaged_archive_with_no_hash_is_not_recorded_as_first_seen(pypi, fetch):
    pypi.add(
        Archive(BIG.filename, BIG.data[:5000] + b"x" * 9 + BIG.data[5009:], BIG.metadata), hashed=False, metadata=True
    )
    assert "CRC" in fetch("none", "big", code=5).err


def test_429_waits_as_long_as_it_is_told(big, fetch):
    big.fail("/simple/", status=429, headers={"Retry-After": "1"})
    assert "again in 1.0 s" in fetch("none", "big", "-v").err


def test_a_damaged_cache_heals_and_an_edited_bundle_does_not_reach_it(big, fetch):
    fetch("none", "big")
    flip(Path("b/wheels", BIG.filename), 999)
    big.seen.clear()
    fetch("none", "big")
    assert (carried(), transfers(big)) == (BIG.data, [])
    for path in Path("cache").glob("*/f*/*"):
        flip(path, 40)
    fetch("none", "big", o="c.zip")
    for path in Path("cache").glob("*/files/*"):
        flip(path, 40)
    assert "was damaged" in fetch("none", "big").err
    assert carried() == BIG.data


def test_two_fetches_share_one_cache_and_one_download(big, pypi):
    big.rate = 1_000_000
    command = [*BUNDLE, "fetch", "none", "big", "-q", "--no-installer", "-i", pypi.url, "-o"]
    runs = [subprocess.Popen([*command, name]) for name in ("b", "c")]
    assert [run.wait() for run in runs] == [0, 0]
    assert snapshot("b/wheels") == snapshot("c/wheels") == {BIG.filename: BIG.sha256}
    assert transfers(big) == [None]


@pytest.mark.parametrize("status", [400, 501])
def test_a_server_that_refuses_range_is_asked_without_it(pypi, fetch, in_blocks, status):
    pypi.add(BIG, size=None)
    pypi.server.gate = lambda headers: Reply(status=status) if "Range" in headers else None
    fetch("none", "big")
    assert carried() == BIG.data
    assert len([stretch for stretch in transfers(pypi.server) if stretch]) == 1


@pytest.mark.parametrize(
    "page",
    [
        b"<!-- filter 4.2 -->\n<html><title>Blocked</title></html>",
        b'<?xml version="1.0"?><html></html>',
        "<HEAD><META http-equiv=refresh></HEAD>".encode("utf-16"),
        b'{"error": "quarantined"}',
    ],
)
def test_a_block_page_is_not_blamed_on_the_publisher(big, fetch, page):
    big.routes[FILE] = page
    error = fetch("none", "big", code=4).err
    assert "login or block page" in error
    assert "publisher" not in error


@pytest.mark.parametrize(
    ("filename", "start", "is_page"),
    [
        ("weights.bin", b"<!-- a -->\n<!-- b --><!DOCTYPE html>", True),
        ("labels.xml", b"<?xml version='1.0'?><!-- a --><labels>", False),
        ("README.md", b"<!-- card --><html>", False),
        ("config.json", b'{"a": "<html>"}', False),
        ("vocab.txt", b"<s>\n<pad>\n", False),
    ],
)
def test_a_file_that_may_hold_markup_is_told_from_a_block_page(filename, start, is_page):
    assert block_page.stands_in_for(filename, start) == is_page


@pytest.mark.parametrize("content", [b"<html><title>A model card</title></html>", b""])
def test_a_file_that_has_its_stated_hash_is_taken_whatever_it_looks_like(pypi, fetch, content):
    pypi.add(wheel("app"))
    pypi.server.routes["/card.txt"] = content
    fetch("none", "app", "--add", f"{pypi.server.url}/card.txt#sha256={Archive('', content).sha256}")
    assert next(Path("b").rglob("card.txt")).read_bytes() == content


@pytest.mark.parametrize(("member", "method"), [("data", zipfile.ZIP_BZIP2), ("/data", zipfile.ZIP_STORED)])
def test_a_sound_zip_that_could_not_be_installed_is_still_carried(pypi, fetch, member, method):
    pypi.add(wheel("app"))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as writer:
        writer.writestr(member, noise(5000))
    pypi.server.routes["/data.zip"] = archive.getvalue()
    fetch("none", "app", "--add", f"{pypi.server.url}/data.zip")
    assert next(Path("b").rglob("data.zip")).read_bytes() == archive.getvalue()


def test_ranges_go_straight_to_a_redirects_destination_until_that_expires(big, serve, fetch, in_blocks, monkeypatch):
    monkeypatch.setattr(transfer, "_RANGES_PER_FILE", 1)
    storage = serve()
    storage.routes["/signed"] = BIG.data
    storage.fail("/signed", after=3, status=403)
    big.routes[FILE] = redirect(f"{storage.url}/signed")
    fetch("none", "big")
    assert carried() == BIG.data
    assert len(transfers(big)) == 2
