"""An extra index's 403, or its empty page, is passed over only when it surely means that the name is absent."""

import pytest

from tests.fakes.archives import wheel
from tests.fakes.indexes import Index
from tests.fakes.server import Reply
from tests.helpers import versions


@pytest.mark.parametrize("flags", [["--extra-index-url", "private"], ["-i", "private", "--extra-index-url", "public"]])
def test_a_public_package_cannot_stand_in_for_a_private_one(pypi, serve, plan, fetch, flags):
    ours = Index(serve())
    ours.add(wheel("internal", "1", ["lib"]))
    pypi.add(wheel("internal", "99"), wheel("lib"))
    flags = [{"private": ours.url, "public": pypi.url}.get(flag, flag) for flag in flags]
    assert versions(plan("none", "internal", *flags)) == {"internal": "1", "lib": "1.0"}
    for status in (401, 403, 500):
        ours.server.gate = lambda _, status=status: Reply(status=status)
        assert str(status) in fetch("none", "internal", *flags, code=4).err
    assert not pypi.server.asked("internal")


@pytest.fixture
def bucket(pypi, serve):
    """A private index that answers 403 for what it lacks. The general one has a stranger's `internal`."""
    pypi.add(wheel("internal", "99"), wheel("lib"), wheel("app", requires=["internal"]))
    index = Index(serve(absent=403))
    index.add(wheel("internal", "1", ["lib"]), wheel("tool"))
    return index


def list_on_root_page(index, *names):
    index.server.routes["/simple/"] = "".join(f'<a href="{name}/">{name}</a>' for name in names).encode()


def test_an_index_that_serves_a_requested_name_is_passed_over_for_the_rest(bucket, plan):
    assert versions(plan("none", "internal", "--extra-index-url", bucket.url)) == {"internal": "1", "lib": "1.0"}


def test_a_root_page_shows_which_names_an_index_lacks(bucket, plan):
    list_on_root_page(bucket, "internal", "tool")
    assert versions(plan("none", "app", "--extra-index-url", bucket.url))["internal"] == "1"


def test_a_forbidden_name_that_the_root_page_lists_stops_the_fetch(bucket, pypi, fetch):
    list_on_root_page(bucket, "Internal", "tool")
    del bucket.server.routes["/simple/internal/"]
    assert "403" in fetch("none", "tool", "internal", "--extra-index-url", bucket.url, code=4).err
    assert not pypi.server.asked("internal")


def test_403_from_an_index_that_knows_404_stops_the_fetch(bucket, pypi, fetch):
    bucket.server.absent = 404
    bucket.server.routes["/simple/internal/"] = Reply(status=403)
    assert "403" in fetch("none", "tool", "internal", "--extra-index-url", bucket.url, code=4).err
    assert not pypi.server.asked("internal")


def test_a_login_page_at_the_root_is_no_proof_of_access(bucket, pypi, fetch):
    bucket.server.routes = {"/simple/": b'<form></form><a href="/help">Help</a><a href="?lang=de">Deutsch</a>'}
    assert "403" in fetch("none", "internal", "--extra-index-url", bucket.url, code=4).err
    assert not pypi.server.asked("internal")


EMPTY_PAGE = b"<html><body><h1>Links</h1></body></html>"


def test_a_name_that_an_index_holds_with_no_files_is_not_taken_from_the_next(bucket, pypi, fetch):
    bucket.server.absent = 404
    bucket.server.routes["/simple/internal/"] = EMPTY_PAGE
    error = fetch("none", "internal", "--extra-index-url", bucket.url, code=3).err
    assert "no files" in error
    assert not pypi.server.asked("internal")


def test_an_index_that_gives_an_empty_page_for_all_that_it_lacks_is_passed_over(bucket, plan):
    bucket.server.absent = 200
    assert versions(plan("none", "internal", "--extra-index-url", bucket.url)) == {"internal": "1", "lib": "1.0"}
