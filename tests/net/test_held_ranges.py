"""A range that the server holds is asked for again, within what the server allows."""

from pathlib import Path

import pytest

from bundler.net import hedging, transfer
from bundler.net.rate_limits import RateLimits, asked_wait
from bundler.net.session import Network, Session
from tests.fakes.archives import Archive, noise
from tests.fakes.server import Reply

WEIGHTS = Archive("weights.bin", noise(2_000_000))
RANGES = 20


@pytest.fixture
def server(serve, monkeypatch):
    monkeypatch.setattr(transfer, "BLOCK", len(WEIGHTS.data) // RANGES)
    monkeypatch.setattr(hedging, "LEAST_WAIT", 0.05)
    server = serve()
    server.routes["/weights.bin"] = WEIGHTS.data
    return server


def fetch_weights(fetch, server, *flags):
    """Gives the ranges that were asked for."""
    fetch("none", "--add", f"{server.url}/weights.bin#sha256={WEIGHTS.sha256}", *flags)
    assert Path("b/files/weights.bin").read_bytes() == WEIGHTS.data
    return [request.headers["Range"] for request in server.seen if request.headers["Range"] != "bytes=0-0"]


@pytest.mark.parametrize("hold", [{"held": True}, {"send": 0.0, "then": "stall"}])
def test_the_second_answer_is_taken_while_the_first_is_still_held(fetch, server, hold):
    server.fail("/weights.bin", after=10, **hold)
    ranges = fetch_weights(fetch, server, "--timeout", "3600", "--retries", "0")
    assert len(set(ranges)) == RANGES < len(ranges)


def test_the_extra_requests_for_a_file_are_few(monkeypatch):
    monkeypatch.setattr(hedging, "LEAST_WAIT", 0)
    hedger = hedging.Hedger(RANGES, lambda: True)
    hedger._recent_waits.extend([0.1] * 3)
    assert not hedger._should_ask_again(0.3)
    assert sum(hedger._should_ask_again(9) for _ in range(RANGES)) == 4


def test_a_server_that_is_near_its_limit_gets_no_extra_request(fetch, server):
    server.routes["/weights.bin"] = Reply(WEIGHTS.data, headers={"RateLimit": '"resolvers";r=30;t=200'})
    server.fail("/weights.bin", after=10, held=True)
    assert (
        "timed out"
        in fetch("none", "--add", f"{server.url}/weights.bin", "--timeout", "1", "--retries", "0", code=4).err
    )
    ranges = [request.headers["Range"] for request in server.seen if request.headers["Range"] != "bytes=0-0"]
    assert len(ranges) == len(set(ranges))


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": "7"}, 7),
        (503, {"Retry-After": "7", "RateLimit": '"api";r=0;t=55'}, 7),
        (429, {"RateLimit": '"api";r=0;t=55'}, 55),
        (200, {"RateLimit": '"resolvers";r=0;t=55'}, 55),
        (200, {"RateLimit": '"resolvers";r=2999;t=55'}, None),
        (429, {"Retry-After": "soon"}, None),
    ],
)
def test_the_wait_that_an_answer_asks_for(status, headers, seconds):
    assert asked_wait(status, headers) == seconds


def test_a_limit_holds_for_other_requests_to_that_server_alone(serve, monkeypatch):
    limited, other, pauses = serve(), serve(), []
    limited.routes = {"/last": Reply(headers={"RateLimit": '"api";r=0;t=100'}), "/next": b""}
    other.routes = {"/next": b""}
    session = Session(Network())
    monkeypatch.setattr(session.stop, "wait", pauses.append)
    for url in (f"{limited.url}/last", f"{other.url}/next", f"{limited.url}/next"):
        session.read(url, 9)
    assert pauses == [pytest.approx(100, abs=20)]


def test_a_plain_429_ends_the_extra_requests():
    limits = RateLimits()
    limits.take_answer("busy", 429, {})
    assert (limits.allow_extra_requests("busy"), limits.allow_extra_requests("idle")) == (False, True)
