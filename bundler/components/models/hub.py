"""Lists a model's or a dataset's files through the HTTP API of a Hugging Face hub, and explains the hub's refusals.

The requests go through our session, so that --cert, --mirror, proxies and retries hold. huggingface_hub only finds the
token and parses the answers. It is slow to load, so import this module only when a model is asked for.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from huggingface_hub import ModelInfo, RepoFile, constants, get_token, hf_hub_url

from bundler.components.models.repository import HubRepository, Reference
from bundler.errors import BundleError, NetworkError, NoSolutionError, UsageError
from bundler.format.manifest import SHA256, ModelFacts
from bundler.net import hashes, urls
from bundler.net.failures import RefusedError
from bundler.net.link import Link
from bundler.net.session import Session
from bundler.request.services import Notes
from bundler.system import limits

_GIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_NEXT_PAGE = re.compile(r'<([^>]+)>\s*;\s*rel="?next\b')
_LASTING_KEYS = (
    *("author", "cardData", "config", "lastModified", "library_name"),
    *("pipeline_tag", "safetensors", "tags", "transformersInfo"),
)
_LOG_IN = "set HF_TOKEN to a token from your account's settings, or run `hf auth login`"


class Hub:
    """The hub that HF_ENDPOINT names, as the user whose token huggingface_hub finds."""

    def __init__(self, session: Session, notes: Notes) -> None:
        self._session = session
        self.endpoint = self._session.admit_named(_endpoint())
        token = None if constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else get_token()
        if token:
            if not (token.isascii() and token.isprintable()):
                raise UsageError("the Hugging Face token holds characters that no token has", hint=_LOG_IN)
            self._session.add_token(self.endpoint, token)
        self._has_token = bool(token)
        if constants.HF_HUB_OFFLINE:
            notes.tell("models", "the hub is asked although HF_HUB_OFFLINE is set, since a model is wanted")

    def repository(self, reference: Reference) -> HubRepository:
        """Pin the revision to a commit, and list that commit's files."""
        api = f"{self.endpoint}/api/{reference.kind}s/{reference.name}"
        revision = quote(reference.revision, safe="")
        with self.explaining_refusals(reference), self._explaining_bad_answers(reference):
            body, _ = self._session.read(f"{api}/revision/{revision}", limits.INDEX_PAGE_BYTES)
            described = json.loads(body)
            info = ModelInfo(**described)  # type: ignore[no-untyped-call]
            commit = info.sha or ""
            if not _GIT_ID.fullmatch(commit):
                raise ValueError(f"{commit!r} is not a commit")
            entries = sorted(self._files_in_tree(f"{api}/tree/{commit}?recursive=true"), key=lambda entry: entry.path)
            files = {entry.path: self._link_to(entry, reference, commit) for entry in entries}
            if info.gated and files:
                # Anyone may list a gated model, and read its card.
                self._session.head(max(files.values(), key=lambda link: link.size or 0).url or "")
            for path, link in files.items():
                if link.sha256 is not None and not SHA256.fullmatch(link.sha256):
                    raise ValueError(f"{path} has no SHA-256")
            library = info.library_name if isinstance(info.library_name, str) else None
            origin = self._session.redact(f"{self.endpoint}/{reference.path}")
            return HubRepository(
                kind=reference.kind,
                name=reference.name,
                current_name=info.id,
                commit=commit,
                facts=ModelFacts(origin, reference.revision, library, bool(info.gated), _lasting_part(described)),
                license=_license_of(info),
                number_types=frozenset(info.safetensors.parameters if info.safetensors else ()),
                files=files,
            )

    def _files_in_tree(self, url: str | None) -> Iterator[RepoFile]:
        """The listing comes in pages, each of which names the next in its Link header."""
        while url:
            body, response = self._session.read(url, limits.INDEX_PAGE_BYTES)
            for entry in json.loads(body):
                if entry["type"] == "file":
                    yield RepoFile(**entry)  # type: ignore[no-untyped-call]
            next_page = _NEXT_PAGE.search(response.headers.get("Link", ""))
            url = next_page[1] if next_page else None

    def url_of(self, reference: Reference, commit: str, path: str) -> str:
        return hf_hub_url(reference.name, path, repo_type=reference.kind, revision=commit, endpoint=self.endpoint)

    def _link_to(self, entry: RepoFile, reference: Reference, commit: str) -> Link:
        link = Link(entry.path.rpartition("/")[2], self.url_of(reference, commit, entry.path), size=int(entry.size))
        if entry.lfs:
            return replace(link, sha256=entry.lfs.sha256)
        return replace(link, other_hashes=(hashes.Hash(hashes.GIT_BLOB, entry.blob_id),))

    @contextmanager
    def _explaining_bad_answers(self, reference: Reference) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise NetworkError(
                f"{urls.host(self.endpoint)} did not answer as a hub does, when asked for {reference.name}",
                f"{type(error).__name__}: {error}",
                hint="check HF_ENDPOINT, and that no proxy answers with a login page",
            ) from error

    @contextmanager
    def explaining_refusals(self, reference: Reference) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            raise self._explanation(error, reference) from error

    def _explanation(self, error: RefusedError, reference: Reference) -> BundleError:
        name, host = reference.name, urls.host(self.endpoint)
        page = f"{self.endpoint}/{reference.path}"
        code = error.headers.get("X-Error-Code")
        message = error.headers.get("X-Error-Message", "")
        why = [*error.why, f"it says: {message}"] if message else error.why

        if code == "GatedRepo":
            hint = f"accept its terms at {page}, then {_LOG_IN}"
            if self._has_token:
                hint = f"accept its terms at {page} with the token's account, and let the token read gated models"
            return NetworkError(f"{name} is gated: its owner decides who may download it", *why, hint=hint)
        if code == "RevisionNotFound":
            hint = f"{page}/commits lists its commits; leave out the @ to take the newest"
            return NoSolutionError(f"{name} has no revision {reference.revision}", *why, hint=hint)
        if error.status == 401 and self._has_token and code != "RepoNotFound":
            return NetworkError(f"{host} refused the token", *why, hint=f"it may have expired: {_LOG_IN}")
        # To a stranger, the hub answers 401 for a private model and for one that does not exist alike.
        if code == "RepoNotFound" or (code is None and error.status in (401, 404)):
            if_private = "check that the token's account may read it" if self._has_token else _LOG_IN
            spelling = "check the spelling" if "/" in name else "give its owner too, as ORG/NAME"
            hint = f"{spelling}; if it is private, {if_private}"
            return NoSolutionError(f"{host} has no {reference.kind} {name}, or keeps it private", *why, hint=hint)
        hint = f"check that you can download it at {page}, and that no proxy blocks it"
        return NetworkError(f"{host} does not give out {name}", *why, hint=hint)


def _endpoint() -> str:
    if not urls.is_remote(constants.ENDPOINT):
        raise UsageError(
            f"HF_ENDPOINT is not a web address: {urls.redact(os.environ.get('HF_ENDPOINT', ''))!r}",
            hint="begin it with https://, or unset it",
        )
    return constants.ENDPOINT


def _lasting_part(described: dict[str, Any]) -> str:
    """What libraries read of the hub's answer. Counts of downloads and the like would make every plan differ."""
    lasting = {key: described[key] for key in _LASTING_KEYS if key in described}
    if isinstance(card := lasting.get("cardData"), dict):
        lasting["cardData"] = {
            key: value for key, value in card.items() if key != "model-index"
        }  # long lists of scores
    return json.dumps(lasting, sort_keys=True)


def _license_of(info: ModelInfo) -> str | None:
    """A card may give several, and gives "other" with a name of its own beside it."""
    card = info.card_data
    if not card:
        return None
    stated: object = card.license_name if card.license == "other" and card.license_name else card.license
    if isinstance(stated, list):
        return " AND ".join(map(str, stated)) or None
    return str(stated) if stated else None
