"""Pages as real indexes write them, and the hashes that they state."""

import hashlib
import json
from pathlib import Path

import pytest

from bundler.errors import NetworkError
from bundler.net import hashes, index
from bundler.net.session import Network, Session
from tests.fakes.archives import wheel
from tests.fakes.server import Reply

APP = wheel("app")


def entries_of(serve, body, content_type="text/html"):
    server = serve()
    server.routes["/simple/app/"] = Reply(body, headers={"Content-Type": content_type})
    return index.read_page(Session(Network()), f"{server.url}/simple/app/")


def test_an_html_page_gives_each_fact_of_a_file(serve):
    page = f"""<![odd]><base href="https://example.invalid/files/"><a name="top"></a>
        <A HREF=' app-1%2Bcpu.tar.gz#egg=app&amp;sha256={"AB" * 32}' data-requires-python="&gt;=3.8" data-yanked>x
        <a href=../app-2-py3-none-any.whl data-core-metadata="sha256={"cd" * 32}" data-yanked="broken">"""
    source, built = (entry.link for entry in entries_of(serve, page.encode("utf-16")))
    assert (source.filename, source.url) == ("app-1+cpu.tar.gz", "https://example.invalid/files/app-1%2Bcpu.tar.gz")
    assert (source.sha256, source.requires_python, source.yanked) == ("ab" * 32, ">=3.8", "")
    assert (built.url, built.yanked) == ("https://example.invalid/app-2-py3-none-any.whl", "broken")
    assert (source.has_metadata, built.has_metadata, built.metadata_hashes) == (False, True, (("sha256", "cd" * 32),))


def test_links_that_end_in_an_unclosed_tag_are_all_read(serve):
    page = "".join(f'<a href="app-{number}.tar.gz">app</a><br>' for number in range(3000))
    assert len(entries_of(serve, page.encode())) == 3000


def test_a_json_page_may_get_the_types_of_its_optional_fields_wrong(serve):
    file = {"filename": "app-1.tar.gz", "url": "a", "hashes": [], "size": "9", "yanked": 0, "core-metadata": None}
    [entry] = entries_of(serve, json.dumps({"files": [file]}).encode("utf-8-sig"), "application/json")
    assert (entry.link.sha256, entry.link.size, entry.link.yanked) == (None, None, None)


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"info": {}}', b'{"files": [{"filename": 1}]}', b"\xff"])
def test_json_that_is_no_index_page_is_named(serve, body):
    with pytest.raises(NetworkError, match="not a package index"):
        entries_of(serve, body, "application/json")


def test_a_malformed_link_is_the_indexs_fault(pypi, fetch):
    pypi.add(APP, url=f"http://[oops/{APP.filename}")
    assert "malformed address" in fetch("none", "app", code=4).err


def test_a_page_that_is_a_login_form(pypi, fetch):
    pypi.server.routes["/simple/app/"] = b"<html><form>Password</form></html>"
    assert "login or block page" in fetch("none", "app", code=4).err


def state_on_page(pypi, fragment):
    pypi.add(APP)
    pypi.server.routes["/simple/app/"] = f'<a href="/files/{APP.filename}#{fragment}">app</a>'.encode()


@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha512", "blake2b"])
def test_a_hash_of_any_name_is_checked_even_when_the_file_is_cached(pypi, fetch, algorithm):
    state_on_page(pypi, f"{algorithm}={hashlib.new(algorithm, APP.data).hexdigest()}")
    fetch("none", "app")
    state_on_page(pypi, f"{algorithm}={hashlib.new(algorithm, b'other').hexdigest()}")
    assert f"expected {algorithm.upper()}" in fetch("none", "app", o="c", code=5).err


def test_a_wrong_hash_on_a_json_page_is_refused(pypi, fetch):
    pypi.add(APP, hashes={"MD5": "0" * 32})
    assert "wrong hash" in fetch("none", "app", code=5).err


def test_a_wrong_hash_on_a_local_page_is_refused(fetch):
    APP.save(Path("links"))
    Path("links/index.html").write_text(f'<a href="{APP.filename}#md5={"0" * 32}">app</a>')
    assert "wrong hash" in fetch("none", "app", "--no-index", "-f", "links", code=5).err


def test_a_malformed_sha256_matches_no_file(pypi, fetch):
    state_on_page(pypi, f"sha256={APP.sha256[:-1]}")
    assert "wrong hash" in fetch("none", "app", code=5).err


@pytest.mark.parametrize(
    "stated",
    ["ce013625030ba8dba906f756967f9e9ca394464a", "2cf8d83d9ee29543b34a87727421fdecb7e3f3a183d337639025de576db9ebb4"],
)
def test_a_git_blob_hash_is_gits_own(stated):
    Path("file").write_bytes(b"hello\n")
    assert (hashes.GIT_BLOB, stated) in hashes.of_file(Path("file"), [hashes.Hash(hashes.GIT_BLOB, stated)])
