"""Answers a request from what the environment holds: recorded responses, and the files of models and datasets.

responses/HOST/KEY/body, response.json                  by `addresses.key_of`
huggingface/models--ORG--NAME/snapshots/COMMIT/PATH     as the hub's cache, and datasets--ORG--NAME likewise
huggingface/models--ORG--NAME/listing.json              a `hub.Listing`
torch/hub/checkpoints/NAME, NAME.sha256
"""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import sys
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from . import CHECKPOINTS, HUB, RESPONSES, addresses, hub, stores
from .messages import Answer, HttpRequest, Reply, reply_to

BODY, RESPONSE, LISTING, HASH_SUFFIX = "body", "response.json", "listing.json", ".sha256"
_HUB_HOSTS = ("huggingface.co", "datasets-server.huggingface.co")
_OFFLINE_SWITCHES = ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_DATASETS_OFFLINE", "HF_EVALUATE_OFFLINE")
_LARGE_BYTES = 32 * 2**20
_CHUNK = 2**20
_hook = sys.modules[__name__.rpartition(".")[0]]


class DamagedError(OSError):
    """An installed file is not what was carried."""


class NotCarriedError(ConnectionError):
    """The hub was asked for something that the environment lacks."""


class Repository(NamedTuple):
    """An installed model or dataset."""

    folder: str
    listing: hub.Listing

    @property
    def snapshot(self) -> str:
        return os.path.join(self.folder, "snapshots", self.listing.commit)

    def has(self, path: str) -> bool:
        """A dataset lists the files that were left behind too, or it would seem to be whole without them."""
        return path in self.listing.files and (bool(self.listing.files[path][1]) or os.path.isfile(self._at(path)))

    def checked(self, path: str, *, in_place: bool = False) -> str:
        """The place of one of its files, once that has passed its hash."""
        if not self.has(path):
            raise _not_carried(f"{path} of {self.listing.name}", "carry it with --dataset")
        size, sha256 = self.listing.files[path]
        if not (in_place and _is_untouched(self._at(path), size, os.path.join(self.folder, LISTING))):
            _require_hash(self._at(path), sha256)
        return self._at(path)

    def _at(self, path: str) -> str:
        return os.path.join(self.snapshot, *path.split("/"))


def reply(request: HttpRequest) -> Reply | None:
    """None if the request is to go on as it would without us."""
    try:
        request = request._replace(method=request.method.upper(), url=addresses.normalised(request.url))
    except ValueError:  # the client has its own words for a malformed URL
        return None
    answer = _recorded(request) or _from_hub(request._replace(url=_at_usual_hub(request.url)))
    return reply_to(request, answer) if answer else None


def _from_hub(request: HttpRequest) -> Answer | None:
    question = hub.question_in(request.url)
    is_reading = request.method in ("GET", "HEAD") or (question and question.about == "paths-info")
    found = repository(question.kind, question.name, question.revision) if question and is_reading else None
    lacks_file = question and found and question.about == "resolve" and not found.has(question.path)
    if (lacks_file or not found) and (answer := _recorded(request) or (_hook.recorder and _hook.recorder(request))):
        return answer
    if question and found:
        return found.listing.answer(request, question, found.checked)
    if not (urlsplit(request.url).netloc in _HUB_HOSTS and _keeps_hub_away()):
        return None
    if not question:
        raise _not_carried(addresses.without_secrets(request.url), "rehearse the job that asks for it")
    # Libraries ask about a model before they look in the user's own cache, and some do not go on without an answer.
    if (question.kind, question.about) == ("model", "revision") and (own := _in_users_cache(question)):
        return own.listing.answer(request, question, own.checked)
    revision = "" if question.revision == hub.DEFAULT_REVISION else f"@{question.revision}"
    raise _not_carried(f"the {question.kind} {question.name}{revision}", f"carry it with --{question.kind}")


def _not_carried(what: str, cure: str) -> OSError:
    """The hub's client turns to the user's own cache at once for its own error, and retries any other for minutes."""
    words = f"this environment does not hold {what}: {cure}, or set HF_HUB_OFFLINE=0 to have the hub asked"
    client = sys.modules.get("huggingface_hub.utils")
    kinds = (getattr(client, "OfflineModeIsEnabled"),) if hasattr(client, "OfflineModeIsEnabled") else ()  # noqa: B009
    error: OSError = type(kinds[0].__name__, (*kinds, NotCarriedError), {})(words) if kinds else NotCarriedError(words)
    return error


def _at_usual_hub(url: str) -> str:
    endpoint = os.environ.get("HF_ENDPOINT", "").rstrip("/")
    return hub.ENDPOINT + url[len(endpoint) :] if endpoint and url.startswith(f"{endpoint}/") else url


def _recorded(request: HttpRequest) -> Answer | None:
    folder = _response_folder(request.url) if request.method in ("GET", "HEAD") else None
    if not folder:
        return None
    with open(os.path.join(folder, RESPONSE), "rb") as file:
        response = json.load(file)
    body = os.path.join(folder, BODY)
    if request.method == "GET":
        _require_hash(body, response["sha256"])
    return Answer(
        response["status"], {"ETag": f'"{response["sha256"]}"', **response["headers"]}, response["size"], body
    )


def _response_folder(url: str) -> str | None:
    # The host first, since the key is slow to work out.
    return _find(RESPONSES, addresses.host_key(url)) and _find(RESPONSES, _key_of(url))


_key_of = lru_cache(maxsize=4096)(addresses.key_of)


def _find(*names: str) -> str | None:
    """In the first store that has it."""
    paths = (os.path.normpath(os.path.join(store, *names)) for store in stores)
    return next(filter(os.path.exists, paths), None)


def repository(kind: str, name: str, revision: str) -> Repository | None:
    folder = _find(HUB, hub.folder_name(kind, name))
    found = _installed_in(folder, name) if folder else None
    if not (found and found.listing.answers_to(revision)):
        return None
    # A job that uses two revisions has the second among its responses, and that may be the default one.
    return None if revision == hub.DEFAULT_REVISION and _response_folder(hub.info_url(kind, name)) else found


@lru_cache(maxsize=None)
def _installed_in(folder: str, name: str) -> Repository | None:
    try:
        with open(os.path.join(folder, LISTING), "rb") as file:
            return Repository(folder, hub.Listing(**json.load(file)))
    except FileNotFoundError:  # torch-bundler 0.2 wrote none
        return _in_cache_layout(folder, name, hub.DEFAULT_REVISION)


def _in_users_cache(question: hub.Question) -> Repository | None:
    cache = users_cache()
    folder = cache and os.path.join(cache, hub.folder_name(question.kind, question.name))
    return _in_cache_layout(folder, question.name, question.revision) if folder else None


def users_cache() -> str | None:
    """Where the hub's client downloads to, unless it is told otherwise."""
    if "huggingface_hub" not in sys.modules:
        return None
    constants = importlib.import_module("huggingface_hub.constants")
    return str(getattr(constants, "HF_HUB_CACHE", None) or constants.HUGGINGFACE_HUB_CACHE)


def _in_cache_layout(folder: str, name: str, revision: str) -> Repository | None:
    """What the files themselves show of a repository that has no listing."""
    commits = {}
    for ref, path in _files_below(os.path.join(folder, "refs")).items():
        with open(path, encoding="utf-8") as file:
            commits[ref] = file.read().strip()
    commit = commits.get(revision, revision)
    paths = _files_below(os.path.join(folder, "snapshots", commit))
    files = {inner: (os.path.getsize(path), "") for inner, path in paths.items() if os.path.exists(path)}
    revisions = [ref for ref in commits if commits[ref] == commit]
    return Repository(folder, hub.Listing(name, commit, revisions, {}, files)) if files else None


def _files_below(top: str) -> dict[str, str]:
    files = {}
    for folder, _, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in names):
            files[os.path.relpath(path, top).replace(os.sep, "/")] = path
    return files


def checkpoint(url: str) -> str | None:
    """The file that torch.hub would keep for this URL. It goes by the last part of the path alone."""
    name = os.path.basename(urlsplit(url).path)
    path = _find(CHECKPOINTS, name)
    if not (path and os.path.isfile(path)):
        return None
    if os.path.isfile(path + HASH_SUFFIX):  # torch-bundler 0.2 wrote none
        with open(path + HASH_SUFFIX, encoding="ascii") as file:
            sha256, size = file.read().split()
        if not _is_untouched(path, int(size), path + HASH_SUFFIX):
            _require_hash(path, sha256)
    return path


def speaks_for_hub() -> bool:
    return bool(_hook.recorder or _has_repositories() or _find(RESPONSES, addresses.host_key(hub.ENDPOINT)))


def _has_repositories() -> bool:
    folders = filter(os.path.isdir, (os.path.join(store, HUB) for store in stores))
    names: list[str] = []
    for folder in folders:
        names += os.listdir(folder)
    return any(name.startswith(("models--", "datasets--")) for name in names)


def _keeps_hub_away() -> bool:
    """Whether what is not held fails at once. With no network, the hub's client would try each file for minutes."""
    switches = [os.environ[name].upper() for name in _OFFLINE_SWITCHES if os.environ.get(name)]
    if switches:
        return speaks_for_hub() and any(value in ("1", "ON", "YES", "TRUE") for value in switches)
    return bool(_hook.recorder) or (_has_repositories() and not os.environ.get("HF_ENDPOINT"))


def _is_untouched(path: str, size: int, written_after_it: str) -> bool:
    """Large weights that are loaded in place are read twice only if they were written since the install."""
    try:
        status = os.stat(path)
        return _LARGE_BYTES < size == status.st_size and status.st_mtime_ns <= os.stat(written_after_it).st_mtime_ns
    except FileNotFoundError:
        return False


def _require_hash(path: str, sha256: str) -> None:
    status = os.stat(path) if os.path.isfile(path) else None
    if not status or (sha256 and _hash_of(path, status.st_size, status.st_mtime_ns) != sha256):
        raise DamagedError(f"{path} is not as it was installed, so it is not used: install the bundle again")


@lru_cache(maxsize=None)
def _hash_of(path: str, size: int, written: int) -> str:
    """Once in a process, however many ranges are asked for."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
    return digest.hexdigest()
