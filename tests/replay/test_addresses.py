"""What a URL is filed under, what is shown of it, and which may be asked for. Nothing is sent here."""

import pytest

from bundler.errors import NetworkError
from bundler.rehearsal.recording.rules import AddressRules, is_chatter
from bundler.replay import addresses
from bundler.replay.hub import Question, question_in
from bundler.replay.messages import Answer, HttpRequest, reply_to
from bundler.request import model


def test_every_spelling_of_a_url_has_one_key_which_never_changes():
    spellings = ["HTTPS://me:pw@Data.Example:443/a b/%7eé?x=1#top", "https://data.example/a%20b/~%c3%a9?x=1"]
    assert set(map(addresses.normalised, spellings)) == {"https://data.example/a%20b/~%C3%A9?x=1"}
    assert addresses.normalised("http://data.example/a%2Fb") != addresses.normalised("http://data.example/a/b")
    assert addresses.key_of("https://data.example/a") == "8679f2762da8bdb8/3939881bfc21de1cd8dbce1b31b3c23b"
    assert addresses.key_of("https://data.example/a?x=1") == "8679f2762da8bdb8/3494659f9167ccca6e6534248f348648"


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        ("id=7&format=csv", "id=7&format=csv"),
        ("id=7&api_key=hunter2&format=csv", "id=7&api_key=...&format=csv"),
        ("X-Amz-Signature=abc&X-Amz-Credential=d%2Fe", "X-Amz-Signature=...&X-Amz-Credential=..."),
        ("t=4f9aB3kQ81mZx7Lp20Rw5Yc6", "t=..."),
        ("4f9aB3kQ81mZx7Lp20Rw5Yc6", "..."),
    ],
)
def test_a_secret_in_a_query_is_not_shown(query, shown):
    assert addresses.without_secrets(f"https://data.example/key=a?{query}") == f"https://data.example/key=a?{shown}"


def is_allowed(url, found=("93.184.216.34",), **options):
    try:
        AddressRules.of(model.Request(**options)).require_allowed(url, lambda name: list(found))
    except NetworkError:
        return False
    return True


INSIDE = [
    *("127.0.0.1:8000", "[::1]", "localhost", "a.localhost", "0.0.0.0", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"),
    *("10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "[fd00::1]", "169.254.1.1", "[fe80::1]", "224.0.0.1"),
    *("intranet", "nas.local", "db.corp.internal."),
]


@pytest.mark.parametrize("host", INSIDE)
def test_a_local_or_private_address_is_allowed_only_if_the_user_named_it(host):
    assert not is_allowed(f"http://{host}/a")
    assert not is_allowed(f"http://{host}/a", mirror=[f"http://{host}=https://data.example"])
    assert is_allowed(f"http://{host}/a", mirror=[f"http://{host}=http://{host}"])
    assert is_allowed(f"http://{host}/a", env=[f"DATA=http://{host}/b"])


def test_a_name_is_judged_by_all_its_addresses_and_a_port_is_named_by_itself():
    assert is_allowed("https://data.example/a")
    assert is_allowed("https://data.example/a", found=[])  # only a proxy can look it up
    assert not is_allowed("https://data.example/a", found=["93.184.216.34", "10.0.0.1"])
    assert not is_allowed("http://127.0.0.1:2375/", add=["http://127.0.0.1:8000/a"])


def test_telemetry_and_version_checks_are_told_from_downloads():
    assert is_chatter("https://pypi.org/pypi/albumentations/json")
    assert is_chatter("https://huggingface.co/api/telemetry/examples?a=1")
    assert not is_chatter("https://huggingface.co/acme/telemetry/resolve/main/config.json")
    assert not is_chatter("https://s3.amazonaws.com/fast-ai-sample/mnist_tiny.tgz")


@pytest.mark.parametrize(
    ("route", "question"),
    [
        ("/gpt2/resolve/main/a/b.json", ("model", "gpt2", "resolve", "main", "a/b.json")),
        ("/a/b/resolve/refs%2Fpr%2F1/c%20d?download=true", ("model", "a/b", "resolve", "refs/pr/1", "c d")),
        ("/datasets/squad/resolve/v1/x", ("dataset", "squad", "resolve", "v1", "x")),
        ("/api/models/a/b", ("model", "a/b", "revision", "main", "")),
        ("/api/models/gpt2/tree/main/onnx?recursive=true", ("model", "gpt2", "tree", "main", "onnx")),
        ("/api/datasets/a/b/tree/c/d%2Fe", ("dataset", "a/b", "tree", "c", "d/e")),
        ("/spaces/a/b/resolve/main/x.py", None),
        ("/api/models?search=a", None),
    ],
)
def test_what_a_url_asks_of_the_hub(route, question):
    assert question_in(f"https://huggingface.co{route}") == (question and Question(*question))


@pytest.mark.parametrize(
    ("wanted", "status", "body", "stretch"),
    [
        ("bytes=2-4", 206, b"234", "2-4"),
        ("bytes=8-", 206, b"89", "8-9"),
        ("bytes=8-99", 206, b"89", "8-9"),
        ("bytes=-3", 206, b"789", "7-9"),
        ("bytes=10-", 416, b"", "*"),
        ("bytes=0-1,4-5", 200, b"0123456789", None),
    ],
)
def test_ranges(wanted, status, body, stretch):
    reply = reply_to(HttpRequest("GET", "", wanted), Answer(200, {}, 10, text="0123456789"))
    assert (reply.status, reply.body.read(), reply.headers["Content-Length"]) == (status, body, str(len(body)))
    assert reply.headers.get("Content-Range") == (stretch and f"bytes {stretch}/10")
