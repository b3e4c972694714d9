"""Redirects, ranges and waits."""

import pytest

from bundler.errors import NetworkError
from bundler.events import Listener
from bundler.net.session import Network, Session
from tests.fakes.archives import wheel
from tests.fakes.server import Reply, redirect


class Steps(Listener):
    def __init__(self):
        self.told = []

    def step(self, text):
        self.told.append(text)


@pytest.mark.parametrize("location", ["http://[oops/", "http://127.0.0.1:port/", "file:///etc/hosts", "https://"])
def test_a_malformed_redirect_is_the_servers_fault(pypi, fetch, location):
    pypi.server.routes["/simple/app/"] = redirect(location)
    assert "not a web address" in fetch("none", "app", code=4).err


def test_one_connection_serves_redirects_misses_and_sizes(serve):
    server = serve()
    server.routes = {"/old": Reply(b"moved", 302, {"Location": "/caf\xc3\xa9"}), "/caf%C3%A9": b"here"}
    session = Session(Network())
    with pytest.raises(NetworkError, match="does not have"):
        session.read(f"{server.url}/absent", 99)
    assert session.head(f"{server.url}/old")[0] == 4
    assert session.read(f"{server.url}/old", 99)[0] == b"here"
    assert len({request.client for request in server.seen}) == 1


def test_a_wait_that_can_be_noticed_is_announced(serve, monkeypatch):
    server, steps, pauses = serve(), Steps(), []
    server.routes["/page"] = b"at last"
    server.fail("/page", status=429, headers={"Retry-After": "200"})
    session = Session(Network(), steps)
    monkeypatch.setattr(session.stop, "wait", pauses.append)
    assert session.read(f"{server.url}/page", 99)[0] == b"at last"
    assert pauses == [pytest.approx(200, abs=20)]
    assert steps.told == [f"Trying again in 3 minutes: {server.host} is limiting requests"]


def test_a_wait_of_an_hour_is_left_to_the_user(pypi, fetch):
    pypi.server.gate = lambda _: Reply(status=429, headers={"Retry-After": "3600"})
    assert "asks for a wait of 60 minutes" in fetch("none", "app", code=4).err


@pytest.mark.parametrize(("path", "part"), [("/simple/", "headers"), ("/simple/", "body"), ("/files/", "body")])
def test_a_trickle_counts_as_a_timeout(pypi, fetch, path, part):
    pypi.add(wheel("app"), metadata=True)
    pypi.server.fail(path, 9, trickle=part)
    error = fetch("none", "app", "--timeout", "0.5", "--retries", "0", code=4).err
    assert "if the line is that slow, give a longer --timeout" in error


def test_a_refusal_shows_the_title_of_its_page(pypi, fetch):
    pypi.server.gate = lambda _: Reply(b"<html><title>Acme Web Filter: category denied</title></html>", 403)
    assert "Acme Web Filter: category denied" in fetch("none", "app", code=4).err
