"""Keeps a run's secrets out of its output, its errors and its manifest."""

from __future__ import annotations

import re
import threading
from collections.abc import Mapping
from urllib.parse import urlsplit

from bundler.errors import BundleError
from bundler.net import urls

_UNBROKEN = re.compile(r"[A-Za-z0-9]{12,}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
# A commit, a SHA-256, or the rest of the digest by which PyPI files its uploads.
_CONTENT_ADDRESS = re.compile(r"[0-9a-f]{40}|[0-9a-f]{60}|[0-9a-f]{64}")
_FILE_NAME = re.compile(r".*\.[A-Za-z0-9]{1,11}")


class RedactedCauseError(Exception):
    """Stands in the chain of causes for an exception whose message held a secret."""


def _looks_like_token(folder: str) -> bool:
    """People name folders with words. A token is a long run in which letters, capitals and digits keep changing."""
    if _CONTENT_ADDRESS.fullmatch(folder):
        return False
    for run in _UNBROKEN.findall(folder):
        mean_word_length = len(run) / len(_WORD.findall(run))
        is_mixed = not (run.isalpha() or run.isdigit())
        if mean_word_length < 3 or (is_mixed and len(run) >= 16):
            return True
    return False


def tokens_in_path(url: str) -> list[str]:
    folders = urlsplit(url).path.split("/")
    if _FILE_NAME.fullmatch(folders[-1]):
        folders.pop()
    # conda marks its tokens, as /t/TOKEN/channel.
    marked = folders[2:3] if folders[1:2] == ["t"] else []
    return [folder for folder in folders if (folder in marked and len(folder) >= 8) or _looks_like_token(folder)]


class Redactor:
    def __init__(self, from_variables: Mapping[str, str]) -> None:
        """*from_variables* maps each secret that a ${VARIABLE} gave to that variable. It may grow during the run."""
        self._from_variables = from_variables
        self._path_tokens: dict[str, str] = {}
        self._bearer_tokens: dict[str, str] = {}
        self._lock = threading.Lock()

    def hide_bearer_token(self, token: str) -> None:
        self._bearer_tokens[token] = "(token)"

    def hide_path_tokens(self, url: str) -> list[str]:
        """Give each new token in *url*'s path a variable to stand in for it, and return those."""
        stem = "BUNDLE_TOKEN_" + re.sub(r"[^A-Z0-9]+", "_", urls.origin(url).hostname.upper())
        stand_ins = []
        with self._lock:
            for token in tokens_in_path(url):
                if self.redact(token) == token:
                    self._path_tokens[token] = self._unused_stand_in(stem)
                    stand_ins.append(self._path_tokens[token])
        return stand_ins

    def _unused_stand_in(self, stem: str) -> str:
        taken = {*self._path_tokens.values(), *self._from_variables.values()}
        stand_in, number = f"${{{stem}}}", 1
        while stand_in in taken:
            number += 1
            stand_in = f"${{{stem}_{number}}}"
        return stand_in

    def redact(self, text: str) -> str:
        text = urls.redact(text)
        for secret, stand_in in {**self._bearer_tokens, **self._from_variables, **self._path_tokens}.items():
            text = text.replace(secret, stand_in)
        return text

    def restore(self, url: str) -> str:
        """A URL from an earlier manifest, with the tokens that this run's own addresses have supplied."""
        for token, stand_in in dict(self._path_tokens).items():
            url = url.replace(stand_in, token)
        return url

    def redact_error(self, error: BundleError) -> None:
        """Take the secrets out of *error* and of all that led to it, which `-v` and a caller's traceback show."""
        effect: BaseException | None = error
        visited = set()
        while effect is not None and id(effect) not in visited:
            visited.add(id(effect))
            if isinstance(effect, BundleError):
                effect.what = self.redact(effect.what)
                effect.why = tuple(map(self.redact, effect.why))
                effect.hint = effect.hint and self.redact(effect.hint)
                effect.args = (effect.what,)
            effect = self._safe_cause(effect)

    def _safe_cause(self, effect: BaseException) -> BaseException | None:
        cause = effect.__cause__ or effect.__context__
        if cause is None or isinstance(cause, BundleError) or self.redact(str(cause)) == str(cause):
            return cause
        # A library's exception builds its message from fields of its own, so it cannot be edited, only replaced.
        stand_in = RedactedCauseError(f"{type(cause).__name__}: {self.redact(str(cause))}")
        stand_in.__cause__ = cause.__cause__ or cause.__context__
        effect.__cause__, effect.__context__ = stand_in.with_traceback(cause.__traceback__), None
        return stand_in
