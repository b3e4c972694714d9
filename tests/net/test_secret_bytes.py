"""A login reaches its server as the bytes that the user gave, and a message hides the login and nothing else."""

import base64
from pathlib import Path

import pytest

from bundler.net import urls
from bundler.net.session import Network, Session


@pytest.mark.parametrize(("written", "sent"), [("gr%FCn", b"gr\xfcn"), ("gr\udcfcn", b"gr\xfcn"), ("ü", b"\xc3\xbc")])
def test_a_password_in_a_url_is_sent_byte_for_byte(serve, written, sent):
    server = serve()
    server.routes["/page"] = b"here"
    Session(Network()).read(f"http://ann:{written}@{server.host}/page", 99)
    assert base64.b64decode(server.seen[0].headers["Authorization"].removeprefix("Basic ")) == b"ann:" + sent


def test_a_password_in_a_file_that_is_not_utf_8_is_refused_and_never_sent(pypi, fetch):
    Path("r.txt").write_text(f"-i http://ann:grün@{pypi.server.host}/simple\napp", "cp1252")
    assert "save that file as UTF-8" in fetch("none", "-r", "r.txt", code=2).err
    assert not pypi.server.seen


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("git+https://host.invalid/x/y.git@5b838a8", None),
        ("y @ git+https://forge/x/y@feature/new#egg=y", None),
        ("y@git+https://host.invalid:8443/y@v1", None),
        ("git+file:///src/y@main", None),
        ("/data/build@2/wheels", None),
        ("git+https://ann:se/cret@host.invalid/y.git@5b838a8", "git+https://host.invalid/y.git@5b838a8"),
        ("git+https://secret@host.invalid/y.git@v1", "git+https://host.invalid/y.git@v1"),
        ("-i https://ann@corp.invalid:12/s#e@cret@host.invalid", "-i https://host.invalid"),
        ("https://se/cret@host.invalid/simple", "https://host.invalid/simple"),
        ("ann:secret@host.invalid/simple", "host.invalid/simple"),
    ],
)
def test_a_revision_is_not_taken_for_a_login(written, shown):
    assert urls.redact_mistyped(written) == (shown or written)


def test_a_bad_line_is_shown_with_its_repository_and_revision(fetch):
    line = "git+https://host.invalid/x/y.git@5b838a8"
    assert line in fetch("none", line, code=2).err
