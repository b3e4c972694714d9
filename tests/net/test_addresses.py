"""How often the name server is asked, and what becomes of its answers."""

import socket
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from bundler.errors import NetworkError
from bundler.net import connections
from bundler.net.session import Network, Session


@pytest.fixture
def site(serve, monkeypatch):
    """A loopback server under a name. `answers` are the addresses that the name server gives for it."""
    server = serve()
    server.routes["/page"] = b"here"
    site = SimpleNamespace(server=server, url=f"{server.url}/page".replace("127.0.0.1", "index.test"))
    site.answers, site.queries = ["127.0.0.1"], 0
    look_up = socket.getaddrinfo

    def name_server(host, *rest):
        if host != "index.test":
            return look_up(host, *rest)
        site.queries += 1
        if not site.answers:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return [found for address in site.answers for found in look_up(address, *rest)]

    monkeypatch.setattr(socket, "getaddrinfo", name_server)
    return site


def test_many_connections_cost_one_query_and_still_name_the_host(site):
    session = Session(Network())
    with ExitStack() as open_answers:
        for _ in range(4):
            open_answers.enter_context(session.get(site.url))
    assert len({request.client for request in site.server.seen}) == 4
    assert {request.headers["Host"].partition(":")[0] for request in site.server.seen} == {"index.test"}
    assert site.queries == 1


def test_an_address_that_refuses_gives_way_to_the_next(site):
    site.answers = ["127.0.0.2", "127.0.0.1"]
    assert Session(Network(retries=0)).read(site.url, 99)[0] == b"here"


def test_a_failed_query_is_explained_and_not_remembered(site):
    session = Session(Network())
    site.answers = []
    with pytest.raises(NetworkError, match=r"cannot reach index\.test") as failure:
        session.read_once(site.url, 99)
    assert failure.value.why == ("Temporary failure in name resolution",)
    site.answers = ["127.0.0.1"]
    assert session.read_once(site.url, 99)[0] == b"here"


def test_a_host_that_moves_is_followed(site, monkeypatch):
    cache = connections.AddressCache()
    assert cache.addresses_of("index.test") == ["127.0.0.1"]
    site.answers = ["127.0.0.2"]
    monkeypatch.setattr(connections, "FRESH_SECONDS", -1)
    assert cache.addresses_of("index.test") == ["127.0.0.2"]
