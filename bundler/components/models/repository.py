"""Parses the name of a model, and holds the hub's listing of one commit."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bundler.archive.names import escape_risk
from bundler.errors import UsageError
from bundler.format.manifest import ModelFacts
from bundler.format.manifest_reader import MODEL_NAME
from bundler.net import urls
from bundler.net.link import Link
from bundler.replay.hub import DEFAULT_REVISION

# What timm, open_clip and the hub's own command put before a name.
_PREFIX = re.compile(r"^(hf[-_]hub:|hf://(models/|datasets/)?)")
_PAGE = re.compile(r"/(?P<name>[^/]+(/[^/]+)?)(/(tree|commit)/(?P<revision>.+))?")


@dataclass(frozen=True)
class Reference:
    name: str
    revision: str = DEFAULT_REVISION
    kind: str = "model"  # or dataset

    @property
    def path(self) -> str:
        """Of its page on the hub."""
        return self.name if self.kind == "model" else f"{self.kind}s/{self.name}"


@dataclass(frozen=True)
class HubRepository:
    """A model or a dataset at one commit."""

    kind: str
    name: str  # as the user wrote it, since that is the name that their code loads
    current_name: str  # as the hub has it, which differs once a model has been moved
    commit: str
    facts: ModelFacts
    license: str | None
    number_types: frozenset[str]  # of its tensors, as safetensors names them
    files: Mapping[str, Link]  # by their path in it


def parse_reference(words: str, endpoint: str, kind: str = "model") -> Reference:
    """``ORG/NAME[@REVISION]``, or the address of the repository's page on the hub at *endpoint*."""
    words = words.strip()
    if urls.is_remote(words):
        name, revision = _from_page(words, endpoint, kind)
    else:
        name, at, revision = _PREFIX.sub("", words).partition("@")
        revision = revision if at else DEFAULT_REVISION
    name = name.removesuffix("/")

    # The hub's cache joins the parts of a name with two dashes.
    if not MODEL_NAME.fullmatch(name) or "--" in name or ".." in name:
        hint = "write it as ORG/NAME or ORG/NAME@REVISION"
        if words and Path(words).expanduser().exists():
            hint = "--add carries a folder on this host, and --checkpoint a file of weights"
        raise UsageError(f"{urls.redact(words)!r} is not the name of a {kind}", hint=hint)
    if escape_risk(revision, windows=True):
        raise UsageError(f"{revision!r} is not a revision", hint="after the @, give a branch, a tag or a commit")
    return Reference(name, revision, kind)


def _from_page(url: str, endpoint: str, kind: str) -> tuple[str, str]:
    if urls.host(url).lower() != urls.host(endpoint).lower():
        raise UsageError(
            f"{urls.redact(url)} is not on the hub in use, {urls.host(endpoint)}",
            hint=f"give the {kind} as ORG/NAME; HF_ENDPOINT chooses another hub",
        )
    path = urlsplit(url).path.removeprefix(urlsplit(endpoint).path).removeprefix(f"/{kind}s")
    page = _PAGE.fullmatch(path.rstrip("/"))
    if not page:
        raise UsageError(
            f"{urls.redact(url)} is not the page of a {kind}",
            hint=f"give the {kind} as ORG/NAME; --checkpoint and --add take the address of one file",
        )
    return page["name"], unquote(page["revision"] or DEFAULT_REVISION)
